package open

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/charrnn/charrnn/backends/internal/child"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/timing"
)

const (
	// A variant is timed for tuneSamples groups of steps, each of which takes at least sampleTime.
	tuneSamples, sampleTime = 4, 4 * time.Millisecond
	// The first one runs for warmUpTime before that, so that the device's clock has risen.
	warmUpTime = 150 * time.Millisecond
	// A variant must beat the best so far by this fraction, which is more than the noise.
	minGain = 0.02
	// Timing stops early for a variant that takes this many times as long as the best.
	earlyStopFactor = 1.3
)

// tuneRequest times the default variant of each set, and then the best set's other choices, one at a time.
type tuneRequest struct {
	deviceRequest
	Sets    []string
	Spec    engine.Spec
	Limit   time.Duration // This leaves out compiling.
	Overall time.Duration // This includes it, and is 0 for no limit.
	Earlier tuning
}

type tuneReply struct {
	Best tuning
	Err  *gpu.PlainError
}

var tuneTask = child.NewTask("tune", func(r tuneRequest, send func(tuneReply)) {
	found := r.Earlier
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

// search is one run's part of a tuning.
type search struct {
	tuneRequest
	gpu      gpu.Device
	input    checkInput
	began    time.Time
	deadline time.Time // Compiling puts it off.
	report   func(tuning)

	best    tuning
	variant gpu.Variant // the best one
	timed   int         // how many others this run has timed
}

// run reports the best so far after each variant.
func (r tuneRequest) run(device gpu.Device, report func(tuning)) error {
	s := search{tuneRequest: r, gpu: device, input: newCheckInput(r.Spec), report: report, best: r.Earlier}
	s.began = timing.Now()
	s.deadline = s.began.Add(r.Limit)
	if err := s.start(); err != nil {
		return err
	}
	for _, set := range r.Sets {
		if err := s.try(set, nil); err != nil {
			return err
		}
	}
	for _, name := range gpu.ChoiceNames {
		for _, value := range s.variant.OtherValues(name) {
			if err := s.try(s.best.Kernels, s.best.Settings.With(name, value)); err != nil {
				return err
			}
		}
	}
	return nil
}

// start times the best of earlier runs again, since the device may have been busier then, or else the default.
func (s *search) start() error {
	set := cmp.Or(s.best.Kernels, s.Sets[0])
	v, err := s.gpu.Variant(set, s.Spec, s.best.Settings)
	if err != nil {
		return err
	}
	took, err := s.time(v, 0)
	if err != nil {
		return err
	}
	if len(s.best.Tried) == 0 {
		s.best.Tried, s.best.Usual = []string{variantName(v)}, took
	}
	s.best.CutShort = false
	s.keep(v, s.best.Settings, took)
	s.report(s.best)
	return nil
}

func variantName(v gpu.Variant) string { return v.Name + " " + v.String() }

// try times a variant that no run has timed, if there is time. Every run times at least one, so a tuning ends.
func (s *search) try(set string, settings gpu.Settings) error {
	v, err := s.gpu.Variant(set, s.Spec, settings)
	if err != nil || slices.Contains(s.best.Tried, variantName(v)) {
		return nil //nolint:nilerr // settings that do not go together are simply not the best
	}
	if s.timed > 0 && s.outOfTime() {
		s.best.CutShort = true
		s.report(s.best)
		return nil
	}
	// It counts as tried from here on, so that a later run does not wait for a variant that hangs.
	s.best.Tried = append(s.best.Tried, variantName(v))
	s.report(s.best)
	took, err := s.time(v, s.best.Best)
	if errors.Is(err, gpu.ErrFault) {
		return err
	}
	s.timed++
	if err == nil && float64(took) < (1-minGain)*float64(s.best.Best) { // nor is a variant that the device refuses
		s.keep(v, settings, took)
	}
	s.report(s.best)
	return nil
}

// outOfTime reports whether either limit rules out another variant. One that has begun is always finished.
func (s *search) outOfTime() bool {
	now := timing.Now()
	return s.deadline.Sub(now) < 2*s.best.Best || s.Overall > 0 && now.Sub(s.began) >= s.Overall
}

func (s *search) keep(v gpu.Variant, settings gpu.Settings, took time.Duration) {
	s.variant = v
	s.best.Kernels, s.best.Settings, s.best.Best, s.best.Modules = v.Name, settings, took, v.ModuleNames()
}

// time compiles a variant, which counts only against the overall limit, and times it.
func (s *search) time(v gpu.Variant, bestStep time.Duration) (time.Duration, error) {
	began := timing.Now()
	err := gpu.Build(s.gpu, v, func(*gpu.Module) {})
	s.deadline = s.deadline.Add(timing.Now().Sub(began))
	if err != nil {
		return 0, err
	}
	return timeVariant(s.gpu, v, s.input, bestStep, s.deadline)
}

// timeVariant is a variable so that tests of the choice need not depend on a clock.
var timeVariant = measureVariant

// measureVariant returns the time of a training step. bestStep is 0 for the first variant.
func measureVariant(
	device gpu.Device, v gpu.Variant, input checkInput, bestStep time.Duration, deadline time.Time,
) (took time.Duration, err error) {
	e, err := gpu.New(device, v)
	if err != nil {
		return 0, err
	}
	defer func() { err = cmp.Or(err, e.Close()) }()
	if err := e.Write(engine.Params, input.params); err != nil {
		return 0, err
	}
	steps, warmUp := trainSteps(e, input.batch), time.Duration(0)
	if bestStep == 0 {
		warmUp = warmUpTime
	}
	took, err = timing.Local.Mean(warmUp, steps) // This time may include the end of a build.
	for i := 0; i < tuneSamples && err == nil; i++ {
		hasTime := i == 0 && took < time.Second || deadline.Sub(timing.Now()) > took
		hopeless := i > 0 && bestStep > 0 && float64(took) > earlyStopFactor*float64(bestStep)
		if !hasTime || hopeless {
			break
		}
		var sample time.Duration
		sample, err = timing.Local.Mean(sampleTime, steps)
		took = min(took, sample)
	}
	return took, err
}
