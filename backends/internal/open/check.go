package open

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/cache"
	"github.com/charrnn/charrnn/backends/internal/cpu"
	"github.com/charrnn/charrnn/backends/internal/drivers"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/model"
)

const (
	// checkSteps gives the time loop a first, a middle and a last step.
	checkSteps = 3
	// The relative and absolute tolerances. A value may differ from the CPU's by checkRelTol times the largest
	// magnitude in its tensor, plus checkAbsTol. That is far more than rounding error, so a correct device is
	// never refused.
	checkRelTol = 1e-3
	checkAbsTol = 1e-5
	// In reduced precision, the relative tolerance is this many times an operand's rounding error.
	checkRoundings = 20
)

var errWrong = errors.New("computes wrongly")

// checkEngine is a variable so that a benchmark can pay for the check on a driver that computes nothing.
var checkEngine = check

// check runs a short batch on e and on the CPU, and fails unless they agree. It leaves e cleared.
func check(e *gpu.Engine, device backends.Device, spec engine.Spec, threads int) error {
	spec.Steps = min(spec.Steps, checkSteps)
	reference, err := cpu.New(spec, "", threads)
	if err != nil {
		return fmt.Errorf("%s cannot be checked against the CPU: %w", device, err)
	}
	defer reference.Close()
	in := newCheckInput(spec)
	// The two run at the same time, and the CPU updates with the GPU's gradient.
	// Otherwise clipping would turn a rounding
	// error that is small beside the largest gradient into one that is large beside the largest update.
	var want []checkOutput
	var cpuErr error
	grads, done := make(chan []float32, 1), make(chan any, 1)
	go func() {
		defer func() { done <- recover() }()
		want, cpuErr = in.run(reference, gradientLink{receive: grads})
	}()
	got, err := in.run(e, gradientLink{send: grads})
	if cause := <-done; cause != nil {
		panic(cause) // The program can catch it on this goroutine.
	}
	if err := cmp.Or(err, cpuErr); err != nil {
		return err
	}
	relTol := max(checkRelTol, checkRoundings*engine.Rounding(device.Precisions[0]))
	for i := range want {
		if difference := got[i].mismatch(want[i], relTol); difference != "" {
			return fmt.Errorf("%s %w: %s\nupdate its driver, or use -backend cpu; "+
				"charrnn selftest -backend %s -gpuid %d shows more",
				device, errWrong, difference, device.Backend, device.GPUID)
		}
	}
	return e.Clear()
}

// passed has the checks of this process, by passedKey. The cache has those of earlier runs.
var passed sync.Map

func passedKey(c candidate, v gpu.Variant) cache.Key {
	return drivers.VerdictKey("passed", c.Backend, c.GPUID, c.gpu.Info, v.ModuleNames())
}

// hasPassed reports whether a variant's modules passed their last check on a device.
func hasPassed(c candidate, v gpu.Variant) bool {
	if result, known := passed.Load(passedKey(c, v)); known {
		return result.(bool)
	}
	result, _ := drivers.LoadVerdict[bool](passedKey(c, v))
	return result
}

func notePassed(c candidate, v gpu.Variant, result bool) {
	passed.Store(passedKey(c, v), result)
	drivers.StoreVerdict(passedKey(c, v), result)
}

// checkInput is the reference input: random parameters, hidden state and a batch, from a fixed seed.
type checkInput struct {
	spec          engine.Spec
	params, state []float32
	// moments has mean squares of 1. With zeros, RMSprop would turn a rounding error in a tiny gradient into a
	// full-sized update. The parameters double as random momenta, whose singular values are large enough that Muon
	// does not magnify such errors either.
	moments []float32
	batch   engine.Batch
}

func newCheckInput(spec engine.Spec) checkInput {
	random := rand.New(rand.NewPCG(3, 4))
	size := spec.Size(engine.Params)
	in := checkInput{spec: spec, state: make([]float32, spec.Size(engine.Carry))}
	in.moments = make([]float32, 2*size)
	for i := range size {
		in.moments[i] = 1
	}
	in.params = in.moments[size:]
	// At this scale, dropout followed by a matmul preserves the variance of its input. Smaller weights would
	// let gradients vanish below checkAbsTol, and larger ones would magnify rounding errors at every layer.
	fillUniform(random, in.params, math.Sqrt(3*float64(1-spec.Dropout)/float64(spec.Model.Hidden)))
	fillUniform(random, spec.Model.Layout().Layers[0].WeightIH.In(in.params), 1)
	fillUniform(random, in.state, 1)
	in.batch = randomBatch(random, spec)
	return in
}

