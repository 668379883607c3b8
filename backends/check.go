package backends

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/charrnn/charrnn/backends/internal/cpu"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/model"
)

const (
	// checkSteps gives the time loop a first, a middle and a last step.
	checkSteps = 3
	// A value may differ from the CPU's by checkShare of the largest in its tensor, plus
	// checkFloor. That is far more than rounding leaves, so a sound device is never refused.
	checkShare = 1e-3
	checkFloor = 1e-5
	// In a coarse precision, the share is this many roundings of an operand.
	checkRoundings = 20
)

var errWrong = errors.New("computes wrongly")

// check runs a short batch on e and on the CPU, and fails unless they agree. It leaves e cleared.
func check(e *gpu.Engine, device Device, spec engine.Spec, threads int) error {
	spec.Steps = min(spec.Steps, checkSteps)
	reference, err := cpu.New(spec, "", threads)
	if err != nil {
		return fmt.Errorf("%s cannot be checked against the CPU: %w", device, err)
	}
	defer reference.Close()
	p := newCheckInput(spec)
	got, err := p.run(e)
	if err != nil {
		return err
	}
	want, err := p.run(reference)
	if err != nil {
		return err
	}
	share := max(checkShare, checkRoundings*engine.Rounding(device.Precisions[0]))
	for i := range want {
		if difference := got[i].differs(want[i], share); difference != "" {
			return fmt.Errorf("%s %w: %s\nupdate its driver, or use -backend cpu; charrnn selftest -backend %s -gpuid %d shows more",
				device, errWrong, difference, device.Backend, device.GPUID)
		}
	}
	return e.Clear()
}

// checkInput is seeded work for an engine.
type checkInput struct {
	spec          engine.Spec
	params, state []float32
	batch         engine.Batch
	// grads is the first run's gradient. Later runs update along it too: after clipping, a rounding
	// error that was small beside the largest gradient would be large beside the largest move.
	grads []float32
}

func newCheckInput(spec engine.Spec) checkInput {
	random := rand.New(rand.NewPCG(3, 4))
	noise := func(values []float32, limit float64) {
		for i := range values {
			values[i] = float32(limit * (2*random.Float64() - 1))
		}
	}
	p := checkInput{spec: spec, params: make([]float32, spec.Size(engine.Params)), state: make([]float32, spec.Size(engine.Carry))}
	// At this size dropout and a product together keep their operand's variance. Smaller weights
	// would let gradients fade below checkFloor, and larger ones magnify rounding at every layer.
	noise(p.params, math.Sqrt(3*float64(1-spec.Dropout)/float64(spec.Model.Hidden)))
	noise(spec.Model.Layout().Layers[0].WeightIH.In(p.params), 1)
	noise(p.state, 1)

	symbols := func() []int32 {
		ids := make([]int32, spec.Steps*spec.Rows)
		for i := range ids {
			ids[i] = random.Int32N(int32(spec.Model.Vocab))
		}
		return ids
	}
	p.batch = engine.Batch{Inputs: symbols(), Targets: symbols()}
	if spec.Resets {
		p.batch.Resets = make([]bool, len(p.batch.Inputs))
		for i := 1; i < len(p.batch.Resets); i += 5 {
			p.batch.Resets[i] = true
		}
	}
	return p
}

// reading is values that an engine computed, all on one scale.
type reading struct {
	what   string
	values []float32
}

// run does on e all that its Spec allows, and returns the results in the order of their making.
func (p *checkInput) run(e engine.Engine) ([]reading, error) {
	var err error // the first; nothing is read or written after it
	write := func(r engine.Region, values []float32) {
		if err == nil {
			err = e.Write(r, values)
		}
	}
	read := func(r engine.Region) []float32 {
		values := make([]float32, p.spec.Size(r))
		if err == nil {
			err = e.Read(r, values)
		}
		return values
	}
	losses := func() (values []float32) {
		if err == nil {
			values, err = e.Losses(nil)
		}
		return values
	}

	var readings []reading
	write(engine.Params, p.params)
	write(engine.EvalCarry, p.state)
	if p.spec.Training {
		write(engine.Carry, p.state)
		// From moments of zero, RMSprop would turn a rounding error in a tiny gradient into a whole step.
		// The parameters serve as random momenta, whose singular values are not so small that Muon would.
		write(engine.Moments, append(slices.Repeat([]float32{1}, len(p.params)), p.params...)[:p.spec.Size(engine.Moments)])
		e.Backward(p.batch, 1)
		var grads []float32
		if p.grads != nil {
			grads = read(engine.Grads)
			write(engine.Grads, p.grads)
		}
		e.Update(engine.Optimizer{Rate: 0.1, Decay: 0.6, Clip: 0.05, Norm: 2, WeightDecay: 0.1, Step: 2})
		if p.grads == nil { // the first run is one whole step, as in training
			grads = read(engine.Grads)
			p.grads = grads
		}
		moves := read(engine.Params)
		for i, before := range p.params {
			moves[i] -= before
		}
		readings = slices.Concat(
			[]reading{{"the training state", read(engine.Carry)}, {"the training loss", losses()}},
			byTensor(p.spec.Model, "the gradient of ", grads),
			[]reading{{"the optimizer's state", read(engine.Moments)}},
			byTensor(p.spec.Model, "the update of ", moves))
	}
	e.Eval(p.batch)
	readings = append(readings, reading{"the evaluation state", read(engine.EvalCarry)},
		reading{"the predictions", read(engine.LogProbs)}, reading{"the evaluation loss", losses()})
	return readings, err
}

func byTensor(config model.Config, prefix string, values []float32) []reading {
	var readings []reading
	for _, tensor := range config.Layout().Tensors() {
		readings = append(readings, reading{prefix + tensor.Name, tensor.In(values)})
	}
	return readings
}

// differs describes the first value of r that is not close to want's, if there is one.
func (r reading) differs(want reading, share float32) string {
	limit := checkFloor + share*max(slices.Max(want.values), -slices.Min(want.values))
	for i, value := range r.values {
		// Written so that NaN is never close.
		if difference := value - want.values[i]; !(difference >= -limit && difference <= limit) {
			return fmt.Sprintf("in %s, value %d is %.6g, and the CPU's is %.6g", r.what, i, value, want.values[i])
		}
	}
	return ""
}
