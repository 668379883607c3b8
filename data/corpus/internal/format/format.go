// Package format reads one column of a table, or one field of JSON. Each format is a row of the
// table below. It follows the rules in docs/lists.md, and refuses what they do not settle.
package format

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/charrnn/charrnn/data/quote"
	"github.com/charrnn/charrnn/model"
)

// The names of the formats.
const (
	Text = "text"
	CSV  = "csv"
	JSON = "json"
)

const auto = "auto"

var formats = []struct {
	name    string
	endings []string
	read    func(*reading) error // It is nil for a text, which has no records.
}{
	{Text, nil, nil},
	{CSV, []string{".csv", ".tsv"}, readTable},
	{JSON, []string{".json", ".jsonl", ".ndjson"}, readJSON},
}

// Options holds the flags of the same names. "" and "auto" are alike for Format, Delimiter and Header.
type Options struct{ Format, Column, Label, Delimiter, Header string }

// Validate returns a *model.FieldError for a bad Format, Delimiter or Header.
func (o Options) Validate() error {
	var names []string
	for _, format := range formats {
		names = append(names, format.name)
	}
	_, isLine := o.HeaderLine()
	switch {
	case isGiven(o.Format) && !slices.Contains(names, o.Format):
		return &model.FieldError{Name: "format", Reason: "must be " + quote.Or(names)}
	case o.Format == Text && o.Column != "":
		return &model.FieldError{Name: "format", Reason: "cannot be text with -column, since a text has no columns"}
	case isGiven(o.Delimiter) && o.delimiter() == 0:
		return &model.FieldError{Name: "delimiter", Reason: "must be tab, space, or one character other than a quote"}
	case isGiven(o.Header) && !isLine:
		return &model.FieldError{Name: "header", Reason: "must be the number of a line, or 0 for none"}
	}
	return nil
}

func isGiven(option string) bool { return option != "" && option != auto }

// HeaderLine returns the line that Header gives, if it gives one.
func (o Options) HeaderLine() (line int, ok bool) {
	line, err := strconv.Atoi(o.Header)
	return line, err == nil && line >= 0
}

// delimiter is the character that Delimiter gives, or 0.
func (o Options) delimiter() rune {
	text := cmp.Or(map[string]string{"tab": "\t", `\t`: "\t", "space": " "}[o.Delimiter], o.Delimiter)
	r, size := utf8.DecodeRuneInString(text)
	if size != len(text) || strings.ContainsRune("\"\r\n\uFFFD", r) {
		return 0
	}
	return r
}

// Of returns the format that Format, or else the file's ending, gives. With a Column or a Delimiter,
// and an ending of no format, it is "", and Read settles it.
func Of(name string, o Options) string {
	if isGiven(o.Format) {
		return o.Format
	}
	for _, format := range formats {
		if slices.Contains(format.endings, ending(name)) {
			return format.name
		}
	}
	if o.Column != "" || isGiven(o.Delimiter) {
		return ""
	}
	return Text
}

func ending(name string) string {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
}

// Layout says how a file was read.
type Layout struct {
	Format     string
	Delimiter  rune     // It is 0 for a table of one column.
	HeaderLine int      // It is 0 for a table without a header.
	Header     []string // It holds the names of a table's columns.
	Arrays     []string // It holds the paths of the JSON arrays that gave values.
	Skipped    int      // It counts the records without a value in the column.
}

// String describes the layout for the summary, such as `csv, parted by ";", header on line 3`.
func (l Layout) String() string {
	text := l.Format
	if l.Delimiter != 0 {
		text += ", parted by " + strconv.Quote(string(l.Delimiter))
	}
	switch {
	case l.HeaderLine > 0:
		text += fmt.Sprintf(", header on line %d", l.HeaderLine)
	case l.Format == CSV:
		text += ", no header"
	case len(l.Arrays) > 0:
		text += ", records in " + quote.Names(l.Arrays)
	}
	return text
}

// Read calls visit with each value of the column that is not blank, and with its label. Both are
// valid only during the call. The label is nil if no column gives labels, which is so if Label is
// empty, or is "file" and there is no such column. The text must have LF line ends, and a format
// other than Text. Errors of text and of visit are returned as they are.
func Read(name string, text io.Reader, o Options, visit func(value, label []byte) error) (Layout, error) {
	head, err := io.ReadAll(io.LimitReader(text, maxRecordBytes))
	if err != nil {
		return Layout{}, err
	}
	r := &reading{options: o, ending: ending(name), head: string(head), rest: text, visit: visit}
	_, r.byNumber = columnNumber(o.Column)
	r.layout.Format = Of(name, o)
	if r.layout.Format == "" && jsonStart.MatchString(r.head) {
		r.layout.Format = JSON
	}
	r.layout.Format = cmp.Or(r.layout.Format, CSV)
	for _, format := range formats {
		if format.name == r.layout.Format && format.read != nil && !isBlank(r.head) {
			err = format.read(r)
		}
	}
	if err == nil && r.hasLabels && r.values > 0 && r.labelled == 0 {
		err = fmt.Errorf("no record has a label in %q; fill it in, or give another -label", o.Label)
	}
	return r.layout, err
}
