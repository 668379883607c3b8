package train

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/model"
)

// wantNotices checks that there is one notice for each part, in order.
func wantNotices(t *testing.T, notices []Event, parts ...string) {
	t.Helper()
	if !slices.EqualFunc(notices, parts, func(e Event, part string) bool { return strings.Contains(e.Message, part) }) {
		t.Errorf("got notices %+v, want %q", notices, parts)
	}
}

func TestOneSpikeIsSurvived(t *testing.T) {
	job := smallJob(t)
	job.Options.AccurateGPUTiming = true
	var session *backends.Session
	var sound []float32
	job.Report = func(e Event) {
		switch {
		case e.Kind == Stepped && e.Step == 10:
			sound, _ = session.Read(backends.Params)
			spiked := slices.Clone(sound)
			spiked[len(spiked)-1] += 1000 // the last symbol's bias
			must(t, session.Write(backends.Params, spiked))
		case e.Kind == Stepped && e.Step == 11:
			must(t, session.Write(backends.Params, sound))
		}
	}
	trainer, err := job.start(t.Context())
	must(t, err)
	session = trainer.worker.session
	result, err := trainer.run(t.Context())
	must(t, err)
	if losses := load(t, result.Latest).Run.TrainLosses; losses[10] < 100*losses[0] || losses[29] > losses[0] {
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
	params := uint64(4 * job.Options.config(12).Layout().Size)
	defer func(was func() uint64) { freeMemory = was }(freeMemory)

	freeMemory = func() uint64 { return 6 * params }
	job.Options.CheckpointDir = filepath.Join(t.TempDir(), "cv")
	_, err := job.Run(t.Context())
	wantError(t, err, "8.4 MiB of it for saving, but 25.2 MiB is available", "-rnn_size")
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
	entries, err := checkpoints.Entries(first.Options.CheckpointDir)
	must(t, err)
	id := load(t, result.Latest).Run.ID
	if kept := slices.DeleteFunc(entries, func(e checkpoints.Entry) bool { return e.RunID != id }); len(kept) != 100 {
		t.Errorf("%d of the first run's 100 checkpoints are left", len(kept))
	}
}

func TestRunsThatStartTogetherSayWhichTheFolderStandsFor(t *testing.T) {
	older := smallJob(t)
	newer := older
	olderNotices, newerNotices := record(&older, Notice), record(&newer, Notice)
	first, err := older.start(t.Context())
	must(t, err)
	second, err := newer.start(t.Context())
	must(t, err)
	second.state.Started = first.state.Started.Add(time.Second) // whatever the clock's grain

	want, err := second.run(t.Context())
	must(t, err)
	_, err = first.run(t.Context())
	must(t, err)
	if got, err := checkpoints.Latest(older.Options.CheckpointDir); err != nil || got != want.Latest {
		t.Errorf("the folder stands for %s (%v), want %s", got, err, want.Latest)
	}
	wantNotices(t, *olderNotices, "also holds a newer run")
	wantNotices(t, *newerNotices)
}

func TestARunOutlivesItsDeviceAndPrecision(t *testing.T) {
	job := smallJob(t)
	c := finish(t, job)
	job.Options.Precision = "tf32"
	var err error
	c.Run.Options, err = json.Marshal(job.Options)
	must(t, err)
	c.Run.Backend, c.Run.GPUID, c.Run.Device = "cuda", 99, "a sold card"

	job.Options.MaxIters++
	notices := record(&job, Notice)
	result, err := job.Resume(t.Context(), c)
	must(t, err)
	wantNotices(t, *notices, "goes on with fp32")
	if recorded, err := Recorded(load(t, result.Latest)); err != nil || recorded.Precision != "fp32" {
		t.Errorf("recorded %+v (%v)", recorded, err)
	}

	job.Target, *notices = backends.Target{}, nil
	job.returnToDevice(c.Run)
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
	var notices []Event
	var shares []float64
	job.Report = func(e Event) {
		switch e.Kind {
		case Notice:
			notices = append(notices, e)
		case Validating:
			shares = append(shares, e.Done)
		}
	}
	trainer, err := job.start(t.Context())
	must(t, err)
	_, err = trainer.run(t.Context())
	must(t, err)
	wantNotices(t, notices, "the first 1000 of its 1200 batches")
	if !slices.IsSorted(shares) || !slices.Contains(shares, 1) {
		t.Errorf("the progress was %v", shares)
	}
	inputs, targets := make([]int32, 2500), make([]int32, 2500)
	trainer.worker.splits.Val.Fill(999, inputs, targets)
	if !slices.Equal(trainer.worker.batch.Inputs, inputs) {
		t.Error("the last batch scored was not the thousandth")
	}
}
