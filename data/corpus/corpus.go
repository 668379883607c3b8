// Package corpus reads training text: it finds files, decodes them, cuts a list into items, and holds the result as
// ids. load.go shows that from top to bottom. It is not a stable API.
package corpus

import (
	"context"
	"fmt"
	"slices"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/corpus/internal/source"
	"github.com/charrnn/charrnn/data/quote"
)

// Corpus is a text or a list, held as ids.
type Corpus struct {
	Source string // Load takes it to find the corpus again from any folder: absolute paths, a name or "-".
	// SHA256 identifies the content, in hexadecimal. It is the hash of the bytes read or, where options
	// choose among those bytes, of what they chose.
	SHA256 string
	// FileSHA256 is the hash of the bytes read, whatever the options.
	FileSHA256 string
	// Files has a short hash of each file by its name, unless the source is one file or has over a thousand.
	Files    map[string]string
	Encoding string // As Options.Encoding, it reads the same text again. It is never "auto".
	Vocab    data.Vocab
	List     *List   // It is nil for a text.
	Val      *Corpus // It is the text of Options.ValData, with the same Vocab, or nil.

	ids   *packedIDs
	found source.Found
	notes
}

// SourceSeparator stands between the parts of a source that has several.
const SourceSeparator = source.Separator

// Describe names a Corpus.Source for people.
func Describe(name string) string { return source.Describe(name) }

// LocalSize returns the size in bytes of what Load would read for a Corpus.Source, if that is in files on this
// machine. It is false for what is missing, a stream, or still to be downloaded.
func LocalSize(ctx context.Context, name string) (size int64, ok bool) {
	if name == "" {
		return 0, false
	}
	finder := source.Finder{Encoding: data.Bytes, Offline: true}
	found, err := finder.Find(ctx, name)
	if err != nil { // A folder may have all its files in subfolders.
		finder.Recursive = true
		found, err = finder.Find(ctx, name)
	}
	if err == nil {
		found.Close()
	}
	isStream := func(file source.File) bool { return file.IsStream }
	return totalSize(found.Files), err == nil && !slices.ContainsFunc(found.Files, isStream)
}

func totalSize(files []source.File) (size int64) {
	for _, file := range files {
		size += file.Size
	}
	return size
}

// Len is the number of symbols in the text. For a list, that is those of its distinct items, and an end for each.
func (c *Corpus) Len() int {
	if c.List != nil {
		return c.List.positions
	}
	return c.ids.len()
}

// At returns the id at an index into a text, or into the run of ids that a list's items lie in.
func (c *Corpus) At(i int) int32 { return c.ids.at(i) }

// Unpack is At for many ids. It fills some of dst with those from an index on, and returns that part.
func (c *Corpus) Unpack(dst []uint16, from int) []uint16 { return c.ids.unpack(dst, from) }

// Text spells some ids.
func (c *Corpus) Text(start, length int) string {
	text := make([]byte, 0, length)
	for i := range length {
		text = c.Vocab.Append(text, c.At(start+i))
	}
	return string(text)
}

// SymbolCounts returns how often each symbol occurs in the text, or in a list's items, indexed by id.
func (c *Corpus) SymbolCounts() []int {
	counts, items := make([]int, c.Vocab.Size()), []Item{{Length: c.ids.len(), Count: 1}}
	if c.List != nil {
		items = c.List.Items
	}
	for _, item := range items {
		for i := range item.Length {
			counts[c.At(item.Start+i)] += item.Count
		}
	}
	return counts
}

// Remap renumbers the corpus to v, which must hold every symbol of c.Vocab. If it does not, c is unchanged.
func (c *Corpus) Remap(v data.Vocab) error {
	missing, err := v.Lacks(c.Vocab)
	if err != nil {
		return err
	}
	name := Describe(c.Source)
	if c.Val != nil {
		name += " or " + Describe(c.Val.Source)
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s has symbols that the model does not know: %s", name, c.Vocab.Quote(missing))
	}
	if c.Val != nil {
		if err := c.Val.renumber(v); err != nil {
			return err
		}
	}
	return c.renumber(v)
}

// renumber gives c another vocabulary. A text loses the symbols that v lacks, and a list's items must hold none.
func (c *Corpus) renumber(v data.Vocab) error {
	if v.Size() > maxVocab {
		return fmt.Errorf("the vocabulary would have %d symbols, and the limit is %d", v.Size(), maxVocab)
	}
	newIDs := v.IDsOf(c.Vocab)
	if c.List != nil {
		for id := range newIDs {
			newIDs[id] = max(newIDs[id], 0) // The items must stay where they are.
		}
		for i, label := range c.List.Labels {
			c.List.Labels[i] = v.SpellLabel(label)
		}
	}
	if err := c.ids.renumber(newIDs, idWidth(v.Size())); err != nil {
		return fmt.Errorf("cannot use %s: %w", Describe(c.Source), err)
	}
	c.Vocab = v
	return nil
}

// setVal gives c a text to validate on, and both one vocabulary.
func (c *Corpus) setVal(val *Corpus) error {
	for _, label := range val.Vocab.Labels() {
		if _, err := c.Vocab.LabelID(label); err != nil {
			return fmt.Errorf("%s has the label %s, which the corpus lacks; use the same labels in both",
				Describe(val.Source), quote.Start(label))
		}
	}
	if val.Len() < 2 {
		return fmt.Errorf("%s has one symbol, which leaves none to predict; give a longer text", Describe(val.Source))
	}
	both, err := c.Vocab.Extend(val.Vocab)
	if err == nil {
		err = val.renumber(both.Sorted())
	}
	if err != nil {
		return err
	}
	c.Val = val
	return c.renumber(val.Vocab)
}
