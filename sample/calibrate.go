package sample

import (
	"context"
	"errors"
	"math"
)

const (
	// A trial starts sequences until it has drawn minTrialSymbols. The one that measures importance weights goes
	// on until their effective sample size is wantedSamples, or it has drawn maxTrialSymbols.
	minTrialSymbols, maxTrialSymbols, wantedSamples = 8000, 200_000, 200
	// The rejection bound is boundMargin times the largest weight in a trial. It is capped at maxRejections
	// times the mean weight, so that an item takes no more than that many attempts on average.
	boundMargin, maxRejections = 1.5, 2000
)

var errNoMatchFound = errors.New("no item was found that both matches and keeps to -no_repeat; " +
	"raise -no_repeat, or leave it out")

// calibrate chooses how the constraint proposes and accepts items, from trial runs.
func (g *generator) calibrate(ctx context.Context) error {
	if common, err := g.matchesAreCommon(ctx); common || err != nil {
		return err
	}
	truncating, untruncated := g.sampler, Options{Temperature: g.Temperature}
	if g.Temperature == 0 {
		untruncated.Temperature, truncating.topK = 1, 1
	}
	g.sampler = newSampler(g.c.Model.Vocab, untruncated)
	// The first fit is to unconstrained samples. The later ones reach the DFA states near a match.
	for range 3 {
		if err := g.fitLookahead(ctx); err != nil {
			return err
		}
	}
	g.constraint.Truncate = truncating.truncate
	return g.chooseThresholds(ctx)
}

// trial runs sequences through a copy of g, and delivers none. It ignores the user's seed, so that a
// temperature of 0 gives the same item with any.
func (g *generator) trial(ctx context.Context, enough func() bool, extend extender) error {
	t, symbols := *g, 0
	t.Novel, t.Seed = false, math.MinInt64
	b := batch{rows: maxRows, afterStep: func() (bool, error) { return false, nil }}
	b.begin = func() *sequence {
		if symbols >= maxTrialSymbols || symbols >= minTrialSymbols && enough() {
			return nil
		}
		return t.begin()
	}
	b.extend = func(s *sequence, logProbs []float32) error {
		symbols++
		return extend(&t, s, logProbs)
	}
	return b.run(ctx, g.Model)
}

type extender func(t *generator, s *sequence, logProbs []float32) error

func always() bool { return true }

// extendUnconstrained draws from the model alone, and only tracks the pattern's DFA state.
func (g *generator) extendUnconstrained(s *sequence, weights []float64, logProbs []float32) {
	g.record(s, draw(weights, s.random), logProbs)
	if s.stopped == "" {
		g.constraint.Follow(&s.progress, s.input)
	}
}

// matchesAreCommon reports whether unconstrained sampling gives several matches, and one in every hundred symbols.
func (g *generator) matchesAreCommon(ctx context.Context) (common bool, err error) {
	const minMatches, maxSymbolsEach = 8, 100
	if g.Length == 0 {
		return true, nil // The prompt is the only item, and it matches.
	}
	symbols, matches, distinct := 0, 0, map[string]bool{}
	err = g.trial(ctx, always, func(t *generator, s *sequence, logProbs []float32) error {
		weights, err := t.itemWeights(s, logProbs, false)
		if err != nil {
			return err
		}
		symbols++
		t.extendUnconstrained(s, weights, logProbs)
		isMatch := s.stopped != "" && !s.dropped && s.progress.Distance() == 0
		if isMatch && (!g.Novel || !g.isKnown(s) && !distinct[string(s.text)]) {
			matches, distinct[string(s.text)] = matches+1, true
		}
		return nil
	})
	return matches >= minMatches && symbols <= maxSymbolsEach*matches, err
}

// fitLookahead shows the constraint more of the model's predictions, and refits its lookahead.
func (g *generator) fitLookahead(ctx context.Context) error {
	c, symbols := g.constraint, 0
	err := g.trial(ctx, always, func(t *generator, s *sequence, logProbs []float32) error {
		symbols++
		weights, err := t.itemWeights(s, logProbs, true)
		if err != nil || symbols > 4*minTrialSymbols {
			t.record(s, noSymbol, logProbs)
			return err
		}
		if s.symbols < g.Length { // The end that the length forces is not the model's.
			c.Observe(s.progress, s.input, weights)
		}
		if c.HasLookahead() {
			return t.extend(s, logProbs)
		}
		t.extendUnconstrained(s, weights, logProbs)
		return nil
	})
	if err == nil {
		inputs := g.starts[0].inputs
		c.Fit(inputs[len(inputs)-1])
	}
	return err
}

// chooseThresholds sets the rejection thresholds from a trial's importance weights. The trial accepts
// every finished item, and prunes only unfinished sequences of very low weight.
func (g *generator) chooseThresholds(ctx context.Context) error {
	var all, wanted weightSummary
	tried := 0
	enough := func() bool { return wanted.effectiveSize() >= wantedSamples || all.effectiveSize() >= 10*wantedSamples }
	err := g.trial(ctx, enough, func(t *generator, s *sequence, logProbs []float32) error {
		if err := t.extend(s, logProbs); err != nil || s.stopped == "" {
			return err
		}
		tried++
		if !s.dropped {
			all.add(s.progress.LogWeight)
			if !g.Novel || !g.isKnown(s) {
				wanted.add(s.progress.LogWeight)
			}
			g.constraint.SetThresholds(math.Inf(-1), all.logMean(tried))
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case all.sum == 0:
		return errNoMatchFound
	case wanted.sum == 0:
		wanted = all
	}
	mean := wanted.logMean(tried)
	g.constraint.SetThresholds(min(wanted.logMax+math.Log(boundMargin), mean+math.Log(maxRejections)), mean)
	return nil
}

// weightSummary adds up importance weights, which may be too small for anything but their logarithms.
type weightSummary struct {
	logMax       float64
	sum, squares float64 // These count the largest weight as 1.
}

func (w *weightSummary) add(logWeight float64) {
	if w.sum == 0 || logWeight > w.logMax {
		scale := math.Exp(min(w.logMax-logWeight, 0))
		*w = weightSummary{logWeight, w.sum * scale, w.squares * scale * scale}
	}
	weight := math.Exp(logWeight - w.logMax)
	w.sum, w.squares = w.sum+weight, w.squares+weight*weight
}

func (w *weightSummary) logMean(count int) float64 { return w.logMax + math.Log(w.sum/float64(count)) }

func (w *weightSummary) effectiveSize() float64 { return w.sum * w.sum / max(w.squares, 1) }
