package data

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/model"
)

// LoadOptions adjusts Load. The zero value is ready to use.
type LoadOptions struct {
	// Encoding is a name such as "utf-8" or "gbk"; "bytes", which alters nothing; or "auto" (the
	// default), which recognises Unicode and Windows-1252, and reads anything else as bytes.
	Encoding string
	// Expected is the Corpus.Encoding of a model that the text is for. If that is one which must be
	// named, such as "gbk", auto takes it for any file that is not Unicode.
	Expected string
	// Recursive reads a folder's subfolders too.
	Recursive bool

	// Lines makes the corpus a list, as each of the next four options also does. Unless they say
	// otherwise, it has an item on each line. Blank items are left out, and unless the
	// list is read as bytes, so is space at either end of an item.
	Lines bool
	// Column takes the items from a column of CSV or TSV, or a field of JSON or JSON Lines. It is a
	// name such as "title" or "user.name", or a number from 1.
	Column string
	// Items is what an item is: a "line", "paragraph", "file" or "word". With Column, it cuts each value.
	Items string
	// Separator, in place of Items, is the text of the lines that stand between items.
	Separator string
	// Label is where each item's label comes from: a column, or "file" for its file's name without the ending.
	Label string
	// Unique makes a list's item count once, however often it occurs.
	Unique bool

	// MinCount leaves out the symbols that occur less often, and from a list, the items that hold them.
	MinCount int
	// Val, if set, is a second source to validate on. It is read in the same way, and its symbols
	// join the vocabulary.
	Val    string
	Stdin  io.Reader    // what the source "-" reads; nil is os.Stdin
	Notify func(string) // receives one-line notices for the user; may be nil
}

// labelFile is the Label that stands for a file's name.
const labelFile = "file"

// IsList reports whether these options make a list of a corpus.
func (o LoadOptions) IsList() bool { return o.Lines || o.Items != "" || !o.isPlain() }

// isPlain reports whether a corpus's bytes alone decide its content, as they do for a text and a list of lines.
func (o LoadOptions) isPlain() bool {
	return o.Column == "" && (o.Items == "" || o.Items == itemsLine) && o.Separator == "" && o.Label == ""
}

// readsEveryFile reports whether a folder's input.txt is only one of its files.
func (o LoadOptions) readsEveryFile() bool {
	return o.Recursive || o.Items == itemsFile || o.Label == labelFile
}

// Validate returns a *model.FieldError if the options cannot be used.
func (o LoadOptions) Validate() error {
	switch {
	case !slices.Contains([]string{"", itemsLine, itemsParagraph, itemsFile, itemsWord}, o.Items):
		return invalid("items", "must be line, paragraph, file or word, not %q", o.Items)
	case o.Separator != "" && o.Items != "":
		return invalid("separator", "says what an item is, and so do -items and -lines; give only one of them")
	case o.Separator != "" && (strings.TrimSpace(o.Separator) == "" || strings.ContainsAny(o.Separator, "\r\n")):
		return invalid("separator", "must be the text of one line, such as %%; for blank lines, use -items paragraph")
	case o.Column != "" && o.Items == itemsFile:
		return invalid("items", "cannot be file with -column, which makes an item of each value; leave out one of them")
	case o.Label != "" && o.Label != labelFile && o.Column == "":
		return invalid("label", "%q is a column, so it needs -column for the items; -label file takes labels from the files' names", o.Label)
	case o.MinCount < 0:
		return invalid("min_count", "must be 0 or more, not %d", o.MinCount)
	}
	return CheckEncoding(o.Encoding)
}

func invalid(name, format string, args ...any) error {
	return &model.FieldError{Name: name, Reason: fmt.Sprintf(format, args...)}
}
