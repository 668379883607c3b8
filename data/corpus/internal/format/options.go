package format

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/charrnn/charrnn/data/quote"
	"github.com/charrnn/charrnn/model"
)

const auto = "auto"

// Options holds the flags of the same names. "" and "auto" are alike for Encoding, Format, Delimiter and Header.
type Options struct {
	Encoding, Format, Delimiter, Header, Sheet string
	JQ, Column, Label, Weight                  string
}

// Validate returns a *model.FieldError for a bad Format, Delimiter, Header or JQ.
func (o Options) Validate() error {
	var names []string
	for _, format := range formats {
		names = append(names, format.Name)
	}
	invalid := func(name, reason string) error { return &model.FieldError{Name: name, Reason: reason} }
	_, isLine := o.headerLine()
	switch {
	case isGiven(o.Format) && Named(o.Format).Name == "":
		return invalid("format", "must be "+quote.Or(names))
	case isGiven(o.Format) && !Named(o.Format).HasRecords() && o.Column != "" && o.JQ == "":
		return invalid("format", fmt.Sprintf("cannot be %s with -column, since a text has no columns", o.Format))
	case isGiven(o.Delimiter) && o.delimiter() == 0:
		return invalid("delimiter", "must be tab, space, or one character other than a quote")
	case isGiven(o.Header) && !isLine:
		return invalid("header", "must be the number of a line, or 0 for none")
	}
	if _, err := compile(o.JQ); err != nil {
		return invalid("jq", "is not a program that can run: "+err.Error())
	}
	return nil
}

func isGiven(option string) bool { return option != "" && option != auto }

// headerLine returns the line that Header gives, if it gives one.
func (o Options) headerLine() (line int, ok bool) {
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

// tableColumn is the column that the file itself must have. With JQ, Column is a field of what that gives.
func (o Options) tableColumn() string {
	if o.JQ != "" {
		return ""
	}
	return o.Column
}
