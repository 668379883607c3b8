package sample

import (
	"math"
	"slices"
)

// lookahead is the chance that an item will come to match, if it goes on as transitions would have it.
type lookahead struct {
	logChances       map[string][]float64   // by a state's key, and the class of the last symbol
	successors       map[string][][]float64 // by a state's key and a class: the next state's logChances, or nil
	logChanceAtStart float64
}

const (
	// A pattern may have countless states. Those that are not solved for are guessed to cost
	// guessedNats for each symbol that they are from a match.
	maxSolvedEntries, guessedNats = 20_000, 3
	// Solving stops when no logarithm moves by tolerance, or after maxSolvingWork multiplications.
	tolerance, maxSolvingWork = 1e-4, 50_000_000
)

// newLookahead solves for the chances by value iteration.
func newLookahead(t *transitions, start *dfaState, startClass int) *lookahead {
	const underestimate = 10 // from below, the iteration soon has the right order of magnitude
	classes := len(t.classes)
	l := &lookahead{logChances: map[string][]float64{}, successors: map[string][][]float64{}}
	states := t.statesFrom(start, max(maxSolvedEntries/classes, 1))
	for _, s := range states {
		l.logChances[s.key] = slices.Repeat([]float64{-underestimate * guessedNats * float64(s.distance+1)}, classes)
	}
	for _, s := range states {
		l.successors[s.key] = make([][]float64, classes)
		for class, next := range s.next {
			if next != nil {
				l.successors[s.key][class] = l.logChances[next.key]
			}
		}
	}
	matrices, chances := t.matrices(states), make([]float64, classes)
	for work, moved := 0, math.Inf(1); moved > tolerance && work < maxSolvingWork; {
		moved = 0
		for i, s := range slices.Backward(states) {
			moved = max(moved, l.update(s, matrices[i], chances))
			work += classes * (classes + 50) // a logarithm and an exponential take as long as that
		}
	}
	l.logChanceAtStart = l.logChances[start.key][startClass]
	return l
}

// update sets a state's chances from those of its successors, and returns the largest change.
func (l *lookahead) update(s *dfaState, probabilities [][]float64, chances []float64) (moved float64) {
	for class := range chances {
		chances[class] = l.logChanceVia(s, class)
	}
	top := slices.Max(chances)
	for class, logChance := range chances {
		chances[class] = math.Exp(logChance - top)
	}
	logChances := l.logChances[s.key]
	for before, row := range probabilities {
		total := 0.0
		for class, probability := range row {
			total += probability * chances[class]
		}
		updated := math.Log(total) + top
		moved, logChances[before] = max(moved, math.Abs(updated-logChances[before])), updated
	}
	return moved
}

// logChanceVia is the chance of a match once a state has read a symbol of some class.
func (l *lookahead) logChanceVia(s *dfaState, class int) float64 {
	switch distance := s.via[class]; distance {
	case never:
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
