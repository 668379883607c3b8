package data

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// listReader cuts the files of a corpus into items.
type listReader struct {
	options   LoadOptions
	collector *itemCollector
	splitter  *itemSplitter
}

func newListReader(o LoadOptions, tokens *tokenizer, limit int64) *listReader {
	collector := newItemCollector(tokens, limit, o.Unique)
	splitter := &itemSplitter{items: o.Items, isSpace: isSpaceFor(tokens.bytes), add: collector.add}
	if o.Separator != "" {
		splitter.separator = []byte(strings.TrimSpace(cleanString(o.Separator)))
	} else if o.Items == "" && o.Column == "" {
		splitter.items = itemsLine
	}
	return &listReader{o, collector, splitter}
}

// read adds a file's items, and returns remarks that complete a sentence which starts with its name.
func (r *listReader) read(ctx context.Context, name string, file io.Reader, encoding string) (remarks []string, err error) {
	wanted := selection{r.options.Column, r.options.Label}
	if wanted.label == labelFile {
		wanted.label = ""
		if err := r.collector.setLabel([]byte(cleanString(stem(name)))); err != nil {
			return nil, err
		}
	}
	if wanted.column == "" {
		return nil, r.splitter.splitStream(ctx, decode(file, encoding), r.collector.limit)
	}
	// Values are cleaned one by one: that spares the other columns, and JSON's escapes can hide anything.
	clean := cleanValue
	if encoding == encodingBytes {
		clean = func(value []byte) []byte { return value }
	}
	return readRecords(contextReader{ctx, decodeLines(file, encoding)}, wanted, func(value, label []byte) error {
		if wanted.label != "" && len(bytes.TrimSpace(value)) > 0 {
			if err := r.collector.setLabel(clean(label)); err != nil {
				return err
			}
		}
		return r.splitter.splitValue(clean(value))
	})
}

// stem is a file's name without its folder and its ending, which may be a double one such as .txt.gz.
func stem(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), ".gz")
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// finish makes c the list. It returns the items' digest.
func (r *listReader) finish(c *Corpus) (digest []byte, err error) {
	name, found := Describe(c.Source), len(r.collector.items)
	switch {
	case found > 0:
	case r.options.Column != "":
		return nil, fmt.Errorf("%s has no values in the column %q; a list needs items, and 200 or more work well", name, r.options.Column)
	default:
		return nil, fmt.Errorf("%s is empty, or has only blank lines; a list needs items, and 200 or more work well", name)
	}
	c.list, digest = r.collector.finish()
	if err := c.fitToItems(); err != nil {
		return nil, err
	}
	if r.splitter.separator != nil && r.splitter.separators == 0 {
		r.options.Notify(fmt.Sprintf("%s has no line that is %s and nothing else, so -separator parts nothing", name, quoteStart(r.options.Separator)))
	}
	if outlier := c.describeOutlier(); outlier != "" {
		r.options.Notify(name + " " + outlier)
	}
	return digest, nil
}
