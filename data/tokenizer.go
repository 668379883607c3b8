package data

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// tokenizer turns a text into ids as it arrives. It assigns ids to symbols in order of first appearance.
type tokenizer struct {
	bytes   bool
	symbols []rune
	// rank is 1 + the id of each code point that has appeared. A table is several times faster
	// than a map.
	rank   []int32
	narrow [256]uint16 // rank by byte, for the symbols of one byte, while an id is one byte too
	ids    packedIDs
	packed []byte // the ids of the current block
}

func newTokenizer(bytes bool, limit int64) *tokenizer {
	return &tokenizer{bytes: bytes, ids: packedIDs{newPagedBytes(limit), 1}}
}

// add tokenizes the next block of decoded text. Past maxVocab, it only counts the symbols.
func (n *tokenizer) add(block []byte) error {
	packed, rank := slices.Grow(n.packed[:0], len(block)), n.rank
	for i := 0; i < len(block); {
		if n.ids.width == 1 && n.narrow[block[i]] != 0 {
			run := n.packNarrow(packed[len(packed):cap(packed)], block[i:])
			packed, i = packed[:len(packed)+run], i+run
			continue
		}
		symbol, size := rune(block[i]), 1
		if symbol >= utf8.RuneSelf && !n.bytes {
			symbol, size = utf8.DecodeRune(block[i:])
		}
		if int(symbol) >= len(rank) {
			rank = append(rank, make([]int32, int(symbol)+1-len(rank))...)
			n.rank = rank
		}
		if rank[symbol] == 0 {
			n.symbols = append(n.symbols, symbol)
			rank[symbol] = int32(len(n.symbols))
			if idWidth(len(n.symbols)) > n.ids.width {
				return n.widen(block)
			}
			if size == 1 && n.ids.width == 1 {
				n.narrow[block[i]] = uint16(len(n.symbols))
			}
		}
		packed = appendID(packed, uint16(rank[symbol]-1), n.ids.width)
		i += size
	}
	n.packed = packed
	if len(n.symbols) > maxVocab {
		return nil
	}
	_, err := n.ids.bytes.Write(packed)
	return err
}

// packNarrow tokenizes the run of known one-byte symbols that text starts with, and returns its length.
func (n *tokenizer) packNarrow(dst, text []byte) int {
	dst = dst[:len(text)]
	for i, b := range text {
		rank := n.narrow[b]
		if rank == 0 {
			return i
		}
		dst[i] = byte(rank - 1)
	}
	return len(text)
}

// widen gives each id two bytes, and starts again on the block that needs them.
func (n *tokenizer) widen(block []byte) error {
	same := make([]uint16, 1<<8)
	for id := range same {
		same[id] = uint16(id)
	}
	if err := n.ids.renumber(same, 2); err != nil {
		return err
	}
	return n.add(block)
}

// finish returns the text in a vocabulary that is sorted by code point.
func (n *tokenizer) finish() (Vocab, packedIDs, error) {
	if len(n.symbols) > maxVocab {
		return Vocab{}, packedIDs{}, fmt.Errorf("it has %d different characters, and the limit is %d; remove the rarest, or use -encoding bytes", len(n.symbols), maxVocab)
	}
	asSeen := vocabOf(n.symbols, n.bytes, nil)
	vocab := asSeen.Sorted()
	err := n.ids.renumber(vocab.idsOf(asSeen), n.ids.width)
	return vocab, n.ids, err
}