func fillUniform(random *rand.Rand, values []float32, limit float64) {
	for i := range values {
		values[i] = float32(limit * (2*random.Float64() - 1))
	}
}

func randomBatch(random *rand.Rand, spec engine.Spec) engine.Batch {
	symbols := func() []int32 {
		ids := make([]int32, spec.Steps*spec.Rows)
		for i := range ids {
			ids[i] = random.Int32N(int32(spec.Model.Vocab))
		}
		return ids
	}
	batch := engine.Batch{Inputs: symbols(), Targets: symbols()}
	if spec.Resets {
		batch.Resets = make([]bool, len(batch.Inputs))
		for i := 1; i < len(batch.Resets); i += 5 {
			batch.Resets[i] = true
		}
	}
	return batch
}

// checkOutput is one tensor that an engine computed. All its values share one tolerance.
type checkOutput struct {
	what   string
	values []float32
}

// gradientLink passes a gradient from one run to another. Either end may be nil.
type gradientLink struct {
	send    chan<- []float32
	receive <-chan []float32
}

// run runs a training step on e, if its Spec allows that, and then an evaluation. It returns the outputs
// in the order in which they were computed.
func (in checkInput) run(e engine.Engine, link gradientLink) ([]checkOutput, error) {
	var err error // the first; nothing is read or written after it
	write := func(r engine.Region, values []float32) {
		if err == nil {
			err = e.Write(r, values)
		}
	}
	read := func(r engine.Region) []float32 {
		values := make([]float32, in.spec.Size(r))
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

	var outputs []checkOutput
	write(engine.Params, in.params)
	write(engine.EvalCarry, in.state)
	if in.spec.Training {
		write(engine.Carry, in.state)
		write(engine.Moments, in.moments[:in.spec.Size(engine.Moments)])
		e.Backward(in.batch, 1)
		var grads []float32
		if link.receive != nil {
			grads = read(engine.Grads)
			write(engine.Grads, <-link.receive)
		}
		e.Update(engine.Optimizer{Rate: 0.1, Decay: 0.6, Clip: 0.05, Norm: 2, WeightDecay: 0.1, Step: 2})
		if link.receive == nil { // this run is one whole step, as in training
			grads = read(engine.Grads)
		}
		if link.send != nil {
			link.send <- grads
		}
		updates := read(engine.Params)
		for i, before := range in.params {
			updates[i] -= before
		}
		outputs = slices.Concat(
			[]checkOutput{{"the training state", read(engine.Carry)}, {"the training loss", losses()}},
			byTensor(in.spec.Model, "the gradient of ", grads),
			[]checkOutput{{"the optimizer's state", read(engine.Moments)}},
			byTensor(in.spec.Model, "the update of ", updates))
	}
	e.Eval(in.batch)
	outputs = append(outputs, checkOutput{"the evaluation state", read(engine.EvalCarry)},
		checkOutput{"the predictions", read(engine.LogProbs)}, checkOutput{"the evaluation loss", losses()})
	return outputs, err
}

func byTensor(config model.Config, prefix string, values []float32) []checkOutput {
	var outputs []checkOutput
	for _, tensor := range config.Layout().Tensors() {
		outputs = append(outputs, checkOutput{prefix + tensor.Name, tensor.In(values)})
	}
	return outputs
}

// mismatch describes the first value of r that is not close to want's, if there is one.
func (r checkOutput) mismatch(want checkOutput, relTol float32) string {
	var largest float32
	for _, value := range want.values {
		if magnitude := float32(math.Abs(float64(value))); magnitude > largest {
			largest = magnitude
		}
	}
	limit := checkAbsTol + relTol*largest
	for i, value := range r.values {
		// Written so that NaN is never close.
		if difference := value - want.values[i]; !(difference >= -limit && difference <= limit) {
			return fmt.Sprintf("in %s, value %d is %.6g, and the CPU's is %.6g", r.what, i, value, want.values[i])
		}
	}
	return ""
}
