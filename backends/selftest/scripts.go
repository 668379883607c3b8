package selftest

import (
	"math"
	"slices"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

func oneBatch(t *trial) { t.backward(t.fullBatch()) }

// train's second batch shows that the state carries over and that the new weights are in use.
func train(t *trial) {
	oneBatch(t)
	t.update(optimizer)
	oneBatch(t)
}

// shorterBatches leaves values from a long batch behind the end of a short one.
func shorterBatches(t *trial) {
	for _, steps := range []int{t.spec.Steps, 2, 1, t.spec.Steps - 1} {
		t.backward(t.batch(steps))
	}
}

func missingTargets(t *trial) {
	oneBatch(t)

	b := t.fullBatch()
	for i := range b.Targets {
		b.Targets[i] = engine.NoTarget
	}
	t.backward(b)

	b = t.batch(2)
	b.Resets = nil
	t.backward(b)

	b = t.batch(2)
	for row := range t.spec.Rows {
		b.Resets[row] = true
	}
	t.backward(b)
}

// saturatedGates drives half of the gates to either end, some beyond where exp overflows a float32.
func saturatedGates(t *trial) {
	params := t.read(engine.Params)
	for _, layer := range t.spec.Model.Layout().Layers {
		bias := layer.BiasIH.In(params)
		for i := range bias {
			if t.random.IntN(2) == 0 {
				sizes := []float32{-1000, -89, -45, -12, 6, 20, 89, 1000}
				bias[i] = sizes[t.random.IntN(len(sizes))]
			}
		}
	}
	t.write(engine.Params, params)
	train(t)
}

// largeLogits overflows a softmax that does not shift its logits, then underflows it, and has
// targets whose probability is too small for a float32. The logits lie far apart, since the
// probabilities of close ones would show their coarse rounding.
func largeLogits(t *trial) {
	params := t.read(engine.Params)
	bias := t.spec.Model.Layout().DecoderBias.In(params)
	for _, largest := range []float32{100, -110} {
		for i := range bias {
			bias[i] = largest - float32(15*i)
		}
		if largest > 0 {
			slices.Reverse(bias)
		}
		t.write(engine.Params, params)
		oneBatch(t)
		t.eval(t.fullBatch())
	}
}

func clipping(t *trial) {
	for range 2 {
		oneBatch(t)
		t.update(engine.Optimizer{Rate: 0.01, Decay: 0.8, Clip: 0.005})
	}
}

// randomGradients has one gradient that is too long, and one that is not. A small batch's own would
// have singular values near zero, whose rounding errors Muon magnifies.
func randomGradients(t *trial) {
	for step, norm := range []float32{2, 1000} {
		t.write(engine.Grads, t.uniform(t.size(engine.Grads), 1))
		t.update(engine.Optimizer{
			Rate: 0.01, Decay: 0.9, Clip: 0.7, Norm: norm, WeightDecay: 0.3,
			Step: uint64(step + 1), EmbeddingRate: float32(2 * step),
			BiasRate: 0.2 * float32(step), DecoderDecay: 0.5 * float32(step),
		})
	}
	oneBatch(t)
}

// updateAtEveryScale has gradients from far below the optimizer's epsilon to far above its clip.
func updateAtEveryScale(t *trial) {
	var grads []float32
	for range 2 {
		grads = t.uniform(t.size(engine.Grads), 1)
		for i := range grads {
			grads[i] *= float32(math.Pow10(i%15 - 11))
		}
		t.write(engine.Grads, grads)
		t.update(optimizer)
	}
	t.eval(t.fullBatch())

	copy(grads, []float32{0, float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1))})
	t.write(engine.Grads, grads)
	t.update(optimizer)
}

