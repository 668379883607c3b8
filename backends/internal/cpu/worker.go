package cpu

import (
	"github.com/charrnn/charrnn/backends/internal/cpu/kernel"
	"github.com/charrnn/charrnn/backends/internal/engine"
)

// worker is what one thread needs besides the engine. The kernels' arguments live here because
// locals passed through a function value would be allocated.
type worker struct {
	*Engine
	prefetcher prefetcher
	overTime   shard // Its rows are the time steps of a chunk; see multiplyTimes.

	probs int       // [Vocab]
	sums  [2]matrix // [gradientSide, gradientSide], for each weight of a dense
	rows  [2]matrix // [muonRows, Hidden], for Muon's matmuls and for packing bf16
	// In bf16, the operands of the matmuls at hand.
	narrowed [2]matrix // [a shard's rows, depth/2]
	paired   [2]matrix // [gradientDepth/2, gradientSide]

	matmul   kernel.Matmul
	cell     kernel.Cell
	softmax  kernel.Softmax
	dropout  kernel.Dropout
	scatter  kernel.Scatter
	rmsprop  kernel.RMSprop
	convert  kernel.Convert
	adamW    kernel.AdamW
	momentum kernel.Momentum
	combine  kernel.Combine

	_ [128]byte // keeps the next worker off this one's cache lines
}

func newWorker(e *Engine, p planner) *worker {
	w := &worker{Engine: e, probs: p.floats(p.Model.Vocab)}
	w.overTime.tiles = make([]span, ceilDiv(maxChunk, kernel.MaxRows))
	for i := range 2 {
		if p.Training {
			w.sums[i] = p.matrix(gradientSide, gradientSide)
		}
		w.rows[i] = p.matrix(muonRows, p.Model.Hidden)
		if p.packing == 2 {
			w.narrowed[i] = p.matrix(max(p.Rows, min(p.Steps, maxChunk)), max(e.layers[0].width(), e.decoder.width())/2)
			w.paired[i] = p.matrix(gradientDepth/2, gradientSide)
		}
	}
	return w
}

// setSegment makes a segment of the matmul multiply the columns ks of a shard's rows of a by the same
// rows of b. It leaves A at the batch's first row and B at the first vector block.
func (w *worker) setSegment(segment int, s *shard, a matrix, b packed, ks span) {
	if w.packing == 2 {
		to := w.narrowed[segment]
		w.narrow(to, a.from(s.rows.first, ks.first), s.rows.len(), ks.len())
		ks = span{ks.first / 2, ceilDiv(ks.end, 2)}
		a = to.from(-s.rows.first, -ks.first)
	}
	t := &w.matmul.Segments[segment]
	t.A, t.ARow, t.AStep = a.index(0, ks.first), a.stride, 1
	t.B, t.BVecBlock, t.BStep = b.index(ks.first, 0), b.vecBlockStride(), b.step()
	t.Depth = ks.len()
}

// narrow rounds rows of floats to rows of bf16 pairs.
func (w *worker) narrow(to, from matrix, rows, columns int) {
	c := &w.convert
	c.Rows, c.VecBlocks, c.Src, c.SrcRow = rows, vecBlocks(columns), from.at, from.stride
	c.Dst, c.DstRow, c.DstVecBlock = to.at, to.stride, lanes/2
	w.kernels.Narrow(w.mem, c)
}

// pair rounds each two rows of floats to one row of bf16 pairs, whose vector blocks lie vecBlockStride apart.
func (w *worker) pair(to matrix, vecBlockStride int, from matrix, rows, columns int) {
	c := &w.convert
	c.Rows, c.VecBlocks, c.Src, c.SrcRow, c.Partner = rows/2, vecBlocks(columns), from.at, 2*from.stride, from.stride
	c.Dst, c.DstRow, c.DstVecBlock = to.at, to.stride, vecBlockStride
	if c.Rows > 0 {
		w.kernels.Pair(w.mem, c)
	}
	if rows%2 == 1 {
		c.Rows, c.Src, c.Dst = 1, from.index(rows-1, 0), to.index(rows/2, 0)
		c.Partner = w.zeros.at - c.Src
		w.kernels.Pair(w.mem, c)
	}
}

