package sample

import "math/rand/v2"

// trieNode is a prefix in the trie of the items that have been tried. Each knows how much of the
// probability below it is still untried, so drawing through the trie is drawing without
// replacement: as fair as throwing repeats away, but no item comes twice, and the end is certain.
type trieNode struct {
	parent, child, sibling *trieNode
	symbol                 int32
	chance                 float64 // of symbol, at the parent
	survival               float64 // the share of chance that a constraint leaves
	unopened               float64 // the chance of the symbols that have no child yet
	left                   float64 // the share of the probability below that is untried; 0 only if none is
}

// minLeft, times the least weight and the least survival, is still far from underflow.
const minLeft = 1e-100

// descend draws a symbol and returns its node, or nil if all below n has been tried. It changes
// weights, which must be the same at every visit.
func (n *trieNode) descend(weights []float64, random *rand.Rand) (child *trieNode, isNew bool) {
	if n.left == 0 {
		return nil, false
	}
	total := sum(weights)
	for c := n.child; c != nil; c = c.sibling {
		weights[c.symbol] *= c.survival * c.left
	}
	id := draw(weights, random)
	if id == noSymbol {
		n.spend()
		return nil, false
	}
	for c := n.child; c != nil; c = c.sibling {
		if c.symbol == id {
			return c, false
		}
	}
	n.child = &trieNode{parent: n, sibling: n.child, symbol: id, chance: weights[id] / total, survival: 1, left: 1}
	// Summing anew gives exactly 0 when nothing is unopened, which subtracting would not.
	for c := n.child; c != nil; c = c.sibling {
		weights[c.symbol] = 0
	}
	n.unopened = sum(weights) / total
	return n.child, true
}

// spend marks all below n as tried.
func (n *trieNode) spend() {
	n.left = 0
	n.updateAncestors()
}

// scale makes n less likely to be drawn again.
func (n *trieNode) scale(survival float64) {
	n.survival = survival
	n.updateAncestors()
}

func (n *trieNode) updateAncestors() {
	for n = n.parent; n != nil && n.left > 0; n = n.parent {
		n.left = n.unopened
		for c := n.child; c != nil; c = c.sibling {
			n.left += c.chance * c.survival * c.left
		}
		if n.left > 0 {
			n.left = max(n.left, minLeft)
		}
	}
}
