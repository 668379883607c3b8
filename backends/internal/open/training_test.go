package open_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/open"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/train"
	"github.com/charrnn/charrnn/train/bench"
)

// These tests of package train are here because only this package's tests can make a fake device.

// smallJob trains the model of small for 12 steps, and saves after every 5.
func smallJob(t *testing.T, target backends.Target) train.Job {
	t.Helper()
	words, random := []string{"the ", "cat ", "hat ", "teach\n"}, rand.New(rand.NewPCG(1, 2))
	var text []byte
	for len(text) < 4000 {
		text = append(text, words[random.IntN(len(words))]...)
	}
	o := train.Defaults()
	o.Data, o.CheckpointDir = filepath.Join(t.TempDir(), "input.txt"), t.TempDir()
	must(t, os.WriteFile(o.Data, text, 0o600))
	o.RNNSize, o.BatchSize, o.SeqLength = small.Model.Hidden, small.Rows, small.Steps
	o.Dropout, o.Seed, o.MaxIters, o.EvalValEvery = float64(small.Dropout), int64(small.Seed), 12, 5
	return train.Job{Options: o, Target: target}
}

// saved returns a function that loads the last checkpoint of a run that must succeed.
func saved(t *testing.T) func(train.Result, error) *checkpoints.Checkpoint {
	return func(result train.Result, err error) *checkpoints.Checkpoint {
		t.Helper()
		must(t, err)
		c, err := checkpoints.Load(result.Latest)
		must(t, err)
		return c
	}
}

func finish(t *testing.T, job train.Job) *checkpoints.Checkpoint {
	t.Helper()
	return saved(t)(job.Run(t.Context()))
}

func keepNotices(job *train.Job) *[]string {
	var notices []string
	job.Report = func(e train.Event) {
		if e.Kind == train.Notice {
			notices = append(notices, e.Message)
		}
	}
	return &notices
}

func TestChoosingADeviceDoesNotChangeTheRun(t *testing.T) {
	plugIn(t, newCard("card"))
	open.UseStepTimes(t, func(d backends.Device) time.Duration { return time.Duration(1 - d.GPUID) })
	job := smallJob(t, backends.Target{})
	notices := keepNotices(&job)
	got, want := finish(t, job), finish(t, smallJob(t, onCPU))
	wantText(t, *notices, "chose opencl 0 (card)")
	if got.Run.Device != "card" || !slices.Equal(got.Params, want.Params) {
		t.Errorf("the run on %s has losses %v, want %v", got.Run.Device, got.Run.TrainLosses, want.Run.TrainLosses)
	}
}

func TestALostDeviceNamesTheLastGoodCheckpoint(t *testing.T) {
	// These lose it before a step, a validation and a save.
	for _, after := range []train.Event{
		{Kind: train.Saved, Step: 5}, {Kind: train.Stepped, Step: 10}, {Kind: train.Validated, Step: 10},
	} {
		card := newCard("card")
		plugIn(t, card)
		job, last := smallJob(t, onOpenCL), "none"
		job.Report = func(e train.Event) {
			if e.Kind == train.Saved {
				last = e.Path
			}
			card.lost = card.lost || e.Kind == after.Kind && e.Step == after.Step
		}
		result, err := job.Run(t.Context())
		wantText(t, err, errLost.Error(), "the last good checkpoint is "+last)
		if c := saved(t)(result, nil); c.Run.Step != 5 {
			t.Errorf("the latest checkpoint is of step %d", c.Run.Step)
		}
	}
}

func TestResumingReturnsToTheDevice(t *testing.T) {
	plugIn(t, newCard("first"), newCard("second"))
	job := smallJob(t, backends.Target{GPUID: new(1)})
	first, err := job.Run(t.Context())
	must(t, err)
	job.Target, job.Options.MaxIters = backends.Target{}, 13
	notices := keepNotices(&job)
	if run := saved(t)(job.Resume(t.Context(), first.Latest)).Run; run.Device != "second" || len(*notices) > 0 {
		t.Errorf("resumed on %s with notices %q", run.Device, *notices)
	}

	plugIn(t, newCard("first"), newCard("replacement"))
	job.Options.MaxIters = 14
	saved(t)(job.Resume(t.Context(), first.Latest))
	wantText(t, *notices, "this run was on opencl 1 (second), which is no longer there", "chose ")
}

func TestBenchGoesOnPastAFailure(t *testing.T) {
	broken := newCard("broken")
	broken.buildErr = errors.New("CL_BUILD_PROGRAM_FAILURE")
	plugIn(t, broken, newCard("sound"))
	job := bench.Job{Options: smallJob(t, onCPU).Options, Given: []string{"precision"}, Steps: 3, Profile: true}
	timings, err := job.Run(t.Context())
	if !errors.Is(err, broken.buildErr) || len(timings) != 2 {
		t.Fatalf("got %v and %v", timings, err)
	}
	want := bench.Kernel{Kernel: "recur_forward", Launches: 2, Ms: 2}
	for _, timing := range timings {
		if slices.Contains(timing.Profile, want) != (timing.Backend == "opencl") {
			t.Errorf("the profile of %s is %v; only the card's should have %v", timing.Backend, timing.Profile, want)
		}
	}
}

func TestABudgetChoosesItsDeviceOnce(t *testing.T) {
	card := newCard("card")
	plugIn(t, card)
	timings := 0
	open.UseStepTimes(t, func(d backends.Device) time.Duration {
		timings++
		return time.Duration(1 - d.GPUID)
	})
	job := smallJob(t, backends.Target{})
	job.Budget = 5 * time.Second
	job.Given = strings.Fields("rnn_size batch_size seq_length shuffle optim dropout grad_norm precision")
	notices := keepNotices(&job)
	c := finish(t, job)
	if c.Run.Device != "card" || timings != 2 || strings.Count(strings.Join(*notices, ""), "chose ") != 1 {
		t.Errorf("the run was on %s after %d timings, with notices %q", c.Run.Device, timings, *notices)
	}
}
