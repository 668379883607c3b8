package backends

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/charrnn/charrnn/backends/internal/child"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// slowestFLOPS is less than any GPU manages. A large model's probe is allowed the time that it would take.
const slowestFLOPS = 1e9

// probeRequest has a child build a kernel set, and run the start-up check's work with it.
type probeRequest struct {
	Backend string
	GPUID   int
	Kernels string
	Spec    engine.Spec
}

// probeReply says what the child does next or, at the end, what stopped it.
type probeReply struct {
	Doing string
	Err   *gpu.PlainError
}

var probeTask = child.NewTask("probe", func(r probeRequest, send func(probeReply)) {
	err := r.run(func(doing string) { send(probeReply{Doing: doing}) })
	send(probeReply{Err: gpu.Plain(err)})
})

// run does not look at the results: the parent checks those of its own engine.
func (r probeRequest) run(announce func(doing string)) error {
	c, err := Target{Backend: r.Backend, GPUID: &r.GPUID}.find()
	if err != nil {
		return err
	}
	sets := c.gpu.Kernels()
	i := slices.IndexFunc(sets, func(set *gpu.Kernels) bool { return set.Name == r.Kernels })
	if i < 0 {
		return fmt.Errorf("%s has no kernel set %s", c.Device, r.Kernels)
	}
	if err := gpu.Build(*c.gpu, sets[i], r.Spec, func(m *gpu.Module) { announce("building " + m.Name) }); err != nil {
		return err
	}
	announce("running the " + r.Kernels + " kernels")
	e, err := gpu.New(*c.gpu, sets[i], r.Spec)
	if err != nil {
		return err
	}
	input := newCheckInput(r.Spec)
	_, err = input.run(e)
	return errors.Join(err, e.Close())
}

// probe returns the reason why this process should not try a kernel set, if there is one. A child
// tries the set first, unless the same modules already have a verdict on this device.
func probe(c candidate, set *gpu.Kernels, spec engine.Spec) error {
	if !child.Enabled() {
		return nil
	}
	var modules []string
	for _, module := range set.ModulesFor(spec) {
		modules = append(modules, module.Name)
	}
	key := verdictKey("kernels", c.Backend, c.gpu.Info, modules)
	if verdict, known := recall[*gpu.PlainError](key); known {
		if verdict != nil && verdict.Fault {
			verdict.Text += rememberedNote()
		}
		return verdict.Err()
	}
	process, err := child.Start()
	if err != nil {
		return nil //nolint:nilerr // without a child, the set can only be tried here
	}
	defer process.Stop() // before this process wants the device, which may allow only one

	spec.Steps = min(spec.Steps, checkSteps)
	timeout := child.Timeout() + time.Duration(stepFLOPs(spec)/slowestFLOPS*float64(time.Second))
	last, killed := probeReply{Doing: "starting"}, false
	for reply, failure := range probeTask.Run(process, probeRequest{c.Backend, c.GPUID, set.Name, spec}, timeout) {
		if failure != nil {
			text := fmt.Sprintf("the driver %s %s while %s; %s", c.Driver, failure.What, last.Doing, gpu.OtherDevice)
			reply.Err, killed = &gpu.PlainError{Text: text, Fault: true}, failure.Killed
		}
		last = reply
	}
	// Other errors, such as a lack of memory, may be gone by the next run.
	if verdict := last.Err; verdict == nil || verdict.Limit || verdict.Fault && !killed {
		remember(key, verdict)
	}
	return last.Err.Err()
}

// stepFLOPs estimates the arithmetic in a training step.
func stepFLOPs(spec engine.Spec) float64 {
	return 6 * float64(spec.Size(engine.Params)) * float64(spec.Rows*spec.Steps)
}
