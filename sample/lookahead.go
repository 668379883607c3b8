package sample

import (
	"math"
	"slices"
)

// lookahead estimates the probability that an item will end up matching, under the Markov chain in
// transitions.
type lookahead struct {
	logProbs            map[string][]float64   // by a state's key, and the class of the last symbol
	successors          map[string][][]float64 // by a state's key and a class: the next state's logProbs, or nil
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
func newLookahead(t *transitions, start *dfaState, startClass int) *lookahead {
	const underestimate = 10 // from below, the iteration soon has the right order of magnitude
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
			work += classes * (classes + 50) // a logarithm and an exponential take as long as that
		}
	}
	l.logMatchProbAtStart = l.logProbs[start.key][startClass]
	return l
}

// update sets a state's probabilities from those of its successors, and returns the largest change.
func (l *lookahead) update(s *dfaState, matrix [][]float64, probs []float64) (delta float64) {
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
func (l *lookahead) logMatchProbVia(s *dfaState, class int) float64 {
	switch distance := s.via[class]; distance {
	case unreachable:
		return math.Inf(-1)
	case 0:
		return 0
	default:
		if solved := l.successors[s.key]; solved != nil && solved[class] != nil {
			return solved[class][class]
		}
		return -guessedNats * float64(distance)
	}
}
