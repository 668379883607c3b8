package train

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/checkpoints/folder"
	"github.com/charrnn/charrnn/train/internal/stepper"
)

// beforeSaves has a function called on the saving goroutine. If it returns an error, the save fails.
func beforeSaves(t *testing.T, hook func(step int) error) {
	t.Cleanup(func() { saveIn = folder.Save })
	saveIn = func(dir, savefile string, c folder.File) (string, error) {
		if err := hook(c.(*checkpoints.Checkpoint).Run.Step); err != nil {
			return "", err
		}
		return folder.Save(dir, savefile, c)
	}
}

// holdSave keeps the save of one step from starting until a later step has been reported, and then ends it with
// a result. It returns the steps of the Saved events.
func holdSave(t *testing.T, job *Job, step, until int, then func() error) *[]int {
	job.Options.EvalValEvery, job.Options.AccurateGPUTiming = step, true
	reached, saved := make(chan struct{}), new([]int)
	job.Report = func(e Event) {
		if e.Kind == Stepped && e.Step == until {
			close(reached)
		}
		if e.Kind == Saved {
			*saved = append(*saved, e.Step)
		}
	}
	beforeSaves(t, func(saving int) error {
		if saving != step {
			return nil
		}
		<-reached
		return then()
	})
	return saved
}

func TestTrainingGoesOnWhileItsStateIsWritten(t *testing.T) {
	job := smallJob(t)
	job.Options.MaxIters, job.Options.EvalValEvery = 10, 10
	want := finish(t, job)

	job.Options.MaxIters, job.Options.CheckpointDir = 30, t.TempDir()
	saved := holdSave(t, &job, 10, 20, func() error { return nil })
	finish(t, job)
	if !slices.Equal(*saved, []int{10, 20, 30}) {
		t.Errorf("the saves were reported as %v", *saved)
	}
	entries, err := folder.Entries(job.Options.CheckpointDir)
	must(t, err)
	wantSameState(t, load(t, entries[0].Path), want)
}

func TestALateFailureToSaveStopsTheRun(t *testing.T) {
	job := smallJob(t)
	saved := holdSave(t, &job, 10, 15, func() error { return errors.New("the disk is full") })
	result, err := job.Run(t.Context())
	wantError(t, err, "the disk is full", "no checkpoint was saved")
	if result.Step > 20 || len(*saved) > 0 {
		t.Errorf("the run went on to step %d, and saved %v", result.Step, *saved)
	}
}

func TestAStopWaitsForBothSaves(t *testing.T) {
	job := smallJob(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	saved := holdSave(t, &job, 10, 15, func() error {
		cancel()
		return nil
	})
	result, err := job.Run(ctx)
	if !errors.Is(err, context.Canceled) || !slices.Equal(*saved, []int{10, result.Step}) {
		t.Fatalf("the run ended at step %d with %v, and saved %v", result.Step, err, *saved)
	}
	if got := load(t, result.Latest).Run.Step; got != result.Step {
		t.Errorf("the latest checkpoint is of step %d", got)
	}
}

// BenchmarkSavingTwiceASecond trains a 2 x 512 LSTM on one thread, in turns with and without saves. It reports how much
// longer the steps take with them. Run it with a core to spare.
func BenchmarkSavingTwiceASecond(b *testing.B) {
	const span = 4 * time.Second
	job := Job{Options: Defaults(), Text: strings.Repeat("to be or not to be ", 10_000)}
	job.Target = backends.Target{Backend: "cpu", Threads: 1}
	o := &job.Options
	o.RNNSize, o.BatchSize, o.SeqLength, o.TrainFrac, o.ValFrac, o.Keep = 512, 10, 10, 1, 0, 1
	stepTime := func(saveEvery time.Duration) float64 {
		ctx, cancel := context.WithCancel(b.Context())
		defer cancel()
		var last Event
		job.Report = func(e Event) {
			if e.Kind == Stepped {
				last = e
			}
			if last.Seconds > span.Seconds() {
				cancel()
			}
		}
		o.CheckpointDir = b.TempDir()
		run := planned(b, job)
		run.saveEvery, run.began = saveEvery, time.Now()
		if _, err := run.train(ctx); !errors.Is(err, context.Canceled) {
			b.Fatal(err)
		}
		return last.Seconds / float64(last.Step)
	}
	var with, without float64
	for b.Loop() {
		without += stepTime(time.Hour)
		with += stepTime(time.Second/2 - stepper.CollectEvery/2) // A save waits for the next poll.
	}
	b.ReportMetric(100*(with/without-1), "%longer")
}
