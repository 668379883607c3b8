package sample

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/charrnn/charrnn/sample/internal/match"
)

// errExhausted is wrapped by the error of a request for more items than exist.
var errExhausted = errors.New("there are not enough items")

// prepareItems refuses a request that no item can meet, and sets up Novel and Match.
func (g *generator) prepareItems(ctx context.Context) (err error) {
	switch {
	case g.end == noSymbol:
		return errors.New("the checkpoint is of a list, but its model has no newline to end an item; train it again")
	case g.Novel && g.c.List.Len() == 0:
		return errors.New("-novel needs the hashes of the list's items, which a bare export does not hold; " +
			"sample from the run's folder, or export it with -bare 0")
	case slices.Contains(g.prompt, g.end):
		return errors.New("the prime is the start of each item, so it must be a single line")
	case len(g.prompt) == 0 && (g.Length == 0 || g.c.Model.Vocab == 1+len(g.banned)):
		return fmt.Errorf("%w: none has 0 symbols; raise -length", errExhausted)
	case g.Novel:
		g.tried, g.found = &trieNode{untried: 1}, map[string]bool{}
	}
	if g.Match == "" {
		return nil
	}
	g.constraint, err = match.New(g.Match, g.c.Vocab, g.prompt)
	if err != nil {
		return err
	}
	shortest, subject := g.constraint.Start.Distance(), "nothing made of the model's symbols"
	if len(g.prompt) > 0 {
		subject = "nothing that starts with the prime, and is made of the model's symbols,"
	}
	switch {
	case shortest == match.Unreachable:
		return fmt.Errorf("%w: %s matches %#q; inspect lists the symbols", errExhausted, subject, g.Match)
	case shortest > g.Length:
		return fmt.Errorf("%w: matching %#q takes %d new symbols; raise -length", errExhausted, g.Match, shortest)
	}
	return g.calibrate(ctx)
}

// extendItem is extend for a list.
func (g *generator) extendItem(s *sequence, logProbs []float32) error {
	c := g.constraint
	weights, err := g.itemWeights(s, logProbs, c != nil && c.HasLookahead())
	if err != nil {
		return err
	}
	if c != nil {
		c.Propose(&s.progress, weights, g.Length-s.symbols)
	}
	id, isNew := g.drawNext(s, weights)
	if c != nil && id != noSymbol {
		// The trie remembers a probability of survival, so at later visits it is part of the draw.
		survival := c.Advance(&s.progress, id)
		if isNew && survival < 1 && !g.survives(s, survival) {
			id = noSymbol
		}
	}
	g.record(s, id, logProbs)
	if id == g.end && g.Novel {
		s.node.markExhausted()
		s.dropped, g.rejections = g.isKnown(s), 0
		if len(g.starts) > 1 {
			g.found[string(s.text)] = true
		}
	}
	return nil
}

// itemWeights returns the model's weights for an item's next symbol. A floor leaves a little weight on the symbols
// that a low temperature has rounded to none, since a pattern may have no match without them.
func (g *generator) itemWeights(s *sequence, logProbs []float32, withFloor bool) ([]float64, error) {
	if slices.ContainsFunc(logProbs, isNaN) {
		return nil, errOverflow
	}
	masked := g.mask(s, logProbs)
	if s.symbols+len(g.prompt) == 0 {
		masked[g.end] = negInf // An item is never empty.
	}
	if s.symbols == g.Length {
		masked = slices.Repeat([]float32{negInf}, len(masked))
		masked[g.end] = 0
	}
	weights, err := g.sampler.softmaxWeights(masked)
	for id := 0; withFloor && id < len(weights); id++ {
		if weights[id] == 0 && masked[id] != negInf {
			weights[id] = math.Exp(max(float64(masked[id]), -negligibleNats) - negligibleNats)
		}
	}
	return weights, err
}

// drawNext returns a symbol or noSymbol, and whether no sequence has taken that way through the trie before.
func (g *generator) drawNext(s *sequence, weights []float64) (id int32, isNew bool) {
	if !g.Novel {
		return draw(weights, s.random), true
	}
	// Other rows may have ruled out much of the node since it was drawn.
	if g.constraint != nil && s.random.Float64()*s.nodeUntried >= s.node.untried {
		return noSymbol, false
	}
	s.node, isNew = s.node.descend(weights, s.random)
	if s.node == nil {
		return noSymbol, false
	}
	s.nodeUntried = s.node.untried
	return s.node.symbol, isNew
}

// survives draws whether the constraint keeps a sequence, which it does with probability prob.
func (g *generator) survives(s *sequence, prob float64) bool {
	survived := s.random.Float64() < prob
	if g.Novel {
		s.node.scale(prob)
	}
	// As the likely items are used up, the weights of new ones fall, and the thresholds must follow them.
	if g.Novel && !survived {
		g.rejections = (g.rejections + 1) % (2 * maxRejections)
		if g.rejections == 0 {
			g.constraint.Relax()
		}
	}
	return survived
}

// record adds a symbol to an item. noSymbol drops the item.
func (g *generator) record(s *sequence, id int32, logProbs []float32) {
	switch {
	case id == noSymbol:
		s.stopped, s.dropped = stoppedAtEnd, true
	case id != g.end:
		g.add(s, id, logProbs)
	case s.symbols == g.Length:
		s.stopped = stoppedAtLength
	default:
		s.stopped = stoppedAtEnd
		s.logProb += float64(logProbs[id])
	}
}

// isKnown reports whether a finished item is in the list, or has been found under another label.
func (g *generator) isKnown(s *sequence) bool {
	return g.isListed(string(g.prefix)+string(s.text)) || g.found[string(s.text)]
}

// isListed reports whether an item is in the list, with or without the space at its ends.
func (m *Model) isListed(item string) bool {
	forms := slices.Compact([]string{item, strings.TrimRightFunc(item, unicode.IsSpace), strings.TrimSpace(item)})
	return m.c.List.Len() > 0 && slices.ContainsFunc(forms, m.c.List.Has)
}
