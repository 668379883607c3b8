package data

import (
	"iter"
	"maps"
	"slices"
)

// item is the ids from start on that spell one item of a list. Its end is not among them.
type item struct {
	start, length int
	label         int // an index into list.labels; 0 for none
}

// positions is the room that an item takes in a batch: one for each symbol, and one for its end.
func (it item) positions() int { return it.length + 1 }

// entry is one of a list's distinct items.
type entry struct {
	item
	hash  uint64 // of its text, without its label
	count int    // how often an epoch reads it
}

func occurrences(items []entry) (count int) {
	for _, it := range items {
		count += it.count
	}
	return count
}

// textStart returns the first of the items that have the text of item i, each under another label.
func textStart(items []entry, i int) int {
	for i > 0 && items[i-1].hash == items[i].hash {
		i--
	}
	return i
}

// list is the distinct items of a corpus, the commonest texts first, and otherwise in the order of their
// hashes. The last ones are held out, so the splits depend neither on the order of the lines nor on a seed.
type list struct {
	items     []entry
	labels    []string // labels[0] is "", for none
	positions int
	median    int     // of the items' lengths
	startIDs  []int32 // the first input of an item, by its label; startIDs[0] also ends every item
}

// ItemCount is the number of distinct items in a list, and for a text, 0.
func (c *Corpus) ItemCount() int {
	if c.list == nil {
		return 0
	}
	return len(c.list.items)
}

// Occurrences is the number of a list's items with their repeats, and for a text, 0.
func (c *Corpus) Occurrences() int {
	if c.list == nil {
		return 0
	}
	return occurrences(c.list.items)
}

// LenWithRepeats is like Len, but counts an item of a list as often as it occurs.
func (c *Corpus) LenWithRepeats() (symbols int) {
	if c.list == nil {
		return c.Len()
	}
	for _, it := range c.list.items {
		symbols += it.count * it.positions()
	}
	return symbols
}

// Items yields the text of the distinct items, in no useful order.
func (c *Corpus) Items() iter.Seq[string] {
	return func(yield func(string) bool) {
		var text []byte
		for i := range c.ItemCount() {
			if text = c.appendItem(text[:0], c.list.items[i].item); !yield(string(text)) {
				return
			}
		}
	}
}

// LabelCounts returns how often each label occurs, or nil if none has one.
func (c *Corpus) LabelCounts() map[string]int {
	if c.list == nil || len(c.list.labels) == 1 {
		return nil
	}
	counts := map[string]int{}
	for _, it := range c.list.items {
		if it.label > 0 {
			counts[c.list.labels[it.label]] += it.count
		}
	}
	return counts
}

// Examples quotes the start of a text, or a list's first two items, to show how the corpus was read.
func (c *Corpus) Examples() []string {
	const length = 64 // more than quoteStart shows
	first := []item{{length: c.ids.len()}}
	if c.list != nil {
		first = nil
		for _, it := range c.list.items {
			first = append(first, it.item)
			slices.SortFunc(first, func(a, b item) int { return a.start - b.start })
			first = first[:min(len(first), 2)]
		}
	}
	var examples []string
	for _, it := range first {
		it.length = min(it.length, length)
		example := quoteStart(string(c.appendItem(nil, it)))
		if it.label > 0 {
			example += " (" + quoteStart(c.list.labels[it.label]) + ")"
		}
		examples = append(examples, example)
	}
	return examples
}

func (c *Corpus) appendItem(text []byte, it item) []byte {
	for i := range it.length {
		text = c.Vocab.Append(text, c.ids.at(it.start+i))
	}
	return text
}

func (c *Corpus) symbolAt(i int) rune { return c.Vocab.symbols[c.ids.at(i)] }

func (c *Corpus) spaceAt(i int) bool { return isSpaceFor(c.Vocab.bytes)(c.symbolAt(i)) }

// lines yields each line of symbols first to end-1, without its newline.
func (c *Corpus) lines(first, end int) iter.Seq[item] {
	return func(yield func(item) bool) {
		start := first
		for i := first; i < end; i++ {
			if c.symbolAt(i) == '\n' {
				if !yield(item{start: start, length: i - start}) {
					return
				}
				start = i + 1
			}
		}
		if start < end {
			yield(item{start: start, length: end - start})
		}
	}
}

// fitToItems gives a list the vocabulary that its items need: their symbols, their end and their labels.
// The ids of items that are no longer in the list lose their meaning.
func (c *Corpus) fitToItems() error {
	l := c.list
	l.positions, l.median = 0, medianLength(l.items)
	for _, it := range l.items {
		l.positions += it.positions()
	}
	var symbols []rune
	for id, count := range c.SymbolCounts() {
		if count > 0 {
			symbols = append(symbols, c.Vocab.symbols[id])
		}
	}
	if slices.Contains(symbols, '\n') {
		symbols = append(symbols, endSymbol)
	} else {
		symbols = append(symbols, '\n')
	}
	labels := slices.Sorted(maps.Keys(c.LabelCounts()))
	for i := range labels {
		symbols = append(symbols, labelSymbol(i))
	}
	return c.renumber(vocabOf(symbols, c.Vocab.bytes, labels).Sorted())
}

// findStartIDs follows a change of vocabulary.
func (l *list) findStartIDs(v Vocab) {
	l.startIDs = make([]int32, len(l.labels))
	l.startIDs[0], _ = v.EndID()
	for i, label := range l.labels[1:] {
		l.startIDs[i+1], _ = v.LabelID(label) // it fails only for a label that no item has any more
	}
}
