package mpi

import "github.com/charrnn/charrnn/backends/internal/engine"

// LocalSpec returns the spec of this rank's rows.
func (w *World) LocalSpec(global engine.Spec) engine.Spec {
	local := global
	first, rows := Shard(global.Rows, w.Rank, w.Size)
	local.FirstRow, local.Rows = global.FirstRow+first, rows
	return local
}

// dataParallel is a training engine for the global batch. The engine that it wraps computes this rank's
// shard of the rows. Gradients are all-reduced, so every rank holds the same parameters and makes the same
// update. All ranks must make the same calls, except that a Read is a collective only for the hidden
// state.
type dataParallel struct {
	engine.Engine
	world       *World
	global      engine.Spec
	first, rows int

	batch       engine.Batch // a buffer for this rank's rows
	grads       []float32
	inPlace     bool      // whether grads is the engine's own memory
	lossWeights []float32 // Each queued loss has this rank's fraction of the targets here.
}

// Wrap makes an engine for the global batch out of one that was opened for w.LocalSpec(global).
func (w *World) Wrap(local engine.Engine, global engine.Spec) engine.Engine {
	e := &dataParallel{Engine: local, world: w, global: global, lossWeights: make([]float32, 0, engine.MaxQueued)}
	e.first, e.rows = Shard(global.Rows, w.Rank, w.Size)
	n := global.Steps * e.rows
	e.batch = engine.Batch{Inputs: make([]int32, n), Targets: make([]int32, n), Resets: make([]bool, n)}
	if host, ok := local.(interface{ Grads() []float32 }); ok {
		e.grads, e.inPlace = host.Grads(), true
	} else {
		e.grads = make([]float32, global.Size(engine.Grads))
	}
	return e
}

func (e *dataParallel) HostBytes() uint64 {
	if e.inPlace {
		return e.Engine.HostBytes()
	}
	return e.Engine.HostBytes() + 4*uint64(len(e.grads))
}

// abortOnError tells the other ranks if the device has failed, since they would wait for it.
func (e *dataParallel) abortOnError(err error) error {
	if err != nil {
		return e.world.Leave(err)
	}
	return e.world.err
}

func (e *dataParallel) Backward(b engine.Batch, step uint64) {
	e.Engine.Backward(e.shardBatch(b), step)
	if e.inPlace {
		_ = e.world.Sum(e.grads) // Losses reports it
	} else if e.abortOnError(e.Engine.Read(engine.Grads, e.grads)) == nil && e.world.Sum(e.grads) == nil {
		_ = e.abortOnError(e.Engine.Write(engine.Grads, e.grads))
	}
}

func (e *dataParallel) Eval(b engine.Batch) { e.Engine.Eval(e.shardBatch(b)) }

// shardBatch returns this rank's rows of b, and queues the weight of their loss.
func (e *dataParallel) shardBatch(b engine.Batch) engine.Batch {
	local := engine.Batch{
		Inputs: localRows(e, e.batch.Inputs, b.Inputs), Targets: localRows(e, e.batch.Targets, b.Targets),
	}
	if b.Resets != nil {
		local.Resets = localRows(e, e.batch.Resets, b.Resets)
	}
	e.lossWeights = append(e.lossWeights, float32(countTargets(local.Targets))/float32(max(countTargets(b.Targets), 1)))
	return local
}

func localRows[T any](e *dataParallel, buffer, global []T) []T {
	buffer = buffer[:0]
	for at := e.first; at < len(global); at += e.global.Rows {
		buffer = append(buffer, global[at:at+e.rows]...)
	}
	return buffer
}

func countTargets(targets []int32) (n int) {
	for _, target := range targets {
		if target != engine.NoTarget {
			n++
		}
	}
	return n
}

func (e *dataParallel) Losses(dst []float32) ([]float32, error) {
	all, err := e.Engine.Losses(dst)
	lossWeights := e.lossWeights
	e.lossWeights = e.lossWeights[:0]
	if err := e.abortOnError(err); err != nil {
		return dst, err
	}
	losses := all[len(dst):]
	for i, weight := range lossWeights {
		losses[i] *= weight
	}
	if err := e.world.Sum(losses); err != nil {
		return dst, err
	}
	return all, nil
}

func isHiddenState(r engine.Region) bool { return r == engine.Carry || r == engine.EvalCarry }

func (e *dataParallel) localState(global []float32) []float32 {
	size := e.global.Model.StateSize()
	return global[e.first*size:][:e.rows*size]
}

func (e *dataParallel) Read(r engine.Region, dst []float32) error {
	if !isHiddenState(r) {
		return e.abortOnError(e.Engine.Read(r, dst))
	}
	clear(dst) // Summing then gathers every rank's rows.
	if err := e.abortOnError(e.Engine.Read(r, e.localState(dst))); err != nil {
		return err
	}
	return e.world.Sum(dst)
}

func (e *dataParallel) Write(r engine.Region, src []float32) error {
	if isHiddenState(r) {
		src = e.localState(src)
	}
	return e.abortOnError(e.Engine.Write(r, src))
}
