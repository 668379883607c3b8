package backends

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/charrnn/charrnn/backends/internal/cache"
	"github.com/charrnn/charrnn/backends/internal/child"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// The values of Target.Variant other than settings.
const (
	defaultVariant = "default"
	retuneVariant  = "tune"
)

// tuneLimit is the time after which a first run tries no more variants. Tests set it to 0, for no tuning.
var tuneLimit = 2500 * time.Millisecond

const (
	retuneLimit = 10 * time.Minute
	// A variant is timed for tuneSamples runs of steps, each of which takes at least sampleTime.
	tuneSamples, sampleTime = 4, 4 * time.Millisecond
	// The first one runs for warmUpTime before that, so that the device's clock has risen.
	warmUpTime = 150 * time.Millisecond
	// A variant must beat the best so far by this fraction, which is more than the noise.
	minGain = 0.02
	// Timing stops early for a variant that takes this many times as long as the best.
	earlyStopFactor = 1.3
)

// tuning is the fastest variant that was found for some work.
type tuning struct {
	Kernels     string
	Settings    gpu.Settings
	Tried       int
	Usual, Best time.Duration // a step, with the default variant and with this one
	Modules     []string      // that this variant has run with
}

// candidateSets lists the kernel sets to time: the first of sets and, for precision auto, the first of
// each other precision.
func (t Target) candidateSets(sets []*gpu.Kernels) []*gpu.Kernels {
	return slices.CompactFunc(slices.Clone(sets), func(a, b *gpu.Kernels) bool { return a.Precision == b.Precision || t.Precision != "auto" })
}

// tuningKey is the cache key for the fastest variant of sets. It does not depend on the program, only on
// its kernels, so the choice outlives an update.
func tuningKey(c candidate, sets []*gpu.Kernels, spec engine.Spec) cache.Key {
	var sources []string
	for _, set := range sets {
		for _, module := range set.Modules() {
			sources = append(sources, module.Source())
		}
	}
	return cache.NewKey("tuning", c.Backend, c.gpu.Info, sources, spec.Model, spec.Rows, spec.Steps, spec.Method)
}

// tunes reports whether t leaves the variant to be timed. Ranks would each time a different one.
func (t Target) tunes(spec engine.Spec) bool {
	return tuneLimit > 0 && spec.Training && (t.Variant == "" || t.Variant == retuneVariant) && t.Group.Size() == 1
}

// tune replaces an engine that has the default variant with the fastest one that passes the check.
func (t Target) tune(initial running, spec engine.Spec) (running, error) {
	c := *initial.untuned
	request := tuneRequest{deviceRequest{c.Backend, c.GPUID}, nil, spec, tuneLimit}
	if t.Variant == retuneVariant {
		request.Limit = retuneLimit
	}
	sets := t.allowedSets(c)
	sets = sets[slices.IndexFunc(sets, func(set *gpu.Kernels) bool { return set.Name == initial.device.Kernels[0] }):]
	for _, set := range t.candidateSets(sets) {
		request.Sets = append(request.Sets, set.Name)
	}
	if err := initial.Close(); err != nil { // which leaves the device's memory to the others
		return running{}, err
	}

	notices := initial.notices
	found, err := t.runTuner(c, request)
	if err != nil {
		notices = append(notices, "tuning stopped: "+firstLine(err))
	}
	if found.Kernels == "" {
		found.Kernels = request.Sets[0]
	}
	if !errors.Is(err, gpu.ErrUnavailable) {
		tuningKey(c, t.candidateSets(sets), spec).Store(found)
	}
	if found.Tried > 1 {
		notices = append(notices, fmt.Sprintf("timed %d variants of the kernels, for this and later runs: a step takes %.3g ms, where the default takes %.3g",
			found.Tried, found.Best.Seconds()*1000, found.Usual.Seconds()*1000))
	}
	opened, err := t.openFirst(c, sets, spec, &found)
	opened.notices = append(notices, opened.notices...)
	return opened, err
}

