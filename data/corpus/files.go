package corpus

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/corpus/internal/format"
	"github.com/charrnn/charrnn/data/corpus/internal/source"
)

// This file turns files into text or items, for training and for scoring alike.

// finder returns the Finder for these options. Stdin may be nil, for os.Stdin.
func (o Options) finder(stdin io.Reader) source.Finder {
	if stdin == nil {
		stdin = os.Stdin
	}
	encoding, _ := data.ParseEncoding(o.Encoding) // Validate has checked it.
	return source.Finder{
		Encoding: encoding, Recursive: o.Recursive, EveryFile: o.Items == byFile || o.Label == byFile, Stdin: stdin,
		IsTable:     func(name string) bool { return format.Of(name, o.table()).IsBinary() },
		WantsTables: o.ChoosesValues(),
	}
}

// HoldsItems reports whether the corpus's files are all of a format whose lines are independent, such as FASTA.
func (o Options) HoldsItems(ctx context.Context) bool {
	if format.Named(o.Format).HoldsItems {
		return true
	}
	finder := o.finder(nil)
	finder.OnlyPaths = true
	if o.Data == "" || o.Validate() != nil {
		return false
	}
	found, err := finder.Find(ctx, o.Data)
	if err != nil {
		return false
	}
	defer found.Close()
	isOther := func(file source.File) bool { return !format.Of(file.Name, o.table()).HoldsItems }
	return !slices.ContainsFunc(found.Files, isOther)
}

// textSink takes a decoded text in pieces.
type textSink interface {
	add(piece []byte) error
	addAll(text *bufio.Reader) error
}

// itemSink takes the items of a list.
type itemSink interface {
	// add gets a label that may be blank. Both slices are valid only during the call.
	add(text, label []byte, weight float64) error
}

// fileReader passes what files hold to one of two sinks.
type fileReader struct {
	Options
	text     textSink
	items    itemSink // It is nil for a text.
	splitter data.Splitter
	limit    int64 // It is the memory that is available.
	isMixed  bool  // Some of the files are plain text.
}

func (o Options) newFileReader(files []source.File) fileReader {
	o.Encoding, _ = data.ParseEncoding(o.Encoding) // Validate has checked it.
	r := fileReader{Options: o, limit: memoryLimit()}
	r.isMixed = slices.ContainsFunc(files, func(file source.File) bool {
		return format.Of(file.Name, o.table()).Name == format.Text
	})
	r.splitter = data.Splitter{Items: o.Items, Bytes: o.Encoding == data.Bytes, Limit: int(r.limit / 4)}
	if o.Separator != "" {
		r.splitter.Separators = []string{string(data.Clean([]byte(o.Separator)))}
	}
	return r
}

// formatOptions says how to read one file. CSV and JSON are text among other text, such as source code with
// a config.json, and so is a file that is one item. As bytes, only a table whose column is chosen is not text.
func (r *fileReader) formatOptions(name string) format.Options {
	o := r.table()
	f := format.Of(name, o)
	isPlainTable := f.Name == "" || f.HasRecords() && !f.IsBinary()
	isOpaque := r.Encoding == data.Bytes && f.IsBinary() && r.takesLines() && format.Named(r.Format).Name == ""
	if isPlainTable && (r.isMixed || r.Items == byFile) || isOpaque {
		o.Format = format.Text
	}
	return o
}

// read reads a file whose bytes raw gives. It returns how that was laid out, and encoded.
func (r *fileReader) read(ctx context.Context, file source.File, raw *bufio.Reader) (format.Layout, string, error) {
	o, encoding := r.formatOptions(file.Name), data.UTF8
	if !format.Of(file.Name, o).IsBinary() {
		var err error
		encoding, err = r.encodingOf(raw)
		if err != nil {
			return format.Layout{}, "", err
		}
	}
	var fileLabel []byte
	if r.Label == byFile {
		fileLabel = data.Clean([]byte(stem(file.Name)))
	}
	layout, err := format.Read(ctx, format.File{Name: file.Name, Path: file.Path, Bytes: raw}, o, format.Visitor{
		Text:     func(text *bufio.Reader) error { return r.addText(text, fileLabel) },
		Record:   func(record format.Record) error { return r.addRecord(record, fileLabel) },
		Splitter: r.splitter,
		Memory:   r.limit / 2,
	})
	return layout, encoding, err
}

func (r *fileReader) addText(text *bufio.Reader, label []byte) error {
	if r.items == nil {
		return r.text.addAll(text)
	}
	return r.splitter.Split(text, func(item []byte) error { return r.items.add(item, label, 1) })
}

// addRecord adds a value of a table. A text has one on each line.
func (r *fileReader) addRecord(record format.Record, label []byte) error {
	value := record.Value
	if record.Label != nil {
		label = record.Label
	}
	if r.Encoding != data.Bytes {
		value, label = data.Clean(value), data.Clean(label)
	}
	if r.items == nil {
		return r.text.add(append(slices.Clip(value), '\n'))
	}
	splitter := r.splitter
	if record.IsItem {
		splitter.Items, splitter.Separators = "", nil
	}
	return splitter.SplitValue(value, func(item []byte) error { return r.items.add(item, label, record.Weight) })
}

// stem is a file's name without its folder and its ending, which may be a double one such as .txt.gz.
func stem(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), ".gz")
	return strings.TrimSuffix(name, filepath.Ext(name))
}
