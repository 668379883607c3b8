package train

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/checkpoints/folder"
	"github.com/charrnn/charrnn/model"
	"github.com/charrnn/charrnn/train/internal/stepper"
)

// wantNotices checks that there is one notice for each part, in order.
func wantNotices(t *testing.T, notices []Event, parts ...string) {
	t.Helper()
	says := func(e Event, part string) bool { return strings.Contains(e.Message, part) }
	if !slices.EqualFunc(notices, parts, says) {
		t.Errorf("got notices %+v, want %q", notices, parts)
	}
}

func TestOneSpikeIsSurvived(t *testing.T) {
	job := smallJob(t)
	job.Options.AccurateGPUTiming = true
	var device *stepper.Stepper
	var sound []float32
	job.Report = func(e Event) {
		switch {
		case e.Kind == Stepped && e.Step == 10:
			sound, _ = device.Read(session.Params)
			spiked := slices.Clone(sound)
			spiked[len(spiked)-1] += 1000 // This is the last symbol's bias.
			must(t, device.Write(session.Params, spiked))
		case e.Kind == Stepped && e.Step == 11:
			must(t, device.Write(session.Params, sound))
		}
	}
	r := planned(t, job)
	device = r.stepper
	result, err := r.train(t.Context())
	must(t, err)
	losses := load(t, result.Latest).Run.TrainLosses
	if losses[10] < 100*losses[0] || losses[29] > losses[0] {
		t.Errorf("the losses are %v", losses)
	}
}

func TestNoCellSavesAfterAHugeRate(t *testing.T) {
	for _, cell := range []model.Cell{model.LSTM, model.GRU, model.RNN} {
		for _, valFrac := range []float64{0, 0.25} {
			job := smallJob(t)
			o := &job.Options
			o.Model, o.ValFrac, o.LearningRate, o.EvalValEvery = cell, valFrac, 1e30, 1
			result, err := job.Run(t.Context())
			wantError(t, err, "diverged", "no checkpoint was saved")
			if result.Latest != "" {
				t.Errorf("%s with -val_frac %v saved %s", cell, valFrac, result.Latest)
			}
		}
	}
}

func TestMemoryForSavingCounts(t *testing.T) {
	job := smallJob(t)
	job.Options.RNNSize, job.Options.MaxIters = 300, 1
	// The engine holds about five copies of the parameters, and a save two more.
	params := uint64(4 * job.Options.Config(12).Layout().Size)
	defer func(was func() uint64) { freeMemory = was }(freeMemory)

	freeMemory = func() uint64 { return 6 * params }
	job.Options.CheckpointDir = filepath.Join(t.TempDir(), "cv")
	_, err := job.Run(t.Context())
	wantError(t, err, "8.4 MiB of it for saving, but 25 MiB is available", "-rnn_size")
	if _, err := os.Stat(job.Options.CheckpointDir); err == nil {
		t.Error("a refused run made its folder")
	}
	freeMemory = func() uint64 { return 10 * params }
	finish(t, job)
}

func TestOnlyLeftoversAreSweptAway(t *testing.T) {
	job := smallJob(t)
	dir, longAgo := job.Options.CheckpointDir, time.Now().Add(-time.Hour)
	files := []struct {
		name       string
		old, stays bool
	}{
		{".saving-ABC", false, false},
		{".lm_a.safetensors.lock", true, false},
		{".lm_b.safetensors.lock", false, true},
		{".mine.lock", true, true},
		{"saving-notes.txt", true, true},
	}
	for _, file := range files {
		must(t, os.WriteFile(filepath.Join(dir, file.name), nil, 0o600))
		if file.old {
			must(t, os.Chtimes(filepath.Join(dir, file.name), longAgo, longAgo))
		}
	}
	finish(t, job)
	for _, file := range files {
		if _, err := os.Stat(filepath.Join(dir, file.name)); (err == nil) != file.stays {
			t.Errorf("%+v: %v", file, err)
		}
	}
}

func TestASaveOutlivesItsFolder(t *testing.T) {
	job := smallJob(t)
	job.Report = func(e Event) {
		if e.Kind == Started {
			must(t, os.Remove(job.Options.CheckpointDir))
		}
	}
	finish(t, job)
}

