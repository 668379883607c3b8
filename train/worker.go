package train

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/timing"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

// collectEvery is how long steps are queued before their losses are fetched, which waits for the device.
const collectEvery = 100 * time.Millisecond

// worker feeds a corpus to a Session. Training, timing and scoring all go through it.
type worker struct {
	options *Options // its owner's, so that a change of plan takes effect at the next step
	config  model.Config
	splits  data.Splits
	session *backends.Session
	ranks   ranks
	batch   backends.Batch
	losses  []float32
}

// openWorker opens a Session whose parameters are yet to be written.
func openWorker(
	target backends.Target, o *Options, corpus *data.Corpus, held checkpoints.HeldOut, trial bool,
) (*worker, error) {
	splits, err := o.split(corpus, held)
	if err != nil {
		return nil, err
	}
	splits.Train = splits.Train.WithSeed(uint64(o.Seed)).Shuffled(o.Shuffle)
	config := o.config(corpus.Vocab.Size())
	target.Precision, target.Variant = o.Precision, cmp.Or(o.Variant, target.Variant)
	session, err := backends.Open(target, backends.Spec{
		Model: config, Rows: o.BatchSize, Steps: o.SeqLength, Dropout: float32(o.Dropout), Seed: uint64(o.Seed), Method: o.Optim,
		Resets: o.needsResets(), Trial: trial,
	})
	if err != nil {
		return nil, err
	}
	positions := o.BatchSize * o.SeqLength
	batch := backends.Batch{Inputs: make([]int32, positions), Targets: make([]int32, positions)}
	if o.needsResets() {
		batch.Resets = make([]bool, positions)
	}
	return &worker{options: o, config: config, splits: splits, session: session, ranks: ranksOf(target), batch: batch}, nil
}

// fill makes w.batch the batch with the given index, and returns the number of its targets.
func (w *worker) fill(batches data.Batches, i int) int {
	batches.FillWithResets(i, w.batch.Inputs, w.batch.Targets, w.batch.Resets)
	targets := len(w.batch.Targets)
	for k, target := range w.batch.Targets {
		if target == data.NoTarget {
			w.batch.Targets[k] = backends.NoTarget
			targets--
		}
	}
	return targets
}

// step queues a training step, counted from 1. Its batch, masks and rate depend on that number alone.
func (w *worker) step(step int) {
	optimizer := w.prepare(step)
	w.session.Backward(w.batch, uint64(step))
	w.session.Update(optimizer)
}

// prepare fills w.batch for a step, and returns that step's update.
func (w *worker) prepare(step int) backends.Optimizer {
	w.fill(w.splits.Train, step-1)
	return w.options.optimizer(step, w.splits.Train.Len())
}

// wait returns the losses of the queued batches, which are valid until the next call.
func (w *worker) wait() ([]float32, error) {
	var err error
	w.losses, err = w.session.Losses(w.losses[:0])
	return w.losses, err
}

// timedSteps is work that trains on, from the first step. It ends early if any rank's ctx does.
func (w *worker) timedSteps(ctx context.Context) timing.Work {
	taken := 0
	return func(n int) error {
		for range n {
			if _, stop := w.ranks.allReduceStatus(ctx); stop != nil {
				return stop
			}
			taken++
			w.step(taken)
		}
		_, err := w.wait()
		return err
	}
}

// valCount is the number of batches that a validation scores.
func (w *worker) valCount() int {
	return min(w.splits.Val.Len(), cmp.Or(w.options.EvalIters, max(maxValSymbols/len(w.batch.Inputs), 1)))
}

// score returns the mean loss of the symbols in the first count batches, and their number. If those hold no
// target, it reads on to the first that does. It starts from a zero state, and leaves the state of training alone.
// No training step may be queued. Now and then it calls progress with the share done.
func (w *worker) score(ctx context.Context, batches data.Batches, count int, progress func(done float64)) (loss float64, symbols int, err error) {
	if err := w.session.Write(backends.EvalCarry, make([]float32, w.session.Size(backends.EvalCarry))); err != nil {
		return 0, 0, err
	}
	var targets []int // of each queued batch, whose loss is a mean over them
	var sum float64
	var collected time.Time
	for i := 0; i < count; i++ {
		now, stop := w.ranks.allReduceStatus(ctx)
		if stop != nil {
			return 0, 0, stop
		}
		if len(targets) == 0 {
			collected = now
		}
		targets = append(targets, w.fill(batches, i))
		w.session.Eval(w.batch)
		if i == count-1 && symbols == 0 && slices.Max(targets) == 0 {
			count = min(count+1, batches.Len())
		}
		if i < count-1 && now.Sub(collected) < collectEvery {
			continue
		}
		losses, err := w.wait()
		if err != nil {
			return 0, 0, err
		}
		for k, loss := range losses {
			sum += float64(loss) * float64(targets[k])
			symbols += targets[k]
		}
		targets = targets[:0]
		progress(float64(i+1) / float64(count))
	}
	return sum / float64(symbols), symbols, nil
}
