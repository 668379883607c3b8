package open

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/charrnn/charrnn/backends/internal/cache"
	"github.com/charrnn/charrnn/backends/internal/child"
	"github.com/charrnn/charrnn/backends/internal/drivers"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// The values of Target.Variant other than settings.
const (
	defaultVariant = "default"
	retuneVariant  = "tune"
)

// tuneLimit is how long one run may time variants, without the time to compile them. Tests set it to 0, for no tuning.
var tuneLimit = 2500 * time.Millisecond

const (
	// With compiling, a run's tuning may take this many times tuneLimit.
	overallFactor = 4
	// retuneLimit replaces tuneLimit for -variant tune, which has no overall limit.
	retuneLimit = 10 * time.Minute
)

// tuning is the fastest variant that has been found for some work.
type tuning struct {
	Kernels     string
	Settings    gpu.Settings
	Usual, Best time.Duration // a step, with the default variant and with this one
	Modules     []string      // This variant has run with these.
	Tried       []string      // the variants that have been timed, or refused
	CutShort    bool          // whether others are left for a later run
}

// candidateSets lists the kernel sets to time: the first of sets and, for precision auto, the first of
// each other precision.
func (t Request) candidateSets(sets []*gpu.Kernels) []*gpu.Kernels {
	return slices.CompactFunc(slices.Clone(sets), func(a, b *gpu.Kernels) bool {
		return a.Precision == b.Precision || t.Precision != "auto"
	})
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
func (t Request) tunes(spec engine.Spec) bool {
	return tuneLimit > 0 && spec.Training && (t.Variant == "" || t.Variant == retuneVariant) && t.Group.Size() == 1
}

// untuned is a device whose variants are still to be timed, for the first of sets.
type untuned struct {
	candidate
	sets    []*gpu.Kernels
	earlier tuning // what other runs have found, if they were cut short
}

// tune times more variants, and replaces an engine with the fastest one that passes the check.
func (t Request) tune(initial Running, spec engine.Spec) (Running, error) {
	c := *initial.untuned
	request := tuneRequest{deviceRequest: deviceRequest{c.Backend, c.GPUID}, Spec: spec}
	request.Limit, request.Overall = tuneLimit, overallFactor*tuneLimit
	if t.Variant == retuneVariant {
		request.Limit, request.Overall = retuneLimit, 0
	}
	sets := c.sets
	request.Earlier = c.earlier
	for _, set := range t.candidateSets(sets) {
		request.Sets = append(request.Sets, set.Name)
	}
	if err := initial.Close(); err != nil { // The other variants need the device's memory.
		return Running{}, err
	}

	notices := initial.Notices
	found, err := t.runTuner(c.candidate, request)
	if err != nil {
		// The next run would meet the same fault. After a time-out it goes on, unless this run has got no further.
		_, passing := errors.AsType[timeoutError](err)
		found.CutShort = passing && (len(found.Tried) > len(c.earlier.Tried) || !c.earlier.CutShort)
		notices = append(notices, "tuning stopped: "+firstLine(err))
	}
	if found.Kernels == "" {
		found.Kernels = request.Sets[0]
	}
	if !errors.Is(err, gpu.ErrUnavailable) {
		tuningKey(c.candidate, t.candidateSets(sets), spec).Store(found)
	}
	if timed := len(found.Tried) - len(c.earlier.Tried); timed > 0 && len(found.Tried) > 1 {
		notice := fmt.Sprintf("timed %d variants of the kernels, for this and later runs: "+
			"a step takes %.3g ms, where the default takes %.3g",
			timed, found.Best.Seconds()*1000, found.Usual.Seconds()*1000)
		if found.CutShort {
			notice += "; the next run will time more, and so may round differently, unless given -variant"
		}
		notices = append(notices, notice)
	}
	opened, err := t.openFirst(c.candidate, sets, spec, &found)
	opened.Notices = append(notices, opened.Notices...)
	return opened, err
}

// timeoutError is a child.Failure that is Passing.
type timeoutError struct{ error }

// runTuner returns the best that was found, also if a later variant crashed.
func (t Request) runTuner(c candidate, r tuneRequest) (found tuning, err error) {
	found = r.Earlier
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
			err := fmt.Errorf("the driver %s %s", c.Driver, failure.What)
			if failure.Passing {
				err = timeoutError{err}
			}
			return found, err
		}
		found = reply.Best
		if reply.Err != nil {
			return found, reply.Err
		}
		drivers.StoreVerdict[*gpu.PlainError](modulesKey(c, found.Modules), nil) // a child has survived them
	}
	return found, nil
}
