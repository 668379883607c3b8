package data

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"unicode"
	"unicode/utf8"
)

// item is the ids from start on that spell one item of a list. Its end is not among them.
type item struct{ start, length int }

// positions is the room that an item takes in a batch: one for each symbol, and one for its end.
func (it item) positions() int { return it.length + 1 }

// list is the distinct items of a corpus, in the order of their hashes. That order decides which
// are held out, so the splits depend neither on the order of the lines nor on a seed.
type list struct {
	items     []item
	positions int
	median    int // of the items' lengths
}

// bytesPerLine is the memory that a line takes beside its text, while it is hashed and packed.
const bytesPerLine = 128

// ItemCount is the number of distinct items in a corpus loaded with Lines, and otherwise 0.
func (c *Corpus) ItemCount() int {
	if c.list == nil {
		return 0
	}
	return len(c.list.items)
}

// Items yields the text of those items, in no useful order.
func (c *Corpus) Items() iter.Seq[string] {
	return func(yield func(string) bool) {
		var text []byte
		for i := range c.ItemCount() {
			if text = c.appendItem(text[:0], c.list.items[i]); !yield(string(text)) {
				return
			}
		}
	}
}

func (c *Corpus) appendItem(text []byte, it item) []byte {
	for i := range it.length {
		text = c.Vocab.Append(text, c.ids.at(it.start+i))
	}
	return text
}

func (c *Corpus) symbolAt(i int) rune { return c.Vocab.symbols[c.ids.at(i)] }

func (c *Corpus) spaceAt(i int) bool {
	symbol := c.symbolAt(i)
	return unicode.IsSpace(symbol) && (!c.Vocab.bytes || symbol < utf8.RuneSelf)
}

// lines yields each line of symbols first to end-1, without its newline.
func (c *Corpus) lines(first, end int) iter.Seq[item] {
	return func(yield func(item) bool) {
		start := first
		for i := first; i < end; i++ {
			if c.symbolAt(i) == '\n' {
				if !yield(item{start, i - start}) {
					return
				}
				start = i + 1
			}
		}
		if start < end {
			yield(item{start, end - start})
		}
	}
}

// trimmed is a line without the space at its ends.
func (c *Corpus) trimmed(line item) item {
	for line.length > 0 && c.spaceAt(line.start) {
		line.start, line.length = line.start+1, line.length-1
	}
	for line.length > 0 && c.spaceAt(line.start+line.length-1) {
		line.length--
	}
	return line
}

// findItems makes c a list, and returns the number of lines that repeat another.
func (c *Corpus) findItems(ctx context.Context, limit int64) (repeats int, err error) {
	type hashed struct {
		item
		hash uint64
	}
	var found []hashed
	var text []byte
	for line := range c.lines(0, c.ids.len()) {
		it := c.trimmed(line)
		if it.length == 0 {
			continue
		}
		if c.Vocab.bytes {
			it = line // bytes are never altered
		}
		text = c.appendItem(text[:0], it)
		sum := sha256.Sum256(text)
		found = append(found, hashed{it, binary.BigEndian.Uint64(sum[:])})
		if c.ids.bytes.length+int64(len(found))*bytesPerLine > limit {
			return 0, fmt.Errorf("cannot use %s as a list: %w", describe(c.Source), outgrown(limit))
		}
		if err := ctx.Err(); err != nil {
			return 0, err
		}
	}
	if len(found) == 0 {
		return 0, fmt.Errorf("%s is empty, or has only blank lines; a list needs an item on each line, and 200 or more work well", describe(c.Source))
	}
	slices.SortFunc(found, func(a, b hashed) int { return cmp.Compare(a.hash, b.hash) })
	distinct := slices.CompactFunc(found, func(a, b hashed) bool { return a.hash == b.hash })
	c.list = &list{items: make([]item, len(distinct))}
	for i, it := range distinct {
		c.list.items[i] = it.item
		c.list.positions += it.positions()
	}
	c.list.median = medianLength(c.list.items)
	return len(found) - len(distinct), c.dropUnusedSymbols()
}

// dropUnusedSymbols leaves a list's vocabulary with the newline and the symbols of its items.
// The ids between items lose their meaning.
func (c *Corpus) dropUnusedSymbols() error {
	used := make([]bool, c.Vocab.Size())
	for _, it := range c.list.items {
		for i := range it.length {
			used[c.ids.at(it.start+i)] = true
		}
	}
	symbols := slices.DeleteFunc(c.Vocab.Symbols(), func(symbol rune) bool { return symbol != '\n' && !used[c.Vocab.ids[symbol]] })
	return c.renumber(vocabOf(symbols, c.Vocab.bytes))
}

// LooksLikeList reports whether a corpus that was loaded without Lines begins with many lines of
// a few words each, hardly any of them blank or indented.
func (c *Corpus) LooksLikeList() bool {
	const judged, fewestLines, meanLength, meanSpaces, irregularShare = 1 << 18, 100, 40, 3, 0.05
	if c.list != nil {
		return false
	}
	symbols, lines, spaces, irregular := min(c.ids.len(), judged), 0, 0, 0
	for line := range c.lines(0, symbols) {
		lines++
		if line.length == 0 || c.spaceAt(line.start) {
			irregular++
		}
		for i := range line.length {
			if c.spaceAt(line.start + i) {
				spaces++
			}
		}
	}
	return lines >= fewestLines && symbols <= meanLength*lines && spaces <= meanSpaces*lines && float64(irregular) <= irregularShare*float64(lines)
}
