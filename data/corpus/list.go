package corpus

import (
	"iter"
	"maps"
	"slices"

	"github.com/charrnn/charrnn/data"
)

// Item is one of a list's distinct items. The same text under two labels is two items.
type Item struct {
	Start, Length int    // These ids spell it. Its end is not among them.
	Label         int    // It is an index into List.Labels.
	Count         int    // An epoch reads the item this often.
	Hash          uint64 // It is the start of the text's SHA-256, read as big-endian.
}

// Positions is the room that an item takes in a batch: one for each symbol, and one for its end.
func (it Item) Positions() int { return it.Length + 1 }

// List is the distinct items of a corpus, the commonest texts first, and otherwise in the order of their hashes.
// The last ones are held out, so the splits depend neither on the order of the lines nor on a seed.
type List struct {
	Items        []Item
	Labels       []string // The first is "", for an item without one.
	MedianLength int
	positions    int
	weight       float64 // It is the sum of the weights that a column gave, or 0 without one.
}

// Occurrences counts some items with their repeats.
func Occurrences(items []Item) (count int) {
	for _, it := range items {
		count += it.Count
	}
	return count
}

// items is empty for a text.
func (c *Corpus) items() []Item {
	if c.List == nil {
		return nil
	}
	return c.List.Items
}

// ItemCount is the number of distinct items in a list, and for a text, 0.
func (c *Corpus) ItemCount() int { return len(c.items()) }

// LenWithRepeats is like Len, but counts an item of a list as often as it occurs.
func (c *Corpus) LenWithRepeats() int {
	symbols := c.Len()
	for _, it := range c.items() {
		symbols += (it.Count - 1) * it.Positions()
	}
	return symbols
}

// Items yields the text of the distinct items, in no useful order.
func (c *Corpus) Items() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, it := range c.items() {
			if !yield(c.Text(it.Start, it.Length)) {
				return
			}
		}
	}
}

// LabelCounts returns how often each label occurs, or nil if no item has one.
func (c *Corpus) LabelCounts() map[string]int {
	if c.List == nil || len(c.List.Labels) == 1 {
		return nil
	}
	counts := map[string]int{}
	for _, it := range c.List.Items {
		counts[c.List.Labels[it.Label]] += it.Count
	}
	delete(counts, "")
	return counts
}

// fitToItems gives a list the vocabulary that its items need: their symbols, their end and their labels.
// The ids of items that are no longer in the list lose their meaning.
func (c *Corpus) fitToItems() error {
	l := c.List
	lengths := make([]int, len(l.Items))
	l.positions = 0
	for i, it := range l.Items {
		lengths[i] = it.Length
		l.positions += it.Positions()
	}
	if len(lengths) > 0 {
		slices.Sort(lengths)
		l.MedianLength = lengths[len(lengths)/2]
	}
	var used []rune
	symbols := c.Vocab.Symbols()
	for id, count := range c.SymbolCounts() {
		if count > 0 {
			used = append(used, symbols[id])
		}
	}
	return c.renumber(data.VocabForItems(used, c.Vocab.Bytes(), slices.Sorted(maps.Keys(c.LabelCounts()))))
}
