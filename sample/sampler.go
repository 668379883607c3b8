package sample

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
)

var errOverflow = errors.New("the model's predictions are not numbers: its weights are ruined, so use an earlier checkpoint")

// sampler turns the model's predictions into the weights that symbols are drawn by.
type sampler struct {
	temperature, topP float64
	topK              int
	weights, spare    []float64
	candidates        []candidate
}

// candidate packs a weight above an id, so that one comparison orders by weight, and then by the lower id.
type candidate uint64

const idMask = 1<<21 - 1 // enough for all of Unicode; the weight keeps 31 bits of its fraction

func newCandidate(id int, weight float64) candidate {
	return candidate(math.Float64bits(weight)&^idMask | uint64(idMask-id))
}

func (c candidate) id() int         { return idMask - int(c&idMask) }
func (c candidate) weight() float64 { return math.Float64frombits(uint64(c &^ idMask)) }

func newSampler(vocab int, o Options) *sampler {
	return &sampler{temperature: o.Temperature, topP: cmp.Or(o.TopP, 1), topK: min(cmp.Or(o.TopK, vocab), vocab), weights: make([]float64, vocab), spare: make([]float64, vocab)}
}

// weigh returns weights that are valid until the next call. The likeliest symbol's is 1, so no
// temperature can overflow their total or empty it, unless every symbol is impossible.
func (s *sampler) weigh(logProbs []float32) ([]float64, error) {
	best, top := 0, logProbs[0]
	for id, logProb := range logProbs {
		if logProb > top || math.IsNaN(float64(logProb)) {
			best, top = id, logProb
		}
	}
	if math.IsNaN(float64(top)) || math.IsInf(float64(top), 1) {
		return nil, errOverflow
	}
	if top == impossible {
		clear(s.weights)
		return s.weights, nil
	}
	inverseTemperature := 1 / s.temperature
	if math.IsInf(inverseTemperature, 0) {
		clear(s.weights)
		s.weights[best] = 1
		return s.weights, nil
	}
	for id, logProb := range logProbs {
		s.weights[id] = decay(float64(top-logProb) * inverseTemperature)
	}
	if s.topK < len(s.weights) || s.topP < 1 {
		s.keepLikeliest()
	}
	return s.weights, nil
}

// cut applies top-k and top-p to weights of any scale.
func (s *sampler) cut(weights []float64) {
	top := slices.Max(weights)
	if top == 0 || s.topK == len(weights) && s.topP == 1 {
		return
	}
	for id, weight := range weights {
		s.weights[id] = weight / top
	}
	s.keepLikeliest()
	for id, kept := range s.weights {
		if kept == 0 {
			weights[id] = 0
		}
	}
}

// keepLikeliest clears all weights but the topK largest, and of those, all but the fewest that make up topP.
func (s *sampler) keepLikeliest() {
	floor, total := 0.0, sum(s.weights)
	if s.topK == len(s.weights) { // those below the floor cannot add up to what topP leaves out
		floor = (1 - s.topP) * total / float64(len(s.weights))
	}
	kept := s.candidates[:0]
	for id, weight := range s.weights {
		if weight > floor || weight == 1 {
			kept = append(kept, newCandidate(id, weight))
		}
	}
	s.candidates = kept
	if s.topK < len(s.weights) {
		kept = likeliest(kept, float64(s.topK), false)
		total = totalWeight(kept)
	}
	if s.topP < 1 {
		kept = likeliest(kept, s.topP*total, true)
	}
	s.weights, s.spare = s.spare, s.weights
	clear(s.weights)
	for _, c := range kept {
		s.weights[c.id()] = s.spare[c.id()]
	}
}

// likeliest returns the fewest of the likeliest candidates whose number, or whose weight, reaches what is
// wanted. It is quickselect: it reorders them, in linear time.
func likeliest(all []candidate, wanted float64, byWeight bool) []candidate {
	low, high := 0, len(all) // those before low are in, and those from high on are out
	for low < high {
		all[(low+high)/2], all[high-1] = all[high-1], all[(low+high)/2]
		pivot, split := all[high-1], low
		for i := low; i < high; i++ { // which puts the pivot last of those before split, with no branch to mispredict
			c, step := all[i], 0
			if c >= pivot {
				step = 1
			}
			all[i], all[split] = all[split], c
			split += step
		}
		size, pivotSize := float64(split-low), 1.0
		if byWeight {
			size, pivotSize = totalWeight(all[low:split]), pivot.weight()
		}
		switch {
		case size < wanted:
			low, wanted = split, wanted-size
		case size-pivotSize < wanted:
			return all[:split]
		default:
			high = split - 1
		}
	}
	return all[:max(low, 1)]
}

func totalWeight(all []candidate) (total float64) {
	for _, c := range all {
		total += c.weight()
	}
	return total
}

// draw picks a symbol in proportion to its weight, or noSymbol if none has any.
func draw(weights []float64, random *rand.Rand) int32 {
	left := random.Float64() * sum(weights)
	for id, weight := range weights {
		if left -= weight; left < 0 {
			return int32(id)
		}
	}
	for id, weight := range slices.Backward(weights) { // rounding left a little over
		if weight > 0 {
			return int32(id)
		}
	}
	return noSymbol
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

const (
	negligible = 128 // nats below the likeliest symbol
	decayParts = 16  // entries of decayTable to a nat
)

var decayTable = func() (table [negligible * decayParts]float64) {
	for i := range table {
		table[i] = math.Exp(-float64(i) / decayParts)
	}
	return table
}()

// decay is exp(-x) for x of 0 or more, to six digits, and 0 once that is negligible.
// math.Exp would take a tenth of the time of sampling.
func decay(x float64) float64 {
	if x >= negligible {
		return 0
	}
	i := int(x * decayParts)
	x -= float64(i) / decayParts
	return decayTable[i] * (1 - x*(1-x*(1.0/2-x*(1.0/6))))
}
