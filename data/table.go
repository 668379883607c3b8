package data

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// readTable reads CSV, TSV and their like. A row that could give a wrong value is an error.
func readTable(text content, wanted selection, visit recordVisitor) (remarks []string, err error) {
	layout := sniffTable(text.head, wanted.column)
	column, err := layout.find(wanted.column)
	if err != nil {
		return nil, err
	}
	label := -1
	if wanted.label != "" {
		if label, err = layout.find(wanted.label); err != nil {
			return nil, err
		}
	}
	if layout.header != nil && indexOfName(layout.header, wanted.column) < 0 {
		remarks = append(remarks, fmt.Sprintf("seems to start with a header, so %s is no item", quoteStart(layout.header[column])))
	}

	rows := newRowReader(text, layout)
	usualCells, _ := usualWidth(layout.rows)
	var missing, ragged faultCount
	var value, labelText []byte
	for count := 1; ; count++ {
		row, err := rows.read(count > layout.skippedRows)
		switch {
		case errors.Is(err, io.EOF):
			return slices.Concat(remarks, missing.asMissing(wanted.column),
				ragged.remarks("has rows with more or fewer cells than the rest", "they are read, so check that they are whole records"),
				rows.strayQuotes.remarks("has rows with a stray quote", "such quotes are read as text")), nil
		case err != nil:
			return nil, err
		case count <= layout.skippedRows || len(row) == 0 || slices.Equal(row, withoutPadding(layout.header)): // as where files were joined
			continue
		case len(row) > layout.width:
			return nil, fmt.Errorf("line %d has %d cells, and the table has %d columns; put a cell that holds %q in double quotes",
				rows.line(), len(row), layout.width, layout.delimiter)
		case column >= rows.cells:
			missing.add(rows.line())
			continue
		case rows.cells < layout.width || rows.cells > max(layout.width, usualCells):
			ragged.add(rows.line())
		}
		value, labelText = append(value[:0], cellAt(row, column)...), append(labelText[:0], cellAt(row, label)...)
		if err := visit(value, labelText); err != nil {
			return nil, err
		}
	}
}

func cellAt(row []string, column int) string {
	if column < 0 || column >= len(row) {
		return ""
	}
	return row[column]
}

// withoutPadding drops the blank cells with which a spreadsheet fills out a row.
func withoutPadding(row []string) []string {
	for len(row) > 0 && strings.TrimSpace(row[len(row)-1]) == "" {
		row = row[:len(row)-1]
	}
	return row
}

func newCSVReader(text io.Reader, delimiter rune) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma, r.FieldsPerRecord = delimiter, -1
	r.TrimLeadingSpace = delimiter != '\t' // as in: name, "a, b"
	return r
}

// rowReader is a csv.Reader that also takes rows whose quotes are plain text.
type rowReader struct {
	tableLayout
	source      *recordReader
	parser      *csv.Reader
	cells       int // in the last row, with its padding
	strayQuotes faultCount
}

func newRowReader(text io.Reader, layout tableLayout) *rowReader {
	source := newRecordReader(text)
	parser := newCSVReader(source, layout.delimiter)
	parser.ReuseRecord = true
	return &rowReader{tableLayout: layout, source: source, parser: parser}
}

// line is where the last row starts.
func (r *rowReader) line() int {
	return r.source.lineAt(len(r.source.kept) - len(bytes.TrimLeft(r.source.kept, "\r\n")))
}

// read returns the next row without its padding. Unless it is a row of data, it may have any width.
func (r *rowReader) read(isData bool) ([]string, error) {
	r.source.startRecord(r.parser.InputOffset())
	row, err := r.parser.Read()
	if fault, ok := errors.AsType[*csv.ParseError](err); ok {
		text := r.text()
		row, err = r.reread(text), nil
		if fault.StartLine != fault.Line || strings.Contains(text, "\n") || isData && len(row) != r.width {
			return nil, strayQuoteError(fault.StartLine)
		}
		if isData {
			r.strayQuotes.add(fault.StartLine)
		}
	}
	if slices.ContainsFunc(row, r.holdsRows) && r.isRowOnEachLine() {
		return nil, strayQuoteError(r.line())
	}
	r.cells = len(row)
	return withoutPadding(row), err
}

func strayQuoteError(line int) error {
	return fmt.Errorf("line %d has a stray quote; close it, or put the whole cell in double quotes and write each one inside it twice", line)
}

func (r *rowReader) holdsRows(cell string) bool {
	return strings.Count(cell, "\n") > 1 && strings.ContainsRune(cell, r.delimiter)
}

// isRowOnEachLine reports whether every line of the last row is a whole row by itself. Then two stray quotes have joined them.
func (r *rowReader) isRowOnEachLine() bool {
	for line := range strings.SplitSeq(r.text(), "\n") {
		if strings.Count(line, string(r.delimiter)) != r.width-1 {
			return false
		}
	}
	// In two columns parted by a comma, verse would often pass that test.
	return r.width > 2 || r.delimiter == '\t'
}

// text is the last row as the file has it.
func (r *rowReader) text() string {
	return string(bytes.Trim(r.source.kept[:r.parser.InputOffset()-r.source.offset], "\r\n"))
}

// reread splits a line that has a quote within a cell, such as 6" nail. Where even its opening quotes
// are text, as in many a TSV file, it is split at each delimiter.
func (r *rowReader) reread(line string) []string {
	plain := strings.Split(line, string(r.delimiter))
	if len(plain) == r.width {
		return plain
	}
	lenient := newCSVReader(strings.NewReader(line), r.delimiter)
	lenient.LazyQuotes = true
	row, _ := lenient.Read()
	if slices.ContainsFunc(row, func(cell string) bool {
		return strings.ContainsRune(cell, r.delimiter) && strings.Count(cell, `"`)%2 == 1 // it may have swallowed the next cell
	}) {
		return plain
	}
	return row
}
