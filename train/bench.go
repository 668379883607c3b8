package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/timing"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

const (
	// The warm-up lets caches fill and clocks rise, and gives a first estimate of a step's time.
	warmUpTime = 300 * time.Millisecond
	// Unless told how many steps to time, Bench aims at benchTime. It splits them into benchRounds.
	benchTime   = 2 * time.Second
	benchSteps  = 3
	benchRounds = 5
	// A machine is busy if its slowest round takes this many times as long as its fastest, or if
	// the benchmark's threads get less than this share of a core each.
	busySpread, busyShare = 1.3, 0.75
	// A profile is the mean of as many steps as were timed, up to profileSteps.
	profileSteps = 10
)

// BenchOptions says what Bench measures.
type BenchOptions struct {
	Steps   int  // to time after the warm-up; 0 for about two seconds' worth
	Profile bool // whether to go on and time each kernel
}

// Timing is the speed of training on one device.
type Timing struct {
	Device  backends.Device
	Steps   int     // how many were timed
	Seconds float64 // the mean for one step
	// MinSeconds and MaxSeconds are that mean in the fastest and in the slowest round.
	MinSeconds, MaxSeconds float64
	// Busy, if not empty, says why these times are not to be trusted.
	Busy string
	// With a Group, Ranks is its size, and CommSeconds the part of Seconds that this rank spent
	// in exchanges with the others, waiting included.
	Ranks       int
	CommSeconds float64
	// Profile, if asked for, is each kernel's mean part of a step. The cpu back end has none.
	Profile []backends.KernelTime

	// The work, from which rates follow.
	Options        Options // fitted to the corpus, whose source is in Data
	Model          model.Config
	SymbolsPerStep int
	StepsPerEpoch  int
	FLOPsPerStep   float64
}

// Bench times the steps that Run would take, updates included, on each of the targets in place of
// j.Target (whose Group stays), and in its Precision if it has one.
// Without Options.Data it uses random text of tinyshakespeare's size. It saves nothing.
//
// A device that fails does not stop the rest: their timings are returned with its error.
func (j Job) Bench(ctx context.Context, targets []backends.Target, o BenchOptions) ([]Timing, error) {
	j.Options.normalizeItems()
	if err := j.Options.Validate(); err != nil {
		return nil, err
	}
	corpus, err := j.benchCorpus(ctx)
	if err != nil {
		return nil, err
	}
	if err := j.checkRanksAgree(corpus, nil); err != nil {
		return nil, err
	}
	if err := j.fitCorpus(corpus); err != nil {
		return nil, err
	}
	var timings []Timing
	var failures []error
	for i, target := range targets {
		what := cmp.Or(target.Backend, "auto")
		if target.GPUID != nil && *target.GPUID >= 0 {
			what += fmt.Sprint(" ", *target.GPUID)
		}
		what += " in " + cmp.Or(target.Precision, j.Options.Precision)
		timing, err := j.benchOn(ctx, target, corpus, o, func(done float64) {
			j.report(Event{Kind: Benching, Message: what, Done: (float64(i) + done) / float64(len(targets))})
		})
		switch {
		case ctx.Err() != nil:
			return timings, context.Cause(ctx)
		case err == nil:
			timings = append(timings, timing)
		case !slices.ContainsFunc(failures, func(earlier error) bool { return earlier.Error() == err.Error() }):
			failures = append(failures, err) // a fault of the options is the same on every device
		}
	}
	return timings, errors.Join(failures...)
}

func (j Job) benchOn(
	ctx context.Context, target backends.Target, corpus *data.Corpus, o BenchOptions, progress func(done float64),
) (Timing, error) {
	progress(0)
	j.Options.Precision = cmp.Or(target.Precision, j.Options.Precision)
	w, err := openWorker(j.ranks().join(target), &j.Options, corpus, checkpoints.HeldOut{}, false)
	if err != nil {
		return Timing{}, err
	}
	for _, notice := range w.session.Notices() {
		j.notify(notice)
	}
	timing, err := w.bench(ctx, o.Steps, progress)
	timing.Options, timing.Model = j.Options, w.config
	timing.Options.Data = corpus.Source
	if err == nil && o.Profile {
		timing.Profile, err = w.profile(min(timing.Steps, profileSteps))
	}
	return timing, cmp.Or(err, w.session.Close())
}

