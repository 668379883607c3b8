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
	Data      string `json:"data" topic:"The corpus" is:"path once nonempty" for:"bench eval" help:"the corpus's {PATH}: a file, a folder, - for stdin, or names, gosource or tinyshakespeare, which train takes by default"`
	ValData   string `json:"val_data" is:"path corpus" group:"shares" for:"bench eval" help:"validate on this {PATH}, read as the corpus is, and train on all of the corpus"`
	Encoding  string `json:"encoding" default:"auto" is:"fixed corpus nonempty" for:"bench eval classify" help:"the corpus's encoding: auto, bytes, or a {NAME} such as utf-8, windows-1252 or gbk"`
	Format    string `json:"format" default:"auto" is:"corpus nonempty caseless" for:"bench eval classify" help:"the files' format, whatever their ending: the {NAME} text, csv, json, xlsx, parquet, smiles, subtitles or fasta"`
	Delimiter string `json:"delimiter" default:"auto" is:"corpus nonempty" for:"bench eval classify" help:"the {CHAR} between a table's cells, or space for any run of blanks"`
	Header    string `json:"header" default:"auto" is:"corpus nonempty" for:"bench eval classify" help:"the header is line {N}, and what lies above it is skipped; 0 means none"`
	Sheet     string `json:"sheet" is:"fixed corpus nonempty" for:"bench eval classify" help:"the {NAME} of the workbook's sheet to read (default the first)"`
	Recursive bool   `json:"recursive" is:"fixed corpus" for:"bench eval classify" help:"read a folder's subfolders too"`

	// Each of these six makes the corpus a list. Lines is short for Items "line".
	Column    string `json:"column" topic:"Lists" is:"fixed corpus once nonempty" group:"items" for:"bench eval classify" help:"the corpus is a table or JSON, and each value of the column with this {NAME} or number is an item"`
	JQ        string `json:"jq" is:"fixed corpus once nonempty" for:"bench eval classify" help:"run this jq {PROGRAM} on each row, JSON value or item; it gives items, or objects for -column"`
	Items     string `json:"items" is:"fixed corpus split nonempty caseless" group:"items" for:"bench eval classify" help:"the corpus is a list, and each {line|paragraph|file|word} is an item"`
	Separator string `json:"separator" is:"fixed corpus split nonempty" group:"items" for:"bench eval classify" help:"the corpus is a list, whose items are parted by lines that equal this {TEXT}"`
	Label     string `json:"label" is:"fixed corpus nonempty" group:"items" for:"bench eval classify" help:"label each item by the column with this {NAME} or number; file takes its file's name"`
	Lines     bool   `json:"lines" is:"fixed corpus split" group:"items" for:"bench eval classify" help:"the corpus is a list, with an independent item on each line"`

	Weight   string `json:"weight" is:"fixed corpus split nonempty" group:"items" for:"bench eval" help:"count each item as much as the column with this {NAME} or number says"`
	Unique   bool   `json:"unique" is:"fixed corpus split" for:"bench eval" help:"count each of a list's items once, however often it occurs"`
	MinCount int    `json:"min_count" is:"fixed corpus" for:"bench eval" help:"leave out symbols that occur fewer than {N} times, or the items that hold them"`
}

// byFile is the Items, and the Label, that stand for a file.
const byFile = "file"

// IsList reports whether these options make a list of a corpus.
func (o Options) IsList() bool { return o.Lines || o.Items != "" || !o.takesLines() }

// ChoosesValues reports whether a column or a program picks the items from the files.
func (o Options) ChoosesValues() bool { return o.Column != "" || o.JQ != "" }

// takesLines reports whether all of a file is used, as a text or as a list of its lines.
func (o Options) takesLines() bool {
	return !o.ChoosesValues() && (o.Items == "" || o.Items == "line") && o.Separator == "" && o.Label == ""
}

func (o Options) table() format.Options {
	return format.Options{
		Encoding: o.Encoding, Format: o.Format, Delimiter: o.Delimiter, Header: o.Header, Sheet: o.Sheet,
		JQ: o.JQ, Column: o.Column, Label: o.Label, Weight: o.Weight,
	}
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
	case o.Column != "" && o.Items == byFile && o.JQ == "":
		return invalid("items", "cannot be file with -column, which makes an item of each value; leave out one of them")
	case o.Items == byFile && format.Named(o.Format).HasRecords():
		return invalid("items", "cannot be file with -format %s, which reads records; leave out one of them", o.Format)
	case o.Label != "" && o.Label != byFile && o.Column == "":
		return invalid("label", "%q is a column, so it needs -column for the items; "+
			"-label file takes labels from the files' names", o.Label)
	case o.Weight != "" && o.Column == "":
		return invalid("weight", "is a column, so it needs -column for the items; for lines such as \"anna 52\", "+
			"give -column 1 -weight 2 -delimiter space -header 0")
	case o.Weight != "" && o.Unique:
		return invalid("weight", "says how much each item counts, and so does -unique; give only one of them")
	case o.MinCount < 0:
		return invalid("min_count", "must be 0 or more, not %d", o.MinCount)
	}
	_, err := data.ParseEncoding(o.Encoding)
	return cmp.Or(err, o.table().Validate())
}

func invalid(name, reason string, args ...any) error {
	return &model.FieldError{Name: name, Reason: fmt.Sprintf(reason, args...)}
}
