package cpu

import (
	"fmt"
	"math"
	"runtime"
	"sync/atomic"

	"github.com/charrnn/charrnn/backends/internal/cpu/kernel"
	"github.com/charrnn/charrnn/backends/internal/engine"
)

// Engine implements engine.Engine. Its calls return when their work is done.
type Engine struct {
	spec         engine.Spec
	kernels      *kernel.Set
	matmulKernel func([]float32, *kernel.Matmul) // The model's matmuls use this one.
	packing      int                             // the packing factor: values in each float of an operand, 2 in bf16
	mem          []float32
	network
	*crew  // It is the one of crews that is at work.
	crews  crews
	batch1 *batch1 // This is nil unless the batch-1 path decodes one sequence.

	repack   job
	schedule gradientSchedule
	embeddingTable
	updates

	// The current call.
	batch       engine.Batch
	training    bool
	hiddenState []float32 // trainState or evalState
	mask        engine.Mask
	stepKey     uint32
	chunks      int // The time steps are taken in so many parts.
	op          op  // This is set if the threads share columns.

	trainState, evalState []float32
	positionLoss          []float32
	normalizers           []normalizer
	losses                []float32
}

// normalizer turns one position's logits into log-probabilities: (logit - max) - logSum.
type normalizer struct{ max, logSum float32 }

// New returns an engine that uses the named kernels, or the default ones if the name is empty,
// on the given number of threads. With 0 it takes all cores, or in training fewer if those prove faster.
func New(spec engine.Spec, kernels string, threads int) (*Engine, error) {
	set, err := chooseKernels(kernels)
	if err != nil {
		return nil, err
	}
	if err = checkKernels(spec, set); err != nil {
		return nil, err
	}
	mayTakeFewer := threads == 0 && spec.Training
	threads, err = chooseThreads(threads)
	if err != nil {
		return nil, err
	}
	e := &Engine{spec: spec, kernels: set, matmulKernel: set.Matmul, packing: 1}
	if set.Precision == engine.BF16 {
		e.matmulKernel, e.packing = set.MatmulPairs, 2
	}
	var memory arena
	p := planner{&memory, spec, e.packing}
	e.network = p.network()
	if p.isBatch1() {
		e.batch1, threads = p.batch1(&e.network), p.batch1Threads(threads)
	}
	e.matrices = p.muonMatrices()
	workers := make([]*worker, threads)
	for i := range workers {
		workers[i] = newWorker(e, p)
	}
	counts := []int{threads}
	if mayTakeFewer {
		counts = threadCounts(min(threads, runtime.NumCPU()))
	}
	for _, count := range counts {
		e.crews.all = append(e.crews.all, &crew{threads: count, split: p.split(count)})
	}
	e.mem, err = allocate(memory.size)
	if err != nil {
		return nil, err
	}
	for unit := e.decoder.units; unit < e.decoder.padded; unit++ {
		// The softmax then gives the padding no probability.
		e.mem[e.decoder.table.index(0, unit)] = float32(math.Inf(-1))
	}
	e.trainState = make([]float32, spec.Size(engine.Carry))
	e.evalState = make([]float32, spec.Size(engine.EvalCarry))
	e.positionLoss = make([]float32, spec.Steps*spec.Rows)
	e.normalizers = make([]normalizer, spec.Steps*spec.Rows)
	e.losses = make([]float32, 0, engine.MaxQueued)
	e.schedule.passed = make([]atomic.Int32, len(e.layers)+1)
	e.repack = e.repackJob()
	e.planTable()
	if spec.Training {
		e.planUpdates()
	}
	for _, c := range e.crews.all {
		e.start(c, workers)
	}
	e.crew = e.crews.all[0]
	return e, nil
}

// HostBytes implements engine.Engine.
func (e *Engine) HostBytes() uint64 {
	floats := len(e.mem) + len(e.trainState) + len(e.evalState) + len(e.positionLoss) + 2*len(e.normalizers)
	return uint64(floats) * floatBytes
}

// checkKernels refuses a cell or an optimizer that this engine cannot run.
func checkKernels(spec engine.Spec, set *kernel.Set) error {
	if err := spec.Check(); err != nil {
		return err
	}
	for _, stage := range spec.Model.Cell.Stages() {
		if set.Forward[stage.Epilogue] == nil || set.Backward[stage.Epilogue] == nil {
			return fmt.Errorf("the kernel set %s lacks the cell %q", set.Name, spec.Model.Cell)
		}
	}
	if spec.Training && optimizerJobs[spec.MethodName()] == nil {
		return fmt.Errorf("the CPU engine lacks the optimizer %q", spec.Method)
	}
	return nil
}

// Kernels names the kernel set in use.
func (e *Engine) Kernels() string { return e.kernels.Name }

// Precision is that of the kernel set.
func (e *Engine) Precision() string { return e.kernels.Precision }

// Losses implements engine.Engine.
func (e *Engine) Losses(dst []float32) ([]float32, error) {
	dst = append(dst, e.losses...)
	e.losses = e.losses[:0]
	return dst, nil
}

// Read implements engine.Engine.
func (e *Engine) Read(r engine.Region, dst []float32) error {
	if r != engine.LogProbs {
		copy(dst, e.region(r))
		return nil
	}
	vocab := e.spec.Model.Vocab
	for position, by := range e.normalizers[:len(dst)/vocab] {
		for symbol, logit := range e.row(e.decoder.values, position, vocab) {
			dst[position*vocab+symbol] = logit - by.max - by.logSum
		}
	}
	return nil
}

// Write implements engine.Engine.
func (e *Engine) Write(r engine.Region, src []float32) error {
	if e.batch1 != nil {
		e.pool.finish()
		e.batch1.primed = false
	}
	copy(e.region(r), src)
	if r == engine.Params {
		e.pool.run(&e.repack)
	}
	return nil
}

// Grads is the gradient itself, which may be changed between Backward and Update.
func (e *Engine) Grads() []float32 { return e.region(engine.Grads)[:e.spec.Size(engine.Grads)] }

// region returns memory that starts with a region.
func (e *Engine) region(r engine.Region) []float32 {
	switch r {
	case engine.Params:
		return e.mem[e.params:]
	case engine.Grads:
		return e.mem[e.grads:]
	case engine.Moments:
		return e.mem[e.moments:]
	case engine.Carry:
		return e.trainState
	default:
		return e.evalState
	}
}

// row returns the first n values of a row.
func (e *Engine) row(m matrix, row, n int) []float32 { return e.mem[m.index(row, 0):][:n] }

// Close implements engine.Engine.
func (e *Engine) Close() error {
	for _, c := range e.crews.all {
		c.pool.close()
	}
	e.mem = nil
	return nil
}
