package data

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// adviseOnFormat looks at the decoded start of a file for a shape that the options do not allow for.
func adviseOnFormat(name, source string, head []byte, o LoadOptions) string {
	if o.Column != "" || o.Items == itemsFile {
		return ""
	}
	if what, column := describeRecords(name, head); what != "" && strings.Contains(source, SourceSeparator) {
		return fmt.Sprintf("%s %s; to learn one alone, add -column %s", name, what, shellSafe(column))
	} else if what != "" {
		return fmt.Sprintf("%s %s; to learn one alone, use: charrnn train %s -column %s", name, what, shellSafe(source), shellSafe(column))
	}
	// For one text, licenceAdvice can tell whether the licence is still there.
	if (o.IsList() || name != Describe(source)) && bookStart.Match(head) {
		return name + " seems to have Project Gutenberg's header and licence, which are learnt like the book; delete all outside the lines that start with ***"
	}
	if o.Separator != "" || o.Items != "" && o.Items != itemsLine {
		return ""
	}
	lines := strings.Split(string(head), "\n")
	lines = lines[:len(lines)-1] // the last may be cut off
	if separator := findSeparator(lines); separator != "" && (o.IsList() || separator == "%") {
		return fmt.Sprintf("%s seems to have items parted by lines of %s; to learn each whole, use -separator %s", name, quoteStart(separator), shellSafe(separator))
	}
	if looksLikeParagraphs(lines, o.IsList()) {
		return name + " seems to have items of several lines, parted by blank ones; to learn each whole, use -items paragraph"
	}
	if looksLikeWordRows(lines) {
		return name + " seems to have several items on each line; to learn each by itself, use -items word"
	}
	return ""
}

// describeRecords says what kind of table or JSON a file is, if any, and names a column of it.
func describeRecords(name string, head []byte) (what, column string) {
	if layout, ok := sniffJSON(head); ok {
		r, _ := newJSONReader(bytes.NewReader(head), layout, selection{column: "\x00"}, nil) // no field has that name, so nothing is visited
		_ = r.read(layout)                                                                   // a head is usually cut short
		if r.surveyed < 2 && len(r.fieldNames) < 2 || len(r.fieldNames) == 0 {
			return "", ""
		}
		return "is JSON with " + r.describeFields() + ", and is learnt with its keys and quotes", likeliestColumn(r.fieldNames, r.fieldSizes)
	}
	ending := strings.ToLower(filepath.Ext(strings.TrimSuffix(name, ".gz")))
	named, table := ending == ".csv" || ending == ".tsv", sniffTable(head, "")
	switch {
	case table.width > 1 && (named || table.isRegular()):
		names, sizes := make([]string, table.width), make([]int, table.width)
		for i := range names {
			names[i] = cmp.Or(cellAt(table.header, i), strconv.Itoa(i+1))
			for _, row := range table.rows {
				sizes[i] += len(cellAt(row, i))
			}
		}
		column = likeliestColumn(names, sizes)
		return "is a table with " + table.describeColumns() + ", and is learnt with all of its cells", column
	case table.width == 1 && table.header != nil && (named || isUsualColumnName(table.header[0]) && table.headerStandsOut()):
		return fmt.Sprintf("is a column under the header %s, which is learnt with it", quoteStart(table.header[0])), table.header[0]
	}
	return "", ""
}

// likeliestColumn guesses which column is wanted: one with a usual name, or else the one with the most text.
func likeliestColumn(names []string, sizes []int) string {
	for _, usual := range []string{"text", "full_text", "title", "name"} {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix("."+strings.ToLower(name), "."+usual) }); i >= 0 {
			return names[i]
		}
	}
	return names[slices.Index(sizes, slices.Max(sizes))]
}

// isRegular tells a table from prose, verse and code, whose punctuation has a space after it or
// ends a line, and whose tabs indent.
func (l tableLayout) isRegular() bool {
	const minRows, minFraction = 5, 0.9
	tidy := 0
	for _, row := range l.rows {
		if last, _ := utf8.DecodeLastRuneInString(cellAt(row, len(row)-1)); len(withoutPadding(row)) > 1 && row[0] != "" && !strings.ContainsRune("。！？，", last) {
			tidy++
		}
	}
	return len(l.rows) >= minRows && l.regularity >= minFraction && float64(tidy) >= minFraction*float64(len(l.rows)) && !l.spaced
}

func (l tableLayout) headerStandsOut() bool {
	var cells []string
	for _, row := range l.rows {
		cells = append(cells, cellAt(row, 0))
	}
	return standsOut(l.header[0], cells)
}

const minAdvisedItems = 10

// findSeparator returns a line of punctuation that recurs throughout, or "".
func findSeparator(lines []string) (separator string) {
	counts := map[string]int{}
	for _, line := range lines {
		if line = strings.TrimSpace(line); line != "" && !strings.ContainsFunc(line, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
			if counts[line]++; counts[line] > counts[separator] {
				separator = line
			}
		}
	}
	if counts[separator] < max(minAdvisedItems, len(lines)/100) {
		return ""
	}
	return separator
}

// looksLikeParagraphs reports whether blank lines part groups of lines. Any prose has those, so in
// a text they must also begin alike, as records do.
func looksLikeParagraphs(lines []string, isList bool) bool {
	paragraphs, filled, alike, start := 0, 0, 0, ""
	for i, line := range lines {
		if strings.TrimSpace(line) == "" {
			continue
		}
		if filled++; i > 0 && strings.TrimSpace(lines[i-1]) != "" {
			continue
		}
		paragraphs++
		key, _, isField := strings.Cut(line, ":")
		if start = cmp.Or(start, key); isField && key == start {
			alike++
		}
	}
	const maxLines = 40 // in the mean; longer groups are sections of a list
	grouped := paragraphs >= minAdvisedItems && filled >= 2*paragraphs && filled <= maxLines*paragraphs
	return grouped && (10*alike >= 9*paragraphs || isList)
}

// looksLikeWordRows reports whether nearly all lines have the same number of varied, capitalised words, and more than a person's name has.
func looksLikeWordRows(lines []string) bool {
	const minWords = 4
	if len(lines) < minAdvisedItems {
		return false
	}
	width, alike, distinct := len(strings.Fields(lines[0])), 0, map[string]bool{}
	for _, line := range lines {
		words := strings.Fields(line)
		if len(words) == width && !slices.ContainsFunc(words, func(word string) bool { return !unicode.IsUpper([]rune(word)[0]) }) {
			alike++
		}
		for _, word := range words {
			distinct[word] = true
		}
	}
	return width >= minWords && 3*len(distinct) >= 2*width*len(lines) && 10*alike >= 9*len(lines)
}
