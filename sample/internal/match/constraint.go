// Package match does constrained decoding: it steers a model's symbols so that an item matches a regular expression.
package match

import (
	"math"

	"github.com/charrnn/charrnn/data"
)

// Constraint draws items from the model's distribution, given that they match a pattern. It does so by rejection
// sampling, in one of two ways:
//
//   - If matches are common, the proposal is the model without the symbols that no match can follow.
//     A sequence survives each step with the probability of what was left in. That is exact.
//   - If they are rare, the proposal also biases each symbol by a lookahead's estimate of the probability
//     that a match will follow. An item then has the importance weight p/q, and is accepted with
//     probability weight/bound. That is exact as far as the weights stay under the bound.
type Constraint struct {
	// Start is where a sequence stands after the prompt.
	Start Progress
	// Truncate, if set, applies top-k and top-p to the proposal, since a truncated model might seldom or never match.
	Truncate func(weights []float64)

	*pattern
	end       int32
	observed  transitions
	lookahead *lookahead // It is nil until Fit.

	// A sequence whose weight is under a threshold survives with probability weight/threshold, and its weight
	// is then raised to the threshold (Russian roulette). That is unbiased, and prunes unlikely sequences early.
	// Both are logarithms: bound is for a finished item, and threshold for a weight that includes the lookahead.
	bound, threshold float64

	// The last Propose has left the bias of each class here, and the log of their mean under the model.
	biases, logBiases []float64
	logMass           float64
}

// Progress is where a sequence stands under a Constraint.
type Progress struct {
	LogWeight float64 // LogWeight is log p/q of its symbols so far.
	state     *state
	overrun   float64 // This is -log of the probability that the model alone would have gone on this long.
}

// Distance is the fewest symbols that make the sequence match, or Unreachable.
func (p Progress) Distance() int { return p.state.distance }

// New returns the Constraint for items that start with a prompt. The vocabulary must have an end of an item.
func New(expression string, vocab data.Vocab, prompt []int32) (*Constraint, error) {
	p, err := compilePattern(expression, vocab)
	if err != nil {
		return nil, err
	}
	classes := len(p.classes)
	c := &Constraint{pattern: p, biases: make([]float64, classes), logBiases: make([]float64, classes)}
	c.observed = transitions{pattern: p, byClass: make([]meanDistribution, classes)}
	c.observed.byState = map[stateAndClass]*meanDistribution{}
	c.end, _ = vocab.EndID()
	c.Start.state = p.intern([]uint32{uint32(p.program.Start)}, edge)
	for _, id := range prompt {
		c.Follow(&c.Start, id)
	}
	return c, nil
}

// Follow moves a sequence past a symbol other than the end, and leaves its weight alone.
func (c *Constraint) Follow(at *Progress, id int32) { at.state = c.next(at.state, c.classOf[id]) }

// Propose turns the model's weights into the proposal's, for an item that may take remaining more symbols.
func (c *Constraint) Propose(at *Progress, weights []float64, remaining int) {
	// A lookahead that overestimates would put the match off for ever. So once a sequence is well past its
	// natural end, the proposal is biased towards the shortest path to a match. Each symbol saved gains the
	// excess overrun, in nats.
	const allowedOverrun = 3
	top, before, urgency := math.Inf(-1), sum(weights), max(at.overrun-allowedOverrun, 0)
	if at.Distance() > 0 {
		at.overrun -= math.Log(max(1-weights[c.end]/before, 1e-9))
	}
	clear(c.logBiases)
	for class, distance := range at.state.via {
		if distance == Unreachable || distance > remaining {
			c.logBiases[class] = math.Inf(-1)
		} else if c.HasLookahead() {
			c.logBiases[class] = c.lookahead.logMatchProbVia(at.state, class) - urgency*float64(distance-at.Distance())
		}
		top = max(top, c.logBiases[class])
	}
	clear(c.biases)
	for class, logBias := range c.logBiases {
		if !math.IsInf(logBias, -1) {
			c.logBiases[class] = max(logBias, top-maxPenalty)
			c.biases[class] = math.Exp(c.logBiases[class] - top)
		}
	}
	for id := range weights {
		weights[id] *= c.biases[c.classOf[id]]
	}
	if c.Truncate != nil {
		c.Truncate(weights)
	}
	c.logMass = math.Log(sum(weights)/before) + top
}

// maxPenalty, in nats, limits how unlikely a symbol or a survival is made, so that every match stays possible.
const maxPenalty = 128

// Advance follows a symbol that the last Propose allowed, and returns the probability that the sequence survives it.
func (c *Constraint) Advance(at *Progress, id int32) (survival float64) {
	threshold := c.bound
	if id != c.end {
		threshold = c.threshold
		c.Follow(at, id)
	}
	weight := at.LogWeight + c.logMass
	at.LogWeight = max(weight, threshold) - c.logBiases[c.classOf[id]]
	return math.Exp(min(max(weight-threshold, -maxPenalty), 0))
}

// Observe notes the model's weights for the symbol after a sequence's last, for Fit to learn from.
func (c *Constraint) Observe(at Progress, last int32, weights []float64) {
	c.observed.add(at, last, weights)
}

// Fit makes a lookahead from what has been observed, for sequences whose last input at the start is last.
// Nothing is then rejected until SetThresholds.
func (c *Constraint) Fit(last int32) {
	c.lookahead = newLookahead(&c.observed, c.Start.state, c.classOf[last])
	c.bound, c.threshold = math.Inf(-1), math.Inf(-1)
}

// HasLookahead reports whether Fit has been called.
func (c *Constraint) HasLookahead() bool { return c.lookahead != nil }

// SetThresholds takes the logarithms of the bound, and of the mean weight of all sequences that begin.
func (c *Constraint) SetThresholds(bound, mean float64) {
	// The lookahead is rough, so an unfinished sequence that is behind by less than this factor may yet catch up.
	const margin = 30
	c.bound, c.threshold = bound, min(mean, c.lookahead.logMatchProbAtStart)-math.Log(margin)
}

// Relax halves both thresholds.
func (c *Constraint) Relax() { c.bound, c.threshold = c.bound-math.Ln2, c.threshold-math.Ln2 }

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}
