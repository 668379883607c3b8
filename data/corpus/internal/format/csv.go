package format

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

var errStrayQuote = errors.New("has a stray quote; close it, or put the whole cell in double quotes " +
	"and write each one inside it twice")

// readTable reads CSV, TSV and their like. A row that could give a wrong value is an error.
func readTable(r *reading) error {
	line, err := findHeader(r)
	if err != nil {
		return err
	}
	rows := newRowReader(io.MultiReader(strings.NewReader(fromLine(r.head, line)), r.rest), line, r.layout.Delimiter)
	rows.takesWidth = true
	return r.useRows(rows)
}

// rowReader is a csv.Reader that skips empty rows, and also takes a line whose quotes are plain text.
type rowReader struct {
	window
	parser     *csv.Reader
	takesWidth bool // The first row then sets width.
	width      int  // It is the header's number of cells, or 0 until that is known.
	loose      bool // It says whether the last row's quotes broke the rules of CSV.
}

// newRowReader reads a text that starts on the given line. With the delimiter 0, a row is one cell.
func newRowReader(text io.Reader, line int, delimiter rune) *rowReader {
	const unitSeparator = '\x1f'
	delimiter = cmp.Or(delimiter, unitSeparator)
	r := &rowReader{window: window{text: text, line: line, delimiter: []byte(string(delimiter))}}
	r.counted = usualDelimiters
	if !slices.Contains(usualDelimiters, delimiter) {
		r.counted = append([]rune{delimiter}, usualDelimiters...)
	}
	r.parser = newParser(&r.window, delimiter)
	return r
}

func newParser(text io.Reader, delimiter rune) *csv.Reader {
	parser := csv.NewReader(text)
	parser.Comma, parser.FieldsPerRecord, parser.ReuseRecord = delimiter, -1, true
	parser.TrimLeadingSpace = delimiter != '\t' // People write: name, "a, b"
	return parser
}

// read returns the next row that is not empty. The row is valid until the next call.
func (r *rowReader) read() (row []string, err error) {
	for err == nil && isEmptyRow(row) {
		r.startRecord(r.parser.InputOffset())
		row, err = r.parser.Read()
	}
	_, r.loose = errors.AsType[*csv.ParseError](err)
	if r.loose {
		row, err = r.reread(errors.Is(err, csv.ErrBareQuote)), nil
	}
	if r.parser.Comma == ' ' {
		row = withoutPadding(row)
	}
	switch {
	case err != nil:
		return nil, err
	case r.loose && (len(row) == 0 || r.width > 0 && len(row) != r.width):
		return nil, fmt.Errorf("line %d %w", r.recordLine(), errStrayQuote)
	case r.width > 0 && len(row) > r.width:
		return nil, fmt.Errorf("line %d has %d cells, and the table has %d; put a cell that holds %q in double "+
			"quotes, or say where the header is with -header", r.recordLine(), len(row), r.width, r.delimiter)
	case r.takesWidth && r.width == 0:
		r.width = len(row)
	}
	return row, nil
}

// A table that was copied from a web page or a chat may stand between two such lines.
var codeFence = regexp.MustCompile("^```[a-z]*$")

func isEmptyRow(row []string) bool {
	row = withoutPadding(row)
	return len(row) == 0 || len(row) == 1 && strings.HasPrefix(row[0], "```") && codeFence.MatchString(row[0])
}

// reread splits a line with a quote inside a cell, such as 6" nail, or with a pair of them that
// opens one, such as "so" small. It returns nil where a quote may have swallowed cells or lines.
func (r *rowReader) reread(inside bool) []string {
	line := strings.Trim(string(r.kept[:r.parser.InputOffset()-r.offset]), "\r\n")
	if strings.Contains(line, "\n") || !inside && strings.Count(line, `"`)%2 == 1 {
		return nil
	}
	if !inside {
		cells := strings.Split(line, string(r.delimiter))
		if slices.ContainsFunc(cells, mayBeQuoted) {
			return nil
		}
		return cells
	}
	lenient := newParser(strings.NewReader(line), r.parser.Comma)
	lenient.LazyQuotes = true
	row, _ := lenient.Read() // It refuses nothing.
	return row
}

// mayBeQuoted reports whether a cell's quotes could be those of CSV, and not its own.
func mayBeQuoted(cell string) bool {
	cell = strings.TrimSpace(cell)
	return strings.Count(cell, `"`)%2 == 1 || strings.HasPrefix(cell, `"`) && strings.HasSuffix(cell, `"`)
}