// Each run that starts sweeps away the file that the first is saving.
func TestRunsShareAFolder(t *testing.T) {
	first := smallJob(t)
	first.Options.EvalValEvery, first.Options.MaxIters = 1, 100
	later := first
	later.Options.Keep, later.Options.MaxIters = 1, 3

	var others sync.WaitGroup
	first.Report = func(e Event) {
		if e.Kind == Saved && e.Step%10 == 0 {
			others.Go(func() {
				if _, err := later.Run(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
	}
	result, err := first.Run(t.Context())
	others.Wait()
	must(t, err)
	entries, err := folder.Entries(first.Options.CheckpointDir)
	must(t, err)
	id := load(t, result.Latest).Run.ID
	kept := slices.DeleteFunc(entries, func(e folder.Entry) bool { return e.RunID != id })
	if len(kept) != 100 {
		t.Errorf("%d of the first run's 100 checkpoints are left", len(kept))
	}
}

func TestRunsThatStartTogetherSayWhichTheFolderStandsFor(t *testing.T) {
	older := smallJob(t)
	newer := older
	olderNotices, newerNotices := record(&older, Notice), record(&newer, Notice)
	first, second := planned(t, older), planned(t, newer)
	second.state.Started = first.state.Started.Add(time.Second) // The clock may be too coarse to tell.

	want, err := second.train(t.Context())
	must(t, err)
	_, err = first.train(t.Context())
	must(t, err)
	if got, err := checkpoints.Latest(older.Options.CheckpointDir); err != nil || got != want.Latest {
		t.Errorf("the folder stands for %s (%v), want %s", got, err, want.Latest)
	}
	wantNotices(t, *olderNotices, "also holds a newer run")
	wantNotices(t, *newerNotices)
}

func TestARunOutlivesItsDeviceAndPrecision(t *testing.T) {
	job := smallJob(t)
	c, path := finish(t, job), filepath.Join(t.TempDir(), "moved.safetensors")
	c.Run.Options = bytes.Replace(c.Run.Options, []byte("fp32"), []byte("tf32"), 1)
	c.Run.Backend, c.Run.GPUID, c.Run.Device = "cuda", 99, "a sold card"
	must(t, checkpoints.Save(path, c))

	job.Options.MaxIters++
	notices := record(&job, Notice)
	result, err := job.Resume(t.Context(), path)
	must(t, err)
	wantNotices(t, *notices, "goes on with fp32")
	if recorded, err := Recorded(load(t, result.Latest)); err != nil || recorded.Precision != "fp32" {
		t.Errorf("recorded %+v (%v)", recorded, err)
	}

	job.Target, *notices = backends.Target{}, nil
	p, err := job.newPlanner()
	must(t, err)
	p.from = c
	p.returnToDevice(Defaults())
	wantNotices(t, *notices, "no longer there")
}

func TestValidationIsBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("scores millions of symbols")
	}
	job := smallJob(t)
	o := &job.Options
	o.Model, o.RNNSize, o.NumLayers, o.BatchSize, o.SeqLength = model.RNN, 1, 1, 50, 50
	o.TrainFrac, o.ValFrac, o.MaxIters = 0.25, 0.75, 1
	o.Data = writeText(t, someWords, 1600*50*50)
	progress := record(&job, Validating)
	c := finish(t, job)
	r := planned(t, job)
	defer r.stepper.Close()
	must(t, r.stepper.Write(session.Params, c.Params))
	want, _, err := r.stepper.Score(t.Context(), r.stepper.Splits.Val, 1000, func(float64) {})
	must(t, err)
	summary := strings.Join(r.plan.Summary, "\n")
	isSaid := strings.Contains(summary, "1200 validation") && strings.Contains(summary, "first 1000")
	if valLoss(t, c) != want || !isSaid {
		t.Errorf("the loss is %v, and that of 1000 batches %v, in the plan\n%s", valLoss(t, c), want, summary)
	}
	rises := slices.IsSortedFunc(*progress, func(a, b Event) int { return cmp.Compare(a.Done, b.Done) })
	if !rises || (*progress)[len(*progress)-1].Done != 1 {
		t.Errorf("the progress was %v", *progress)
	}
}
