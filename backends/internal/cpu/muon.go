package cpu

import (
	"math"

	"github.com/charrnn/charrnn/backends/internal/cpu/kernel"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// muonRows is the maximum number of rows in a task. It is at least lanes.
const muonRows = 4 * kernel.MaxRows

type muonMatrix struct {
	tensor model.Tensor
	x      matrix // [rows, Hidden]
	// These are [Hidden, Hidden], and symmetric. gp is G P, and nextQ is Q P.
	g, p, q, gp, nextQ matrix
	// x and g are left as they are; this is the factor that gives x a norm of 1.
	normalizer float32
}

// muon has a job for each line of engine.Muon, over blocks of rows of all hidden matrices.
type muon struct {
	matrices                                          []*muonMatrix
	accelerate, gram, polynomial, timesP, nextG, step job
	polynomials                                       []engine.Polynomial
	iteration                                         int
}

func (p planner) muonMatrices() []*muonMatrix {
	var all []*muonMatrix
	square := func() matrix { return p.matrix(p.Model.Hidden, p.Model.Hidden) }
	for _, t := range p.UpdatedBy(engine.Muon) {
		all = append(all, &muonMatrix{
			tensor: t, x: p.matrix(t.Shape[0], p.Model.Hidden),
			g: square(), p: square(), q: square(), gp: square(), nextQ: square(),
		})
	}
	return all
}

func (e *Engine) planMuon() {
	overBlocks := func(blocks []span, run func(*worker, *muonMatrix, span)) job {
		return job{len(e.matrices) * len(blocks), func(w *worker, task int) {
			run(w, e.matrices[task/len(blocks)], blocks[task%len(blocks)])
		}}
	}
	hidden := e.spec.Model.Hidden
	e.polynomials = e.spec.MuonPolynomials()
	tall := span{0, e.spec.Model.Cell.Gates() * hidden}.split(muonRows)
	e.accelerate, e.step = overBlocks(tall, (*worker).muonMomentum), overBlocks(tall, (*worker).muonStep)

	// A square is computed a vector block of rows at a time, up to the diagonal. Long and short vector blocks
	// alternate, so that each thread starts with the same work.
	var square []span
	for i := range vecBlocks(hidden) {
		vecBlock := i / 2
		if i%2 == 0 {
			vecBlock = vecBlocks(hidden) - 1 - vecBlock
		}
		square = append(square, span{vecBlock * lanes, min((vecBlock+1)*lanes, hidden)})
	}
	e.gram, e.polynomial = overBlocks(square, (*worker).muonGram), overBlocks(square, (*worker).muonPolynomial)
	e.timesP, e.nextG = overBlocks(square, (*worker).muonTimesP), overBlocks(square, (*worker).muonNextG)
}

// runMuon follows the job accelerate.
func (e *Engine) runMuon() {
	e.pool.run(&e.gram)
	for _, m := range e.matrices {
		var trace float64
		for i := range e.spec.Model.Hidden {
			trace += float64(e.mem[m.g.index(i, i)])
		}
		m.normalizer = float32(1 / (math.Sqrt(trace) + engine.MuonEpsilon))
	}
	for e.iteration = range e.polynomials {
		e.pool.run(&e.polynomial)
		e.pool.run(&e.timesP)
		if e.iteration < len(e.polynomials)-1 {
			e.pool.run(&e.nextG)
		}
		for _, m := range e.matrices {
			if e.iteration == 0 { // Q was the identity
				m.q, m.p = m.p, m.q
			} else {
				m.q, m.nextQ = m.nextQ, m.q
			}
		}
	}
	e.pool.run(&e.step)
}

// canonical is m's part of a region.
func (m *muonMatrix) canonical(region int) matrix {
	return matrix{region + m.tensor.Offset, m.tensor.Shape[1]}
}

func (w *worker) muonMomentum(m *muonMatrix, rows span) {
	hidden, k := w.spec.Model.Hidden, &w.momentum
	*k = kernel.Momentum{VecBlocks: hidden / lanes, Clip: w.optimizer.Clip, Scale: w.normScale}
	for row := rows.first; row < rows.end; row++ {
		k.Grads = m.canonical(w.grads).index(row, 0)
		k.Momenta = m.canonical(w.momenta).index(row, 0)
		k.Dst = m.x.index(row, 0)
		if k.VecBlocks > 0 {
			w.kernels.Momentum(w.mem, k)
		}
		k.Finish(w.mem, hidden)
		if w.spec.MuonRows {
			length := math.Sqrt(sumOfSquares(w.vecBlock(m.x, row, span{0, vecBlocks(hidden)})))
			w.combineRows(m.x.from(row, 0), float32(1/(length+engine.MuonEpsilon)), w.zeros, 0, 1, hidden)
		}
	}
}

func (w *worker) muonGram(m *muonMatrix, rows span) {
	// In runs, so that the part of X at hand stays in the first-level cache.
	g, start := m.g.from(rows.first, 0), w.zeros
	for first := 0; first < m.tensor.Shape[0]; first += gradientDepth {
		transposed := kernel.Segment{
			A: m.x.index(first, rows.first), ARow: 1, AStep: m.x.stride,
			Depth: min(gradientDepth, m.tensor.Shape[0]-first),
		}
		w.multiplySegment(g, start, transposed, m.x.from(first, 0), rows.len(), rows.end)
		start = g
	}
	w.mirror(m.g, rows)
}

func (w *worker) muonPolynomial(m *muonMatrix, rows span) {
	w.multiplyRows(m.p.from(rows.first, 0), m.g.from(rows.first, 0), m.g, rows.len(), rows.end)
	scale, p := m.normalizer*m.normalizer, w.polynomials[w.iteration]
	w.combineRows(m.p.from(rows.first, 0), p.C*scale*scale,
		m.g.from(rows.first, 0), p.B*scale, rows.len(), rows.end)
	for row := rows.first; row < rows.end; row++ {
		w.mem[m.p.index(row, row)] += p.A
	}
	w.mirror(m.p, rows)
}

func (w *worker) muonTimesP(m *muonMatrix, rows span) {
	if w.iteration > 0 {
		w.multiplySymmetric(m.nextQ, m.q, m.p, rows)
	}
	if w.iteration < len(w.polynomials)-1 {
		w.multiplySymmetric(m.gp, m.g, m.p, rows)
	}
}

func (w *worker) muonNextG(m *muonMatrix, rows span) { w.multiplySymmetric(m.g, m.gp, m.p, rows) }

func (w *worker) muonStep(m *muonMatrix, rows span) {
	hidden, lr := w.spec.Model.Hidden, w.optimizer.Rate*engine.MuonScale(m.tensor)*m.normalizer
	w.multiplyRows(w.rows[0], m.x.from(rows.first, 0), m.q, rows.len(), hidden)
	w.combineRows(m.canonical(w.params).from(rows.first, 0),
		w.optimizer.Keep(m.tensor.Role), w.rows[0], -lr, rows.len(), hidden)
}

// combineRows sets the first rows and columns of dst to dstScale dst + srcScale src.
func (w *worker) combineRows(dst matrix, dstScale float32, src matrix, srcScale float32, rows, columns int) {
	k := &w.combine
	*k = kernel.Combine{VecBlocks: columns / lanes, DstScale: dstScale, SrcScale: srcScale}
	for row := range rows {
		k.Dst, k.Src = dst.index(row, 0), src.index(row, 0)
		if k.VecBlocks > 0 {
			w.kernels.Combine(w.mem, k)
		}
		k.Finish(w.mem, columns)
	}
}

// multiplySymmetric sets a vector block of rows of out, and the same columns, to those of a times b, which commute.
func (w *worker) multiplySymmetric(out, a, b matrix, rows span) {
	w.multiplyRows(out.from(rows.first, 0), a.from(rows.first, 0), b, rows.len(), rows.end)
	w.mirror(out, rows)
}

// mirror copies the part of a vector block of rows that lies left of the diagonal's block to the same columns above it.
func (w *worker) mirror(m matrix, rows span) {
	row := func(i int) []float32 {
		if i >= rows.end {
			return w.row(w.zeros, 0, rows.first)
		}
		return w.row(m, i, rows.first)
	}
	for i := rows.first; i < rows.end; i += 4 {
		interleave(w.mem[m.index(0, i):], m.stride, row(i), row(i+1), row(i+2), row(i+3))
	}
}

// multiplyRows sets the first rows and columns of out to those of a times the square b.
func (w *worker) multiplyRows(out, a, b matrix, rows, columns int) {
	segment := kernel.Segment{A: a.at, ARow: a.stride, AStep: 1, Depth: w.spec.Model.Hidden}
	w.multiplySegment(out, w.zeros, segment, b, rows, columns)
}

// multiplySegment sets n rows of out to start plus the left side of a segment times b, in fp32. It
// computes the whole vector blocks that hold the first width columns.
func (w *worker) multiplySegment(out, start matrix, a kernel.Segment, b matrix, n, width int) {
	p, t := &w.matmul, &w.matmul.Segments[0]
	*p = kernel.Matmul{OutRow: out.stride, OutVecBlock: lanes, Segments: [2]kernel.Segment{a}}
	t.BVecBlock, t.BStep = lanes, b.stride
	columns := span{0, vecBlocks(width)}
	panels, tiles := ceilDiv(columns.len(), kernel.MaxVecBlocks), ceilDiv(n, kernel.MaxRows)
	for i := range panels {
		panel := columns.part(i, panels)
		p.VecBlocks, t.B = panel.len(), b.index(0, panel.first*lanes)
		for j := range tiles {
			tile := span{0, n}.part(j, tiles)
			w.setTile(out, start, tile, panel.first*lanes)
			t.A = a.A + tile.first*a.ARow
			w.kernels.Matmul(w.mem, p)
		}
	}
}
