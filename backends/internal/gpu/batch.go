package gpu

import (
	"math"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// The header of the batch buffer; see kernels/batch.h. Launches are prepared once, so all that
// changes between steps travels in this buffer, in one upload.
const (
	batchKey    = iota // This decides the dropout masks.
	batchLosses        // This batch's losses go at this place in the ring.
	batchLearningRate
	batchDecay
	batchClip
	maxGradNorm
	gradNormScale // the device lowers it from 1
	batchMomentumCorrection
	batchSquareCorrection
	batchRoles  // For each of roles, two words hold its Optimizer.Keep and its RateScale.
	batchHeader = 20
)

// roles starts with that of Muon's matrices.
var roles = [...]model.Role{model.HiddenWeight, model.Embedding, model.OutputWeight, model.Bias}

func batchWords(positions, vocab int) int { return batchHeader + 4*positions + vocab + 1 }

// hostBatch is the host's copy of the batch buffer, as long as the part in use.
type hostBatch []uint32

// withBatch encodes b, and leaves the header alone.
func (words hostBatch) withBatch(b engine.Batch) hostBatch {
	n := len(b.Inputs)
	words = words[:batchHeader+3*n]
	inputs, targets, stateMasks := words[batchHeader:], words[batchHeader+n:], words[batchHeader+2*n:]
	for i := range n {
		inputs[i], targets[i], stateMasks[i] = uint32(b.Inputs[i]), uint32(b.Targets[i]), math.MaxUint32
		if b.Resets != nil && b.Resets[i] {
			stateMasks[i] = 0
		}
	}
	return words
}

// withOrder adds the positions sorted by symbol. With them the device can sum the embedding's
// gradient in a fixed order, without atomics.
func (words hostBatch) withOrder(inputs []int32, vocab int) hostBatch {
	n := len(inputs)
	words = words[:batchWords(n, vocab)]
	sorted, starts := words[batchHeader+3*n:], words[batchHeader+4*n:]
	clear(starts)
	for _, symbol := range inputs {
		starts[symbol]++
	}
	for symbol := range vocab {
		starts[symbol+1] += starts[symbol] // For now this is where each symbol ends.
	}
	for position := n - 1; position >= 0; position-- {
		starts[inputs[position]]--
		sorted[starts[inputs[position]]] = uint32(position)
	}
	return words
}

func (words hostBatch) setOptimizer(o engine.Optimizer) {
	c1, c2 := o.Corrections()
	settings := [...]float32{
		batchLearningRate: o.Rate, batchDecay: o.Decay, batchClip: o.Clip, maxGradNorm: o.Norm, gradNormScale: 1,
		batchMomentumCorrection: c1, batchSquareCorrection: c2,
	}
	for word := batchLearningRate; word < len(settings); word++ {
		words[word] = math.Float32bits(settings[word])
	}
	for i, role := range roles {
		words[batchRoles+2*i] = math.Float32bits(o.Keep(role))
		words[batchRoles+2*i+1] = math.Float32bits(o.RateScale(role))
	}
}