func (j Job) benchCorpus(ctx context.Context) (*data.Corpus, error) {
	if j.Options.Data == "" && j.Text == "" {
		return synthetic(ctx, uint64(j.Options.Seed), j.Options.Lines)
	}
	return j.loadCorpus(ctx, nil)
}

func (w *worker) bench(ctx context.Context, steps int, progress func(done float64)) (Timing, error) {
	if err := w.session.Write(backends.Params, w.options.initialParams(w.config)); err != nil {
		return Timing{}, err
	}
	device, symbols := w.session.Device(), len(w.batch.Inputs)
	share := timing.CoreShare(max(device.Threads, 1))
	clock, work := w.ranks.clock(ctx), w.timedSteps(ctx)
	stepTime, err := clock.Least(warmUpTime, work)
	if err != nil {
		return Timing{}, err
	}
	if steps <= 0 {
		steps = max(int(benchTime/stepTime), benchSteps)
	}

	t := Timing{
		Device: device, SymbolsPerStep: symbols, StepsPerEpoch: w.splits.Train.Len(),
		FLOPsPerStep: flopsPerSymbol(w.config) * float64(symbols),
	}
	rankRows, before := w.session.Sharing()
	rounds := make([]float64, min(benchRounds, steps))
	for i := range rounds {
		progress(float64(i+1) / float64(len(rounds)+1))
		length := (steps + i) / len(rounds)
		// A round that is too short for the clock is repeated.
		took, err := clock.Mean(0, func(n int) error {
			t.Steps += n * length
			return work(n * length)
		})
		if err != nil {
			return Timing{}, err
		}
		rounds[i] = took.Seconds() / float64(length)
		t.Seconds += took.Seconds() / float64(steps)
	}
	_, after := w.session.Sharing()
	t.Ranks, t.CommSeconds = len(rankRows), (after-before).Seconds()/float64(t.Steps)
	t.MinSeconds, t.MaxSeconds = slices.Min(rounds), slices.Max(rounds)
	t.Busy = t.busy(share)
	return t, nil
}

// busy says why t is not to be trusted, given the share of a core that each of its threads could get.
func (t Timing) busy(coreShare float64) string {
	// Rounds that last a few milliseconds differ on any machine.
	isLong := t.Seconds*float64(t.Steps) >= benchTime.Seconds()/2
	switch spread := t.MaxSeconds / t.MinSeconds; {
	case coreShare < busyShare:
		return fmt.Sprintf("other work, or a quota, took %.0f%% of its cores", 100*(1-coreShare))
	case isLong && spread > busySpread:
		return fmt.Sprintf("its slowest round took %.1f times as long as its fastest", spread)
	}
	return ""
}

// profile returns each kernel's mean time over some steps, which all make the same launches.
func (w *worker) profile(steps int) ([]backends.KernelTime, error) {
	var mean []backends.KernelTime
	for step := 1; step <= steps; step++ {
		optimizer := w.prepare(step)
		kernels, err := w.session.Profile(w.batch, uint64(step), optimizer)
		if err != nil || len(kernels) == 0 {
			return nil, err
		}
		for i := range mean {
			kernels[i].Time += mean[i].Time
		}
		mean = kernels
	}
	for i := range mean {
		mean[i].Time /= time.Duration(steps)
	}
	return mean, nil
}

// flopsPerWeight is a multiplication and an addition in each of three matmuls: the output, the
// input's gradient and the weight's.
const flopsPerWeight = 6

// flopsPerSymbol leaves out the first layer's input, which is a lookup.
func flopsPerSymbol(config model.Config) float64 {
	layout := config.Layout()
	weights := layout.DecoderWeight.Len() - layout.Layers[0].WeightIH.Len()
	for _, layer := range layout.Layers {
		weights += layer.WeightIH.Len() + layer.WeightHH.Len()
	}
	return flopsPerWeight * float64(weights)
}
