package cpu

import "github.com/charrnn/charrnn/backends/internal/cpu/kernel"

// batch1 runs one sequence through a small model, as sampling does. Each weight is used once a time
// step, so the speed is that at which a cache delivers them, and there is no time for barriers.
//
// A layer's recurrent matmul needs only that layer's last state. So a second thread computes it
// ahead of need, from its own cache, while the caller does the layer below, or chooses a symbol.
//
// Where many symbols are known at once, as in scoring, the layers and the decoder form a wavefront instead: each
// works on the chunk of time steps that the one below it has just finished. Both ways give the same bits.
type batch1 struct {
	precompute   job    // one task: precomputed = the first stage's recurrent matmul
	precomputed  matrix // [layers, width]
	precomputing op     // the layer and time of that matmul
	primed       bool   // whether precompute has been started for the first layer's next state

	// On a busy machine the second thread is often away, and its polling only takes time from the caller.
	matmuls, byCaller int // Both count from the start of this period.
	alonePeriods      int // left before the second thread is tried again

	wavefront job // It has a task for each layer, and one for the decoder.
	front     int // The first layer is at this chunk.

	stagePanels [][]span // These divide the vector blocks of each stage's gates.
}

const (
	// minPrecomputedWeights is the size of a recurrent matrix that is worth handing to another thread.
	minPrecomputedWeights = 16 << 10
	// From maxBatch1Weights in a layer on, a team is faster than this path.
	maxBatch1Weights = 1 << 19
)

// isBatch1 does not depend on the number of threads, because batch1 adds in an order of its own.
func (p planner) isBatch1() bool {
	return p.Rows == 1 && !p.Training && !p.Resets && p.recurrentWeights()*min(p.Model.Layers, 2) < maxBatch1Weights
}

func (p planner) batch1(n *network) *batch1 {
	l := &batch1{precomputed: p.matrix(len(n.layers), n.layers[0].width())}
	for _, stage := range n.stages {
		each := vecBlocks(p.Model.Hidden)
		gates := span{stage.FirstGate * each, (stage.FirstGate + stage.Gates) * each}
		l.stagePanels = append(l.stagePanels, gates.aligned(kernel.MaxVecBlocks))
	}
	l.wavefront = job{len(n.layers) + 1, (*worker).advanceWavefront}
	l.precompute = job{1, func(w *worker, _ int) {
		if w == w.pool.workers[0] {
			l.byCaller++
		}
		w.multiplyRecurrent(l.precomputing)
	}}
	return l
}

// batch1Threads is how many of the threads batch1 can use.
func (p planner) batch1Threads(threads int) int {
	if p.recurrentWeights() < minPrecomputedWeights {
		return 1
	}
	return min(threads, 2)
}

func (e *Engine) runBatch1() {
	if e.steps() < minChunk {
		e.pool.asFirstWorker((*worker).decodeRow)
		return
	}
	e.pool.finish()
	e.batch1.primed = false
	// A short chunk leaves less time in which only one end of the wavefront has work.
	e.chunks = ceilDiv(e.steps(), 2*minChunk)
	for e.batch1.front = range e.chunks + len(e.layers) {
		e.pool.run(&e.batch1.wavefront)
	}
}

// advanceWavefront takes a layer through a chunk. The top layer is the first task and the decoder the last,
// so that of two threads one has the two light tasks.
func (w *worker) advanceWavefront(task int) {
	layer := len(w.layers) - 1 - task
	if layer < 0 {
		layer = len(w.layers)
	}
	chunk := w.batch1.front - layer
	if chunk < 0 || chunk >= w.chunks {
		return
	}
	s, o := &w.shards[0], op{layer: layer, times: span{0, w.steps()}.part(chunk, w.chunks)}
	if layer == len(w.layers) {
		w.decoderForward(s, o)
		w.softmaxLoss(s, o)
		return
	}
	if chunk == 0 {
		w.loadState(s, o)
	}
	if layer > 0 {
		w.inputForward(s, o)
	}
	for o.t = o.times.first; o.t < o.times.end; o.t++ {
		if layer == 0 {
			w.startGates(0, o.t)
		}
		w.multiplyRecurrent(o)
		w.finishGates(o)
	}
}

