package selftest

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// faulty is a session with some of its behaviour replaced.
type faulty struct {
	trainer
	backward func(s trainer, b engine.Batch, step uint64)
	eval     func(s trainer, b engine.Batch)
	update   func(s trainer, o engine.Optimizer)
	loss     func(float32) float32
}

func (f faulty) Backward(b engine.Batch, step uint64) {
	if f.backward == nil {
		f.backward = trainer.Backward
	}
	f.backward(f.trainer, b, step)
}

func (f faulty) Eval(b engine.Batch) {
	if f.eval == nil {
		f.eval = trainer.Eval
	}
	f.eval(f.trainer, b)
}

func (f faulty) Update(o engine.Optimizer) {
	if f.update == nil {
		f.update = trainer.Update
	}
	f.update(f.trainer, o)
}

func (f faulty) Losses(dst []float32) ([]float32, error) {
	losses, err := f.trainer.Losses(dst)
	for i := len(dst); i < len(losses) && f.loss != nil; i++ {
		losses[i] = f.loss(losses[i])
	}
	return losses, err
}

func (f faulty) planted() wrapped {
	return wrapped{trainer: func(s trainer) trainer {
		f.trainer = s
		return f
	}}
}

// edit changes a region behind the suite's back. A Session keeps its error for the next call.
func edit(s trainer, r engine.Region, change func([]float32)) {
	if values, err := s.Read(r); err == nil {
		change(values)
		_ = s.Write(r, values)
	}
}

func afterBackward(r engine.Region, change func([]float32)) wrapped {
	return faulty{backward: func(s trainer, b engine.Batch, step uint64) {
		s.Backward(b, step)
		edit(s, r, change)
	}}.planted()
}

func beforeBackward(change func(s trainer, b *engine.Batch, step *uint64)) wrapped {
	return faulty{backward: func(s trainer, b engine.Batch, step uint64) {
		change(s, &b, &step)
		s.Backward(b, step)
	}}.planted()
}

func beforeUpdate(change func(s trainer, o *engine.Optimizer)) wrapped {
	return faulty{update: func(s trainer, o engine.Optimizer) {
		change(s, &o)
		s.Update(o)
	}}.planted()
}

// staleWeights reports the updated parameters, but goes on computing with the old ones.
func staleWeights() wrapped {
	var old []float32
	return faulty{
		update: func(s trainer, o engine.Optimizer) {
			old, _ = s.Read(engine.Params)
			s.Update(o)
		},
		backward: func(s trainer, b engine.Batch, step uint64) {
			edit(s, engine.Params, func(params []float32) { copy(params, old) })
			s.Backward(b, step)
		},
	}.planted()
}

// drifting moves the last bits of each loss a little further than those of the one before.
func drifting() wrapped {
	var drift uint32
	return faulty{loss: func(loss float32) float32 {
		drift++
		return math.Float32frombits(math.Float32bits(loss) + drift)
	}}.planted()
}

type neverResets struct{ stream }

func (neverResets) Reset() error { return nil }

type forgets struct{ stream }

func (f forgets) Feed(inputs []int32, resets []bool) ([]float32, error) {
	err := f.Reset()
	logProbs, feedErr := f.stream.Feed(inputs, resets)
	return logProbs, errors.Join(err, feedErr)
}

func TestPlantedFaultsAreCaught(t *testing.T) {
	zero, nan := func(values []float32) { clear(values) }, float32(math.NaN())
	for _, fault := range []struct {
		name, caughtBy, message string
		device                  wrapped
	}{
		{"one gradient element is off", "hidden 17", "rnn.weight_ih_l0[1 2]: got",
			afterBackward(engine.Grads, func(g []float32) { g[65+2] += 1e-5 })},
		{"one gradient element is NaN", "hidden 33", "decoder.bias[1]: got NaN",
			afterBackward(engine.Grads, func(g []float32) { g[len(g)-1] = nan })},
		{"training writes to Eval's state", "eval", "training must not touch",
			afterBackward(engine.EvalCarry, func(c []float32) { c[0] = 1e-9 })},
		{"dropout is ignored", "dropout", "loss", wrapped{spec: func(s *engine.Spec) { s.Dropout = 0 }}},
		{"the seed is cut short", "dropout", "loss", wrapped{spec: func(s *engine.Spec) { s.Seed &= math.MaxUint32 }}},
		{"masks ignore the first row", "shard of a batch", "loss",
			wrapped{spec: func(s *engine.Spec) { s.FirstRow = 0 }}},
		{"the mean is over too many rows", "shard of a batch", "gradient",
			wrapped{spec: func(s *engine.Spec) { s.TotalRows++ }}},
		{"every step has one mask", "dropout", "loss after 2 batches",
			beforeBackward(func(_ trainer, _ *engine.Batch, step *uint64) { *step = firstStep })},
		{"state is not carried", "hidden state", "after 2 batches",
			beforeBackward(func(s trainer, _ *engine.Batch, _ *uint64) { edit(s, engine.Carry, zero) })},
		{"resets are ignored", "resets and missing targets", "loss",
			beforeBackward(func(_ trainer, b *engine.Batch, _ *uint64) { b.Resets = nil })},
		{"a kernel crashes", "hidden 1", "crashed",
			beforeBackward(func(trainer, *engine.Batch, *uint64) { panic("out of range") })},
		{"nothing is clipped", "clipping", "moments",
			beforeUpdate(func(_ trainer, o *engine.Optimizer) { o.Clip = math.MaxFloat32 })},
		{"the rate is off", "update", "parameters",
			beforeUpdate(func(_ trainer, o *engine.Optimizer) { o.Rate *= 1.001 })},
		{"moments are forgotten", "update", "moments",
			beforeUpdate(func(s trainer, _ *engine.Optimizer) { edit(s, engine.Moments, zero) })},
		{"new weights are not used", "hidden 17", "loss after 2 batches", staleWeights()},
		{"Eval clears the gradient", "eval", "Eval must not touch", faulty{eval: func(s trainer, b engine.Batch) {
			s.Eval(b)
			edit(s, engine.Grads, zero)
		}}.planted()},
		{"Eval trains", "eval", "loss", faulty{eval: func(s trainer, b engine.Batch) { s.Backward(b, 0) }}.planted()},
		{"a NaN loss is hidden", "NaN weight", "want NaN", faulty{loss: func(float32) float32 { return 1 }}.planted()},
		{"runs differ", "same bits twice", "want exactly", drifting()},
		{"a stream does not reset", "stream of one row", "logprobs[0 0 ", wrapped{stream: func(s stream) stream {
			return neverResets{s}
		}}},
		{"a stream forgets", "stream of one row", "logprobs[1 0 ", wrapped{stream: func(s stream) stream {
			return forgets{s}
		}}},
	} {
		t.Run(fault.name, func(t *testing.T) {
			fault.device.device = unchecked(backends.Target{Backend: "cpu"})
			c := cases[slices.IndexFunc(cases, func(c testCase) bool { return c.name == fault.caughtBy })]
			if err := c.run(fault.device, model.LSTM); err == nil || !strings.Contains(err.Error(), fault.message) {
				t.Errorf("case %q gave %v, want an error with %q", c.name, err, fault.message)
			}
		})
	}
}