// runTuner returns the best that was found, also if a later variant crashed.
func (t Target) runTuner(c candidate, r tuneRequest) (found tuning, err error) {
	var process *child.Process
	if t.isolates(c) {
		process, _ = child.Start() // without one, the variants can only be timed here
	}
	if process == nil {
		err := r.run(*c.gpu, func(best tuning) { found = best })
		return found, err
	}
	defer process.Stop()
	for reply, failure := range tuneTask.Run(process, r, 2*child.Timeout()) {
		if failure != nil {
			return found, fmt.Errorf("the driver %s %s", c.Driver, failure.What)
		}
		if found = reply.Best; reply.Err != nil {
			return found, reply.Err
		}
		storeVerdict[*gpu.PlainError](modulesKey(c, found.Modules), nil) // a child has survived them
	}
	return found, nil
}

// tuneRequest times the default variant of each set, and then the best set's other choices, one at a time.
type tuneRequest struct {
	deviceRequest
	Sets  []string
	Spec  engine.Spec
	Limit time.Duration
}

type tuneReply struct {
	Best tuning
	Err  *gpu.PlainError
}

var tuneTask = child.NewTask("tune", func(r tuneRequest, send func(tuneReply)) {
	var found tuning
	device, err := r.device()
	if err == nil {
		err = r.run(device, func(best tuning) {
			found = best
			send(tuneReply{Best: best})
		})
	}
	if err != nil {
		send(tuneReply{found, gpu.Plain(err)})
	}
})

// run reports the best so far after each variant.
func (r tuneRequest) run(device gpu.Device, report func(tuning)) error {
	input, deadline := newCheckInput(r.Spec), time.Now().Add(r.Limit)
	var best tuning
	var bestVariant gpu.Variant
	try := func(set string, settings gpu.Settings) error {
		if best.Tried > 0 && time.Until(deadline) < 2*best.Best {
			return nil
		}
		v, err := device.Variant(set, r.Spec, settings)
		var took time.Duration
		if err == nil {
			took, err = timeVariant(device, v, input, best.Best, deadline)
		}
		if best.Tried == 0 && err != nil || errors.Is(err, gpu.ErrFault) {
			return err
		}
		if best.Tried++; err == nil && (best.Tried == 1 || float64(took) < (1-minGain)*float64(best.Best)) {
			bestVariant, best = v, tuning{set, settings, best.Tried, cmp.Or(best.Usual, took), took, v.ModuleNames()}
		}
		report(best) // a variant that the device refuses is simply not the best
		return nil
	}

	for _, set := range r.Sets {
		if err := try(set, nil); err != nil {
			return err
		}
	}
	for _, name := range gpu.ChoiceNames {
		for _, value := range bestVariant.OtherValues(name) {
			if err := try(best.Kernels, best.Settings.With(name, value)); err != nil {
				return err
			}
		}
	}
	return nil
}

// timeVariant is a variable so that tests of the choice need not depend on a clock.
var timeVariant = measureVariant

// measureVariant returns the time of a training step. bestStep is 0 for the first variant.
func measureVariant(device gpu.Device, v gpu.Variant, input checkInput, bestStep time.Duration, deadline time.Time) (took time.Duration, err error) {
	e, err := gpu.New(device, v)
	if err != nil {
		return 0, err
	}
	defer func() { err = cmp.Or(err, e.Close()) }()
	err = e.Write(engine.Params, input.params)
	sample := func(steps int) time.Duration {
		began := time.Now()
		for range steps {
			e.Backward(input.batch, 1)
			e.Update(engine.Optimizer{Decay: 0.95, Clip: 5}) // at a learning rate of 0, every step does the same work
		}
		_, lossErr := e.Losses(nil)
		err = cmp.Or(err, lossErr)
		return max(time.Since(began)/time.Duration(steps), 1)
	}
	took = sample(1) // which may include the end of a build
	steps := func() int { return int(min(sampleTime/took+1, engine.MaxQueued)) }
	for began := time.Now(); bestStep == 0 && took < warmUpTime && time.Since(began) < warmUpTime && err == nil; {
		took = min(took, sample(steps()))
	}
	for i := 0; i < tuneSamples && err == nil && (i == 0 && took < time.Second || time.Until(deadline) > took); i++ {
		if took = min(took, sample(steps())); bestStep > 0 && float64(took) > earlyStopFactor*float64(bestStep) {
			break
		}
	}
	return took, err
}
