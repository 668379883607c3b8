// Package data finds and decodes training text, numbers its symbols, and cuts it into batches.
// A batch is a function of its index alone, so a run can resume from nothing but its step.
package data

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"
)

// Corpus is a text held as ids.
type Corpus struct {
	Source   string // what Load takes to find it again from any folder: an absolute path, a name or "-"
	SHA256   string // of the bytes read, in hexadecimal
	Encoding string // as resolved: "bytes", or a name such as "utf-8" or "gbk"
	Vocab    Vocab
	Val      *Corpus // the text of LoadOptions.Val, with the same Vocab; or nil
	ids      packedIDs
	list     *list // nil unless it was loaded with Lines
}

// LoadOptions adjusts Load. The zero value is ready to use.
type LoadOptions struct {
	// Encoding is a name such as "utf-8" or "gbk"; "bytes", which alters nothing; or "auto" (the
	// default), which recognises Unicode and Windows-1252, and reads anything else as bytes.
	Encoding string
	// Expected is the Corpus.Encoding of a model that the text is for. If that is one which must be
	// named, such as "gbk", auto takes it for any file that is not Unicode.
	Expected string
	// Lines makes the corpus a list, with an item on each line. Blank lines and repeats are left
	// out, and unless it is read as bytes, so is space at either end of a line.
	Lines bool
	// Val, if set, is a second source to validate on. It is read in the same way, and its symbols
	// join the vocabulary.
	Val    string
	Stdin  io.Reader    // what the source "-" reads; nil is os.Stdin
	Notify func(string) // receives one-line notices for the user; may be nil
}

// Load reads a corpus and gives it a new vocabulary, sorted by code point. The source is one of:
//
//   - A file, or "-" for standard input.
//   - A folder: its input.txt, or else its text files, joined in name order.
//   - "tinyshakespeare" or "names": data/NAME/input.txt, else $CHARRNN_DATA/NAME/input.txt, else
//     the user's cache, which one download fills.
//   - "gosource": the source of net/http in the local Go toolchain.
//   - "": tinyshakespeare or, with a notice, gosource if that cannot be downloaded.
//
// A path that exists comes before a name, except a folder of checkpoints or without files.
// Unless it is read as bytes, text may be gzipped, and loses what only depends on how it was saved:
// byte-order marks, carriage returns and decomposed accents. Load refuses a text that memory cannot
// hold, or with over 65,536 different characters.
func Load(ctx context.Context, source string, o LoadOptions) (*Corpus, error) {
	encoding, err := parseEncoding(o.Encoding)
	if err != nil {
		return nil, err
	}
	if source == stdinSource && o.Val == stdinSource {
		return nil, errStdinTwice
	}
	if o.Stdin == nil {
		o.Stdin = os.Stdin
	}
	if o.Notify == nil {
		o.Notify = func(string) {}
	}
	o.Encoding = encoding
	limit := memoryLimit()
	found, err := find(ctx, source, o)
	if err != nil {
		return nil, err
	}
	c, err := corpusReader{asked: encoding, expected: o.Expected, lines: o.Lines, limit: limit, notify: o.Notify}.read(ctx, found)
	if err != nil || o.Val == "" {
		return c, err
	}
	if err := c.loadVal(ctx, o); err != nil {
		return nil, fmt.Errorf("the validation text: %w", err)
	}
	return c, nil
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// describe names a Corpus.Source in a message.
func describe(source string) string {
	switch source {
	case "":
		return "the text"
	case stdinSource:
		return "standard input"
	}
	return source
}

// Len is the number of symbols in the text. For a list, that is those of its items, and an end for each.
func (c *Corpus) Len() int {
	if c.list != nil {
		return c.list.positions
	}
	return c.ids.len()
}

// Remap renumbers the text to v, which must hold every symbol of c.Vocab, and replaces it.
// If v does not suit the text, c is unchanged.
func (c *Corpus) Remap(v Vocab) error {
	missing, err := v.lacks(c.Vocab)
	if err != nil {
		return err
	}
	if len(missing) > 0 {
		name := describe(c.Source)
		if c.Val != nil {
			name += " or " + describe(c.Val.Source)
		}
		return fmt.Errorf("%s has symbols that the model does not know: %s", name, quoteSymbols(missing, v.bytes))
	}
	if v.Size() > maxVocab {
		return fmt.Errorf("the vocabulary would have %d symbols, and the limit is %d", v.Size(), maxVocab)
	}
	if c.Val != nil {
		if err := c.Val.renumber(v); err != nil {
			return err
		}
	}
	return c.renumber(v)
}

func (c *Corpus) renumber(v Vocab) error {
	if !slices.Equal(v.symbols, c.Vocab.symbols) {
		if err := c.ids.renumber(v.idsOf(c.Vocab.symbols), idWidth(v.Size())); err != nil {
			return fmt.Errorf("cannot use %s: %w", describe(c.Source), err)
		}
	}
	c.Vocab = v
	return nil
}
