package format

import (
	"bytes"
	"errors"
	"strings"
)

// fastaFilter puts each sequence on one line, and drops descriptions and comments.
type fastaFilter struct {
	described bool // A description has been read.
	isOpen    bool // A sequence has been started, and not ended.
}

func newFASTA() lineFilter { return &fastaFilter{} }

func (f *fastaFilter) line(text string, kept *bytes.Buffer) error {
	text = strings.TrimSpace(text)
	switch {
	case text == "" || text[0] == ';' || text[0] == '#':
	case text[0] == '>':
		f.described = true
		return f.end(kept)
	case !f.described:
		return errors.New(`comes before any line that starts with ">", as a sequence's description does; ` +
			"skip a title with -header, or give -format text")
	default:
		f.isOpen = true
		kept.WriteString(strings.Join(strings.Fields(text), ""))
	}
	return nil
}

func (f *fastaFilter) end(kept *bytes.Buffer) error {
	if f.isOpen {
		kept.WriteByte('\n')
	}
	f.isOpen = false
	return nil
}
