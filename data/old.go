package data

import "github.com/charrnn/charrnn/data/quote"

// TEMPORARY
var quoteNames, quoteStart = quote.Names, quote.Start

// idsOf returns v's id for each of other's ids, or 0 where v lacks the symbol. v must be no larger than maxVocab.
func (v Vocab) idsOf(other Vocab) []uint16 {
	ids := make([]uint16, other.Size())
	for i, symbol := range other.symbols {
		id, _ := v.find(symbol, other)
		ids[i] = uint16(id)
	}
	return ids
}
