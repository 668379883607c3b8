package data

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ErrLongItem says that an item is over a Splitter's Limit.
var ErrLongItem = errors.New("an item is too long")

// Splitter cuts a text into items, for training and for scoring alike. It drops blank items, and trims the
// space at the ends of the others, except that an item of several lines keeps its first line's indentation.
// An item that it passes to use is valid only during that call.
type Splitter struct {
	Items      string   // Items is line, paragraph, file or word, or empty if Separators alone decide.
	Separators []string // Separators are lines that stand between items, whatever space is around them.
	Bytes      bool     // Bytes leaves items untrimmed, and counts only ASCII as space.
	KeepBlank  bool     // KeepBlank passes on blank lines too, when Items is line.
	Limit      int      // Limit is the most bytes of an item before trimming, or 0 for any number.
}

// Split cuts a decoded file, which has an item on each line unless s says otherwise. It holds one item at a
// time, and passes on every item that has ended before it reads again.
func (s Splitter) Split(text io.Reader, use func(item []byte) error) error {
	const readSize = 32 << 10
	if s.Items == "" && len(s.Separators) == 0 {
		s.Items = "line"
	}
	c := cutter{Splitter: s}
	for {
		c.text = slices.Grow(c.text, readSize)
		n, readErr := text.Read(c.text[len(c.text):cap(c.text)])
		buffer := c.text[:len(c.text)+n]
		c.text = buffer
		if err := c.cut(use); err != nil {
			return err
		}
		switch {
		case errors.Is(readErr, io.EOF) && len(c.text) == 0:
			return nil
		case errors.Is(readErr, io.EOF):
			return s.SplitValue(bytes.TrimSuffix(c.text, []byte("\n")), use)
		case readErr != nil:
			return readErr
		case s.Limit > 0 && len(c.text)-readSize > s.Limit: // A separator may still be arriving.
			return ErrLongItem
		case len(c.text) < len(buffer):
			c.text = append(buffer[:0], c.text...)
		}
	}
}

// SplitValue cuts one cell of a table, which is a single item unless s says otherwise. It does not allocate.
func (s Splitter) SplitValue(value []byte, use func(item []byte) error) error {
	if s.Items == "" && len(s.Separators) == 0 {
		return s.pass(value, use)
	}
	c := cutter{Splitter: s, text: value}
	if err := c.cut(use); err != nil {
		return err
	}
	item, _ := c.itemBefore(len(c.text))
	return s.pass(item, use)
}

// cutter is a Splitter at work on a text that may still be arriving.
type cutter struct {
	Splitter
	text     []byte // The text starts where the current item does.
	line     int    // The current line starts here,
	searched int    // and does not end before here.
}

// cut passes on the items that have ended, and removes them from the text.
func (c *cutter) cut(use func(item []byte) error) error {
	for {
		var end int
		if c.Items == "word" {
			end = bytes.IndexFunc(c.text[c.searched:], c.isSpace)
		} else {
			end = bytes.IndexByte(c.text[c.searched:], '\n')
		}
		if end < 0 {
			c.searched = max(c.line, len(c.text)-utf8.UTFMax) // Half of a wide space may have arrived.
			return nil
		}
		end += c.searched
		_, width := utf8.DecodeRune(c.text[end:])
		item, ended := c.itemBefore(end)
		if !ended {
			c.line, c.searched = end+width, end+width
			continue
		}
		c.text, c.line, c.searched = c.text[end+width:], 0, 0
		if err := c.pass(item, use); err != nil {
			return err
		}
	}
}

// itemBefore returns the current item, given where its last line or word ends, and whether that ends the item.
func (c *cutter) itemBefore(end int) (item []byte, ended bool) {
	if c.Items == "paragraph" || len(c.Separators) > 0 {
		line := bytes.TrimFunc(c.text[c.line:end], c.isSpace)
		isLine := func(separator string) bool { return strings.TrimSpace(separator) == string(line) }
		if c.Items == "paragraph" && len(line) == 0 || slices.ContainsFunc(c.Separators, isLine) {
			return c.text[:max(c.line-1, 0)], true
		}
	}
	return c.text[:end], c.Items == "line" || c.Items == "word"
}

// pass trims an item and gives it to use, unless it is blank.
func (s *Splitter) pass(item []byte, use func(item []byte) error) error {
	unindented := bytes.TrimLeftFunc(item, s.isSpace)
	trimmed := bytes.TrimRightFunc(unindented, s.isSpace)
	above := item[:len(item)-len(unindented)]
	switch {
	case s.Limit > 0 && len(item) > s.Limit:
		return ErrLongItem
	case len(trimmed) == 0 && !s.KeepBlank:
		return nil
	case s.Bytes:
		return use(item)
	case len(above) > 0 && bytes.IndexByte(trimmed, '\n') >= 0:
		return use(item[bytes.LastIndexByte(above, '\n')+1 : len(above)+len(trimmed)])
	}
	return use(trimmed)
}

func (s *Splitter) isSpace(symbol rune) bool {
	return unicode.IsSpace(symbol) && (symbol < utf8.RuneSelf || !s.Bytes)
}
