package format

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/charrnn/charrnn/data/quote"
)

const (
	// maxRecordBytes also stops a quote that never closes from taking a huge file into memory.
	maxRecordBytes = 16 << 20
	// maxDelimiters bounds a row, since package csv spends 40 bytes on each cell.
	maxDelimiters = 500_000
	// maxListed bounds the columns that a refusal shows.
	maxListed = 40
	// labelFile is the label that stands for the file's name, unless a column has that name.
	labelFile = "file"
)

// reading is what every format needs while it reads a file.
type reading struct {
	options  Options
	byNumber bool // The column is given by its number.
	ending   string
	head     string    // The text's start is long enough to hold any first record.
	rest     io.Reader // The text goes on here after head.
	visit    func(value, label []byte) error

	layout           Layout
	hasLabels        bool
	values, labelled int
	buffer           []byte
}

// use passes a record's value to the visitor, unless it is blank.
func (r *reading) use(value, label string) error {
	if isBlank(value) {
		r.layout.Skipped++
		return nil
	}
	r.values++
	r.buffer = append(append(r.buffer[:0], value...), label...)
	if !r.hasLabels {
		return r.visit(r.buffer, nil)
	}
	if !isBlank(label) {
		r.labelled++
	}
	return r.visit(r.buffer[:len(value):len(value)], r.buffer[len(value):])
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// columnNumber returns the index of a column that is given by its number.
func columnNumber(column string) (index int, ok bool) {
	number, err := strconv.Atoi(column)
	return number - 1, err == nil && number > 0
}

// errNoColumn refuses a column that is missing or was not given, and shows those that there are.
// kind is "column" or "field".
func errNoColumn(kind, wanted string, names, examples []string) error {
	var shown []string
	for i, name := range names[:min(len(names), maxListed)] {
		shown = append(shown, fmt.Sprintf("%s (%s)", quote.Start(name), quote.Start(cellAt(examples, i))))
	}
	if len(names) > maxListed {
		shown = append(shown, "and more")
	}
	list := fmt.Sprintf("the %ss %s", kind, strings.Join(shown, ", "))
	if len(names) == 0 {
		list = "no records"
	}
	if wanted == "" {
		return fmt.Errorf("it has %s; choose one with -column, or give -format text to learn the whole file", list)
	}
	return fmt.Errorf("it has no %s %q; it has %s", kind, wanted, list)
}

// window stands between a text and its parser. It keeps the bytes of the record that is being
// parsed, to limit their number and to give the line of a fault.
type window struct {
	text       io.Reader
	kept       []byte // It holds what has been read, from the record's start on.
	offset     int64  // That starts at this offset of the text.
	line       int    // It starts on this line.
	delimiter  []byte // It is nil except in a table.
	counted    []rune // These are the delimiters that the table may have.
	delimiters int    // So many of them have been read since the record's start.
}

func (w *window) Read(p []byte) (int, error) {
	if len(w.kept) > maxRecordBytes || w.delimiters > maxDelimiters {
		return 0, fmt.Errorf("line %d starts a record of over %d MiB or %d cells, which is the limit; "+
			"look there for a quote or bracket that never closes", w.recordLine(), maxRecordBytes>>20, maxDelimiters)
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
