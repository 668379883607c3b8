package gpu

import (
	"slices"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

const (
	// padding makes a row of operands a whole number of 16-byte vectors, in every precision.
	padding = 8
	// The ring of losses holds as many batches as fit in ringWords, at least one.
	ringWords = 1 << 20
	// fp16GradientScale multiplies the gradient of each row's loss. It keeps elements from 1e-6 to
	// 1000 within fp16's normal range.
	fp16GradientScale = 64
)

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func padded(n int) int { return ceilDiv(n, padding) * padding }

func operandBytes(precision string) int {
	if precision == engine.BF16 || precision == engine.FP16 {
		return 2
	}
	return 4
}

// dimensions is the sizes of a model's arrays on the device.
type dimensions struct {
	hidden, paddedVocab int
	width               int // gates x hidden
	stageRows           int // the part of width that belongs to the cell's first stage
	hiddenMatrices      int // the recurrent layers' weights, without the embedding
}

func newDimensions(spec engine.Spec) dimensions {
	hidden, cell := padded(spec.Model.Hidden), spec.Model.Cell
	return dimensions{
		hidden: hidden, paddedVocab: padded(spec.Model.Vocab),
		width: cell.Gates() * hidden, stageRows: cell.Stages()[0].Gates * hidden,
		hiddenMatrices: 2*spec.Model.Layers - 1,
	}
}

// weightRows counts the rows of all matrices, the decoder's too.
func (d dimensions) weightRows() int { return d.hiddenMatrices*d.width + d.paddedVocab }

// gradientRowTiles counts the tiles that cover those rows, of which none spans two matrices or stages.
func (d dimensions) gradientRowTiles(t tile) int {
	return d.hiddenMatrices*(ceilDiv(d.stageRows, t.m)+ceilDiv(d.width-d.stageRows, t.m)) + ceilDiv(d.paddedVocab, t.m)
}

// shape is all that follows from a Variant.
type shape struct {
	engine.Spec
	dimensions
	variant Variant
	layout  model.Layout
	slots   int // batches in the ring of losses
	splits  int // runs of positions, over which the weights' gradients are summed at once
}

func newShape(v Variant) shape {
	s := shape{Spec: v.Spec, dimensions: newDimensions(v.Spec), variant: v, layout: v.Spec.Model.Layout()}
	s.slots = max(1, min(engine.MaxQueued, ringWords/s.positions()))
	if s.Training {
		s.splits = s.gradientSplits()
	}
	return s
}

// gradientSplits takes as many splits as give each compute unit 256 threads, and most of them a group.
func (s shape) gradientSplits() int {
	const busyThreads, maxSplits, minDepth = 256, 32, 64
	kernels, units := s.variant.dweight, s.variant.units
	tiles := s.gradientRowTiles(kernels.tile) * ceilDiv(s.hidden, kernels.n)
	splits := max(units*min(busyThreads/kernels.Group, 4)/tiles, ceilDiv(3*units, 4*tiles))
	return max(1, min(splits, maxSplits, s.positions()/minDepth))
}

func (s shape) positions() int { return s.Steps * s.Rows }

// gradientScales returns the factor on the logits' gradient, and the one that then gives the mean over rows.
func (s shape) gradientScales() (first, last float32) {
	if s.variant.Precision == engine.FP16 {
		return fp16GradientScale, 1 / (fp16GradientScale * float32(s.TotalRows))
	}
	return 1 / float32(s.TotalRows), 1
}

const noBias = -1

// matrix mirrors Matrix in kernels/matrix.h.
type matrix struct{ weight, bias, otherBias, gates, gateRows, paddedGateRows int }

// matrixTable has the words of each matrix, in the order of kernels/matrix.h.
func (s shape) matrixTable() []uint32 {
	var words []uint32
	add := func(m matrix) {
		for _, field := range []int{m.weight, m.bias, m.otherBias, m.gates, m.gateRows, m.paddedGateRows} {
			words = append(words, uint32(field))
		}
	}
	for _, layer := range s.layout.Layers {
		m := matrix{
			bias: layer.BiasIH.Offset, otherBias: layer.BiasHH.Offset,
			gates: s.Model.Cell.Gates(), gateRows: s.Model.Hidden, paddedGateRows: s.hidden,
		}
		m.weight = layer.WeightIH.Offset
		if layer.WeightIH.Role == model.HiddenWeight {
			add(m)
		}
		m.weight = layer.WeightHH.Offset
		add(m)
	}
	add(matrix{
		weight: s.layout.DecoderWeight.Offset, bias: s.layout.DecoderBias.Offset, otherBias: noBias,
		gates: 1, gateRows: s.Model.Vocab, paddedGateRows: s.paddedVocab,
	})
	return words
}

// adamTable has the words of an AdamTensor, from kernels/update.cl, for each tensor that AdamW updates.
func (s shape) adamTable() []uint32 {
	var words []uint32
	for _, t := range s.UpdatedBy(engine.AdamW) {
		words = append(words, uint32(t.Offset), uint32(t.Len()), uint32(batchRoles+2*slices.Index(roles[:], t.Role)))
	}
	return words
}

func boolWord(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}
