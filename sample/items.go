package sample

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

var errNoNewline = errors.New("the checkpoint is of a list, but its model has no newline to end an item with; train it again")

var errNoHashes = errors.New("-novel needs the hashes of the list's items, which a bare export does not hold; " +
	"sample from the run's folder, or export it with -bare 0")

// prepareItems refuses a request that no item can meet.
func (g *generator) prepareItems() error {
	if g.end == noSymbol {
		return errNoNewline
	}
	if g.Novel && g.c.List.Len() == 0 {
		return errNoHashes
	}
	if n := len(g.prompt); n > 0 && g.prompt[n-1] == g.end { // as a file ends
		g.prompt = g.prompt[:n-1]
	}
	if slices.Contains(g.prompt, g.end) {
		return errors.New("the prime is the start of each item, so it must be a single line")
	}
	if len(g.prompt) == 0 && (g.Length == 0 || g.c.Model.Vocab == 1+len(g.banned)) {
		return fmt.Errorf("%w: none has 0 symbols; raise -length", errExhausted)
	}
	if g.Novel {
		g.tried, g.found = &trieNode{untried: 1}, map[string]bool{}
	}
	if g.Match == "" {
		return nil
	}
	var err error
	if g.constraint, err = newConstraint(g.Match, g.c.Vocab, g.prompt); err != nil {
		return err
	}
	switch shortest := g.constraint.start.distance; {
	case shortest == unreachable && len(g.prompt) > 0:
		return fmt.Errorf("%w: nothing that starts with the prime, and is made of the model's symbols, matches %#q; inspect lists the symbols", errExhausted, g.Match)
	case shortest == unreachable:
		return fmt.Errorf("%w: nothing made of the model's symbols matches %#q; inspect lists the symbols", errExhausted, g.Match)
	case shortest > g.Length:
		return fmt.Errorf("%w: matching %#q takes %d new symbols; raise -length", errExhausted, g.Match, shortest)
	}
	return nil
}

// extendItem is extend for a list.
func (g *generator) extendItem(s *sequence, logProbs []float32) (int32, error) {
	weights, err := g.itemWeights(s, logProbs)
	if err != nil {
		return 0, err
	}
	c := g.constraint
	if c != nil && c.lookahead != nil {
		g.addFloor(weights)
	}
	if c != nil && !c.propose(&s.progress, weights, g.Length-s.symbols) {
		clear(weights)
	}
	id, isNew := int32(noSymbol), true
	if !g.Novel {
		id = draw(weights, s.random)
	} else if c == nil || s.random.Float64()*s.nodeUntried < s.node.untried { // other rows may have ruled out much of the node since it was drawn
		if s.node, isNew = s.node.descend(weights, s.random); s.node != nil {
			id, s.nodeUntried = s.node.symbol, s.node.untried
		}
	}
	if c != nil && id != noSymbol {
		// The trie remembers a probability of survival, so at later visits it is part of the draw.
		if survival := c.advance(&s.progress, id, id == g.end); isNew && survival < 1 && !g.survives(s, survival) {
			id = noSymbol
		}
	}
	if g.record(s, id, logProbs); id == g.end && g.Novel {
		s.node.markExhausted()
		s.dropped, g.rejections = g.isKnown(s), 0
		if len(g.starts) > 1 {
			g.found[string(s.text)] = true
		}
	}
	return id, nil
}

// itemWeights returns the weights by which an item's next symbol is drawn, if there is no pattern.
func (g *generator) itemWeights(s *sequence, logProbs []float32) ([]float64, error) {
	if slices.ContainsFunc(logProbs, func(x float32) bool { return math.IsNaN(float64(x)) }) {
		return nil, errOverflow
	}
	masked := g.maskedLogProbs(s, logProbs)
	if s.symbols+len(g.prompt) == 0 {
		masked[g.end] = negInf // an item is never empty
	}
	if s.symbols == g.Length {
		for id := range masked {
			masked[id] = negInf
		}
		masked[g.end] = 0
	}
	return g.sampler.softmaxWeights(masked)
}

// addFloor follows itemWeights. It leaves a little weight on the symbols that a low temperature has
// rounded to none, since a pattern may have no match without them.
func (g *generator) addFloor(weights []float64) {
	for id, logProb := range g.masked {
		if weights[id] == 0 && logProb != negInf {
			weights[id] = math.Exp(max(float64(logProb), -negligibleNats) - negligibleNats)
		}
	}
}

// survives draws whether the constraint keeps a sequence, which it does with probability prob.
func (g *generator) survives(s *sequence, prob float64) bool {
	survived := s.random.Float64() < prob
	if !g.Novel {
		return survived
	}
	s.node.scale(prob)
	if survived {
		return true
	}
	if g.rejections++; g.rejections == maxRejectionsInARow {
		g.constraint.relax()
		g.rejections = 0
	}
	return false
}

// record adds a symbol to an item. noSymbol drops the item.
func (g *generator) record(s *sequence, id int32, logProbs []float32) {
	switch {
	case id == noSymbol:
		s.stopped, s.dropped = stoppedAtEnd, true
	case id != g.end:
		s.text = g.c.Vocab.Append(s.text, id)
		s.count(id, logProbs)
	case s.symbols == g.Length:
		s.stopped = stoppedAtLength
	default:
		s.stopped = stoppedAtEnd
		s.logProb += float64(logProbs[id])
	}
}

// isKnown reports whether a finished item is in the list, or has been found under another label.
func (g *generator) isKnown(s *sequence) bool {
	item := string(g.prefix) + string(s.text)
	return g.c.List.Has(item) || g.c.List.Has(strings.TrimSpace(item)) || g.found[string(s.text)]
}

// exhausted is the error for when every item that the options allow has been tried.
func (g *generator) exhausted(found int) error {
	advice := "allow more with -match, -length or a shorter prime"
	if g.Temperature < 0.5 || g.TopK > 0 || g.TopP > 0 && g.TopP < 1 {
		advice = "allow more with -temperature, -top_k or -top_p"
	}
	if found == 0 {
		return fmt.Errorf("%w: all that these options allow are in the list; %s", errExhausted, advice)
	}
	return fmt.Errorf("%w: these options allow only %d that are new, of the %d asked for; ask for fewer, or %s", errExhausted, found, g.N, advice)
}
