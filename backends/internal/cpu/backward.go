package cpu

// backwardStage turns a stage's activations into dGates, the gradients of its pre-activations.
func (w *worker) backwardStage(s *shard, o op) {
	l := w.layers[o.layer]
	if o.stage == len(w.stages)-1 {
		matmuls := len(s.tiles) * len(s.hiddenPanels) * len(w.weightsOfATimeStep(l))
		w.prefetch(s, o.t-1, matmuls, l.width()/w.packing, l.backwardBuffers)
	}
	// The stage that ran after this one, and its time.
	next, nextT := w.stages[(o.stage+1)%len(w.stages)], o.t+(o.stage+1)/len(w.stages)
	last := nextT == w.steps()

	// dGates, dCell = cell_backward(dOut + dNext, dCell); kernel/generic_cell.go has the formulas
	cellBackward := func(panel span) {
		for row := s.rows.first; row < s.rows.end; row++ {
			if last || nextT > o.t && w.resets(nextT, row) { // no gradient crosses the end of a batch or a reset
				clear(w.vecBlock(s.dNext, row, panel))
				clear(w.vecBlock(s.dCell, row, panel))
			}
		}
		c := w.cellArgs(l, o.t, s.rows, panel)
		c.DNext = s.dNext.index(s.rows.first, panel.first*lanes)
		c.DCell = s.dCell.index(s.rows.first, panel.first*lanes)
		w.kernels.Backward[w.stages[o.stage].Epilogue](w.mem, c)
	}
	if last {
		cellBackward(s.vecBlocks)
		return
	}
	// dNext = (the next stage's dGates) W_hh, with cellBackward after each panel
	columns := span{next.FirstGate * l.padded, (next.FirstGate + next.Gates) * l.padded}
	w.multiply(s, s.dNext, w.zeros, l.values.from(nextT*w.spec.Rows, 0),
		l.recurrent.backward, columns, s.hiddenPanels, cellBackward)
}

// inputGradient takes some time steps' gradients back through a layer's input weights, to the output of
// the layer below. The decoder counts as the layer above the top one.
func (w *worker) inputGradient(s *shard, o op) {
	d := &w.decoder
	if o.layer < len(w.layers) {
		d = &w.layers[o.layer].dense
	}
	columns := span{0, (d.gates-1)*d.padded + d.units}
	w.multiplyTimes(s, o.times, w.dOut, w.zeros, d.values, d.weights[0].backward, columns, s.hiddenPanels)
	for t := o.times.first; t < o.times.end && w.spec.Dropout > 0; t++ {
		w.applyMask(s, w.dOut, w.dOut, o.layer-1, t)
	}
}
