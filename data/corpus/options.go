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
// They are options of a run too, and package train/options explains their tags.
type Options struct {
	Data      string `json:"data" is:"path once nonempty" for:"bench eval" help:"the corpus's {PATH}: a file, a folder, - for stdin, or names, gosource or tinyshakespeare, which train takes by default"`
	ValData   string `json:"val_data" is:"path corpus" group:"shares" for:"bench eval" help:"validate on this {PATH}, read as the corpus is, and train on all of the corpus"`
	Encoding  string `json:"encoding" default:"auto" is:"fixed corpus nonempty" for:"bench eval" help:"the corpus's encoding: auto, bytes, or a {NAME} such as utf-8, windows-1252 or gbk"`
	Format    string `json:"format" default:"auto" is:"corpus nonempty caseless" for:"bench eval" help:"read each file as {text|csv|json}, whatever its ending"`
	Delimiter string `json:"delimiter" default:"auto" is:"corpus nonempty" for:"bench eval" help:"the {CHAR} between a table's cells, or space for any run of blanks"`
	Header    string `json:"header" default:"auto" is:"corpus nonempty" for:"bench eval" help:"the header is line {N}, and what lies above it is skipped; 0 means none"`
	Recursive bool   `json:"recursive" is:"fixed corpus" for:"bench eval" help:"read a folder's subfolders too"`

	// Each of these five makes the corpus a list. Lines is short for Items "line".
	Column    string `json:"column" is:"fixed corpus once nonempty" group:"items" for:"bench eval" help:"the corpus is a table or JSON, and each value of the column with this {NAME} or number is an item"`
	Items     string `json:"items" is:"fixed corpus split nonempty caseless" group:"items" for:"bench eval" help:"the corpus is a list, and each {line|paragraph|file|word} is an item"`
	Separator string `json:"separator" is:"fixed corpus split nonempty" group:"items" for:"bench eval" help:"the corpus is a list, whose items are parted by lines that equal this {TEXT}"`
	Label     string `json:"label" is:"fixed corpus nonempty" group:"items" for:"bench eval" help:"label each item by the column with this {NAME} or number; file takes its file's name"`
	Lines     bool   `json:"lines" is:"fixed corpus split" group:"items" for:"bench eval" help:"the corpus is a list, with an independent item on each line"`

	Unique   bool `json:"unique" is:"fixed corpus split" for:"bench eval" help:"count each of a list's items once, however often it occurs"`
	MinCount int  `json:"min_count" is:"fixed corpus" for:"bench eval" help:"leave out symbols that occur fewer than {N} times, or the items that hold them"`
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
	case o.Items == byFile && (o.Format == format.CSV || o.Format == format.JSON):
		return invalid("items", "cannot be file with -format %s, which reads records; leave out one of them", o.Format)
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
