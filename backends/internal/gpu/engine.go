package gpu

import (
	"bytes"
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/engine"
)

// Engine implements engine.Engine.
type Engine struct {
	shape     shape
	memory    memory
	driver    Driver
	sequences map[work]Sequence
	err       error // the first failure; nothing runs after it
	// sharesMemory is whether the device's memory is the host's.
	sharesMemory bool

	batch hostBatch
	// deferred is a Backward that waits for its Update, so that the two are sent as one.
	deferred work

	queued []queuedLoss // the batches whose losses are in the ring
	ring   []float32
	losses []float32
}

type queuedLoss struct{ positions, counted int }

// New opens a device and sizes its memory for a variant that was made for it.
func New(device Device, v Variant) (*Engine, error) {
	if err := checkKernels(v.Spec); err != nil {
		return nil, err
	}
	if err := device.Fits(v); err != nil {
		return nil, err
	}
	driver, err := device.Open()
	if err != nil {
		return nil, Unavailable(err)
	}
	s := newShape(v)
	e := &Engine{
		shape: s, driver: driver, sequences: map[work]Sequence{}, sharesMemory: device.Type == CPU,
		batch:  make(hostBatch, batchHeader, batchWords(s.positions(), s.Model.Vocab)),
		queued: make([]queuedLoss, 0, s.slots),
		ring:   make([]float32, s.slots*s.positions()),
		losses: make([]float32, 0, engine.MaxQueued),
	}
	e.err = Unavailable(e.memory.allocate(s, driver))
	e.sequence(s.wholeStep()) // a kernel that does not build or fit shows here
	if err := e.Clear(); err != nil {
		_ = driver.Close() // the first failure is the one to report
		return nil, err
	}
	return e, nil
}

// checkKernels refuses a cell or an optimizer that this engine cannot run.
func checkKernels(spec engine.Spec) error {
	if err := spec.Check(); err != nil {
		return err
	}
	formulas, _ := sources.ReadFile("kernels/cell.h") // It is embedded.
	for _, stage := range spec.Model.Cell.Stages() {
		if !bytes.Contains(formulas, []byte("epilogue == "+stage.Name)) {
			return fmt.Errorf("the GPU kernels lack the cell %q", spec.Model.Cell)
		}
	}
	if spec.Training && optimizers[spec.MethodName()] == nil {
		return fmt.Errorf("the GPU engine lacks the optimizer %q", spec.Method)
	}
	return nil
}

// wholeStep is the work that an engine is opened for.
func (s shape) wholeStep() work {
	return work{steps: s.Steps, backward: s.Training, update: s.Training, pack: s.Training}
}

// Clear sets every region to zero.
func (e *Engine) Clear() error {
	var zeros []float32
	for _, r := range []engine.Region{engine.Moments, engine.Params, engine.Grads, engine.Carry, engine.EvalCarry} {
		if e.memory.region(r) == 0 {
			continue
		}
		if len(zeros) < e.shape.Size(r) { // the first is usually the largest
			zeros = make([]float32, e.shape.Size(r))
		}
		_ = e.Write(r, zeros[:e.shape.Size(r)]) // a failure stays in e.err
	}
	return e.err
}

// Backward implements engine.Engine. It only records the batch: Update sends the whole step, which planLaunches lists.
func (e *Engine) Backward(b engine.Batch, step uint64) {
	e.take(b)
	e.batch = e.batch.withOrder(b.Inputs, e.shape.Model.Vocab)
	e.batch[batchKey] = engine.StepKey(e.shape.Seed, step)
	e.deferred.backward = true
}

// Update implements engine.Engine.
func (e *Engine) Update(o engine.Optimizer) {
	e.deferUpdate(o)
	e.flush()
}

func (e *Engine) deferUpdate(o engine.Optimizer) {
	e.batch.setOptimizer(o)
	e.deferred.clipGradNorm, e.deferred.update, e.deferred.pack = o.Norm > 0, true, true
}

// Eval implements engine.Engine.
func (e *Engine) Eval(b engine.Batch) {
	e.take(b)
	e.flush()
}

// take defers a forward pass over b, and gives its losses a slot in the ring.
func (e *Engine) take(b engine.Batch) {
	e.flush()
	if len(e.queued) == e.shape.slots {
		e.drainRing()
	}
	e.batch = e.batch.withBatch(b)
	e.batch[batchLosses] = uint32(len(e.queued) * e.shape.positions())
	loss := queuedLoss{positions: len(b.Inputs)}
	for _, target := range b.Targets {
		if target != engine.NoTarget {
			loss.counted++
		}
	}
	e.queued = append(e.queued, loss)
	e.deferred.steps = len(b.Inputs) / e.shape.Rows
}

