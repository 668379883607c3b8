package format

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// topRows is how many rows are searched for the header, and show the delimiter.
const topRows = 100

// usualDelimiters has the one that is least likely to be text first.
var usualDelimiters = []rune{'\t', ';', ',', '|'}

// Excel takes a table's delimiter from a first line such as sep=;
var excelHint = regexp.MustCompile(`^"?sep=([^"\n])"?\r?\n`)

// rowShape is what the search for the header keeps of a row.
type rowShape struct {
	line, cells int
	several     bool // A cell after the first is filled, so the row is no title.
	holdsName   bool
	loose       bool
}

// findHeader sets the layout's delimiter and header line, and returns the line of the table's first row.
func findHeader(r *reading) (line int, err error) {
	start, fixed := r.options.headerLine()
	headless := fixed && start == 0 || !fixed && r.byNumber && r.ending == ".smi" // SMILES files have no header.
	delimiter := r.options.delimiter()
	if hint := excelHint.FindStringSubmatch(r.head); hint != nil {
		delimiter = cmp.Or(delimiter, Options{Delimiter: hint[1]}.delimiter())
		start = max(start, 2)
	}
	delimiters := append(slices.Clone(usualDelimiters), 0)
	if delimiter != 0 {
		delimiters = []rune{delimiter}
	}

	// The best delimiter finds the name, then parts the header, then gives most rows as many cells.
	var best []float64
	var isOneColumnToo bool
	var doubt error
	for _, candidate := range delimiters {
		rows, err := readShapes(r.head, max(start, 1), candidate, r.headerName())
		if err != nil {
			return 0, err
		}
		if len(rows) == 0 {
			continue
		}
		header := rows[0]
		if !fixed && !headless {
			header = headerAmong(rows)
		}
		if header.cells < 2 && candidate != delimiter {
			continue
		}
		alike := share(rows, func(row rowShape) bool { return row.cells == header.cells && !row.loose })
		rank := []float64{oneIf(header.holdsName), oneIf(header.cells > 1), alike}
		if slices.Compare(rank, best) > 0 {
			best, line, r.layout.Delimiter = rank, header.line, candidate
			isOneColumnToo = delimiter == 0 && r.options.tableColumn() == "1" && hasBareTitle(rows, header)
			doubt = checkUntitled(rows, header)
		}
	}
	switch {
	case best == nil:
		return 0, fmt.Errorf("it has no rows from line %d on", max(start, 1))
	case isOneColumnToo:
		return 0, fmt.Errorf("its first row has one cell, and line %d is parted by %q; give -header %[1]d if that "+
			"line is the header, or -header 1 if the file has one column", line, string(r.layout.Delimiter))
	case r.byNumber && r.layout.Delimiter == 0 && r.ending != ".csv" && r.ending != ".tsv":
		return 0, errors.New("no tab, semicolon, comma or bar parts its columns; give -delimiter, " +
			"such as -delimiter space, or -lines in place of -column to learn whole lines")
	case doubt != nil && !fixed && !headless:
		return 0, doubt
	case !headless:
		r.layout.HeaderLine = line
	}
	return line, nil
}

// headerName is the name that the header must hold, or "".
func (r *reading) headerName() string {
	if r.byNumber {
		return ""
	}
	return r.options.tableColumn()
}

// checkUntitled refuses a table of one column whose header is not known by its name, and stands apart as a title does.
func checkUntitled(rows []rowShape, header rowShape) error {
	hasOneColumn := !slices.ContainsFunc(rows, func(row rowShape) bool { return row.several })
	if !hasOneColumn || header.holdsName || len(rows) < 3 {
		return nil
	}
	if rows[1].line > rows[0].line+1 && rows[2].line == rows[1].line+1 {
		return fmt.Errorf("line %d stands apart, so it may be a title; name the column with -column, "+
			"or give -header %d if that line is the header, or else -header %[1]d", rows[0].line, rows[1].line)
	}
	return nil
}

// headerAmong returns the first row that holds the name, or else the first row. Where most rows
// have several cells, a row with only its first one filled is a title.
func headerAmong(rows []rowShape) rowShape {
	isTable := share(rows, func(row rowShape) bool { return row.several }) >= 0.5
	rank := func(row rowShape) float64 { return 2*oneIf(row.holdsName) + oneIf(isTable && row.several) }
	return slices.MaxFunc(rows, func(a, b rowShape) int { return cmp.Compare(rank(a), rank(b)) })
}

// hasBareTitle reports whether the rows above a header could as well begin a table of one column: they have one
// cell, and no empty line parts them from it.
func hasBareTitle(rows []rowShape, header rowShape) bool {
	above := slices.Index(rows, header)
	return above > 0 && rows[0].cells == 1 && header.line == rows[0].line+above
}

// readShapes reads the top rows from a line on. A row with a stray quote has no cells.
func readShapes(text string, line int, delimiter rune, name string) (shapes []rowShape, err error) {
	rows := newRowReader(strings.NewReader(fromLine(text, line)), line, delimiter)
	for len(shapes) < topRows {
		row, err := rows.read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil && !errors.Is(err, errStrayQuote) {
			return nil, err
		}
		shape := shapeOf(row, rows.recordLine(), name)
		shape.loose = rows.loose
		shapes = append(shapes, shape)
	}
	return shapes, nil
}

func shapeOf(row []string, line int, name string) rowShape {
	return rowShape{
		line: line, cells: len(row), several: len(withoutPadding(row)) > 1, holdsName: indexOfName(row, name) >= 0,
	}
}

// fromLine drops what lies above a line of the text.
func fromLine(text string, line int) string {
	for ; line > 1 && text != ""; line-- {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text
}

// share is the fraction of the rows that pass a test.
func share(rows []rowShape, test func(rowShape) bool) float64 {
	passed := 0.0
	for _, row := range rows {
		passed += oneIf(test(row))
	}
	return passed / float64(len(rows))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
