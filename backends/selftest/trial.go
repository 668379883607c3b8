package selftest

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// trial takes a session and the oracle through the same operations, and compares them after
// each. It keeps the first error, and from then on its operations do nothing.
type trial struct {
	device    device
	spec      engine.Spec
	session   trainer
	random    *rand.Rand
	want      map[engine.Region][]float64 // the oracle's Params, Carry and EvalCarry
	batches   int                         // how many have run
	tolerance float64                     // This suits the session's precision.
	err       error
}

// firstStep numbers a trial's first batch. Both halves of the number must reach the dropout hash.
const firstStep = 3<<32 + 5

// newTrial gives the same random parameters and batches every time, but has no session yet.
func newTrial(d device, spec engine.Spec) *trial {
	t := &trial{device: d, spec: spec, random: rand.New(rand.NewPCG(1, 2))}
	zeros := make([]float64, spec.Rows*spec.Model.StateSize())
	t.want = map[engine.Region][]float64{engine.Carry: zeros, engine.EvalCarry: zeros}
	return t
}

// perform opens a session with random parameters, and runs a script on it.
func (t *trial) perform(script func(*trial)) error {
	var err error
	t.session, err = t.device.open(t.spec)
	if err != nil {
		return err
	}
	t.tolerance = matmulTolerance(t.session.Device().Precisions[0])
	t.write(engine.Params, t.randomParams())
	if t.err == nil {
		script(t)
	}
	t.check("closing", t.session.Close())
	return t.err
}

// check records err, and reports whether the trial is still sound.
func (t *trial) check(what string, err error) bool {
	if t.err == nil && err != nil {
		t.err = fmt.Errorf("%s after %d batches: %w", what, t.batches, err)
	}
	return t.err == nil
}

func (t *trial) uniform(n int, limit float64) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32((t.random.Float64() - 0.5) * 2 * limit)
	}
	return values
}

// randomParams puts the gates in the curved part of their range whatever the sizes, where a
// mistake shows more than it would with the small weights that training starts from.
func (t *trial) randomParams() []float32 {
	var params []float32
	for _, tensor := range t.spec.Model.Layout().Tensors() {
		limit := 0.5 // This suits a bias, and the embedding, of which a symbol picks one column.
		if tensor.Role == model.HiddenWeight || tensor.Role == model.OutputWeight {
			limit = 1.5 / math.Sqrt(float64(tensor.Shape[1]))
		}
		params = append(params, t.uniform(tensor.Len(), limit)...)
	}
	return params
}

// batch returns random symbols. Where the Spec allows resets, a quarter of the positions have
// one, and a quarter have no target.
func (t *trial) batch(steps int) engine.Batch {
	var b engine.Batch
	for range steps * t.spec.Rows {
		input, target := t.random.Int32N(int32(t.spec.Model.Vocab)), t.random.Int32N(int32(t.spec.Model.Vocab))
		if t.spec.Resets {
			b.Resets = append(b.Resets, t.random.IntN(4) == 0)
			if t.random.IntN(4) == 0 {
				target = engine.NoTarget
			}
		}
		b.Inputs, b.Targets = append(b.Inputs, input), append(b.Targets, target)
	}
	return b
}

func (t *trial) fullBatch() engine.Batch { return t.batch(t.spec.Steps) }

func (t *trial) size(r engine.Region) int {
	all := tensors(t.spec, r)
	last := all[len(all)-1]
	return last.Offset + last.Len()
}

// read returns a region, or zeros once the trial has failed.
func (t *trial) read(r engine.Region) []float32 {
	if t.err == nil {
		if values, err := t.session.Read(r); t.check("reading the "+regionNames[r], err) {
			return values
		}
	}
	return make([]float32, t.size(r))
}

func (t *trial) write(r engine.Region, values []float32) {
	if t.err == nil {
		t.want[r] = widen(values)
		t.check("writing the "+regionNames[r], t.session.Write(r, values))
	}
}

// losses returns the n losses that are due, or zeros once the trial has failed.
func (t *trial) losses(n int) []float32 {
	losses, err := t.session.Losses(nil)
	if err == nil && len(losses) != n {
		err = fmt.Errorf("got %d, want %d", len(losses), n)
	}
	if !t.check("reading the losses", err) {
		return make([]float32, n)
	}
	return losses
}

// expect holds a region to the oracle's values, and returns the device's.
func (t *trial) expect(r engine.Region, want []float64) []float32 {
	got, minScale, tolerance := t.read(r), minTensorScale, t.tolerance
	if r == engine.Params || r == engine.Moments {
		tolerance = fp32Tolerance // the oracle updates along the device's own gradient
	}
	if r == engine.Moments {
		minScale = minSquare
	}
	for _, tensor := range tensors(t.spec, r) {
		t.check(regionNames[r], compare(tensor, got, want, minScale, tolerance))
	}
	return got
}

func (t *trial) expectBits(why string, r engine.Region, want []float32) {
	got := t.read(r)
	for _, tensor := range tensors(t.spec, r) {
		t.check(regionNames[r]+" "+why, compareBits(tensor, got, want))
	}
}

func (t *trial) expectLoss(want float64) {
	t.check("the loss", compare(lossTensor(1), t.losses(1), []float64{want}, minLogScale, t.tolerance))
}

func lossTensor(n int) model.Tensor { return model.Tensor{Name: "loss", Shape: []int{n}} }

// nextStep counts a batch and returns its step number.
func (t *trial) nextStep() uint64 {
	t.batches++
	return firstStep + uint64(t.batches-1)
}

// reference has the oracle run a batch from one of the hidden states, and advance that state.
func (t *trial) reference(b engine.Batch, step uint64, hiddenState engine.Region) (referenceOutput, bool) {
	if t.err != nil {
		return referenceOutput{}, false
	}
	a, err := referenceInput{
		spec: t.spec, batch: b, step: step, training: hiddenState == engine.Carry,
		params: t.want[engine.Params], hiddenState: t.want[hiddenState],
	}.reference()
	t.want[hiddenState] = a.hiddenState
	return a, t.check("the reference", err)
}

func (t *trial) backward(b engine.Batch) {
	step := t.nextStep()
	if want, ok := t.reference(b, step, engine.Carry); ok {
		t.session.Backward(b, step)
		t.expectLoss(want.loss)
		t.expect(engine.Carry, want.hiddenState)
		t.expect(engine.Grads, want.grads)
	}
}

func (t *trial) eval(b engine.Batch) {
	if want, ok := t.reference(b, t.nextStep(), engine.EvalCarry); ok {
		t.session.Eval(b)
		t.expectLoss(want.loss)
		t.expect(engine.EvalCarry, want.hiddenState)
	}
}

// update starts from the device's own gradient, and leaves the oracle with the device's new
// parameters: RMSprop turns a rounding error in a tiny gradient into a whole step.
func (t *trial) update(o engine.Optimizer) {
	params, moments := widen(t.read(engine.Params)), widen(t.read(engine.Moments))
	update(t.spec, o, params, moments, widen(t.read(engine.Grads)))
	if t.err == nil {
		t.session.Update(o)
		t.expect(engine.Moments, moments)
		t.want[engine.Params] = widen(t.expect(engine.Params, params))
	}
}
