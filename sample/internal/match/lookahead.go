package match

import (
	"math"
	"slices"
)

// lookahead estimates the probability that an item will end up matching, under the Markov chain in
// transitions.
type lookahead struct {
	logProbs            map[string][]float64   // It is indexed by a state's key, and the last symbol's class.
	successors          map[string][][]float64 // It holds the logProbs of the state after each class, or nil.
	logMatchProbAtStart float64
}

const (
	// A pattern may have too many DFA states to solve for. For the rest, each symbol between the state and a
	// match is assumed to cost guessedNats.
	maxSolvedEntries, guessedNats = 20_000, 3
	// Solving stops when no logarithm moves by tolerance, or after maxSolvingWork multiplications.
	tolerance, maxSolvingWork = 1e-4, 50_000_000
)

// newLookahead solves for the probabilities by value iteration.
func newLookahead(t *transitions, start *state, startClass int) *lookahead {
	const underestimate = 10 // From below, the iteration soon has the right order of magnitude.
	classes := len(t.classes)
	l := &lookahead{logProbs: map[string][]float64{}, successors: map[string][][]float64{}}
	states := t.statesFrom(start, max(maxSolvedEntries/classes, 1))
	for _, s := range states {
		l.logProbs[s.key] = slices.Repeat([]float64{-underestimate * guessedNats * float64(s.distance+1)}, classes)
	}
	for _, s := range states {
		l.successors[s.key] = make([][]float64, classes)
		for class, next := range s.next {
			if next != nil {
				l.successors[s.key][class] = l.logProbs[next.key]
			}
		}
	}
	matrices, probs := t.matrices(states), make([]float64, classes)
	for work, delta := 0, math.Inf(1); delta > tolerance && work < maxSolvingWork; {
		delta = 0
		for i, s := range slices.Backward(states) {
			delta = max(delta, l.update(s, matrices[i], probs))
			work += classes * (classes + 50) // A logarithm and an exponential take as long as that.
		}
	}
	l.logMatchProbAtStart = l.logProbs[start.key][startClass]
	return l
}

// update sets a state's probabilities from those of its successors, and returns the largest change.
func (l *lookahead) update(s *state, matrix [][]float64, probs []float64) (delta float64) {
	for class := range probs {
		probs[class] = l.logMatchProbVia(s, class)
	}
	top := slices.Max(probs)
	for class, logProb := range probs {
		probs[class] = math.Exp(logProb - top)
	}
	logProbs := l.logProbs[s.key]
	for before, row := range matrix {
		total := 0.0
		for class, probability := range row {
			total += probability * probs[class]
		}
		updated := math.Log(total) + top
		delta, logProbs[before] = max(delta, math.Abs(updated-logProbs[before])), updated
	}
	return delta
}

// logMatchProbVia is the probability of a match once a state has read a symbol of some class.
func (l *lookahead) logMatchProbVia(s *state, class int) float64 {
	distance, solved := s.via[class], l.successors[s.key]
	switch {
	case distance == Unreachable:
		return math.Inf(-1)
	case distance == 0:
		return 0
	case solved != nil && solved[class] != nil:
		return solved[class][class]
	}
	return -guessedNats * float64(distance)
}

// transitions approximates the model by a Markov chain over a pattern's DFA. It holds the mean
// distribution of the next symbol's class, given the previous class and, where there are observations, the
// DFA state.
type transitions struct {
	*pattern
	overall meanDistribution
	byClass []meanDistribution
	byState map[stateAndClass]*meanDistribution
}

type stateAndClass struct {
	key   string
	class int
}

// meanDistribution is a mean under importance weights, which may be too small for anything but their logarithms.
type meanDistribution struct {
	sums   []float64 // There is one for each class, with the largest weight counted as 1.
	logMax float64
	count  float64
}

// add notes the model's weights for the symbol after the last.
func (t *transitions) add(from Progress, last int32, weights []float64) {
	observed, scale := make([]float64, len(t.classes)), 1/sum(weights)
	for id, weight := range weights {
		observed[t.classOf[id]] += weight * scale
	}
	at := stateAndClass{from.state.key, t.classOf[last]}
	if t.byState[at] == nil {
		t.byState[at] = new(meanDistribution)
	}
	for _, mean := range []*meanDistribution{&t.overall, &t.byClass[at.class], t.byState[at]} {
		mean.add(observed, from.LogWeight)
	}
}

func (m *meanDistribution) add(distribution []float64, logWeight float64) {
	m.count++
	if m.sums == nil {
		m.sums, m.logMax = make([]float64, len(distribution)), logWeight
	}
	logMax := max(m.logMax, logWeight)
	old, added := math.Exp(m.logMax-logMax), math.Exp(logWeight-logMax)
	for class, probability := range distribution {
		m.sums[class] = old*m.sums[class] + added*probability
	}
	m.logMax = logMax
}

// refine returns a geometric mean of m and a coarser estimate, which counts as one observation. Unlike an
// arithmetic one, it can show that something is a million times less likely here than elsewhere.
func (m *meanDistribution) refine(coarse []float64) []float64 {
	const floor = 1e-100
	if m == nil || m.count == 0 {
		return coarse
	}
	refined, total := make([]float64, len(m.sums)), sum(m.sums)
	for class, mass := range m.sums {
		refined[class] = max(mass/total, floor)
		if coarse != nil {
			refined[class] *= math.Pow(coarse[class]/refined[class], 1/(m.count+1))
		}
	}
	total = sum(refined)
	for class := range refined {
		refined[class] /= total
	}
	return refined
}

// matrices returns, for each state, the probability of each class after each class: [state][before][class].
func (t *transitions) matrices(states []*state) [][][]float64 {
	overall, all := t.overall.refine(nil), make([][][]float64, len(states))
	for before := range t.byClass {
		bigram := t.byClass[before].refine(overall)
		for i, s := range states {
			all[i] = append(all[i], t.byState[stateAndClass{s.key, before}].refine(bigram))
		}
	}
	return all
}
