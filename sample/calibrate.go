package sample

import (
	"context"
	"errors"
	"math"
)

const (
	// A trial run starts sequences until it has drawn minTrialSymbols. The trial that measures importance
	// weights goes on until their effective sample size is wantedSamples, or it has drawn maxTrialSymbols.
	minTrialSymbols, maxTrialSymbols, wantedSamples = 8000, 200_000, 200
	// Trials ignore the user's seed, so that a temperature of 0 gives the same item with any.
	trialSeed = math.MinInt64
	// Matches count as common if unconstrained sampling gives at least minMatches, and one in every
	// commonSymbols symbols.
	commonSymbols, minMatches = 100, 8
	// The rejection bound is boundMargin times the largest weight in a trial. It is capped at maxRejections
	// times the mean weight, so that an item takes no more than that many attempts on average.
	boundMargin, maxRejections = 1.5, 2000
	// As the likely items are used up, the weights of new ones fall. The thresholds halve after this many rejections in a row.
	maxRejectionsInARow = 2 * maxRejections
)

var errNoMatchFound = errors.New("no item was found that both matches and keeps to -no_repeat; raise -no_repeat, or leave it out")

// calibrate chooses how the constraint proposes and accepts items, from trial runs.
func (g *generator) calibrate(ctx context.Context) error {
	if common, err := g.matchesAreCommon(ctx); common || err != nil {
		return err
	}
	c, untruncated := g.constraint, Options{Temperature: g.Temperature}
	truncation := g.sampler
	if g.Temperature == 0 {
		untruncated.Temperature, truncation.topK = 1, 1
	}
	g.sampler = newSampler(g.c.Model.Vocab, untruncated)
	if err := g.fitLookahead(ctx); err != nil {
		return err
	}
	c.truncation = truncation
	return g.chooseThresholds(ctx)
}

// fitLookahead fits the lookahead to unconstrained samples first. It then refits it to constrained ones,
// which reach the DFA states near a match.
func (g *generator) fitLookahead(ctx context.Context) error {
	const rounds, maxSymbols = 3, 4 * minTrialSymbols
	c, seen := g.constraint, newTransitions(g.constraint.pattern)
	c.bound, c.threshold = math.Inf(-1), math.Inf(-1) // nothing is rejected
	for range rounds {
		symbols := 0
		err := g.trial(ctx, func() bool { return true }, func(t *generator, s *sequence, logProbs []float32) (int32, error) {
			weights, err := t.itemWeights(s, logProbs)
			if symbols++; err != nil || symbols > maxSymbols {
				t.record(s, noSymbol, logProbs)
				return noSymbol, err
			}
			t.addFloor(weights)
			if s.symbols < g.Length { // the end that the length forces is not the model's
				seen.add(s, weights)
			}
			if c.lookahead == nil {
				return t.extendUnconstrained(s, weights, logProbs), nil
			}
			return t.extend(s, logProbs)
		})
		if err != nil {
			return err
		}
		c.lookahead = newLookahead(seen, c.start, c.classOf[g.lastInput()])
	}
	return nil
}

// extendUnconstrained draws from the model alone, and only tracks the pattern's DFA state.
func (g *generator) extendUnconstrained(s *sequence, weights []float64, logProbs []float32) int32 {
	id := draw(weights, s.random)
	if g.record(s, id, logProbs); s.stopped == "" {
		s.progress.state = g.constraint.next(s.progress.state, id)
	}
	return id
}

// chooseThresholds sets the rejection thresholds from a trial's importance weights. The trial accepts
// every finished item, and prunes only unfinished sequences of very low weight.
func (g *generator) chooseThresholds(ctx context.Context) error {
	c := g.constraint
	var all, wanted weightSummary
	tried := 0
	enough := func() bool { return wanted.effectiveSize() >= wantedSamples || all.effectiveSize() >= 10*wantedSamples }
	err := g.trial(ctx, enough, func(t *generator, s *sequence, logProbs []float32) (int32, error) {
		id, err := t.extend(s, logProbs)
		if s.stopped != "" {
			tried++
		}
		if s.stopped != "" && !s.dropped {
			if all.add(s.progress.logWeight); !g.Novel || !g.isKnown(s) {
				wanted.add(s.progress.logWeight)
			}
			c.setThresholds(math.Inf(-1), all.logMean(tried))
		}
		return id, err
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
	c.setThresholds(min(wanted.logMax+math.Log(boundMargin), mean+math.Log(maxRejections)), mean)
	return nil
}

// weightSummary adds up importance weights, which may be too small for anything but their logarithms.
type weightSummary struct {
	logMax       float64
	sum, squares float64 // of the weights over the largest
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

func (g *generator) matchesAreCommon(ctx context.Context) (common bool, err error) {
	if g.Length == 0 {
		return true, nil // the prompt is the only item, and it matches
	}
	symbols, matches, distinct := 0, 0, map[string]bool{}
	err = g.trial(ctx, func() bool { return true }, func(t *generator, s *sequence, logProbs []float32) (int32, error) {
		weights, err := t.itemWeights(s, logProbs)
		if err != nil {
			return 0, err
		}
		id := t.extendUnconstrained(s, weights, logProbs)
		if symbols++; id == g.end && s.progress.state.distance == 0 && (!g.Novel || !g.isKnown(s) && !distinct[string(s.text)]) {
			matches, distinct[string(s.text)] = matches+1, true
		}
		return id, nil
	})
	return matches >= minMatches && symbols <= commonSymbols*matches, err
}

// trial runs sequences through a copy of g, with other random numbers, and delivers none.
func (g *generator) trial(ctx context.Context, enough func() bool, extend func(t *generator, s *sequence, logProbs []float32) (int32, error)) error {
	t, symbols := *g, 0
	t.Novel, t.Seed = false, trialSeed
	return t.run(ctx, maxRows, batchSteps{
		begin: func() *sequence {
			if symbols >= maxTrialSymbols || symbols >= minTrialSymbols && enough() {
				return nil
			}
			return t.begin()
		},
		extend: func(s *sequence, logProbs []float32) (int32, error) {
			symbols++
			return extend(&t, s, logProbs)
		},
		afterStep: func() (bool, error) { return false, nil },
	})
}

func (g *generator) lastInput() int32 {
	input := g.starts[0].input
	return input[len(input)-1]
}
