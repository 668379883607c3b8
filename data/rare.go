package data

import (
	"fmt"
	"slices"
)

// SymbolCounts returns how often each symbol occurs in the text, or in a list's items, indexed by id.
func (c *Corpus) SymbolCounts() []int {
	counts, spans := make([]int, c.Vocab.Size()), []entry{{item: item{length: c.ids.len()}, count: 1}}
	if c.list != nil {
		spans = c.list.items
	}
	for _, span := range spans {
		for i := range span.length {
			counts[c.ids.at(span.start+i)] += span.count
		}
	}
	return counts
}

// frequentSymbols returns the set of symbols that occur at least minCount times.
func (c *Corpus) frequentSymbols(minCount int) map[rune]bool {
	frequent := map[rune]bool{}
	for id, count := range c.SymbolCounts() {
		if count >= minCount {
			frequent[c.Vocab.symbols[id]] = true
		}
	}
	return frequent
}

// keepOnly drops all other symbols from a text, or from a list the items that hold any, and says how many.
func (c *Corpus) keepOnly(frequent map[rune]bool, minCount int, notify func(string)) error {
	dropped, isRare := []rune(nil), make([]bool, c.Vocab.Size())
	for id, count := range c.SymbolCounts() {
		if symbol := c.Vocab.symbols[id]; count > 0 && !frequent[symbol] {
			dropped, isRare[id] = append(dropped, symbol), true
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	examples, drop, unit := c.Vocab.Quote(dropped), c.dropSymbols, "the text's symbols"
	if c.list != nil {
		drop, unit = c.dropItems, "the items"
	}
	before, after, err := drop(isRare)
	if err != nil {
		return err
	}
	if after == 0 {
		return fmt.Errorf("-min_count %d leaves nothing of %s; lower it", minCount, Describe(c.Source))
	}
	notify(fmt.Sprintf("-min_count %d leaves out %d different symbols of %s, and so %d of %s (%d): %s",
		minCount, len(dropped), Describe(c.Source), before-after, unit, before, examples))
	return nil
}

func (c *Corpus) dropItems(isRare []bool) (before, after int, err error) {
	before = len(c.list.items)
	c.list.items = slices.DeleteFunc(c.list.items, func(it entry) bool {
		for i := range it.length {
			if isRare[c.ids.at(it.start+i)] {
				return true
			}
		}
		return false
	})
	if len(c.list.items) == 0 {
		return before, 0, nil
	}
	return before, len(c.list.items), c.fitToItems()
}

func (c *Corpus) dropSymbols(isRare []bool) (before, after int, err error) {
	before = c.ids.len()
	c.ids.deleteFunc(func(id int32) bool { return isRare[id] })
	kept := slices.DeleteFunc(c.Vocab.Symbols(), func(symbol rune) bool { return isRare[c.Vocab.ids[symbol]] })
	return before, c.ids.len(), c.renumber(vocabOf(kept, c.Vocab.bytes, nil))
}
