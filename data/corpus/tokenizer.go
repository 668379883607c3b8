package corpus

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/charrnn/charrnn/data"
)

// tokenizer turns a text into ids as it arrives. It numbers the symbols in order of first appearance.
type tokenizer struct {
	isBytes bool
	symbols []rune
	// rank is 1 + the id of each code point that has appeared. A table is several times faster than a map.
	rank   []int32
	narrow [256]uint16 // This is rank for the symbols of one byte, while an id is one byte too.
	ids    *packedIDs
	packed []byte // It holds the ids of the current block.
}

func newTokenizer(isBytes bool, limit int64) *tokenizer {
	return &tokenizer{isBytes: isBytes, ids: newPackedIDs(limit)}
}

// addAll tokenizes the rest of a decoded text, in blocks that do not end inside a character.
func (t *tokenizer) addAll(text *bufio.Reader) error {
	for {
		block, readErr := text.Peek(blockBytes)
		if readErr == nil && !t.isBytes {
			last := len(block) - 1
			for !utf8.RuneStart(block[last]) {
				last--
			}
			block = block[:last]
		}
		if err := t.add(block); err != nil || errors.Is(readErr, io.EOF) {
			return err
		}
		if readErr != nil {
			return readErr
		}
		_, _ = text.Discard(len(block)) // They are in its buffer.
	}
}

// add tokenizes the next block. Past maxVocab, it only counts the symbols.
func (t *tokenizer) add(block []byte) error {
	packed := slices.Grow(t.packed[:0], len(block))
	for i := 0; i < len(block); {
		if t.ids.width == 1 && t.narrow[block[i]] != 0 {
			run := t.packNarrow(packed[len(packed):cap(packed)], block[i:])
			packed, i = packed[:len(packed)+run], i+run
			continue
		}
		symbol, size := rune(block[i]), 1
		if symbol >= utf8.RuneSelf && !t.isBytes {
			symbol, size = utf8.DecodeRune(block[i:])
		}
		if int(symbol) >= len(t.rank) {
			t.rank = append(t.rank, make([]int32, int(symbol)+1-len(t.rank))...)
		}
		if t.rank[symbol] == 0 {
			t.symbols = append(t.symbols, symbol)
			t.rank[symbol] = int32(len(t.symbols))
			if idWidth(len(t.symbols)) > t.ids.width {
				return t.widen(block)
			}
			if size == 1 && t.ids.width == 1 {
				t.narrow[block[i]] = uint16(len(t.symbols))
			}
		}
		packed = appendID(packed, uint16(t.rank[symbol]-1), t.ids.width)
		i += size
	}
	t.packed = packed
	if len(t.symbols) > maxVocab {
		return nil
	}
	return t.ids.write(packed)
}

// packNarrow tokenizes the run of known one-byte symbols that text starts with, and returns its length.
func (t *tokenizer) packNarrow(dst, text []byte) int {
	dst = dst[:len(text)]
	for i, b := range text {
		rank := t.narrow[b]
		if rank == 0 {
			return i
		}
		dst[i] = byte(rank - 1)
	}
	return len(text)
}

// widen gives each id two bytes, and starts again on the block that needs them.
func (t *tokenizer) widen(block []byte) error {
	same := make([]int32, 1<<8)
	for id := range same {
		same[id] = int32(id)
	}
	if err := t.ids.renumber(same, 2); err != nil {
		return err
	}
	return t.add(block)
}

func (t *tokenizer) vocab() (data.Vocab, error) {
	if len(t.symbols) > maxVocab {
		return data.Vocab{}, fmt.Errorf("it has %d different characters, and the limit is %d; "+
			"remove the rarest, or use -encoding bytes", len(t.symbols), maxVocab)
	}
	return data.NewVocab(t.symbols, t.isBytes, nil)
}
