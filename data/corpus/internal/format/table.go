package format

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/charrnn/charrnn/data/quote"
)

// rowSource gives the rows of a table that are not empty, from its header on.
type rowSource interface {
	read() ([]string, error) // The row is valid until the next call.
	recordLine() int         // It is the line of the last row.
}

// useRows uses a table whose layout has its header line.
func (r *reading) useRows(rows rowSource) error {
	row, err := rows.read()
	if err != nil {
		return err
	}
	width := len(row)
	if r.layout.HeaderLine > 0 {
		r.layout.Header = slices.Clone(row)
		row, err = rows.read()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	where := func() string { return fmt.Sprint("line ", rows.recordLine()) }
	use, refusal := r.rowUser(max(width, len(row)), row, where)
	if refusal != nil {
		return refusal
	}
	for ; err == nil; row, err = rows.read() {
		if len(row) > 1 && slices.Equal(row, r.layout.Header) { // Joined files repeat their header.
			continue
		}
		if err := use(row); err != nil {
			return err
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if r.program != nil && r.values == 0 && r.layout.Skipped > 0 && len(r.fields.names) == 0 {
		return fmt.Errorf("-jq gave only null for its rows, whose fields are spelt %s",
			quote.Names(r.columnNames(width)))
	}
	return r.fields.finish()
}

// columnNames names so many columns, or more. One without a name goes by its number.
func (r *reading) columnNames(count int) (names []string) {
	for i := range max(count, len(withoutPadding(r.layout.Header))) {
		names = append(names, cmp.Or(cleanName(cellAt(r.layout.Header, i)), strconv.Itoa(i+1)))
	}
	return names
}

// rowUser finds the columns that the options name, and returns the function that uses a row.
func (r *reading) rowUser(width int, example []string, where func() string) (func(row []string) error, error) {
	o, header := r.options, r.layout.Header
	if r.program != nil {
		names := r.columnNames(width)
		return func(row []string) error {
			object := make(map[string]any, len(names))
			for i, name := range slices.Backward(names) { // Of two columns with one name, the first counts.
				object[name] = cellValue(cellAt(row, i))
			}
			return r.run(object, where)
		}, nil
	}
	names := r.columnNames(len(withoutPadding(example)))
	find := func(name string) int { return findColumn(header, width, name) }
	column, label, weight := find(o.Column), find(o.Label), find(o.Weight)
	r.hasLabels = label >= 0
	_, notNumber := r.parseWeight(cellAt(header, weight))
	switch {
	case column < 0 && (o.Column != "" || len(names) > 1):
		return nil, r.errNoColumn("column", o.Column, names, example)
	case label < 0 && o.Label != "" && o.Label != labelFile:
		return nil, r.errNoColumn("column", o.Label, names, example)
	case weight < 0 && o.Weight != "":
		return nil, r.errNoColumn("column", o.Weight, names, example)
	case notNumber == nil && !isGiven(o.Header) && indexOfName(header, o.Weight) < 0:
		return nil, fmt.Errorf("line %d has a number under -weight, so it may be no header; "+
			"give -header 0 if there is none, or else -header %[1]d", r.layout.HeaderLine)
	}
	return func(row []string) error {
		return r.use(cellAt(row, max(column, 0)), cellAt(row, label), cellAt(row, weight), where)
	}, nil
}

// plainNumber matches JSON's numbers, so that a code such as 007 stays a string.
var plainNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// cellValue is a cell as jq gets it. Any string is greater than any number there, so a filter would pass every row
// if numbers came as strings, or empty cells did.
func cellValue(cell string) any {
	switch trimmed := strings.TrimSpace(cell); {
	case trimmed == "":
		return nil
	case plainNumber.MatchString(trimmed):
		return json.Number(trimmed)
	}
	return norm.NFC.String(cell)
}

// findColumn returns the index of a column by its name or, failing that, its number. It is -1 for none.
func findColumn(header []string, width int, name string) int {
	index, isNumber := columnNumber(name)
	if named := indexOfName(header, name); named >= 0 || !isNumber || index >= width {
		return named
	}
	return index
}

func cleanName(text string) string { return norm.NFC.String(strings.TrimSpace(text)) }

// indexOfName finds a name as it is spelt or, failing that, in another case. It is -1 for none.
func indexOfName(row []string, name string) int {
	name = cleanName(name)
	if name == "" {
		return -1
	}
	if i := slices.IndexFunc(row, func(cell string) bool { return cleanName(cell) == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(row, func(cell string) bool { return strings.EqualFold(cleanName(cell), name) })
}

func cellAt(row []string, column int) string {
	if column < 0 || column >= len(row) {
		return ""
	}
	return row[column]
}

// withoutPadding drops the blank cells with which a spreadsheet fills out a row.
func withoutPadding(row []string) []string {
	for len(row) > 0 && isBlank(row[len(row)-1]) {
		row = row[:len(row)-1]
	}
	return row
}
