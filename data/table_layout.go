package data

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	// noDelimiter makes each row one cell.
	noDelimiter = '\x1f'
	// A header is among the first maxTitleRows rows, and is judged by the sniffRows that follow.
	maxTitleRows, sniffRows = 20, 200
)

// delimiters has the one that is least likely to be text first.
var delimiters = []rune{'\t', ';', ',', '|'}

// tableLayout is what the start of a table shows.
type tableLayout struct {
	delimiter   rune
	width       int
	header      []string   // nil if there is none
	skippedRows int        // the header and all above it
	rows        [][]string // the first ones after those
	regularity  float64    // the fraction of them that have the usual number of cells
	spaced      bool       // whether most delimiters have a space after them, as punctuation does
}

// sniffTable finds a table's delimiter and header. If a row has the wanted name, that settles both.
func sniffTable(head []byte, wanted string) tableLayout {
	if len(head) == sniffLength {
		head = head[:bytes.LastIndexByte(head, '\n')+1]
	}
	var best tableLayout
	bestScore := -1.0
	for _, delimiter := range append(slices.Clone(delimiters), noDelimiter) {
		layout := layoutFor(head, delimiter, wanted)
		score := layout.regularity + float64(min(layout.width, 100))/1000
		switch {
		case delimiter == noDelimiter:
			score = 0.6 // a real table is more regular
		case layout.width < 2:
			continue
		}
		if wanted != "" && indexOfName(layout.header, wanted) >= 0 {
			score += 2
		}
		if score > bestScore {
			best, bestScore = layout, score
		}
	}
	return best
}

func layoutFor(head []byte, delimiter rune, wanted string) tableLayout {
	rows := firstRows(head, delimiter)
	layout := tableLayout{delimiter: delimiter, rows: rows}
	layout.width, _ = usualWidth(rows)
	layout.spaced = delimiter != '\t' && 2*bytes.Count(head, []byte{byte(delimiter), ' '}) > bytes.Count(head, []byte{byte(delimiter)})
	if at := findHeader(rows, wanted); at >= 0 {
		layout.header, layout.skippedRows, layout.rows = rows[at], at+1, rows[at+1:]
		layout.width = len(layout.header)
	}
	_, layout.regularity = usualWidth(layout.rows)
	return layout
}

// firstRows has a row for each one that a rowReader gives.
func firstRows(head []byte, delimiter rune) (rows [][]string) {
	parser := newCSVReader(bytes.NewReader(head), delimiter)
	for len(rows) < maxTitleRows+sniffRows && parser.InputOffset() < int64(len(head)) {
		start := parser.InputOffset()
		row, err := parser.Read()
		if err != nil {
			row = strings.Split(string(bytes.Trim(head[start:parser.InputOffset()], "\r\n")), string(delimiter))
		}
		rows = append(rows, row)
	}
	return rows
}

// usualWidth returns the commonest number of cells, and the fraction of the rows that have it. Blank rows do not count.
func usualWidth(rows [][]string) (width int, fraction float64) {
	counts, total := map[int]int{}, 0
	for _, row := range rows {
		if len(withoutPadding(row)) == 0 {
			continue
		}
		total++
		if counts[len(row)]++; counts[len(row)] > counts[width] || counts[len(row)] == counts[width] && len(row) > width {
			width = len(row)
		}
	}
	return width, float64(counts[width]) / float64(max(total, 1))
}

// findHeader returns the header's index, or -1. Rows above it are titles.
func findHeader(rows [][]string, wanted string) int {
	var filled [][]string
	for _, row := range rows {
		filled = append(filled, withoutPadding(row))
	}
	width, _ := usualWidth(filled)
	if i, byNumber := columnNumber(wanted); wanted != "" && (!byNumber || i >= width) {
		if at := findName(filled, width, wanted); at >= 0 {
			return at
		}
	}
	for i, row := range filled[:min(len(filled), maxTitleRows)] {
		if len(row) >= width && looksLikeHeader(rows[i], rows[i+1:]) {
			return i
		}
		if len(row) >= width {
			break
		}
	}
	return -1
}

// findName returns the index of the row near the top that holds a name, or -1. A title may be that name alone.
func findName(rows [][]string, width int, wanted string) int {
	const maxFullTitles = 3
	found, full := -1, 0
	for i, row := range rows[:min(len(rows), maxTitleRows)] {
		if indexOfName(row, wanted) >= 0 && (len(row) > 1 || width == 1) {
			return i
		}
		if indexOfName(row, wanted) >= 0 && i == 0 {
			found = i
		}
		if len(row) >= width {
			if full++; full > maxFullTitles {
				break
			}
		}
	}
	return found
}

var usualColumnNames = strings.Fields("id name names title titles text word words label category class type kind value content body " +
	"description item items smiles author city country date year first last")

// isUsualColumnName also takes such words joined, as in first_name.
func isUsualColumnName(cell string) bool {
	words := strings.FieldsFunc(strings.ToLower(cell), func(r rune) bool { return r == ' ' || r == '_' })
	return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(usualColumnNames, word) })
}

func isNumber(cell string) bool {
	_, err := strconv.ParseFloat(strings.TrimSpace(cell), 64)
	return err == nil && strings.ContainsFunc(cell, unicode.IsDigit)
}

// looksLikeHeader lets each column say whether its first cell is unlike the rest.
func looksLikeHeader(first []string, rest [][]string) bool {
	votes := 0
	for column, name := range first {
		var cells []string
		for _, row := range rest {
			if cell := cellAt(row, column); cell != "" {
				cells = append(cells, cell)
			}
		}
		switch {
		case name == "":
		case isUsualColumnName(name) && !slices.Contains(cells, name):
			return true
		case isNumber(name) || slices.Contains(cells, name):
			votes--
		case standsOut(name, cells):
			votes++
		}
	}
	return votes > 0
}

// standsOut reports whether a cell lacks something that the many others of its column have in common.
func standsOut(cell string, others []string) bool {
	const enough = 10
	if len(others) < enough {
		return len(others) > 0 && !slices.ContainsFunc(others, func(other string) bool { return !isNumber(other) })
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(others))); len(distinct)*enough <= len(others) {
		return true // a few categories, of which it is none
	}
	for _, class := range []func(rune) bool{unicode.IsDigit, unicode.IsUpper, unicode.IsSpace, func(r rune) bool { return r > unicode.MaxASCII }} {
		lacks := func(text string) bool { return !strings.ContainsFunc(text, class) }
		if lacks(cell) && !slices.ContainsFunc(others, lacks) {
			return true
		}
	}
	return false
}

// find returns the index of a column that is given by its name or its number.
func (l tableLayout) find(column string) (int, error) {
	if i := indexOfName(l.header, column); i >= 0 {
		return i, nil
	}
	if i, ok := columnNumber(column); ok && i < l.width {
		return i, nil
	}
	return 0, fmt.Errorf("it has no column %q; it has %s", column, l.describeColumns())
}

func (l tableLayout) describeColumns() string {
	if l.header != nil {
		return "the columns " + quoteNames(l.header)
	}
	var first []string
	if i := slices.IndexFunc(l.rows, func(row []string) bool { return len(row) == l.width }); i >= 0 {
		first = l.rows[i]
	}
	return fmt.Sprintf("no header, and columns numbered 1 to %d, which begin %s", l.width, quoteNames(first))
}
