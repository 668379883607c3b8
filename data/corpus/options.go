package corpus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/corpus/internal/format"
	"github.com/charrnn/charrnn/model"
)

// Options says which corpus to read, and how. "" and "auto" are alike for Encoding, Format, Delimiter and Header.
type Options struct {
	Data      string `json:"data"`
	ValData   string `json:"val_data"`
	Encoding  string `json:"encoding"`
	Format    string `json:"format"`
	Delimiter string `json:"delimiter"`
	Header    string `json:"header"`
	Recursive bool   `json:"recursive"`

	// Lines makes the corpus a list, as each of the next four options also does.
	Lines     bool   `json:"lines"`
	Column    string `json:"column"`
	Items     string `json:"items"`
	Separator string `json:"separator"`
	Label     string `json:"label"`

	Unique   bool `json:"unique"`
	MinCount int  `json:"min_count"`
}

// byFile is the Items, and the Label, that stand for a file.
const byFile = "file"

// IsList reports whether these options make a list of a corpus.
func (o Options) IsList() bool { return o.Lines || o.Items != "" || !o.takesLines() }

// takesLines reports whether all of a file is used, as a text or as a list of its lines.
func (o Options) takesLines() bool {
	return o.Column == "" && (o.Items == "" || o.Items == "line") && o.Separator == "" && o.Label == ""
}

func (o Options) table() format.Options {
	return format.Options{Format: o.Format, Column: o.Column, Label: o.Label, Delimiter: o.Delimiter, Header: o.Header}
}

// Validate returns a *model.FieldError if the options cannot be used.
func (o Options) Validate() error {
	switch {
	case !slices.Contains([]string{"", "line", "paragraph", byFile, "word"}, o.Items):
		return invalid("items", "must be line, paragraph, file or word, not %q", o.Items)
	case o.Separator != "" && o.Items != "":
		return invalid("separator", "says what an item is, and so do -items and -lines; give only one of them")
	case o.Separator != "" && (strings.TrimSpace(o.Separator) == "" || strings.ContainsAny(o.Separator, "\r\n")):
		return invalid("separator", "must be the text of one line, such as %%; for blank lines, use -items paragraph")
	case o.Column != "" && o.Items == byFile:
		return invalid("items", "cannot be file with -column, which makes an item of each value; leave out one of them")
	case o.Label != "" && o.Label != byFile && o.Column == "":
		return invalid("label", "%q is a column, so it needs -column for the items; "+
			"-label file takes labels from the files' names", o.Label)
	case o.MinCount < 0:
		return invalid("min_count", "must be 0 or more, not %d", o.MinCount)
	}
	_, err := data.ParseEncoding(o.Encoding)
	return cmp.Or(err, o.table().Validate())
}

func invalid(name, reason string, args ...any) error {
	return &model.FieldError{Name: name, Reason: fmt.Sprintf(reason, args...)}
}
