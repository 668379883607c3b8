package sample

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

var errNoNewline = errors.New("the checkpoint is of a list, but its model has no newline to end an item with; train it again")

// prepareItems refuses a request that no item can meet.
func (g *generator) prepareItems() error {
	if g.end == noSymbol {
		return errNoNewline
	}
	if n := len(g.prime); n > 0 && g.prime[n-1] == g.end { // as a file ends
		g.prime = g.prime[:n-1]
	}
	if slices.Contains(g.prime, g.end) {
		return errors.New("the prime is the start of each item, so it must be a single line")
	}
	if len(g.prime) == 0 && (g.Length == 0 || g.c.Model.Vocab == 1) {
		return fmt.Errorf("%w: none has 0 symbols; raise -length", errExhausted)
	}
	if g.Novel {
		g.tried, g.found = &trieNode{left: 1}, map[string]bool{}
	}
	if g.Match == "" {
		return nil
	}
	var err error
	if g.guide, err = newGuide(g.Match, g.c.Vocab, g.prime); err != nil {
		return err
	}
	switch shortest := g.guide.shortest(); {
	case shortest == never && len(g.prime) > 0:
		return fmt.Errorf("%w: nothing that starts with the prime, and is made of the model's symbols, matches %#q; inspect lists the symbols", errExhausted, g.Match)
	case shortest == never:
		return fmt.Errorf("%w: nothing made of the model's symbols matches %#q; inspect lists the symbols", errExhausted, g.Match)
	case shortest > g.Length:
		return fmt.Errorf("%w: matching %#q takes %d new symbols; raise -length", errExhausted, g.Match, shortest)
	}
	return nil
}

// extendItem is extend for a list.
func (g *generator) extendItem(s *sequence, logProbs []float32) (int32, error) {
	if slices.ContainsFunc(logProbs, func(x float32) bool { return math.IsNaN(float64(x)) }) {
		return 0, errOverflow
	}
	room := g.Length - s.symbols
	if s.symbols+len(g.prime) == 0 {
		logProbs[g.end] = impossible // an item is never empty
	}
	if room == 0 {
		for id := range logProbs {
			logProbs[id] = impossible
		}
		logProbs[g.end] = 0
	} else if g.guide != nil {
		g.guide.steer(s.course, logProbs, room)
	}
	weights, err := g.sampler.weigh(logProbs)
	if err != nil {
		return 0, err
	}
	var id int32
	if !g.Novel {
		id = draw(weights, s.random)
	} else if s.place = s.place.descend(weights, s.random); s.place != nil {
		id = s.place.symbol
	} else {
		s.ended, s.dropped = true, true
		return 0, nil
	}
	if id == g.end {
		s.ended = true
		if g.Novel {
			s.place.spend()
			item := string(g.prefix) + string(s.text)
			s.dropped = g.c.List.Has(item) || g.c.List.Has(strings.TrimSpace(item)) || g.found[item]
			if len(g.starts) > 1 {
				g.found[item] = true
			}
		}
		return id, nil
	}
	if g.guide != nil {
		s.course = g.guide.advance(s.course, id)
	}
	s.text = g.c.Vocab.Append(s.text, id)
	s.symbols++
	return id, nil
}

// exhausted is the error for when every item that the options allow has been tried.
func (g *generator) exhausted(found int) error {
	cure := "allow more with -match, -length or a shorter prime"
	if g.Temperature < 0.5 || g.TopK > 0 || g.sampler.topP < 1 {
		cure = "allow more with -temperature, -top_k or -top_p"
	}
	if found == 0 {
		return fmt.Errorf("%w: all that these options allow are in the list; %s", errExhausted, cure)
	}
	return fmt.Errorf("%w: these options allow only %d that are new, of the %d asked for; ask for fewer, or %s", errExhausted, found, g.N, cure)
}
