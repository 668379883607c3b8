package corpus

import (
	"fmt"
	"slices"

	"github.com/charrnn/charrnn/data"
)

// frequentSymbols returns the set of symbols that occur at least minCount times.
func (c *Corpus) frequentSymbols(minCount int) map[rune]bool {
	frequent, symbols := map[rune]bool{}, c.Vocab.Symbols()
	for id, count := range c.SymbolCounts() {
		frequent[symbols[id]] = count >= minCount
	}
	return frequent
}

// keepOnly drops all other symbols from a text, or from a list the items that hold any.
func (c *Corpus) keepOnly(frequent map[rune]bool) (err error) {
	var kept, dropped []rune
	symbols, isRare := c.Vocab.Symbols(), make([]bool, c.Vocab.Size())
	for id, count := range c.SymbolCounts() {
		isRare[id] = count > 0 && !frequent[symbols[id]]
		if isRare[id] {
			dropped = append(dropped, symbols[id])
		} else {
			kept = append(kept, symbols[id])
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	before, examples := c.Len(), c.Vocab.Quote(dropped)
	if c.List == nil {
		vocab, _ := data.NewVocab(kept, c.Vocab.Bytes(), nil) // They come from a vocabulary.
		err = c.renumber(vocab)
	} else {
		c.List.Items = slices.DeleteFunc(c.List.Items, func(item Item) bool {
			for i := range item.Length {
				if isRare[c.At(item.Start+i)] {
					return true
				}
			}
			return false
		})
		err = c.fitToItems()
	}
	if err == nil && c.Len() == 0 {
		return fmt.Errorf("-min_count leaves nothing of %s; lower it", Describe(c.Source))
	}
	c.dropped = fmt.Sprintf("left out: %d of %d symbols, for the %d rare ones under -min_count: %s",
		before-c.Len(), before, len(dropped), examples)
	return err
}
