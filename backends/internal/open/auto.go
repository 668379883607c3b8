package open

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/cache"
	"github.com/charrnn/charrnn/backends/internal/drivers"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/timing"
)

const (
	// A device is timed for timingBudget or maxTimingRuns, whichever ends first.
	timingBudget  = 250 * time.Millisecond
	maxTimingRuns = 50
	// Timing stops early for a device that takes slowFactor times as long as the fastest so far.
	slowFactor = 4
	// setupAllowance is extra time for the first batch of each length, which has to prepare its kernels.
	setupAllowance = 50 * time.Millisecond
	// No core is this fast, so the CPU is not timed against a GPU that it could not beat even at this speed.
	maxCoreFLOPS = 1e12

	noBestTime = time.Duration(math.MaxInt64 / (2 * slowFactor))
)

// deviceSelector finds the fastest of some devices. It keeps an engine open only for a GPU that is the
// fastest so far.
type deviceSelector struct {
	target Request
	spec   engine.Spec

	bestGPU  Running // has no Engine unless a GPU is the fastest so far
	best     time.Duration
	timed    map[string]bool             // the GPUs, by name
	measured map[cache.Key]time.Duration // each GPU's step time, as measured in this run
	cpuTimed bool
	times    []string
	notices  []string
}

// openFastest times each working GPU against the CPU. If there is none, it just opens the CPU.
func (t Request) openFastest(spec engine.Spec) (Running, error) {
	t.automatic = true
	s := deviceSelector{
		target: t, spec: spec, best: noBestTime, timed: map[string]bool{}, measured: map[cache.Key]time.Duration{},
	}
	for _, backend := range drivers.GPUBackends {
		s.noteMissingGPUs(backend)
		for _, c := range t.localGPUs(backend) {
			if !s.timed[c.Name] {
				s.tryGPU(c)
			}
		}
		if len(s.timed) > 0 {
			s.tryCPU()
			break // a later back end would load every vendor's driver, mostly to list the same cards
		}
	}
	s.cacheSlowGPUs()
	if s.keepBestGPU() {
		s.bestGPU.Notices = append(s.bestGPU.Notices, s.summary(s.bestGPU.Device)...)
		return s.bestGPU, nil
	}
	// The CPU's engine is opened anew, since timing has left its memory in use.
	opened, err := t.openOn(findCPU(), spec)
	opened.Notices = s.summary(opened.Device)
	return opened, err
}

// localGPUs lists a back end's GPUs or, among several ranks, the one that falls to this rank.
func (t Request) localGPUs(backend drivers.Backend) []candidate {
	var gpus []candidate
	for id := range backend.GPUs(false) {
		c, _ := find(backends.Target{Backend: backend.Name, GPUID: &id}) // It has just been listed.
		gpus = append(gpus, c)
	}
	if t.Group.Size() == 1 || len(gpus) == 0 {
		return gpus
	}
	return gpus[t.Group.LocalRank()%len(gpus):][:1]
}

// noteMissingGPUs says why a back end cannot list a GPU that is there. A machine without one needs no notice.
func (s *deviceSelector) noteMissingGPUs(backend drivers.Backend) {
	usable, err := backend.List(false)
	_, driverFailed := errors.AsType[drivers.ListingError](err)
	onlyProcessors := len(usable) > 0 && len(backend.GPUs(false)) == 0
	if driverFailed || errors.Is(err, gpu.ErrUnavailable) || err != nil && onlyProcessors {
		what := backend.Name
		if len(usable) > 0 {
			what = "some " + what + " devices"
		}
		s.skip(what, err)
	}
}

// tryGPU opens and times a GPU, or notes why it cannot be used. If an earlier run found the GPU much too
// slow for a model of about this size, and that time is still far behind, it is not opened.
func (s *deviceSelector) tryGPU(c candidate) {
	key := drivers.VerdictKey("speed", c.Backend, c.gpu.Info, s.target.Precision, bits.Len64(uint64(stepFLOPs(s.spec))))
	if took, known := drivers.LoadVerdict[time.Duration](key); known && took > 0 {
		s.tryCPU()
		if took > slowFactor*s.best {
			s.timed[c.Name] = true
			s.times = append(s.times, describeTime(took, c.Device)+drivers.CachedNote())
			return
		}
	}
	opened, err := s.target.openOn(c, s.spec)
	if err != nil {
		s.skip(c.Device, err)
		return
	}
	if c.Backend != drivers.CUDA { // a CUDA card is likely to win, so it goes first and the CPU's timing can stop early
		s.tryCPU()
	}
	if took, err := s.timeEngine(opened); err == nil {
		s.timed[c.Name] = true
		s.measured[key] = took
	}
}

// cacheSlowGPUs caches the step time of each GPU that was much slower than the best, and 0 for the others.
func (s *deviceSelector) cacheSlowGPUs() {
	for key, took := range s.measured {
		if took <= slowFactor*s.best {
			took = 0
		}
		drivers.StoreVerdict(key, took)
	}
}

