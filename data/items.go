package data

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"unicode"
	"unicode/utf8"
)

// The values of LoadOptions.Items.
const (
	itemsLine      = "line"
	itemsParagraph = "paragraph"
	itemsFile      = "file"
	itemsWord      = "word"
)

// itemSplitter cuts a file, or one value of a table, into items. Blank ones are left for add to drop.
type itemSplitter struct {
	items     string // as in LoadOptions; empty if there is a separator
	separator []byte
	isSpace   func(rune) bool
	add       func(item []byte) error

	pending    []byte // the lines of the current item
	separators int    // the lines that have matched separator
}

// isSpaceFor returns what counts as white space. Among bytes, only ASCII does.
func isSpaceFor(bytes bool) func(rune) bool {
	if bytes {
		return func(symbol rune) bool { return symbol < utf8.RuneSelf && unicode.IsSpace(symbol) }
	}
	return unicode.IsSpace
}

// splitStream splits a decoded file.
func (s *itemSplitter) splitStream(ctx context.Context, text io.Reader, limit int64) error {
	lines := bufio.NewScanner(contextReader{ctx, text})
	lines.Buffer(make([]byte, blockLength), int(min(limit/2, math.MaxInt32))) // growing takes as much again
	lines.Split(func(text []byte, atEOF bool) (int, []byte, error) {          // unlike ScanLines, it keeps a CR among bytes
		if line, _, ended := bytes.Cut(text, []byte{'\n'}); ended {
			return len(line) + 1, line, nil
		} else if atEOF && len(line) > 0 {
			return len(line), line, nil
		}
		return 0, nil, nil
	})
	for lines.Scan() {
		if err := s.addLine(lines.Bytes()); err != nil {
			return err
		}
		if int64(len(s.pending)) > limit/2 {
			return outgrown(limit)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return outgrown(limit)
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return s.endItem()
}

// splitValue splits one value of a table, which is a single item unless the options say otherwise.
func (s *itemSplitter) splitValue(value []byte) error {
	if s.items == "" && s.separator == nil {
		return s.add(value)
	}
	for line := range bytes.SplitSeq(value, []byte{'\n'}) {
		if err := s.addLine(line); err != nil {
			return err
		}
	}
	return s.endItem()
}

func (s *itemSplitter) addLine(line []byte) error {
	switch trimmed := bytes.TrimFunc(line, s.isSpace); {
	case s.items == itemsWord:
		for word := range bytes.FieldsFuncSeq(line, s.isSpace) {
			if err := s.add(word); err != nil {
				return err
			}
		}
	case s.items == itemsLine:
		return s.add(line)
	case s.separator != nil && bytes.Equal(trimmed, s.separator):
		s.separators++
		return s.endItem()
	case s.items == itemsParagraph && len(trimmed) == 0:
		return s.endItem()
	default:
		s.pending = append(append(s.pending, line...), '\n')
	}
	return nil
}

func (s *itemSplitter) endItem() error {
	item := bytes.TrimSuffix(s.pending, []byte{'\n'})
	s.pending = s.pending[:0]
	return s.add(item)
}

// contextReader fails once its context has ended.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
