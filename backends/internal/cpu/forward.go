package cpu

import (
	"math"

	"github.com/charrnn/charrnn/backends/internal/cpu/kernel"
	"github.com/charrnn/charrnn/backends/internal/engine"
)

// eachState pairs a share of each state vector of a layer before time t with the carried one.
func (w *worker) eachState(s *share, layer, t int, visit func(row int, state, carried []float32)) {
	config, l := &w.spec.Model, w.layers[layer]
	states, units := [...]matrix{l.h, l.c}, span{s.strips.first * lanes, min(s.strips.end*lanes, config.Hidden)}
	for row := s.rows.first; row < s.rows.end; row++ {
		for i, state := range states[:config.Cell.States()] {
			carried := w.carry[row*config.StateSize()+(layer*config.Cell.States()+i)*config.Hidden:]
			visit(row, w.strip(state, t*w.spec.Rows+row, s.strips), carried[units.first:units.end])
		}
	}
}

func (w *worker) loadState(s *share, m move) {
	w.eachState(s, m.layer, 0, func(_ int, state, carried []float32) { copy(state, carried) })
	w.resetState(s, m.layer, 0)
}

func (w *worker) resetState(s *share, layer, t int) {
	if w.batch.Resets == nil {
		return
	}
	w.eachState(s, layer, t, func(row int, state, _ []float32) {
		if w.resets(t, row) {
			clear(state)
		}
	})
}

// forwardStage runs the epilogue on each panel straight after its products, while it is in
// cache. So a tile holds all of the stage's gates for the same units.
func (w *worker) forwardStage(s *share, m move) {
	l, stage, first := w.layers[m.layer], w.stages[m.stage], m.t*w.spec.Rows
	if m.stage == 0 {
		w.prefetch(s, m.t+1, len(s.tiles)*len(s.singleStrips), ceilDiv(l.units, w.terms)*len(l.weights), l.forwardBuffers)
	}
	panels, stripStep := s.hiddenPanels, 1
	if stage.Gates > 1 {
		panels, stripStep = s.singleStrips, strips(l.units)
	}
	p := &w.product
	p.OutRow, p.OutStrip, p.Terms[1].Depth = l.values.stride, stripStep*lanes, 0
	var firstA, firstB [2]int
	for i, weight := range l.weights {
		w.setTerm(i, s, weight.operands[stage.FirstGate].from(first, 0), weight.forward, span{0, l.units})
		firstA[i], firstB[i] = p.Terms[i].A, p.Terms[i].B
		p.Terms[i].BStrip *= stripStep
	}
	for at, panel := range panels {
		strip := stage.FirstGate*strips(l.units) + panel.first
		table, offset := l.table.from(0, strip*lanes), strip*l.recurrent.forward.stripStride()
		p.Strips, p.Terms[0].B, p.Terms[1].B = stage.Gates*panel.len(), firstB[0]+offset, firstB[1]+offset
		toNext := (panels[(at+1)%len(panels)].first - panel.first) * l.recurrent.forward.stripStride()
		for part, tile := range s.tiles {
			p.Terms[0].BAhead = weightsAhead(toNext, part, p.Terms[0].Depth)
			p.Terms[1].BAhead = p.Terms[0].BAhead
			p.Rows, p.Out = tile.len(), l.values.index(first+tile.first, strip*lanes)
			for i, symbol := range w.batch.Inputs[first+tile.first : first+tile.end] {
				p.Start[i] = table.index(int(symbol), 0)
			}
			p.Terms[0].A, p.Terms[1].A = firstA[0]+tile.first*p.Terms[0].ARow, firstA[1]+tile.first*p.Terms[1].ARow
			w.prefetcher.aim(p)
			w.multiplier(w.mem, p)
		}
		w.kernels.Forward[stage.Epilogue](w.mem, w.aimCell(l, m.t, s.rows, panel))
	}
	if m.stage == len(w.stages)-1 {
		w.endTimeStep(s, m)
	}
}

// endTimeStep hands the new state to the layer above, and to the next time step or batch.
func (w *worker) endTimeStep(s *share, m move) {
	if l := w.layers[m.layer]; l.copied {
		w.applyMask(s, l.output, l.h.from(w.spec.Rows, 0), m.layer, m.t)
	}
	if m.t+1 < w.steps() {
		w.resetState(s, m.layer, m.t+1)
		return
	}
	w.eachState(s, m.layer, m.t+1, func(_ int, state, carried []float32) { copy(carried, state) })
}

// decode computes the logits of a time step.
func (w *worker) decode(s *share, m move) {
	d, first := &w.decoder, m.t*w.spec.Rows
	weight := d.weights[0]
	w.multiply(s, d.values.from(first, 0), d.table, weight.operands[0].from(first, 0), weight.forward,
		span{0, w.spec.Model.Hidden}, s.vocabPanels, nil)
}

func (w *worker) score(s *share, m move) {
	for row := s.scored.first; row < s.scored.end; row++ {
		w.scorePosition(m.t*w.spec.Rows + row)
	}
}

// scorePosition records a position's loss. In training it replaces the logits by their gradient.
func (w *worker) scorePosition(position int) {
	logits := w.row(w.decoder.values, position, w.decoder.padded)
	target := w.batch.Targets[position]
	if w.training && target == engine.NoTarget {
		clear(logits)
		return
	}
	targetLogit := logits[max(target, 0)]
	s, at := &w.softmax, w.decoder.values.index(position, 0)
	*s = kernel.Softmax{Src: at, Dst: w.probs, Strips: strips(len(logits)), Scale: 1 / float32(w.spec.TotalRows)}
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
