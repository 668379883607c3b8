package sample

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// Unseen describes the out-of-vocabulary symbols in a text: those that the model does not know.
type Unseen struct {
	Count    int    // how often they occur
	First    []rune // the first few distinct ones; for a model of bytes, their values
	Position int    // of the first, in symbols from 1
	bytes    bool
	more     bool // whether First leaves some out
}

const unseenNamed = 10

func (u *Unseen) add(symbol rune, position int) {
	if u.Count++; u.Count == 1 {
		u.Position = position
	}
	switch {
	case slices.Contains(u.First, symbol):
	case len(u.First) < unseenNamed:
		u.First = append(u.First, symbol)
	default:
		u.more = true
	}
}

// String names the symbols.
func (u Unseen) String() string {
	format := "%q"
	if u.bytes {
		format = "0x%02x"
	}
	var names []string
	for _, symbol := range u.First {
		names = append(names, fmt.Sprintf(format, symbol))
	}
	if u.more {
		names = append(names, "and others")
	}
	return strings.Join(names, " ")
}

// noSymbol stands for the id of a symbol that a model does not know.
const noSymbol = -1

func idOf(c *checkpoints.Checkpoint, symbol rune) int32 {
	if id, ok := c.Vocab.ID(symbol); ok {
		return id
	}
	return noSymbol
}

// newDecoder reads a text as the model's corpus was read. A plain one is known to be text, whatever
// it starts with.
func newDecoder(text io.Reader, c *checkpoints.Checkpoint, plain bool) (io.RuneReader, error) {
	// Cleaning leaves no carriage return, so a model of characters that knows one was imported
	// from a program that took UTF-8 as it came.
	if _, uncleaned := c.Vocab.ID('\r'); uncleaned && !c.Vocab.Bytes() {
		return bufio.NewReader(text), nil
	}
	if plain {
		return data.NewPlainDecoder(text, c.Encoding)
	}
	return data.NewDecoder(text, c.Encoding)
}

// encoder turns a text into a model's ids, and notes the symbols that have none.
type encoder struct {
	text     io.RuneReader
	model    *checkpoints.Checkpoint
	unseen   Unseen
	position int  // of the last symbol read
	end      rune // what ends each item or line, and is never unseen; 0 if the text is not read by items

	// wholeCharacters is set for a prompt. A model of bytes then gets all of a UTF-8 character or none of it.
	wholeCharacters bool
	ahead           []byte // read from text, and not yet returned
	aheadErr        error  // what follows ahead
	left            int    // the bytes of the current character that are still in ahead
	dropping        bool   // whether the model lacks a byte of that character
}

func encoderOf(text io.RuneReader, c *checkpoints.Checkpoint) *encoder {
	return &encoder{text: text, model: c, unseen: Unseen{bytes: c.Vocab.Bytes()}}
}

func newEncoder(text io.Reader, c *checkpoints.Checkpoint) (*encoder, error) {
	decoder, err := newDecoder(text, c, false)
	return encoderOf(decoder, c), err
}

// read returns the next symbol, and its id or noSymbol.
func (e *encoder) read() (symbol rune, id int32, err error) {
	if e.wholeCharacters && e.model.Vocab.Bytes() {
		symbol, err = e.readByteOfCharacter()
	} else {
		symbol, _, err = e.text.ReadRune()
	}
	if err != nil {
		return 0, noSymbol, err
	}
	e.position++
	id = idOf(e.model, symbol)
	if id == noSymbol && (e.end == 0 || symbol != e.end) {
		e.unseen.add(symbol, e.position)
	}
	if e.dropping {
		id = noSymbol
	}
	return symbol, id, nil
}

// readByteOfCharacter returns the next byte, and at the start of a character looks ahead to set e.dropping.
// A byte that is no part of a valid UTF-8 character stands alone.
func (e *encoder) readByteOfCharacter() (rune, error) {
	if e.left == 0 {
		for !utf8.FullRune(e.ahead) && e.aheadErr == nil {
			var symbol rune
			symbol, _, e.aheadErr = e.text.ReadRune()
			if e.aheadErr == nil {
				e.ahead = append(e.ahead, byte(symbol))
			}
		}
		if len(e.ahead) == 0 {
			return 0, e.aheadErr
		}
		_, e.left = utf8.DecodeRune(e.ahead)
		e.dropping = slices.ContainsFunc(e.ahead[:e.left], func(b byte) bool {
			return idOf(e.model, rune(b)) == noSymbol
		})
	}
	symbol := rune(e.ahead[0])
	e.ahead, e.left = e.ahead[1:], e.left-1
	return symbol, nil
}

// appendSymbol is data.Vocab.Append for a symbol that may have no id.
func appendSymbol(text []byte, symbol rune, isBytes bool) []byte {
	if symbol == itemEnd {
		return text
	}
	if isBytes {
		return append(text, byte(symbol))
	}
	return utf8.AppendRune(text, symbol)
}

// maxUnpackedPrompt keeps a small gzipped prompt from filling the memory.
const maxUnpackedPrompt = 1 << 20

// encodePrompt returns the ids of the characters that the model knows.
func encodePrompt(c *checkpoints.Checkpoint, prompt string) (ids []int32, unseen Unseen, err error) {
	typed := utf8.ValidString(prompt) && !strings.Contains(prompt, "\x00")
	decoder, err := newDecoder(strings.NewReader(prompt), c, typed)
	e := encoderOf(decoder, c)
	e.wholeCharacters = true
	for count := 0; err == nil; count++ {
		if count > max(len(prompt), maxUnpackedPrompt) {
			return nil, Unseen{}, fmt.Errorf("the prime unpacks to over %d symbols; use a shorter one", maxUnpackedPrompt)
		}
		var id int32
		if _, id, err = e.read(); id != noSymbol {
			ids = append(ids, id)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, Unseen{}, err
	}
	return ids, e.unseen, nil
}
