package sample

import (
	"math"

	"github.com/charrnn/charrnn/data"
)

// constraint draws items from the model's distribution, given that they match a pattern. It does so
// by rejection sampling, in one of two ways:
//
//   - If matches are common, the proposal is the model without the symbols that no match can follow.
//     A sequence survives each step with the probability of what was left in. That is exact.
//   - If they are rare, the proposal also favours each symbol by a lookahead's estimate of the chance
//     that a match will follow. An item then has the importance weight p/q, and is accepted with
//     probability weight/bound. That is exact as far as the weights stay under the bound.
type constraint struct {
	*pattern
	start     *dfaState  // after the prime
	lookahead *lookahead // nil if matches are common
	// cut applies top-k and top-p to the proposal, where the model under them would seldom match, or never. It may be nil.
	cut *sampler
	end int32

	// A sequence whose weight is under a threshold survives in proportion, and then has that weight.
	// That biases nothing, and ends hopeless sequences early. Both are logarithms.
	bound     float64 // the threshold of a finished item
	threshold float64 // of an unfinished one, whose weight includes the lookahead

	// From the last call of propose.
	logFavours []float64 // by class
	favours    []float64
	logMass    float64 // the mean favour, under the model
}

// progress is where a sequence stands under a constraint.
type progress struct {
	state     *dfaState
	logWeight float64 // log p/q of its symbols so far
	// overrun is the nats by which the model would rather have ended it, but for the pattern.
	overrun float64
}

func newConstraint(expression string, vocab data.Vocab, prime []int32) (*constraint, error) {
	p, err := compilePattern(expression, vocab)
	if err != nil {
		return nil, err
	}
	c := &constraint{pattern: p, start: p.initial(), logFavours: make([]float64, len(p.classes)), favours: make([]float64, len(p.classes))}
	c.end, _ = vocab.EndID()
	for _, id := range prime {
		c.start = p.next(c.start, id)
	}
	return c, nil
}

// propose turns the model's weights into the proposal's, for an item with room for so many more symbols.
// It reports whether any is left.
func (c *constraint) propose(at *progress, weights []float64, room int) bool {
	// A lookahead that is too hopeful would put the match off for ever. So a sequence that is well past its
	// natural end favours the shortest way to a match, by the nats of its overrun for each symbol saved.
	const allowedOverrun = 3
	top, before, urgency := math.Inf(-1), sum(weights), max(at.overrun-allowedOverrun, 0)
	if at.state.distance > 0 {
		at.overrun -= math.Log(max(1-weights[c.end]/before, 1e-9))
	}
	for class, distance := range at.state.via {
		switch c.logFavours[class] = 0; {
		case distance == never || distance > room:
			c.logFavours[class] = math.Inf(-1)
		case c.lookahead != nil:
			c.logFavours[class] = c.lookahead.logChanceVia(at.state, class) - urgency*float64(distance-at.state.distance)
		}
		top = max(top, c.logFavours[class])
	}
	for class, logFavour := range c.logFavours {
		if c.favours[class] = 0; !math.IsInf(logFavour, -1) {
			c.logFavours[class] = max(logFavour, top-negligible) // so that every match stays possible
			c.favours[class] = math.Exp(c.logFavours[class] - top)
		}
	}
	for id := range weights {
		weights[id] *= c.favours[c.classOf[id]]
	}
	if c.cut != nil {
		c.cut.cut(weights)
	}
	after := sum(weights)
	c.logMass = math.Log(after/before) + top
	return after > 0
}

// advance follows a symbol that the last propose allowed, and returns the chance that the sequence survives it.
func (c *constraint) advance(at *progress, id int32, isEnd bool) (survival float64) {
	threshold := c.bound
	if !isEnd {
		threshold, at.state = c.threshold, c.next(at.state, id)
	}
	weight := at.logWeight + c.logMass
	at.logWeight = max(weight, threshold) - c.logFavours[c.classOf[id]]
	return math.Exp(min(max(weight-threshold, -negligible), 0))
}

// setThresholds takes the logarithms of the bound, and of the mean weight of all sequences that begin.
func (c *constraint) setThresholds(bound, mean float64) {
	// The lookahead is rough, so an unfinished sequence that is behind by less than this factor may yet catch up.
	const margin = 30
	c.bound, c.threshold = bound, min(mean, c.lookahead.logChanceAtStart)-math.Log(margin)
}

// relax halves both thresholds.
func (c *constraint) relax() { c.bound, c.threshold = c.bound-math.Ln2, c.threshold-math.Ln2 }