// decodeRow takes each symbol through all layers.
func (w *worker) decodeRow() {
	s := &w.shards[0]
	for layer := range w.layers {
		w.loadState(s, op{layer: layer})
	}
	if !w.batch1.primed {
		w.batch1.primed = true
		w.startPrecompute(0, 0)
	}
	layers := len(w.layers)
	for t := range w.steps() {
		for layer := range layers {
			w.startGates(layer, t)
			w.pool.finish()
			if layers > 1 { // The next layer's state is known already.
				w.startPrecompute((layer+1)%layers, t+(layer+1)/layers)
			}
			w.finishGates(op{layer: layer, t: t})
		}
		if layers == 1 {
			w.startPrecompute(0, t+1)
		}
		w.decoderForward(s, op{times: span{t, t + 1}})
		w.crossEntropy(t)
	}
}

func (w *worker) startPrecompute(layer, t int) {
	const period, rest = 8192, 8 // a period spans several of the system's time slices
	l := w.batch1
	l.matmuls++
	if l.matmuls == period {
		if l.alonePeriods == 0 && l.byCaller > period/3 {
			l.alonePeriods = rest + 1
		}
		l.matmuls, l.byCaller, l.alonePeriods = 0, 0, max(l.alonePeriods-1, 0)
	}
	l.precomputing = op{layer: layer, t: t}
	helpers := 1
	if l.alonePeriods > 0 {
		helpers = 0
	}
	w.pool.post(&l.precompute, helpers)
}

// firstRow is a Scatter's index for adding one row to another.
var firstRow = []int32{0}

// startGates sets a layer's gates at time t to all but their recurrent matmul.
func (w *worker) startGates(layer, t int) {
	l := w.layers[layer]
	values, table := l.values.from(t, 0), l.table.from(int(w.batch.Inputs[t]), 0)
	if l.input == nil {
		copy(w.row(values, 0, l.width()), w.row(table, 0, l.width()))
	}
	for stage := 0; l.input != nil && stage < len(w.stages); stage++ {
		w.multiplyRow(values, table, l.input, stage, t)
	}
}

func (w *worker) multiplyRecurrent(o op) {
	w.multiplyRow(w.batch1.precomputed.from(o.layer, 0), w.zeros, w.layers[o.layer].recurrent, 0, o.t)
}

// finishGates adds the precomputed matmul, and runs the cell.
func (w *worker) finishGates(o op) {
	s, l := &w.shards[0], w.layers[o.layer]
	values := l.values.from(o.t, 0)
	w.scatter = kernel.Scatter{
		Src: w.batch1.precomputed.index(o.layer, 0), Dst: values.at,
		VecBlocks: w.stages[0].Gates * vecBlocks(l.units), Index: firstRow,
	}
	w.kernels.Scatter(w.mem, &w.scatter)
	for i, stage := range w.stages {
		if i > 0 {
			w.multiplyRow(values, values, l.recurrent, i, o.t)
		}
		w.kernels.Forward[stage.Epilogue](w.mem, w.cellArgs(l, o.t, span{0, 1}, s.vecBlocks))
	}
	w.endTimeStep(s, o)
}

// multiplyRow sets a stage's gates in out to those in start plus their matmul with a weight at time t.
func (w *worker) multiplyRow(out, start matrix, weight *weight, stage, t int) {
	operand := weight.operands[w.stages[stage].FirstGate].from(t, 0)
	w.multiply(&w.shards[0], out, start, operand, weight.forward,
		span{0, w.spec.Model.Hidden}, w.batch1.stagePanels[stage], nil)
}
