package cpu

import (
	"github.com/charrnn/charrnn/backends/internal/cpu/kernel"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// updateFloats is the maximum number of parameters in one task of the update.
const updateFloats = 16 << 10

// updates is the jobs of an update, and what they share.
type updates struct {
	gradNorm, optimizerStep job
	muon

	optimizer engine.Optimizer
	squares   []float64 // Each task of gradNorm sums the gradient's squares into one.
	normScale float32
}

// optimizerJobs plans the element-wise part of each of engine.Methods.
var optimizerJobs = map[string]func(*Engine) job{
	engine.RMSprop: (*Engine).rmspropJob,
	engine.AdamW:   (*Engine).adamJob,
	engine.Muon:    func(e *Engine) job { return e.accelerate.with(e.adamJob()) }, // runMuon does the rest.
}

// paramParts cuts the flat buffer's vector blocks into tasks.
func (e *Engine) paramParts() []span { return span{0, e.paramVecBlocks}.split(updateFloats / lanes) }

func (e *Engine) planUpdates() {
	parts := e.paramParts()
	e.squares = make([]float64, len(parts))
	e.gradNorm = job{len(parts), func(_ *worker, task int) {
		e.squares[task] = sumOfSquares(e.vecBlock(matrix{at: e.grads}, 0, parts[task]))
	}}
	e.planMuon()
	e.optimizerStep = optimizerJobs[e.spec.MethodName()](e)
}

// sumOfSquares takes whole vector blocks. Four sums hide the time of an addition.
func sumOfSquares(values []float32) float64 {
	var a, b, c, d float64
	square := func(x float32) float64 { return float64(x) * float64(x) }
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d = a+square(values[0]), b+square(values[1]), c+square(values[2]), d+square(values[3])
	}
	return a + b + c + d
}

func (e *Engine) rmspropJob() job {
	parts := e.paramParts()
	return job{len(parts), func(w *worker, task int) { w.applyRMSprop(parts[task]) }}
}

func (w *worker) applyRMSprop(vecBlocks span) {
	at, o := vecBlocks.first*lanes, w.optimizer
	w.rmsprop = kernel.RMSprop{
		Params: w.params + at, Grads: w.grads + at, Moments: w.moments + at, VecBlocks: vecBlocks.len(),
		LearningRate: o.Rate, Decay: o.Decay, Clip: o.Clip, Scale: w.normScale,
	}
	w.kernels.RMSprop(w.mem, &w.rmsprop)
}

// adamJob covers the tensors that Muon does not update.
func (e *Engine) adamJob() job {
	type task struct {
		role model.Role
		part span
	}
	var tasks []task
	for _, t := range e.spec.UpdatedBy(engine.AdamW) {
		for _, part := range (span{t.Offset, t.Offset + t.Len()}).split(updateFloats / 2) {
			tasks = append(tasks, task{t.Role, part})
		}
	}
	return job{len(tasks), func(w *worker, i int) { w.applyAdamW(tasks[i].role, tasks[i].part) }}
}

func (w *worker) applyAdamW(role model.Role, part span) {
	at, o := part.first, w.optimizer
	c1, c2 := o.Corrections()
	w.adamW = kernel.AdamW{
		Params: w.params + at, Grads: w.grads + at, Squares: w.moments + at,
		Momenta: w.momenta + at, VecBlocks: part.len() / lanes,
		LearningRate: o.Rate * o.RateScale(role) * c1, Keep: o.Keep(role),
		Decay: o.Decay, SquareCorrection: c2, Clip: o.Clip, Scale: w.normScale,
	}
	if w.adamW.VecBlocks > 0 {
		w.kernels.AdamW(w.mem, &w.adamW)
	}
	w.adamW.Finish(w.mem, part.len())
}
