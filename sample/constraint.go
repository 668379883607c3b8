package sample

import (
	"math"

	"github.com/charrnn/charrnn/data"
)

// constraint does constrained decoding: it draws items from the model's distribution, given that they match a pattern. It does so
// by rejection sampling, in one of two ways:
//
//   - If matches are common, the proposal is the model without the symbols that no match can follow.
//     A sequence survives each step with the probability of what was left in. That is exact.
//   - If they are rare, the proposal also biases each symbol by a lookahead's estimate of the probability
//     that a match will follow. An item then has the importance weight p/q, and is accepted with
//     probability weight/bound. That is exact as far as the weights stay under the bound.
type constraint struct {
	*pattern
	start     *dfaState  // after the prompt
	lookahead *lookahead // nil if matches are common
	// truncation applies top-k and top-p to the proposal instead of the model, since a truncated model might
	// seldom or never match. It may be nil.
	truncation *sampler
	end        int32

	// A sequence whose weight is under a threshold survives with probability weight/threshold, and its weight
	// is then raised to the threshold (Russian roulette). That is unbiased, and prunes unlikely sequences
	// early. Both thresholds are logarithms.
	bound     float64 // the threshold of a finished item
	threshold float64 // of an unfinished one, whose weight includes the lookahead

	// From the last call of propose.
	logBiases []float64 // by class
	biases    []float64
	logMass   float64 // the log of the mean bias, under the model
}

// progress is where a sequence stands under a constraint.
type progress struct {
	state     *dfaState
	logWeight float64 // log p/q of its symbols so far
	// overrun is -log of the probability that the unconstrained model would have gone on this long.
	overrun float64
}

func newConstraint(expression string, vocab data.Vocab, prompt []int32) (*constraint, error) {
	p, err := compilePattern(expression, vocab)
	if err != nil {
		return nil, err
	}
	c := &constraint{pattern: p, start: p.initial(), logBiases: make([]float64, len(p.classes)), biases: make([]float64, len(p.classes))}
	c.end, _ = vocab.EndID()
	for _, id := range prompt {
		c.start = p.next(c.start, id)
	}
	return c, nil
}

// propose turns the model's weights into the proposal's, for an item that may take remaining more symbols.
// It reports whether any symbol is still possible.
func (c *constraint) propose(at *progress, weights []float64, remaining int) bool {
	// A lookahead that overestimates would put the match off for ever. So once a sequence is well past its
	// natural end, the proposal is biased towards the shortest path to a match. Each symbol saved gains the
	// excess overrun, in nats.
	const allowedOverrun = 3
	top, before, urgency := math.Inf(-1), sum(weights), max(at.overrun-allowedOverrun, 0)
	if at.state.distance > 0 {
		at.overrun -= math.Log(max(1-weights[c.end]/before, 1e-9))
	}
	for class, distance := range at.state.via {
		switch c.logBiases[class] = 0; {
		case distance == unreachable || distance > remaining:
			c.logBiases[class] = math.Inf(-1)
		case c.lookahead != nil:
			c.logBiases[class] = c.lookahead.logMatchProbVia(at.state, class) - urgency*float64(distance-at.state.distance)
		}
		top = max(top, c.logBiases[class])
	}
	for class, logBias := range c.logBiases {
		if c.biases[class] = 0; !math.IsInf(logBias, -1) {
			c.logBiases[class] = max(logBias, top-negligibleNats) // so that every match stays possible
			c.biases[class] = math.Exp(c.logBiases[class] - top)
		}
	}
	for id := range weights {
		weights[id] *= c.biases[c.classOf[id]]
	}
	if c.truncation != nil {
		c.truncation.truncate(weights)
	}
	after := sum(weights)
	c.logMass = math.Log(after/before) + top
	return after > 0
}

// advance follows a symbol that the last propose allowed, and returns the probability that the sequence survives it.
func (c *constraint) advance(at *progress, id int32, isEnd bool) (survival float64) {
	threshold := c.bound
	if !isEnd {
		threshold, at.state = c.threshold, c.next(at.state, id)
	}
	weight := at.logWeight + c.logMass
	at.logWeight = max(weight, threshold) - c.logBiases[c.classOf[id]]
	return math.Exp(min(max(weight-threshold, -negligibleNats), 0))
}

// setThresholds takes the logarithms of the bound, and of the mean weight of all sequences that begin.
func (c *constraint) setThresholds(bound, mean float64) {
	// The lookahead is rough, so an unfinished sequence that is behind by less than this factor may yet catch up.
	const margin = 30
	c.bound, c.threshold = bound, min(mean, c.lookahead.logMatchProbAtStart)-math.Log(margin)
}

// relax halves both thresholds.
func (c *constraint) relax() { c.bound, c.threshold = c.bound-math.Ln2, c.threshold-math.Ln2 }
