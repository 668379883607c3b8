package cpu

import (
	"time"

	"github.com/charrnn/charrnn/backends/internal/engine"
)

// This file is one training step, from top to bottom: Backward, then Update. In the comments,
// B is the batch's rows, H the hidden size, G the cell's gates and V the vocabulary.

// Backward implements engine.Engine. It is PyTorch's forward pass, loss and loss.backward().
func (e *Engine) Backward(b engine.Batch, step uint64) {
	e.crew = e.crews.startStep(time.Now())
	e.batch, e.training, e.hiddenState = b, true, e.trainState
	e.mask, e.stepKey = engine.NewMask(e.spec.Dropout), engine.StepKey(e.spec.Seed, step)

	e.refreshTable()   // table [V, G*H] = embedding + biases, for the batch's symbols
	e.runThroughTime() // forward, then backward
	e.losses = append(e.losses, e.meanLoss())

	// For each weight, dW = dGatesᵀ x over all positions, where x is what the weight multiplied;
	// see weightGradient. The same tasks sum the gradients of the biases and the embedding.
	// Threads that finished their rows early have begun on them.
	if e.schedule.next.Load() < int64(len(e.gradientTasks)) {
		e.pool.run(&e.gradients)
	}
}

// Eval implements engine.Engine.
func (e *Engine) Eval(b engine.Batch) {
	e.batch, e.training, e.hiddenState = b, false, e.evalState
	e.mask = engine.NewMask(0)

	e.refreshTable()
	e.runThroughTime() // forward only
	e.losses = append(e.losses, e.meanLoss())
}

// op is one call in the forward or backward pass, which every shard of the batch makes. It needs
// the results of the ops before it, but only for its own rows, and its columns can be computed apart.
type op struct {
	do              func(*worker, *shard, op)
	layer, t, stage int
	times           span // An op without recurrence takes these time steps at once, in place of t.
	completes       bool // It says whether the layer's dGates are final after it.
}

// passes gives run each op in order. The caller decides which threads do it; see runThroughTime.
func (e *Engine) passes(run func(op)) {
	e.forward(run)
	if e.training {
		e.backward(run)
	}
}

// forward takes one layer at a time through all time steps, so that its weights stay in cache.
func (e *Engine) forward(run func(op)) {
	all, decoder := span{0, e.steps()}, len(e.layers)
	for layer := range e.layers {
		// h, c [B, H] = the hidden state that the last batch left
		run(op{do: (*worker).loadState, layer: layer})
		for chunk := range e.chunks {
			times := all.part(chunk, e.chunks) // one time step, unless a thread has few rows or a team; see timeChunks
			// gates [B, G*H] = x W_ihᵀ + h W_hhᵀ + biases, where x is the output of the layer below.
			// In layer 0, x is one-hot, so x W_ihᵀ is an embedding look-up.
			if layer > 0 && e.isChunked() {
				run(op{do: (*worker).inputForward, layer: layer, times: times})
			}
			for t := times.first; t < times.end; t++ {
				// h, c = cell(gates, h, c)
				// output [B, H] = dropout(h)
				for stage := range e.stages { // one, or two for a GRU; see model.Stage
					run(op{do: (*worker).forwardStage, layer: layer, t: t, stage: stage})
				}
			}
			if layer < decoder-1 {
				continue
			}
			// logits [B, V] = output W_decoderᵀ + bias
			run(op{do: (*worker).decoderForward, times: times})
			// loss = cross_entropy(logits, targets); in training, dLogits = (softmax(logits) - onehot(targets)) / B
			run(op{do: (*worker).softmaxLoss, times: times})
			if e.training {
				// dOut [B, H] = dropout(dLogits W_decoder), now, while dLogits is in cache
				run(op{do: (*worker).inputGradient, layer: decoder, times: times, completes: times.end == all.end})
			}
		}
	}
}

// backward is backpropagation through time, from the top layer down. It starts from the dOut that
// forward left, and overwrites each layer's gates with their gradient, dGates.
func (e *Engine) backward(run func(op)) {
	for layer := len(e.layers) - 1; layer >= 0; layer-- {
		for chunk := e.chunks - 1; chunk >= 0; chunk-- {
			times := span{0, e.steps()}.part(chunk, e.chunks)
			for t := times.end - 1; t >= times.first; t-- {
				// dNext [B, H] = dGates[t+1] W_hh, or zero at the last time step
				// dGates [B, G*H], dCell = cell_backward(dOut + dNext, dCell)
				for stage := len(e.stages) - 1; stage >= 0; stage-- {
					isLast := t == 0 && stage == 0
					run(op{do: (*worker).backwardStage, layer: layer, t: t, stage: stage, completes: isLast})
				}
			}
			if layer > 0 {
				// dOut [B, H] = dropout(dGates W_ih), for the layer below
				run(op{do: (*worker).inputGradient, layer: layer, times: times})
			}
		}
	}
}

// Update implements engine.Engine. It is PyTorch's clip_grad_norm_, clip_grad_value_ and optimizer.step().
func (e *Engine) Update(o engine.Optimizer) {
	var sumOfSquares float64
	if o.Norm > 0 {
		e.pool.run(&e.gradNorm)
		for _, part := range e.squares {
			sumOfSquares += part
		}
	}
	e.optimizer, e.normScale = o, o.NormScale(sumOfSquares)

	e.pool.run(&e.optimizerStep) // RMSprop, AdamW and Muon's momentum, which clip each element as they read it
	if len(e.matrices) > 0 {
		e.runMuon()
	}
	e.pool.run(&e.repack) // the matmuls read packed copies of the weights
	e.crews.endStep(time.Now())
}

// meanLoss is the mean cross-entropy over the current batch's targets.
func (e *Engine) meanLoss() float32 {
	sum, count := 0.0, 0
	for position, target := range e.batch.Targets {
		if target != engine.NoTarget {
			sum += float64(e.positionLoss[position])
			count++
		}
	}
	return float32(sum / float64(max(count, 1)))
}

func (e *Engine) steps() int { return len(e.batch.Inputs) / e.spec.Rows }
