package cpu

import (
	"math"
	"slices"

	"github.com/charrnn/charrnn/backends/internal/cpu/kernel"
	"github.com/charrnn/charrnn/backends/internal/engine"
)

// inputForward starts a layer's gates for some time steps, as the biases plus x W_ihᵀ.
func (w *worker) inputForward(s *shard, o op) {
	l := w.layers[o.layer]
	w.multiplyTimes(s, o.times, l.values, l.table, l.input.operands[0], l.input.forward, span{0, l.units}, s.gatePanels)
}

// weightsOfATimeStep leaves out the input weights where those are multiplied a chunk at a time.
func (e *Engine) weightsOfATimeStep(l *layer) []*weight {
	if e.isChunked() {
		return l.weights[len(l.weights)-1:]
	}
	return l.weights
}

// forwardStage runs one stage of a layer's cell at one time step. The pointwise part follows each
// panel's matmuls, while the panel is in cache, so a tile holds all of the stage's gates for the same units.
func (w *worker) forwardStage(s *shard, o op) {
	l, stage, first := w.layers[o.layer], w.stages[o.stage], o.t*w.spec.Rows
	weights := w.weightsOfATimeStep(l)
	if o.stage == 0 {
		w.prefetch(s, o.t+1, len(s.tiles)*len(s.singleVecBlocks),
			ceilDiv(l.units, w.packing)*len(weights), l.forwardBuffers)
	}
	panels, vecBlockStep := s.hiddenPanels, 1
	if stage.Gates > 1 {
		panels, vecBlockStep = s.singleVecBlocks, vecBlocks(l.units)
	}

	// The matmul's segments are x W_ihᵀ and h W_hhᵀ. The first layer has only the latter, and so has
	// one whose gates hold the rest already.
	p := &w.matmul
	p.OutRow, p.OutVecBlock, p.Segments[1].Depth = l.values.stride, vecBlockStep*lanes, 0
	var firstA, firstB [2]int
	for i, weight := range weights {
		w.setSegment(i, s, weight.operands[stage.FirstGate].from(first, 0), weight.forward, span{0, l.units})
		firstA[i], firstB[i] = p.Segments[i].A, p.Segments[i].B
		p.Segments[i].BVecBlock *= vecBlockStep
	}

	for at, panel := range panels {
		vecBlock := stage.FirstGate*vecBlocks(l.units) + panel.first
		table, offset := l.table.from(0, vecBlock*lanes), vecBlock*l.recurrent.forward.vecBlockStride()
		p.VecBlocks, p.Segments[0].B, p.Segments[1].B = stage.Gates*panel.len(), firstB[0]+offset, firstB[1]+offset
		toNext := (panels[(at+1)%len(panels)].first - panel.first) * l.recurrent.forward.vecBlockStride()
		for part, tile := range s.tiles {
			p.Segments[0].BAhead = weightsAhead(toNext, part, p.Segments[0].Depth)
			p.Segments[1].BAhead = p.Segments[0].BAhead
			p.Rows, p.Out = tile.len(), l.values.index(first+tile.first, vecBlock*lanes)
			// gates = the biases, and in the first layer the symbol's embedding
			for i, symbol := range w.batch.Inputs[first+tile.first : first+tile.end] {
				p.Start[i] = table.index(int(symbol), 0)
				if len(weights) < len(l.weights) {
					p.Start[i] = p.Out + i*p.OutRow
				}
			}
			// gates += x W_ihᵀ + h W_hhᵀ
			p.Segments[0].A = firstA[0] + tile.first*p.Segments[0].ARow
			p.Segments[1].A = firstA[1] + tile.first*p.Segments[1].ARow
			w.prefetcher.aim(p)
			w.matmulKernel(w.mem, p)
		}
		// h, c = cell(gates, h, c); kernel/generic_cell.go has the formulas
		w.kernels.Forward[stage.Epilogue](w.mem, w.cellArgs(l, o.t, s.rows, panel))
	}
	if o.stage == len(w.stages)-1 {
		w.endTimeStep(s, o)
	}
}

// endTimeStep hands the new hidden state to the layer above, through dropout, and to the next time step or batch.
func (w *worker) endTimeStep(s *shard, o op) {
	if l := w.layers[o.layer]; l.copied {
		w.applyMask(s, l.output, l.h.from(w.spec.Rows, 0), o.layer, o.t)
	}
	if o.t+1 < w.steps() {
		w.resetState(s, o.layer, o.t+1)
		return
	}
	w.eachState(s, o.layer, o.t+1, func(_ int, state, saved []float32) { copy(saved, state) })
}

// decoderForward computes the logits of some time steps.
func (w *worker) decoderForward(s *shard, o op) {
	d := &w.decoder
	weight := d.weights[0]
	w.multiplyTimes(s, o.times, d.values, d.table, weight.operands[0], weight.forward,
		span{0, w.spec.Model.Hidden}, s.vocabPanels)
}

// softmaxLoss computes the loss of each row at some time steps.
func (w *worker) softmaxLoss(s *shard, o op) {
	for t := o.times.first; t < o.times.end; t++ {
		for row := s.lossRows.first; row < s.lossRows.end; row++ {
			w.crossEntropy(t*w.spec.Rows + row)
		}
	}
}

// crossEntropy records a position's loss. In training it replaces the logits by their gradient.
func (w *worker) crossEntropy(position int) {
	logits := w.row(w.decoder.values, position, w.decoder.padded)
	target := w.batch.Targets[position]
	if w.training && target == engine.NoTarget {
		clear(logits)
		return
	}
	targetLogit := logits[max(target, 0)]
	s, at := &w.softmax, w.decoder.values.index(position, 0)
	*s = kernel.Softmax{Src: at, Dst: w.probs, VecBlocks: vecBlocks(len(logits)), Scale: 1 / float32(w.spec.TotalRows)}
	if w.training {
		s.Dst = at
	}
	w.kernels.Softmax(w.mem, s)
	if w.training {
		logits[target] -= s.Scale
	}
	by := normalizer{s.Max, float32(math.Log(float64(s.Sum)))}
	w.normalizers[position], w.positionLoss[position] = by, by.logSum-(targetLogit-by.max)
}

// eachState pairs a shard of each state vector of a layer before time t with its place in hiddenState.
func (w *worker) eachState(s *shard, layer, t int, visit func(row int, state, saved []float32)) {
	config, l := &w.spec.Model, w.layers[layer]
	states, units := [...]matrix{l.h, l.c}, span{s.vecBlocks.first * lanes, min(s.vecBlocks.end*lanes, config.Hidden)}
	for row := s.rows.first; row < s.rows.end; row++ {
		for i, state := range states[:config.Cell.States()] {
			saved := w.hiddenState[row*config.StateSize()+(layer*config.Cell.States()+i)*config.Hidden:]
			visit(row, w.vecBlock(state, t*w.spec.Rows+row, s.vecBlocks), saved[units.first:units.end])
		}
	}
}

// loadState starts a layer from the hidden state that the last batch left.
func (w *worker) loadState(s *shard, o op) {
	w.eachState(s, o.layer, 0, func(_ int, state, saved []float32) { copy(state, saved) })
	w.resetState(s, o.layer, 0)
}

// resetState zeroes the hidden state of the rows that start a new sequence at time t.
func (w *worker) resetState(s *shard, layer, t int) {
	first := t * w.spec.Rows
	if w.batch.Resets == nil || !slices.Contains(w.batch.Resets[first+s.rows.first:first+s.rows.end], true) {
		return
	}
	w.eachState(s, layer, t, func(row int, state, _ []float32) {
		if w.resets(t, row) {
			clear(state)
		}
	})
}