func (s *deviceSelector) tryCPU() {
	c := findCPU()
	// One step of a large model can cost the CPU more than all of a short run's other preparations.
	atBest := time.Duration(stepFLOPs(s.spec) / (float64(c.Threads) * maxCoreFLOPS) * float64(time.Second))
	if s.cpuTimed || s.best < atBest {
		return
	}
	s.cpuTimed = true
	if opened, err := s.target.openOn(c, s.spec); err != nil {
		s.skip(c.Device, err)
	} else {
		_, _ = s.timeEngine(opened) // It notes a failure itself.
	}
}

// timeEngine times an engine, and closes whichever one is then not needed.
func (s *deviceSelector) timeEngine(opened Running) (time.Duration, error) {
	took, err := stepTime(opened, s.spec, s.best)
	if err != nil {
		s.skip(opened.Device, err)
	} else {
		s.times = append(s.times, describeTime(took, opened.Device))
	}
	if err == nil && took < s.best {
		s.best = took
		s.closeBestGPU()
		if opened.Device.Backend != drivers.CPU {
			s.bestGPU = opened
			return took, nil
		}
	}
	s.notices = append(s.notices, opened.Notices...)
	_ = opened.Close() // it will not be used, whatever it says
	return took, err
}

func (s *deviceSelector) closeBestGPU() {
	if s.bestGPU.Engine != nil {
		s.notices = append(s.notices, s.bestGPU.Notices...)
		_ = s.bestGPU.Close() // it will not be used, whatever it says
		s.bestGPU = Running{}
	}
}

// keepBestGPU reports whether a GPU was the fastest device, and if so clears its engine for use.
func (s *deviceSelector) keepBestGPU() bool {
	if e, ok := s.bestGPU.Engine.(*gpu.Engine); ok {
		var err error
		if !s.target.Trial { // Nobody sees a trial's results.
			err = e.Clear()
		}
		if err == nil {
			return true
		}
		s.skip(s.bestGPU.Device, err)
		s.closeBestGPU()
	}
	return false
}

func (s *deviceSelector) skip(what any, why error) {
	s.notices = append(s.notices, fmt.Sprintf("not using %v: %v", what, why))
}

func describeTime(took time.Duration, d backends.Device) string {
	return fmt.Sprintf("%.2f ms on %s", took.Seconds()*1000, d)
}

func (s *deviceSelector) summary(winner backends.Device) []string {
	if len(s.times) == 0 || winner.Backend == "" {
		return s.notices
	}
	return append(s.notices, fmt.Sprintf("chose %s: a step takes about %s", winner, strings.Join(s.times, ", ")))
}

// stepTime is a variable so that tests of the choice need not depend on a clock.
var stepTime = measureStep

// measureStep estimates the time of a whole training step. It starts with a short sequence, and lengthens
// it only while there is time, so that a large model does not hold up a slow device. Both noise and
// scaling up from a short sequence can only overestimate, so it returns the minimum. It stops as soon as
// any batch takes slowFactor times bestStep, the fastest device's time so far.
func measureStep(e Running, spec engine.Spec, bestStep time.Duration) (time.Duration, error) {
	params, whole := timingInput(spec)
	if err := e.Write(engine.Params, params); err != nil {
		return 0, err
	}
	minStep, steps, allowance := time.Duration(math.MaxInt64), min(checkSteps, spec.Steps), setupAllowance
	for run, start := 0, timing.Now(); run < 2 || run < maxTimingRuns && timing.Now().Sub(start) < timingBudget; run++ {
		n := steps * spec.Rows
		batch := engine.Batch{Inputs: whole.Inputs[:n], Targets: whole.Targets[:n]}
		took, err := timing.Local.Mean(0, trainSteps(e, batch))
		if err != nil {
			return 0, err
		}
		minStep = min(minStep, took*time.Duration(spec.Steps)/time.Duration(steps))
		if min(took, minStep) > slowFactor*bestStep+allowance {
			break
		}
		allowance = 0
		if took < timingBudget/4 && steps < spec.Steps {
			steps, allowance = min(4*steps, spec.Steps), setupAllowance
		}
	}
	return minStep, nil
}

// timingInput returns parameters and a batch. Zeros can run faster than real weights, but a short pattern cannot.
func timingInput(spec engine.Spec) ([]float32, engine.Batch) {
	const period = 1021
	random := rand.New(rand.NewPCG(3, 4))
	params := make([]float32, spec.Size(engine.Params))
	pattern := params[:min(period, len(params))]
	fillUniform(random, pattern, math.Sqrt(3/float64(spec.Model.Hidden)))
	for part := range slices.Chunk(params, period) {
		copy(part, pattern)
	}
	return params, randomBatch(random, spec)
}

// trainSteps is work to time. At a learning rate of 0, every step does the same.
func trainSteps(e engine.Engine, batch engine.Batch) timing.Work {
	return func(n int) error {
		for step := 1; step <= n; step++ {
			e.Backward(batch, 1)
			e.Update(engine.Optimizer{Decay: 0.95, Clip: 5, Step: 1})
			if step%engine.MaxQueued != 0 && step < n {
				continue
			}
			if _, err := e.Losses(nil); err != nil {
				return err
			}
		}
		return nil
	}
}
