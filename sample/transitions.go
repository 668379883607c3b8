package sample

import "math"

// transitions approximates the model by a Markov chain over a pattern's DFA. It holds the mean
// distribution of the next symbol's class, given the previous class and, where there are observations, the
// DFA state.
type transitions struct {
	*pattern
	overall  meanDistribution
	byClass  []meanDistribution
	byState  map[stateAndClass]*meanDistribution
	observed []float64 // by class
}

type stateAndClass struct {
	key   string // of a dfaState
	class int
}

// meanDistribution is a mean under importance weights, which may be too small for anything but their logarithms.
type meanDistribution struct {
	sums   []float64 // by class, with the largest weight counted as 1
	logMax float64
	count  float64
}

func newTransitions(p *pattern) *transitions {
	return &transitions{pattern: p, byClass: make([]meanDistribution, len(p.classes)), byState: map[stateAndClass]*meanDistribution{}, observed: make([]float64, len(p.classes))}
}

// add notes the model's weights for the next symbol of a sequence.
func (t *transitions) add(s *sequence, weights []float64) {
	clear(t.observed)
	scale := 1 / sum(weights)
	for id, weight := range weights {
		t.observed[t.classOf[id]] += weight * scale
	}
	at := stateAndClass{s.progress.state.key, t.classOf[s.input]}
	if t.byState[at] == nil {
		t.byState[at] = new(meanDistribution)
	}
	for _, mean := range []*meanDistribution{&t.overall, &t.byClass[at.class], t.byState[at]} {
		mean.add(t.observed, s.progress.logWeight)
	}
}

func (m *meanDistribution) add(distribution []float64, logWeight float64) {
	if m.count++; m.sums == nil {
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
		if refined[class] = max(mass/total, floor); coarse != nil {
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
func (t *transitions) matrices(states []*dfaState) [][][]float64 {
	overall, all := t.overall.refine(nil), make([][][]float64, len(states))
	for before := range t.byClass {
		bigram := t.byClass[before].refine(overall)
		for i, s := range states {
			all[i] = append(all[i], t.byState[stateAndClass{s.key, before}].refine(bigram))
		}
	}
	return all
}
