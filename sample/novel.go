package sample

import "math/rand/v2"

// trieNode is a prefix in the tree of the items that have been tried. Each knows how much of the
// probability below it is still untried, so drawing through the tree is drawing without
// replacement: as fair as throwing repeats away, but no item comes twice, and the end is certain.
type trieNode struct {
	parent, child, sibling *trieNode
	symbol                 int32
	chance                 float64 // of symbol, at the parent
	unopened               float64 // the chance of the symbols that have no child yet
	left                   float64 // the share of the probability below that is untried; 0 only if none is
}

// minLeft, times the least weight, is still far from underflow.
const minLeft = 1e-100

// descend draws a symbol and returns its trieNode, or nil if all below f has been tried. It changes
// weights, which must be the same at every visit.
func (f *trieNode) descend(weights []float64, random *rand.Rand) *trieNode {
	if f.left == 0 {
		return nil
	}
	total := sum(weights)
	for c := f.child; c != nil; c = c.sibling {
		weights[c.symbol] *= c.left
	}
	id := draw(weights, random)
	if id == noSymbol {
		f.spend()
		return nil
	}
	for c := f.child; c != nil; c = c.sibling {
		if c.symbol == id {
			return c
		}
	}
	f.child = &trieNode{parent: f, sibling: f.child, symbol: id, chance: weights[id] / total, left: 1}
	// Summing anew gives exactly 0 when nothing is unopened, which subtracting would not.
	for c := f.child; c != nil; c = c.sibling {
		weights[c.symbol] = 0
	}
	f.unopened = sum(weights) / total
	return f.child
}

// spend marks all below f as tried.
func (f *trieNode) spend() {
	f.left = 0
	for f = f.parent; f != nil && f.left > 0; f = f.parent {
		f.left = f.unopened
		for c := f.child; c != nil; c = c.sibling {
			f.left += c.chance * c.left
		}
		if f.left > 0 {
			f.left = max(f.left, minLeft)
		}
	}
}