func evalApart(t *trial) {
	for _, steps := range []int{t.spec.Steps, 1} {
		evalCarry := t.read(engine.EvalCarry)
		oneBatch(t)
		t.expectBits("that training must not touch", engine.EvalCarry, evalCarry)

		hiddenState, grads := t.read(engine.Carry), t.read(engine.Grads)
		t.eval(t.batch(steps))
		t.expectBits("that Eval must not touch", engine.Carry, hiddenState)
		t.expectBits("that Eval must not touch", engine.Grads, grads)
	}
}

// streaming feeds a sequence whole, and after a Reset in two parts.
func streaming(t *trial) {
	rows, vocab, b := t.spec.Rows, t.spec.Model.Vocab, t.fullBatch()
	want, ok := t.reference(b, 0, engine.EvalCarry)
	if !ok {
		return
	}
	s, err := t.device.openStream(t.spec.Model, t.read(engine.Params), rows, t.spec.Steps)
	if !t.check("opening a stream", err) {
		return
	}
	logProbs := model.Tensor{Name: "logprobs", Shape: []int{t.spec.Steps, rows, vocab}}
	for _, parts := range [][][]int32{{b.Inputs}, {b.Inputs[:rows], b.Inputs[rows:]}} {
		var got []float32
		for _, part := range parts {
			t.batches++
			values, err := s.Feed(part, nil)
			t.check("feeding the stream", err)
			got = append(got, values...)
		}
		if t.err == nil {
			t.check("the stream", compare(logProbs, got, want.logProbs, minLogScale, t.tolerance))
			t.check("resetting the stream", s.Reset())
		}
	}
	t.check("closing the stream", s.Close())
}

// roundTrips replaces every region of a session that has been used, as resuming does.
func roundTrips(t *trial) {
	for _, r := range regions[1:] {
		t.expectBits("of a new session", r, make([]float32, t.size(r)))
	}
	oneBatch(t)
	written := map[engine.Region][]float32{}
	for _, r := range regions {
		written[r] = t.uniform(t.size(r), 0.4)
		if r == engine.Moments {
			for i, value := range written[r] {
				written[r][i] = value * value
			}
		}
		t.write(r, written[r])
	}
	for _, r := range regions {
		t.expectBits("just written", r, written[r])
	}
	t.eval(t.fullBatch())
	oneBatch(t)
	t.update(optimizer)
}

// repeatable trains two sessions alike. The second never waits between steps, and has each batch
// overwritten as soon as it is handed over.
func repeatable(t *trial) {
	const steps = 3
	step := func(t *trial) {
		b := t.fullBatch()
		t.session.Backward(b, t.nextStep())
		clear(b.Inputs)
		clear(b.Targets)
		clear(b.Resets)
		t.session.Update(optimizer)
	}
	var losses []float32
	for range steps {
		step(t)
		losses = append(losses, t.losses(1)...)
	}
	t.check("a second run", newTrial(t.device, t.spec).perform(func(again *trial) {
		for range steps {
			step(again)
		}
		again.check("the losses", compareBits(lossTensor(steps), again.losses(steps), losses))
		for _, r := range regions {
			again.expectBits("against the first run's", r, t.read(r))
		}
	}))
}

// nanWeights spoils each tensor in turn. Training relies on the loss to notice, so a clamp in
// exp or a maximum in the softmax must not swallow the NaN. Nor may one outlive a Write.
func nanWeights(t *trial) {
	sound, zeros, b := t.read(engine.Params), t.read(engine.Carry), t.fullBatch()
	b.Inputs[0] = int32(t.spec.Model.Vocab - 1) // reads the last element of the first tensor
	for _, tensor := range t.spec.Model.Layout().Tensors() {
		params := slices.Clone(sound)
		tensor.In(params)[tensor.Len()-1] = float32(math.NaN())
		t.write(engine.Params, params)
		t.session.Backward(b, t.nextStep())
		t.check("with a NaN in "+tensor.Name,
			compare(lossTensor(1), t.losses(1), []float64{math.NaN()}, minLogScale, t.tolerance))
		t.write(engine.Carry, zeros)
	}
	t.write(engine.Params, sound)
	t.backward(b)
}
