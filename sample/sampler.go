package sample

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
)

var errOverflow = errors.New("the model's predictions are not numbers: " +
	"its weights are ruined, so use an earlier checkpoint")

// negInf is the log-probability of a symbol that must not be drawn.
var negInf = float32(math.Inf(-1))

func isNaN(x float32) bool { return math.IsNaN(float64(x)) }

// sampler turns the model's predictions into the weights that symbols are drawn by.
type sampler struct {
	temperature, topP float64
	topK              int
	weights, spare    []float64
	candidates        []candidate
}

// candidate packs a weight above an id, so that one comparison orders by weight, and then by the lower id.
type candidate uint64

const idMask = 1<<21 - 1 // That holds all of Unicode, and the weight keeps 31 bits of its fraction.

func newCandidate(id int, weight float64) candidate {
	return candidate(math.Float64bits(weight)&^idMask | uint64(idMask-id))
}

func (c candidate) id() int         { return idMask - int(c&idMask) }
func (c candidate) weight() float64 { return math.Float64frombits(uint64(c &^ idMask)) }

func newSampler(vocab int, o Options) *sampler {
	return &sampler{
		temperature: o.Temperature, topP: cmp.Or(o.TopP, 1), topK: min(cmp.Or(o.TopK, vocab), vocab),
		weights: make([]float64, vocab), spare: make([]float64, vocab),
	}
}

// softmaxWeights returns the unnormalized softmax of logProbs, after temperature, top-k and top-p. The
// result is valid until the next call. The likeliest symbol's weight is 1, so at any temperature the total
// is finite and positive, unless every symbol is masked.
func (s *sampler) softmaxWeights(logProbs []float32) ([]float64, error) {
	best, top := 0, logProbs[0]
	for id, logProb := range logProbs {
		if logProb > top || isNaN(logProb) {
			best, top = id, logProb
		}
	}
	inverseTemperature := 1 / s.temperature
	clear(s.weights)
	switch {
	case isNaN(top) || top == -negInf:
		return nil, errOverflow
	case top == negInf:
		return s.weights, nil
	case math.IsInf(inverseTemperature, 0):
		s.weights[best] = 1
		return s.weights, nil
	}
	for id, logProb := range logProbs {
		s.weights[id] = expNeg(float64(top-logProb) * inverseTemperature)
	}
	if s.topK < len(s.weights) || s.topP < 1 {
		s.keepTopKTopP()
	}
	return s.weights, nil
}

// truncate applies top-k and top-p to weights of any scale.
func (s *sampler) truncate(weights []float64) {
	top := slices.Max(weights)
	if top == 0 || s.topK == len(weights) && s.topP == 1 {
		return
	}
	for id, weight := range weights {
		s.weights[id] = weight / top
	}
	s.keepTopKTopP()
	for id, kept := range s.weights {
		if kept == 0 {
			weights[id] = 0
		}
	}
}

// keepTopKTopP zeroes all weights except the topK largest. Of those, it keeps the smallest set whose
// probability reaches topP.
func (s *sampler) keepTopKTopP() {
	floor, total := 0.0, sum(s.weights)
	if s.topK == len(s.weights) { // Those below the floor cannot add up to what topP leaves out.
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
		kept = selectTop(kept, float64(s.topK), false)
		total = totalWeight(kept)
	}
	if s.topP < 1 {
		kept = selectTop(kept, s.topP*total, true)
	}
	s.weights, s.spare = s.spare, s.weights
	clear(s.weights)
	for _, c := range kept {
		s.weights[c.id()] = s.spare[c.id()]
	}
}

// selectTop returns the shortest list of top candidates whose count, or total weight if byWeight is set,
// reaches wanted. It is quickselect: it reorders all, in linear time.
func selectTop(all []candidate, wanted float64, byWeight bool) []candidate {
	low, high := 0, len(all) // Those before low are in, and those from high on are out.
	for low < high {
		all[(low+high)/2], all[high-1] = all[high-1], all[(low+high)/2]
		pivot, split := all[high-1], low
		for i := low; i < high; i++ { // This puts the pivot just before split, with no branch to mispredict.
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
	for id, weight := range slices.Backward(weights) { // Rounding has left a little over.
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
	negligibleNats = 128 // A symbol this far below the likeliest is never drawn.
	expNegSteps    = 16  // expNegTable has this many entries for each nat.
)

var expNegTable = func() (table [negligibleNats * expNegSteps]float64) {
	for i := range table {
		table[i] = math.Exp(-float64(i) / expNegSteps)
	}
	return table
}()

// expNeg is exp(-x) for x of 0 or more, to six digits, and 0 once that is negligible.
// math.Exp would take a tenth of the time of sampling.
func expNeg(x float64) float64 {
	if x >= negligibleNats {
		return 0
	}
	i := int(x * expNegSteps)
	x -= float64(i) / expNegSteps
	return expNegTable[i] * (1 - x*(1-x*(1.0/2-x*(1.0/6))))
}
