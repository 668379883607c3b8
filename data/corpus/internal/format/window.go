package format

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
)

// window stands between a text and its parser. It keeps the bytes of the record that is being
// parsed, to limit their number and to give the line of a fault.
type window struct {
	text       io.Reader
	kept       []byte // It holds what has been read, from the record's start on.
	offset     int64  // That starts at this offset of the text.
	line       int    // It starts on this line.
	delimiter  []byte // It is nil except in a table.
	counted    []rune // These are the delimiters that the table may have.
	limit      int    // It is the most bytes of a record, or 0 for maxRecordBytes.
	delimiters int    // So many of them have been read since the record's start.
}

func (w *window) Read(p []byte) (int, error) {
	limit := cmp.Or(w.limit, maxRecordBytes)
	if len(w.kept) > limit || w.delimiters > maxDelimiters {
		return 0, fmt.Errorf("line %d starts a record of over %d MiB or %d cells, which is the limit; "+
			"look there for a quote or bracket that never closes", w.recordLine(), limit>>20, maxDelimiters)
	}
	n, err := w.text.Read(p[:min(len(p), 64<<10)])
	if string(w.delimiter) == " " { // It stands for any blank.
		copy(p, bytes.ReplaceAll(p[:n], []byte("\t"), w.delimiter))
	}
	for _, delimiter := range w.counted {
		w.delimiters += bytes.Count(p[:n], []byte(string(delimiter)))
	}
	w.kept = append(w.kept, p[:n]...)
	return n, err
}

// startRecord forgets the text before an offset.
func (w *window) startRecord(offset int64) {
	passed := int(offset - w.offset)
	w.line = w.lineAt(passed)
	w.kept, w.offset, w.delimiters = w.kept[passed:], offset, 0
}

// lineAt is the line of an index into kept.
func (w *window) lineAt(i int) int { return w.line + bytes.Count(w.kept[:i], []byte("\n")) }

// recordStart is the index of the record itself, after empty lines and JSON's punctuation.
func (w *window) recordStart() int {
	if w.delimiter != nil {
		return len(w.kept) - len(bytes.TrimLeft(w.kept, "\r\n"))
	}
	return len(w.kept) - len(bytes.TrimLeft(w.kept, " \t\r\n,:"))
}

func (w *window) recordLine() int { return w.lineAt(w.recordStart()) }
