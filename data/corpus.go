// Package data finds and decodes training text, tokenizes it, and cuts it into batches.
// A batch is a function of its index alone, so a run can resume from nothing but its step.
package data

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"
)

// Corpus is a text held as ids.
type Corpus struct {
	Source string // what Load takes to find it again from any folder: absolute paths, a name or "-"
	// SHA256 identifies the content, in hexadecimal. It is the hash of the bytes read or, where options
	// choose among those bytes, of what they chose.
	SHA256 string
	// FileSHA256 is the hash of the bytes read, whatever the options.
	FileSHA256 string
	// Files has a short hash of each file by its name, unless the source is one file or has over a thousand.
	Files    map[string]string
	Encoding string // as resolved: "bytes", or a name such as "utf-8" or "gbk"
	Vocab    Vocab
	Val      *Corpus // the text of LoadOptions.Val, with the same Vocab; or nil
	ids      packedIDs
	list     *list // nil for a text

	fileNames    []string
	formatAdvice string
}

// SourceSeparator stands between the parts of a source that has several. No path can hold it.
const SourceSeparator = "\x00"

// Load reads a corpus and gives it a new vocabulary, sorted by code point. The source is one of:
//
//   - A file, or "-" for standard input.
//   - A folder: its input.txt, or else its text files, joined in name order.
//   - "tinyshakespeare" or "names": data/NAME/input.txt, else $CHARRNN_DATA/NAME/input.txt, else
//     the user's cache, which one download fills.
//   - "gosource": the source of net/http in the local Go toolchain.
//   - Several of those, with SourceSeparator between them, which are joined in order.
//   - "": tinyshakespeare or, with a notice, gosource if that cannot be downloaded.
//
// A path that exists comes before a name, except a folder of checkpoints or without files.
// Unless it is read as bytes, text may be gzipped, and loses what only depends on how it was saved:
// byte-order marks, carriage returns and decomposed accents. Load refuses a text that memory cannot
// hold, or with over 65,536 different characters.
func Load(ctx context.Context, source string, o LoadOptions) (*Corpus, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	if slices.Contains(strings.Split(source, SourceSeparator), stdinSource) && o.Val == stdinSource {
		return nil, errStdinTwice
	}
	if o.Stdin == nil {
		o.Stdin = os.Stdin
	}
	if o.Notify == nil {
		o.Notify = func(string) {}
	}
	o.Encoding, _ = parseEncoding(o.Encoding) // Validate has checked it
	c, err := loadOne(ctx, source, o)
	if err != nil {
		return nil, err
	}
	var frequent map[rune]bool
	if o.MinCount > 1 {
		frequent, c.SHA256 = c.frequentSymbols(o.MinCount), digest(fmt.Append(nil, c.SHA256, " ", o.MinCount))
		if err := c.keepOnly(frequent, o.MinCount, o.Notify); err != nil {
			return nil, err
		}
	}
	if o.Val == "" {
		return c, nil
	}
	if err := c.loadVal(ctx, o, frequent); err != nil {
		return nil, fmt.Errorf("the validation text: %w", err)
	}
	return c, nil
}

func loadOne(ctx context.Context, source string, o LoadOptions) (*Corpus, error) {
	ctx, stopReading := context.WithCancel(ctx)
	defer stopReading()
	limit := memoryLimit()
	found, err := findAll(ctx, source, o)
	if err != nil {
		return nil, err
	}
	return corpusReader{o, limit}.read(ctx, found)
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// Describe names a Corpus.Source for people.
func Describe(source string) string {
	switch source {
	case "":
		return "the text"
	case stdinSource:
		return "standard input"
	}
	if first, _, several := strings.Cut(source, SourceSeparator); several {
		return fmt.Sprintf("%s and %d more", Describe(first), strings.Count(source, SourceSeparator))
	}
	return source
}

// Len is the number of symbols in the text. For a list, that is those of its distinct items,
// and an end for each.
func (c *Corpus) Len() int {
	if c.list != nil {
		return c.list.positions
	}
	return c.ids.len()
}

// Remap renumbers the text to v, which must hold every symbol of c.Vocab, and replaces it.
// If v does not suit the text, c is unchanged.
func (c *Corpus) Remap(v Vocab) error {
	missing, err := v.Lacks(c.Vocab)
	if err != nil {
		return err
	}
	if len(missing) > 0 {
		name := Describe(c.Source)
		if c.Val != nil {
			name += " or " + Describe(c.Val.Source)
		}
		return fmt.Errorf("%s has symbols that the model does not know: %s", name, c.Vocab.Quote(missing))
	}
	if c.Val != nil {
		if err := c.Val.renumber(v); err != nil {
			return err
		}
	}
	return c.renumber(v)
}

func (c *Corpus) renumber(v Vocab) error {
	if v.Size() > maxVocab {
		return fmt.Errorf("the vocabulary would have %d symbols, and the limit is %d", v.Size(), maxVocab)
	}
	if !slices.Equal(v.symbols, c.Vocab.symbols) {
		if err := c.ids.renumber(v.idsOf(c.Vocab), idWidth(v.Size())); err != nil {
			return fmt.Errorf("cannot use %s: %w", Describe(c.Source), err)
		}
	}
	if c.Vocab = v; c.list != nil {
		c.list.findStartIDs(v)
	}
	return nil
}
