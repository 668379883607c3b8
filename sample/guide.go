package sample

import (
	"math"

	"github.com/charrnn/charrnn/data"
)

// guide steers items to match a pattern. It bars each symbol after which no match fits in the
// length that is left.
//
// That alone would let an item ramble, unable to end, until it matched by luck. So where the model
// would have ended, the item hurries: it takes a shortest way to a match, and ends there. Whether
// it is hurrying is kept as a probability and never drawn, which makes the next symbol's
// distribution a function of the text so far, as a trieNode needs.
type guide struct {
	*pattern
	start   *state // after the prime
	newline int32
	// From the last steer, by symbol: its probability, and the part of that which comes from hurrying.
	chances, hurried []float64
}

// course is where an item stands.
type course struct {
	state *state
	hurry float64
}

func newGuide(expression string, vocab data.Vocab, prime []int32) (*guide, error) {
	p, err := compilePattern(expression, vocab)
	if err != nil {
		return nil, err
	}
	g := &guide{pattern: p, start: p.initial(), chances: make([]float64, vocab.Size()), hurried: make([]float64, vocab.Size())}
	g.newline, _ = vocab.EndID()
	for _, id := range prime {
		g.start = p.next(g.start, id)
	}
	return g, nil
}

// shortest is the fewest symbols that make the prime a matching item, or never.
func (g *guide) shortest() int { return g.start.distance }

// maxHurry leaves every matching item possible.
const maxHurry = 1 - 1e-9

// steer rewrites the model's predictions for an item that has room for at least one more symbol.
func (g *guide) steer(c course, logProbs []float32, room int) {
	var allowed, closer float64
	for id, logProb := range logProbs {
		g.chances[id], g.hurried[id] = 0, 0
		distance := g.distanceVia(c.state, int32(id))
		if distance == never || distance > room {
			continue
		}
		chance := math.Exp(max(float64(logProb), -negligible))
		if int32(id) != g.newline {
			g.chances[id] = chance
			allowed += chance
		}
		if distance == c.state.distance {
			g.hurried[id] = chance
			closer += chance
		}
	}
	hurry := min(c.hurry+(1-c.hurry)*math.Exp(float64(logProbs[g.newline])), maxHurry)
	if allowed == 0 {
		hurry, allowed = 1, 1
	}
	for id := range logProbs {
		g.hurried[id] *= hurry / closer
		g.chances[id] = g.hurried[id] + g.chances[id]*(1-hurry)/allowed
		logProbs[id] = float32(math.Log(g.chances[id]))
	}
}

// advance follows a symbol that the last steer allowed.
func (g *guide) advance(c course, id int32) course {
	return course{g.next(c.state, id), g.hurried[id] / g.chances[id]}
}
