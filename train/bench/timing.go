package bench

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/charrnn/charrnn/backends/timing"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/train/internal/stepper"
	"github.com/charrnn/charrnn/train/options"
)

const (
	// The warm-up lets caches fill and clocks rise, and gives a first estimate of a step's time.
	warmUpTime = 300 * time.Millisecond
	// Unless told how many steps to time, a job aims at usualTime. It splits them into rounds.
	usualTime        = 2 * time.Second
	minSteps, rounds = 3, 5
	// A machine is busy if its slowest round takes this many times as long as its fastest, or if
	// the benchmark's threads get less than this share of a core each.
	busySpread, busyShare = 1.3, 0.75
	// A profile is the mean of as many steps as were timed, up to profileSteps.
	profileSteps = 10
	// Each weight takes a multiplication and an addition in three matmuls: for the output and for two gradients.
	flopsPerWeight = 6
)

// Timing is the speed of training on one device, as charrnn bench -json gives it.
type Timing struct {
	Backend      string  `json:"backend"`
	GPUID        int     `json:"gpuid"`
	Device       string  `json:"device"`
	Precision    string  `json:"precision"`
	MsPerBatch   float64 `json:"ms_per_batch"`
	MsMin        float64 `json:"ms_min"` // It is the mean in the fastest round.
	MsMax        float64 `json:"ms_max"`
	Busy         string  `json:"busy,omitempty"` // It says why these times are not to be trusted.
	EpochsPerSec float64 `json:"epochs_per_sec"`
	CharsPerSec  float64 `json:"chars_per_sec"`
	GFLOPS       float64 `json:"gflops"`
	Kernels      string  `json:"kernels"`
	Variant      string  `json:"variant,omitempty"`
	Threads      int     `json:"threads"` // It is 0 except for the cpu back end.

	// Two people must have these in common for their figures to compare.
	Model           string  `json:"model"`
	RNNSize         int     `json:"rnn_size"`
	NumLayers       int     `json:"num_layers"`
	VocabSize       int     `json:"vocab_size"`
	BatchSize       int     `json:"batch_size"`
	SeqLength       int     `json:"seq_length"`
	Optim           string  `json:"optim"`
	Dropout         float64 `json:"dropout"`
	Corpus          string  `json:"corpus"` // It lacks its folder, which is private.
	BatchesPerEpoch int     `json:"batches_per_epoch"`

	Driver string `json:"driver"`
	Family string `json:"family,omitempty"`
	// Under a launcher, CommMs is the part of a step that this rank spent on exchanges, waiting included.
	Ranks  int     `json:"ranks,omitempty"`
	CommMs float64 `json:"comm_ms_per_batch,omitempty"`

	Profile []Kernel `json:"profile,omitempty"` // The cpu back end has none.
}

// Kernel is one kernel's mean part of a step.
type Kernel struct {
	Kernel   string  `json:"kernel"`
	Launches int     `json:"launches"`
	Ms       float64 `json:"ms"`
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func (j Job) time(
	ctx context.Context, setup stepper.Setup, o options.Options, progress func(done float64),
) (t Timing, err error) {
	progress(0)
	s, err := setup.Open(o)
	if err != nil {
		return t, err
	}
	defer func() { err = cmp.Or(err, s.Close()) }()
	t = describe(s, o, setup.Corpus)
	coreShare := timing.CoreShare(max(t.Threads, 1))
	clock, work := setup.Ranks().Clock(ctx), s.TimedSteps(ctx)
	stepTime, err := s.TimeStep(ctx, warmUpTime)
	if err != nil {
		return t, err
	}

	steps, taken := cmp.Or(j.Steps, max(int(usualTime/stepTime), minSteps)), 0
	rankRows, commBefore := s.Sharing()
	means := make([]float64, min(rounds, steps))
	for i := range means {
		progress(float64(i+1) / float64(len(means)+1))
		length := (steps + i) / len(means)
		// A round that is too short for the clock is repeated.
		took, err := clock.Mean(0, func(n int) error {
			taken += n * length
			return work(n * length)
		})
		if err != nil {
			return t, err
		}
		means[i] = milliseconds(took) / float64(length)
		t.MsPerBatch += milliseconds(took) / float64(steps)
	}
	_, commAfter := s.Sharing()
	t.Ranks, t.CommMs = len(rankRows), milliseconds(commAfter-commBefore)/float64(taken)
	t.MsMin, t.MsMax = slices.Min(means), slices.Max(means)
	t.Busy = t.busy(taken, coreShare)
	t.EpochsPerSec = 1000 / (t.MsPerBatch * float64(t.BatchesPerEpoch))
	t.CharsPerSec = 1000 * float64(o.BatchSize*o.SeqLength) / t.MsPerBatch
	t.GFLOPS = flopsPerWeight * stepper.MatmulWeights(s.Model) * t.CharsPerSec / 1e9
	if j.Profile {
		t.Profile, err = profile(s, min(taken, profileSteps))
	}
	return t, err
}

// describe returns a Timing with the device and the work.
func describe(s *stepper.Stepper, o options.Options, text *corpus.Corpus) Timing {
	d := s.Device()
	t := Timing{
		Backend: d.Backend, GPUID: d.GPUID, Device: d.Name, Driver: d.Driver, Family: d.Family, Threads: d.Threads,
		Precision: d.Precisions[0], Kernels: strings.Join(d.Kernels, " "), Variant: d.Variant,
		Model: string(o.Model), RNNSize: o.RNNSize, NumLayers: o.NumLayers, VocabSize: s.Model.Vocab,
		BatchSize: o.BatchSize, SeqLength: o.SeqLength, Optim: o.Optim, Dropout: o.Dropout,
		Corpus: "random text the size of tinyshakespeare", BatchesPerEpoch: s.Splits.Train.Len(),
	}
	if o.Data != "" {
		t.Corpus = filepath.Base(corpus.Describe(text.Source))
	}
	if o.IsList() {
		t.Corpus += ", read as a list"
	}
	return t
}

// busy says why the times of some steps are not to be trusted, given the share of a core that each thread could get.
func (t Timing) busy(steps int, coreShare float64) string {
	// Rounds that last a few milliseconds differ on any machine.
	isLong := t.MsPerBatch*float64(steps) >= milliseconds(usualTime)/2
	spread := t.MsMax / t.MsMin
	switch {
	case coreShare < busyShare:
		return fmt.Sprintf("other work, or a quota, took %.0f%% of its cores", 100*(1-coreShare))
	case isLong && spread > busySpread:
		return fmt.Sprintf("its slowest round took %.1f times as long as its fastest", spread)
	}
	return ""
}

// profile returns each kernel's mean time over some steps, which all make the same launches.
func profile(s *stepper.Stepper, steps int) (mean []Kernel, err error) {
	for step := 1; step <= steps; step++ {
		kernels, err := s.ProfileStep(step)
		if err != nil {
			return nil, err
		}
		for i, k := range kernels {
			if step == 1 {
				mean = append(mean, Kernel{Kernel: k.Kernel, Launches: k.Launches})
			}
			mean[i].Ms += milliseconds(k.Time) / float64(steps)
		}
	}
	return mean, nil
}
