package backends

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strings"
	"time"

	"github.com/charrnn/charrnn/backends/internal/cache"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

const (
	// A device is timed for raceTime or raceRuns, whichever ends first.
	raceTime = 250 * time.Millisecond
	raceRuns = 50
	// A device that takes farBehind times as long as the leader is timed no further.
	farBehind = 4
	// prepareTime is allowed on top for the first batch of each length.
	prepareTime = 50 * time.Millisecond

	noRival = time.Duration(math.MaxInt64 / (2 * farBehind))
)

// race finds the fastest of some devices. It keeps an engine open only for a GPU that leads.
type race struct {
	target Target
	spec   engine.Spec

	leader   running // has no Engine unless a GPU leads
	best     time.Duration
	timed    map[string]bool             // the GPUs, by name
	measured map[cache.Key]time.Duration // the GPUs' steps in this run
	cpuTimed bool
	times    []string
	notices  []string
}

// openFastest times each sound GPU against the CPU. Without one, it just opens the CPU.
func (t Target) openFastest(spec engine.Spec) (running, error) {
	t.automatic = true
	r := race{target: t, spec: spec, best: noRival, timed: map[string]bool{}, measured: map[cache.Key]time.Duration{}}
	for _, backend := range gpuBackends {
		usable, err := backend.devices()
		if failure, ok := errors.AsType[listingError](err); ok {
			r.notices = append(r.notices, failure.Error())
		} else if errors.Is(err, gpu.ErrUnavailable) {
			r.notices = append(r.notices, fmt.Sprintf("not using %s: %v", backend.name, err))
		} else if err != nil && len(usable) > 0 && len(backend.gpus()) == 0 {
			r.notices = append(r.notices, fmt.Sprintf("%s has no usable GPU; %v", backend.name, err))
		}
		for _, c := range t.Group.own(backend.gpus()) {
			if !r.timed[c.Name] {
				r.enterGPU(c)
			}
		}
		if len(r.timed) > 0 {
			r.enterCPU()
			break // a later back end would load every vendor's driver, mostly to list the same cards
		}
	}
	r.rememberLaggards()
	if r.leadingGPU() {
		r.leader.notices = append(r.leader.notices, r.verdict(r.leader.device)...)
		return r.leader, nil
	}
	// The CPU's engine is opened anew, since timing has left its memory in use.
	opened, err := t.openOn(candidate{Device: describeCPU()}, spec)
	opened.notices = r.verdict(opened.device)
	return opened, err
}

// enterGPU opens and times a GPU, or notes why it cannot be used. One that was far behind on
// about this much work, in an earlier run, is not opened while it would be so again.
func (r *race) enterGPU(c candidate) {
	key := verdictKey("speed", c.Backend, c.gpu.Info, r.target.Precision, bits.Len64(uint64(stepFLOPs(r.spec))))
	if took, known := recall[time.Duration](key); known && took > 0 {
		if r.enterCPU(); took > farBehind*r.best {
			r.timed[c.Name] = true
			r.times = append(r.times, describeTime(took, c.Device)+rememberedNote())
			return
		}
	}
	entrant, err := r.target.openOn(c, r.spec)
	if err != nil {
		r.passOver(c.Device, err)
		return
	}
	if c.Backend != cudaBackend { // a CUDA card is likely to lead, and then it is the CPU's turn that is cut short
		r.enterCPU()
	}
	if took, err := r.enter(entrant); err == nil {
		r.timed[c.Name] = true
		r.measured[key] = took
	}
}

// rememberLaggards stores the step of each GPU that was far behind, and 0 for the others.
func (r *race) rememberLaggards() {
	for key, took := range r.measured {
		if took <= farBehind*r.best {
			took = 0
		}
		remember(key, took)
	}
}

func (r *race) enterCPU() {
	if r.cpuTimed {
		return
	}
	r.cpuTimed = true
	c := candidate{Device: describeCPU()}
	if entrant, err := r.target.openOn(c, r.spec); err != nil {
		r.passOver(c.Device, err)
	} else {
		_, _ = r.enter(entrant) // which notes a failure
	}
}

// enter times an engine, and closes whichever one is then not needed.
func (r *race) enter(entrant running) (time.Duration, error) {
	took, err := stepTime(entrant, r.spec, r.best)
	if err != nil {
		r.passOver(entrant.device, err)
	} else {
		r.times = append(r.times, describeTime(took, entrant.device))
	}
	if err == nil && took < r.best {
		r.best = took
		r.closeLeader()
		if entrant.device.Backend != cpuBackend {
			r.leader = entrant
			return took, nil
		}
	}
	r.notices = append(r.notices, entrant.notices...)
	_ = entrant.Close() // it will not be used, whatever it says
	return took, err
}

func (r *race) closeLeader() {
	if r.leader.Engine != nil {
		r.notices = append(r.notices, r.leader.notices...)
		_ = r.leader.Close() // it will not be used, whatever it says
		r.leader = running{}
	}
}

// leadingGPU reports whether a GPU leads, and clears it for use.
func (r *race) leadingGPU() bool {
	if e, ok := r.leader.Engine.(*gpu.Engine); ok {
		err := e.Clear()
		if err == nil {
			return true
		}
		r.passOver(r.leader.device, err)
		r.closeLeader()
	}
	return false
}

func (r *race) passOver(d Device, why error) {
	r.notices = append(r.notices, fmt.Sprintf("not using %s: %v", d, why))
}

func describeTime(took time.Duration, d Device) string {
	return fmt.Sprintf("%.2f ms on %s", took.Seconds()*1000, d)
}

func (r *race) verdict(winner Device) []string {
	if len(r.times) == 0 || winner.Backend == "" {
		return r.notices
	}
	return append(r.notices, fmt.Sprintf("chose %s: a step takes about %s", winner, strings.Join(r.times, ", ")))
}

// stepTime is a variable so that tests of the choice need not depend on a clock.
var stepTime = measureStep

// measureStep estimates the time of a whole training step. It starts with a short batch, and
// lengthens it only while there is time, so that a large model does not hold up a slow device.
// Scaling a short batch up overrates the update's part, and noise only adds: the least is the best.
// It stops as soon as a batch, however short, is far behind the rival's whole step.
func measureStep(e running, spec engine.Spec, rival time.Duration) (time.Duration, error) {
	input := newCheckInput(spec)
	if err := e.Write(engine.Params, input.params); err != nil {
		return 0, err
	}
	least, steps, allowance := time.Duration(math.MaxInt64), min(checkSteps, spec.Steps), prepareTime
	for run, start := 0, time.Now(); run < 2 || run < raceRuns && time.Since(start) < raceTime; run++ {
		n, began := steps*spec.Rows, time.Now()
		e.Backward(engine.Batch{Inputs: input.batch.Inputs[:n], Targets: input.batch.Targets[:n]}, 1)
		e.Update(engine.Optimizer{Rate: 1e-4, Decay: 0.95, Clip: 5})
		if _, err := e.Losses(nil); err != nil {
			return 0, err
		}
		took := time.Since(began)
		least = min(least, took*time.Duration(spec.Steps)/time.Duration(steps))
		if min(took, least) > farBehind*rival+allowance {
			break
		}
		if allowance = 0; took < raceTime/4 && steps < spec.Steps {
			steps, allowance = min(4*steps, spec.Steps), prepareTime
		}
	}
	return least, nil
}