// flush sends the deferred work to the device.
func (e *Engine) flush() {
	if e.deferred == (work{}) {
		return
	}
	sequence := e.sequence(e.deferred)
	if e.err == nil {
		e.err = e.driver.Upload(e.memory.batch, e.batch)
	}
	if e.err == nil {
		e.err = sequence.Run()
	}
	e.deferred, e.batch = work{}, e.batch[:batchHeader]
}

// maxSequences bounds what batches of many lengths can pile up in the driver.
const maxSequences = 16

// sequence returns w's launches, prepared, or sets e.err.
func (e *Engine) sequence(w work) Sequence {
	if sequence, ok := e.sequences[w]; ok || e.err != nil {
		return sequence
	}
	if len(e.sequences) == maxSequences {
		for _, sequence := range e.sequences {
			e.err = errors.Join(e.err, sequence.Close())
		}
		clear(e.sequences)
	}
	if e.err == nil {
		e.sequences[w], e.err = e.driver.Prepare(planLaunches(e.shape, &e.memory, w))
	}
	return e.sequences[w]
}

// drainRing waits, and turns the losses of the queued batches' positions into their means.
func (e *Engine) drainRing() {
	if len(e.queued) > 0 && e.err == nil {
		last := len(e.queued) - 1
		e.err = e.driver.Download(words(e.ring[:last*e.shape.positions()+e.queued[last].positions]), e.memory.losses)
	}
	for slot, batch := range e.queued {
		var sum float64
		for _, loss := range e.ring[slot*e.shape.positions():][:batch.positions] {
			sum += float64(loss)
		}
		if e.err == nil {
			e.losses = append(e.losses, float32(sum/float64(max(batch.counted, 1))))
		}
	}
	e.queued = e.queued[:0]
}

// Losses implements engine.Engine.
func (e *Engine) Losses(dst []float32) ([]float32, error) {
	e.flush()
	e.drainRing()
	dst = append(dst, e.losses...)
	e.losses = e.losses[:0]
	return dst, e.err
}

// Read implements engine.Engine.
func (e *Engine) Read(r engine.Region, dst []float32) error {
	e.flush()
	if e.err == nil {
		e.err = e.driver.Download(words(dst), e.memory.region(r))
	}
	return e.err
}

// Write implements engine.Engine.
func (e *Engine) Write(r engine.Region, src []float32) error {
	e.flush()
	if e.err == nil {
		e.err = e.driver.Upload(e.memory.region(r), words(src))
	}
	e.deferred.pack = r == engine.Params
	e.flush()
	return e.err
}

// KernelTime is one kernel's part of a step.
type KernelTime struct {
	Kernel   string
	Launches int
	Time     time.Duration
}

// Profile trains for a step, and returns the device's time in each kernel, in order of first launch.
func (e *Engine) Profile(b engine.Batch, step uint64, o engine.Optimizer) ([]KernelTime, error) {
	e.Backward(b, step)
	e.deferUpdate(o)
	w := e.deferred
	e.deferred = work{}
	sequence := e.sequence(w)
	if e.err == nil {
		e.err = e.driver.Upload(e.memory.batch, e.batch)
	}
	if e.err != nil {
		return nil, e.err
	}
	var times []time.Duration
	times, e.err = sequence.Time()
	if e.err != nil {
		return nil, e.err
	}
	var profile []KernelTime
	rows := map[string]int{}
	for i, launch := range planLaunches(e.shape, &e.memory, w) {
		if _, ok := rows[launch.Kernel]; !ok {
			rows[launch.Kernel] = len(profile)
			profile = append(profile, KernelTime{Kernel: launch.Kernel})
		}
		profile[rows[launch.Kernel]].Launches++
		profile[rows[launch.Kernel]].Time += times[i]
	}
	return profile, nil
}

// HostBytes implements engine.Engine.
func (e *Engine) HostBytes() uint64 {
	bytes := uint64(len(e.ring)+cap(e.batch)) * wordBytes
	if e.sharesMemory {
		total, _ := e.shape.deviceBytes()
		bytes += total
	}
	return bytes
}

// Close implements engine.Engine.
func (e *Engine) Close() error { return e.driver.Close() }

// words views floats as their bits.
func words(floats []float32) []uint32 {
	return unsafe.Slice((*uint32)(unsafe.Pointer(unsafe.SliceData(floats))), len(floats))
}
