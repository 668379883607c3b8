package sample

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/quote"
)

// maxHeldBytes limits what is held in memory whole: a prompt, a line or an item.
const maxHeldBytes = 16 << 20

// takesRawText reports whether the model was trained on text that was not cleaned. Cleaning leaves no carriage
// return, so a model of characters that knows one came from a program that took UTF-8 as it was.
func (m *Model) takesRawText() bool { return m.c.Vocab.Bytes() || m.idOf('\r') != noSymbol }

func (m *Model) decode(text io.Reader) io.Reader {
	switch {
	case m.c.Vocab.Bytes():
		return text
	case m.takesRawText() && m.encoding == data.Auto:
		return transform.NewReader(text, &utf8Checker{})
	}
	return data.Decode(text, m.encoding)
}

// utf8Checker changes nothing, and fails at the first line that is not UTF-8.
type utf8Checker struct {
	transform.NopResetter
	lines int
}

func (c *utf8Checker) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = encoding.UTF8Validator.Transform(dst, src, atEOF)
	c.lines += bytes.Count(src[:read], []byte("\n"))
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = &data.NotTextError{Line: c.lines + 1}
	} else if err != nil && written > 0 {
		err = transform.ErrShortDst // Only this makes the reader pass on what it has before it reads more.
	}
	return written, read, err
}

// ReadPrompt decodes a file of up to 16 MiB as scoring would, for use as Options.Prime.
func (m *Model) ReadPrompt(text io.Reader) (string, error) {
	prompt, err := io.ReadAll(io.LimitReader(m.decode(text), maxHeldBytes+1))
	if len(prompt) > maxHeldBytes {
		return "", fmt.Errorf("it is over %d MiB; a model remembers far less, so give only its end", maxHeldBytes>>20)
	}
	return string(prompt), err
}

// encodePrompt returns the ids of the characters that the model knows. A model of bytes gets all of a UTF-8
// character or none of it, and a byte that is no part of one stands alone.
func (m *Model) encodePrompt(prompt string) (ids []int32, unseen Unseen, err error) {
	text := []byte(prompt)
	if !m.c.Vocab.Bytes() && !utf8.Valid(text) {
		return nil, unseen, fmt.Errorf("%s is not UTF-8, and the model reads characters", quote.Start(prompt))
	}
	if !m.takesRawText() {
		text = data.Clean(text)
	}
	e := encoder{Model: m}
	var tokens []token
	for len(text) > 0 {
		_, size := utf8.DecodeRune(text)
		tokens, text = e.appendText(tokens[:0], text[:size]), text[size:]
		if slices.ContainsFunc(tokens, func(t token) bool { return t.unseen }) {
			continue
		}
		for _, t := range tokens {
			ids = append(ids, t.id)
		}
	}
	return ids, e.unseen, nil
}

// inputsFor returns what the model reads before it continues a prompt. An item has a start, and so has an empty text.
func (m *Model) inputsFor(prompt []int32) []int32 {
	if m.start != noSymbol && (m.isList() || len(prompt) == 0) {
		return slices.Concat([]int32{m.start}, prompt)
	}
	return prompt
}

// token is one symbol of a text, and once a scorer has passed over it, its loss.
type token struct {
	symbol         rune // It is negative for the end of an item of several lines.
	id             int32
	loss           float32
	unseen, scored bool
}

// textOf undoes appendText.
func (m *Model) textOf(tokens []token) string {
	text := make([]byte, 0, 32)
	for _, t := range tokens {
		switch {
		case t.symbol < 0:
		case m.c.Vocab.Bytes():
			text = append(text, byte(t.symbol))
		default:
			text = utf8.AppendRune(text, t.symbol)
		}
	}
	return string(text)
}

// encoder turns one text into tokens, and notes the symbols that the model does not know.
type encoder struct {
	*Model
	unseen  Unseen
	symbols int
}

func (e *encoder) appendText(tokens []token, text []byte) []token {
	for len(text) > 0 {
		symbol, size := rune(text[0]), 1
		if !e.c.Vocab.Bytes() {
			symbol, size = utf8.DecodeRune(text)
		}
		e.symbols++
		id := e.idOf(symbol)
		if id == noSymbol {
			e.noteUnseen(symbol)
		}
		tokens, text = append(tokens, token{symbol: symbol, id: id, unseen: id == noSymbol}), text[size:]
	}
	return tokens
}

// appendEnd ends a line or an item. That is never unseen, even to a model that knows no newline.
func (e *encoder) appendEnd(tokens []token) []token {
	e.symbols++
	if e.isMultiline() {
		return append(tokens, token{symbol: -1, id: e.end})
	}
	return append(tokens, token{symbol: '\n', id: e.end})
}

func (e *encoder) noteUnseen(symbol rune) {
	u := &e.unseen
	if u.Count == 0 {
		u.Position, u.bytes = e.symbols, e.c.Vocab.Bytes()
	}
	u.Count++
	u.name(symbol)
}

func (u *Unseen) name(symbol rune) {
	const named = 10
	switch {
	case slices.Contains(u.First, symbol):
	case len(u.First) < named:
		u.First = append(u.First, symbol)
	default:
		u.more = true
	}
}

// Unseen describes the out-of-vocabulary symbols in a text: those that the model does not know.
type Unseen struct {
	Count    int    // Count is how often they occur.
	First    []rune // First holds the first few distinct ones, or for a model of bytes, their values.
	Position int    // Position is where the first one is, in symbols from 1.
	bytes    bool
	more     bool // First leaves some out.
}

// Add counts in those of a text that follows so many symbols.
func (u *Unseen) Add(later Unseen, after int) {
	if u.Count == 0 {
		u.Position, u.bytes = after+later.Position, later.bytes
	}
	u.Count += later.Count
	u.more = u.more || later.more
	for _, symbol := range later.First {
		u.name(symbol)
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