// multiply sets panels of out to start plus a times the rows ks of b, for a shard's rows.
// If there is an epilogue, it follows each panel.
func (w *worker) multiply(s *shard, out, start, a matrix, b packed, ks span, panels []span, epilogue func(panel span)) {
	w.setSegment(0, s, a, b, ks)
	p, t := &w.matmul, &w.matmul.Segments[0]
	p.OutRow, p.OutVecBlock, p.Segments[1].Depth = out.stride, lanes, 0
	firstA, firstB := t.A, t.B
	for at, panel := range panels {
		p.VecBlocks, t.B = panel.len(), firstB+b.index(0, panel.first)-b.at
		toNext := b.index(0, panels[(at+1)%len(panels)].first) - b.index(0, panel.first)
		for part, tile := range s.tiles {
			t.BAhead = weightsAhead(toNext, part, t.Depth)
			w.setTile(out, start, tile, panel.first*lanes)
			t.A = firstA + tile.first*t.ARow
			w.prefetcher.aim(p)
			w.matmulKernel(w.mem, p)
		}
		if epilogue != nil {
			epilogue(panel)
		}
	}
}

// multiplyTimes is multiply for a shard's positions at some time steps. For several of those, a tile is one row of
// the batch at successive times, so tiles are full however few rows the shard has. The sums are the same either way.
func (w *worker) multiplyTimes(s *shard, times span, out, start, a matrix, b packed, ks span, panels []span) {
	rows, first := w.spec.Rows, times.first*w.spec.Rows
	if times.len() == 1 {
		w.multiply(s, out.from(first, 0), start, a.from(first, 0), b, ks, panels, nil)
		return
	}
	w.overTime.setRows(span{0, times.len()})
	for position := first + s.rows.first; position < first+s.rows.end; position++ {
		w.multiply(&w.overTime, out.every(rows, position), start, a.every(rows, position), b, ks, panels, nil)
	}
}

// setTile points the matmul at some rows of out, which start as those of start.
func (w *worker) setTile(out, start matrix, tile span, column int) {
	p, at := &w.matmul, start.index(tile.first, column)
	p.Rows, p.Out = tile.len(), out.index(tile.first, column)
	for i := range p.Start {
		p.Start[i] = at + i*start.stride
	}
}

// cellArgs points the epilogue's arguments at some rows and vector blocks of a layer at time t.
func (w *worker) cellArgs(l *layer, t int, rows, panel span) *kernel.Cell {
	position, column := t*w.spec.Rows+rows.first, panel.first*lanes
	at, step := position*l.h.stride+column, w.spec.Rows*l.h.stride
	c := &w.cell
	c.Rows, c.VecBlocks = rows.len(), panel.len()
	c.Gates, c.GatesRow, c.GateStride = l.values.index(position, column), l.values.stride, l.padded
	c.Row, c.H, c.C, c.Aux, c.DOut = l.h.stride, l.h.at+at, l.c.at+at, l.aux.at+at, w.dOut.at+at
	c.NextH, c.NextC = c.H+step, c.C+step
	return c
}

// applyMask copies a shard of time t from src to dst, through a layer's dropout mask.
func (w *worker) applyMask(s *shard, dst, src matrix, layer, t int) {
	d, column := &w.dropout, s.vecBlocks.first*lanes
	d.VecBlocks, d.Threshold, d.Scale = s.vecBlocks.len(), w.mask.Threshold, w.mask.Scale
	for row := s.rows.first; row < s.rows.end; row++ {
		position := t*w.spec.Rows + row
		d.Src, d.Dst = src.index(position, column), dst.index(position, column)
		d.Key = engine.RowKey(w.stepKey, layer, t, w.spec.FirstRow+row) + uint32(column)*engine.MixStride
		w.kernels.Dropout(w.mem, d)
	}
}

// resets reports whether a row's state becomes zero before time t.
func (w *worker) resets(t, row int) bool {
	return w.batch.Resets != nil && w.batch.Resets[t*w.spec.Rows+row]
}

// vecBlock returns some vector blocks of a row.
func (e *Engine) vecBlock(m matrix, row int, vecBlocks span) []float32 {
	return e.mem[m.index(row, vecBlocks.first*lanes):][:vecBlocks.len()*lanes]
}
