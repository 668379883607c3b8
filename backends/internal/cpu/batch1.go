package cpu

import "github.com/charrnn/charrnn/backends/internal/cpu/kernel"

// batch1 runs one sequence through a small model, as sampling does. Each weight is used once a time
// step, so the speed is that at which a cache delivers them, and there is no time for barriers.
//
// A layer's recurrent matmul needs only that layer's last state. So a second thread computes it
// ahead of need, from its own cache, while the caller does the layer below, or chooses a symbol.
type batch1 struct {
	precompute   job    // one task: precomputed = the first stage's recurrent matmul
	precomputed  matrix // [layers, width]
	precomputing op     // the layer and time of that matmul
	primed       bool   // whether precompute has been started for the first layer's next state

	// On a busy machine the second thread is often away, and its polling only takes time from the caller.
	matmuls, byCaller int // Both count from the start of this period.
	alonePeriods      int // left before the second thread is tried again

	stagePanels [][]span // These divide the vector blocks of each stage's gates.
}

// minPrecomputedWeights is the size of a recurrent matrix that is worth handing to another thread.
const minPrecomputedWeights = 16 << 10

// isBatch1 does not depend on the number of threads, because batch1 adds in an order of its own.
func (p planner) isBatch1() bool {
	return p.Rows == 1 && !p.Training && !p.Resets && p.layerWeights() < 2*minOpWork
}

func (p planner) batch1(n *network) *batch1 {
	l := &batch1{precomputed: p.matrix(len(n.layers), n.layers[0].width())}
	for _, stage := range n.stages {
		each := vecBlocks(p.Model.Hidden)
		var panels []span
		for first, end := stage.FirstGate*each, (stage.FirstGate+stage.Gates)*each; first < end; {
			groupEnd := (first/kernel.MaxVecBlocks + 1) * kernel.MaxVecBlocks
			panels, first = append(panels, span{first, min(groupEnd, end)}), groupEnd
		}
		l.stagePanels = append(l.stagePanels, panels)
	}
	l.precompute = job{1, func(w *worker, _ int) {
		if w == w.pool.workers[0] {
			l.byCaller++
		}
		o := l.precomputing
		w.multiplyRow(l.precomputed.from(o.layer, 0), w.zeros, w.layers[o.layer].recurrent, 0, o.t)
	}}
	return l
}

// batch1Threads is how many of the threads batch1 can use.
func (p planner) batch1Threads(threads int) int {
	if p.Model.Cell.Gates()*p.Model.Hidden*p.Model.Hidden < minPrecomputedWeights {
		return 1
	}
	return min(threads, 2)
}

func (w *worker) runBatch1() {
	s := &w.shards[0]
	for layer := range w.layers {
		w.loadState(s, op{layer: layer})
	}
	if !w.batch1.primed {
		w.batch1.primed = true
		w.startPrecompute(0, 0)
	}
	for t, symbol := range w.batch.Inputs {
		for layer := range w.layers {
			w.batch1Layer(layer, t, int(symbol))
			w.endTimeStep(s, op{layer: layer, t: t})
		}
		w.decoderForward(s, op{t: t})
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

func (w *worker) batch1Layer(layer, t, symbol int) {
	l, layers := w.layers[layer], len(w.layers)
	values, table := l.values.from(t, 0), l.table.from(symbol, 0)
	if l.input == nil {
		copy(w.row(values, 0, l.width()), w.row(table, 0, l.width()))
	}
	for stage := 0; l.input != nil && stage < len(w.stages); stage++ {
		w.multiplyRow(values, table, l.input, stage, t)
	}
	w.pool.finish()
	if layers > 1 { // the next layer's state is known already
		w.startPrecompute((layer+1)%layers, t+(layer+1)/layers)
	}
	w.scatter = kernel.Scatter{
		Src: w.batch1.precomputed.index(layer, 0), Dst: values.at,
		VecBlocks: w.stages[0].Gates * vecBlocks(l.units), Index: firstRow,
	}
	w.kernels.Scatter(w.mem, &w.scatter)
	for i, stage := range w.stages {
		if i > 0 {
			w.multiplyRow(values, values, l.recurrent, i, t)
		}
		w.kernels.Forward[stage.Epilogue](w.mem, w.cellArgs(l, t, span{0, 1}, w.shards[0].vecBlocks))
	}
	if layers == 1 {
		w.startPrecompute(0, t+1)
	}
}

// multiplyRow sets a stage's gates in out to those in start plus their matmul with a weight at time t.
func (w *worker) multiplyRow(out, start matrix, weight *weight, stage, t int) {
	operand := weight.operands[w.stages[stage].FirstGate].from(t, 0)
	w.multiply(&w.shards[0], out, start, operand, weight.forward,
		span{0, w.spec.Model.Hidden}, w.batch1.stagePanels[stage], nil)
}
