package sample

import "math/rand/v2"

// trieNode is a prefix in the trie of the items that have been tried. Each node knows how much of the
// probability below it is still untried, so drawing through the trie samples without replacement. The
// distribution is the same as from rejecting repeats, but no item comes twice, so sampling always ends.
type trieNode struct {
	parent, child, sibling *trieNode
	symbol                 int32
	prob                   float64 // This is the probability of symbol at the parent,
	survival               float64 // and this is the fraction of it that a constraint keeps.
	unexpanded             float64 // The symbols that have no child yet have this probability.
	untried                float64 // This fraction of the probability below is untried. It is 0 only if none is.
}

// minUntried, times the smallest weight and the smallest survival, is still far from underflow.
const minUntried = 1e-100

// descend draws a symbol and returns its node, or nil if all below n has been tried. It changes
// weights, which must be the same at every visit.
func (n *trieNode) descend(weights []float64, random *rand.Rand) (child *trieNode, isNew bool) {
	if n.untried == 0 {
		return nil, false
	}
	total := sum(weights)
	for c := n.child; c != nil; c = c.sibling {
		weights[c.symbol] *= c.survival * c.untried
	}
	id := draw(weights, random)
	if id == noSymbol {
		n.markExhausted()
		return nil, false
	}
	for c := n.child; c != nil; c = c.sibling {
		if c.symbol == id {
			return c, false
		}
	}
	n.child = &trieNode{parent: n, sibling: n.child, symbol: id, prob: weights[id] / total, survival: 1, untried: 1}
	// Summing anew gives exactly 0 when every symbol has a child, which subtracting would not.
	for c := n.child; c != nil; c = c.sibling {
		weights[c.symbol] = 0
	}
	n.unexpanded = sum(weights) / total
	return n.child, true
}

// markExhausted marks all below n as tried.
func (n *trieNode) markExhausted() {
	n.untried = 0
	n.updateAncestors()
}

// scale makes n less likely to be drawn again.
func (n *trieNode) scale(survival float64) {
	n.survival = survival
	n.updateAncestors()
}

func (n *trieNode) updateAncestors() {
	for n = n.parent; n != nil && n.untried > 0; n = n.parent {
		n.untried = n.unexpanded
		for c := n.child; c != nil; c = c.sibling {
			n.untried += c.prob * c.survival * c.untried
		}
		if n.untried > 0 {
			n.untried = max(n.untried, minUntried)
		}
	}
}
