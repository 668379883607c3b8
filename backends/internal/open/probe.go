package open

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/cache"
	"github.com/charrnn/charrnn/backends/internal/child"
	"github.com/charrnn/charrnn/backends/internal/drivers"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// minFLOPS is slower than any GPU. A probe's timeout grows by the time that its step would take at this
// speed.
const minFLOPS = 1e9

// isolates reports whether kernels are tried in a child process first. A CUDA card that the user named
// skips that: CUDA reports a crash as an error, and there is no other device to fall back on.
// A card that admits one process at a time would refuse a child once this process has used it.
func (t Request) isolates(c candidate) bool {
	if _, used := occupied.Load(c.String()); used && c.gpu.Exclusive {
		return false
	}
	return t.automatic || c.Backend != drivers.CUDA
}

// timedOut has the error of each device and kernel set whose child gave no answer. The next run tries them again,
// but this one, which may open its device many times, does not.
var timedOut sync.Map

// occupied has the devices that this process has opened. It keeps their contexts until it ends.
var occupied sync.Map

// deviceRequest names a GPU to a child.
type deviceRequest struct {
	Backend string
	GPUID   int
}

func (r deviceRequest) device() (gpu.Device, error) {
	c, err := find(backends.Target{Backend: r.Backend, GPUID: &r.GPUID})
	if err != nil {
		return gpu.Device{}, gpu.Unavailable(err)
	}
	return *c.gpu, nil
}

// probeRequest has a child build a kernel set, and run the start-up check's work with it.
type probeRequest struct {
	deviceRequest
	Kernels  string
	Settings string
	Spec     engine.Spec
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
	device, err := r.device()
	if err != nil {
		return err
	}
	settings, _ := gpu.ParseSettings(r.Settings) // a Variant wrote them
	v, err := device.Variant(r.Kernels, r.Spec, settings)
	if err != nil {
		return err
	}
	if err := gpu.Build(device, v, func(m *gpu.Module) { announce("building " + m.Name) }); err != nil {
		return err
	}
	announce("running the " + r.Kernels + " kernels")
	e, err := gpu.New(device, v)
	if err != nil {
		return err
	}
	_, err = newCheckInput(r.Spec).run(e, gradientLink{})
	return errors.Join(err, e.Close())
}

func modulesKey(c candidate, modules []string) cache.Key {
	return drivers.VerdictKey("kernels", c.Backend, c.gpu.Info, modules)
}

// probe returns the reason why this process should not try a variant, if there is one. Unless the
// same modules already have a verdict on this device, a child may try them first.
func (t Request) probe(c candidate, v gpu.Variant) error {
	if !child.Enabled() {
		return nil
	}
	key, spec := modulesKey(c, v.ModuleNames()), v.Spec
	verdict, known := drivers.LoadVerdict[*gpu.PlainError](key)
	// A device that the user names is always tried, so an old failure never rules out its last set.
	sets := t.allowedSets(c)
	lastChance := !t.automatic && v.Kernels == sets[len(sets)-1]
	if known && (verdict == nil || !lastChance) {
		if verdict != nil && verdict.Fault {
			verdict.Text += drivers.CachedNote()
		}
		return verdict.Err()
	}
	if failure, known := timedOut.Load(c.String() + v.Name); known {
		return failure.(error)
	}
	if !t.isolates(c) {
		return nil
	}
	process, err := child.Start()
	if err != nil {
		return nil //nolint:nilerr // without a child, the set can only be tried here
	}
	defer process.Stop() // The device may allow only one process, and this one wants it next.

	spec.Steps = min(spec.Steps, checkSteps)
	timeout := child.Timeout() + time.Duration(stepFLOPs(spec)/minFLOPS*float64(time.Second))
	last, passing := probeReply{Doing: "starting"}, false
	request := probeRequest{deviceRequest{c.Backend, c.GPUID}, v.Name, v.String(), spec}
	for reply, failure := range probeTask.Run(process, request, timeout) {
		if failure != nil {
			text := fmt.Sprintf("the driver %s %s while %s; %s", c.Driver, failure.What, last.Doing, gpu.OtherDevice)
			reply.Err, passing = &gpu.PlainError{Text: text, Fault: true}, failure.Passing
		}
		last = reply
	}
	if passing {
		timedOut.Store(c.String()+v.Name, last.Err.Err())
	}
	// Other errors, such as a lack of memory or too long a batch, may be gone by the next run.
	if verdict := last.Err; verdict == nil || verdict.Limit || verdict.Fault && !verdict.Watchdog && !passing {
		drivers.StoreVerdict(key, verdict)
	}
	return last.Err.Err()
}

// noteFault remembers a kernel that has crashed in this process, so that the next run takes another set.
func noteFault(c candidate, v gpu.Variant, err error) error {
	crashed := errors.Is(err, gpu.ErrFault) && !errors.Is(err, gpu.ErrWatchdog) && !errors.Is(err, gpu.ErrUnavailable)
	if !crashed || !child.Enabled() || cache.Dir() == "" {
		return err
	}
	drivers.StoreVerdict(modulesKey(c, v.ModuleNames()), gpu.Plain(err))
	return fmt.Errorf("%w; the next run will leave these kernels out", err)
}

// stepFLOPs estimates the arithmetic in a training step.
func stepFLOPs(spec engine.Spec) float64 {
	return 6 * float64(spec.Size(engine.Params)) * float64(spec.Rows*spec.Steps)
}
