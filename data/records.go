package data

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
)

const (
	// maxRecordBytes bounds a row of a table, or a record of JSON, and so a cell. It also stops a
	// quote that never closes from taking the rest of a huge file into memory.
	maxRecordBytes = 16 << 20
	// sniffLength is how much of a file's start shows its delimiter, header and fields.
	sniffLength = 256 << 10
)

// selection says which parts of each record are wanted, as LoadOptions.Column and Label do. label may be empty.
type selection struct{ column, label string }

// recordVisitor takes a record's chosen value and its label, which are valid only during the call.
type recordVisitor func(value, label []byte) error

// readRecords reads a table or JSON, whichever the text is. It returns remarks, each of which
// completes a sentence that starts with the file's name.
func readRecords(text io.Reader, wanted selection, visit recordVisitor) (remarks []string, err error) {
	c, err := readHead(text, sniffLength)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(c.head)) == 0 {
		return nil, nil
	}
	if layout, ok := sniffJSON(c.head); ok {
		return readJSON(c, layout, wanted, visit)
	}
	return readTable(c, wanted, visit)
}

// columnNumber returns the index of a column that is given by its number.
func columnNumber(column string) (index int, ok bool) {
	number, err := strconv.Atoi(column)
	return number - 1, err == nil && number > 0
}

// indexOfName finds a column's name as it is spelt, or failing that in another case. It is -1 for none.
func indexOfName(names []string, wanted string) int {
	wanted = strings.TrimSpace(cleanString(wanted))
	found := -1
	for i, name := range names {
		name = strings.TrimSpace(cleanString(name))
		if name == wanted {
			return i
		}
		if found < 0 && strings.EqualFold(name, wanted) {
			found = i
		}
	}
	return found
}

// recordReader stands between a text and its parser. It keeps the bytes of the record that is
// being parsed, to limit their number and to give the line of a fault.
type recordReader struct {
	source io.Reader
	kept   []byte // what has been read, from the record's start on
	offset int64  // of kept in the text
	line   int    // on which kept starts, from 1
}

func newRecordReader(source io.Reader) *recordReader { return &recordReader{source: source, line: 1} }

func (r *recordReader) Read(p []byte) (int, error) {
	if len(r.kept) > maxRecordBytes {
		return 0, fmt.Errorf("line %d starts a record of over %d MiB, which is the limit; look there for a quote or bracket that never closes",
			r.recordLine(), maxRecordBytes>>20)
	}
	n, err := r.source.Read(p[:min(len(p), 1<<20)])
	r.kept = append(r.kept, p[:n]...)
	return n, err
}

// startRecord forgets the text before an offset.
func (r *recordReader) startRecord(offset int64) {
	passed := int(offset - r.offset)
	r.line, r.kept, r.offset = r.lineAt(passed), r.kept[passed:], offset
}

// lineAt is the line of an index into kept.
func (r *recordReader) lineAt(i int) int {
	return r.line + bytes.Count(r.kept[:min(max(i, 0), len(r.kept))], []byte{'\n'})
}

// recordLine is the line on which the record itself starts, after any blank lines or a comma.
func (r *recordReader) recordLine() int {
	return r.lineAt(len(r.kept) - len(bytes.TrimLeft(r.kept, recordPadding)))
}

const recordPadding = " \t\r\n,:"

// faultCount counts the records that have some fault.
type faultCount struct{ count, firstLine int }

func (t *faultCount) add(line int) {
	if t.count++; t.count == 1 {
		t.firstLine = line
	}
}

func (t faultCount) remarks(fault, outcome string) []string {
	if t.count == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s (%d), the first on line %d; %s", fault, t.count, t.firstLine, outcome)}
}

func (t faultCount) asMissing(column string) []string {
	return t.remarks(fmt.Sprintf("has records without %q", column), "they are left out")
}
