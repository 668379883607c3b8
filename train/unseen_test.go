package train

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
)

// tuned returns a job that starts from the weights in a folder or file, and changes none of them.
func tuned(t *testing.T, from string) Job {
	o := Defaults()
	o.InitFrom, o.CheckpointDir, o.MaxIters, o.LearningRate = from, t.TempDir(), 1, 1e-30
	return Job{Options: o, Target: backends.Target{Backend: "cpu"}}
}

func valLoss(t *testing.T, c *checkpoints.Checkpoint) float64 {
	t.Helper()
	loss, ok := c.ValLoss()
	if !ok {
		t.Fatal("the checkpoint has no validation loss")
	}
	return loss
}

// memorised is a job that learns much of its text by heart, so that a loss on that text would be far too low.
func memorised(t *testing.T) Job {
	job := smallJob(t)
	o := &job.Options
	o.Data = writeText(t, "a b c d e f g h i j k l m n o p", 1600)
	o.RNNSize, o.NumLayers, o.BatchSize, o.SeqLength, o.Dropout = 48, 1, 4, 20, 0
	o.Optim, o.Init, o.Schedule, o.LearningRate, o.MaxEpochs, o.MaxIters = "muon", "scaled", "linear", 0.03, 40, 0
	return job
}

func TestNoChainOfRunsScoresTrainedText(t *testing.T) {
	first := memorised(t)
	parent := finish(t, first)
	want := valLoss(t, parent)
	if trained := parent.Run.TrainLosses[parent.Run.Step-1]; float64(trained) > want/3 {
		t.Fatalf("a training loss of %v is too near the validation loss of %v to show a leak", trained, want)
	}
	text, err := os.ReadFile(first.Options.Data)
	must(t, err)
	moved := filepath.Join(t.TempDir(), "moved.txt")
	must(t, os.WriteFile(moved, text, 0o600))

	from := first.Options.CheckpointDir
	for _, data := range []string{first.Options.Data, "", moved} {
		job := tuned(t, from)
		job.Options.Data = data
		c := finish(t, job)
		if got := valLoss(t, c); !(math.Abs(got-want) < 1e-5) || !IsHeldOut(c) {
			t.Errorf("on the corpus %q, the same weights go from %v to %v (held out: %v)",
				data, want, got, IsHeldOut(c))
		}
		from = job.Options.CheckpointDir
	}

	// The earlier corpora are gone, and a run on other text stands between.
	must(t, os.Remove(moved))
	must(t, os.Remove(first.Options.Data))
	between := tuned(t, from)
	between.Options.Data = writeText(t, someWords, 3000)
	finish(t, between)
	job := tuned(t, between.Options.CheckpointDir)
	job.Text = string(text[:700]) + "o k " + string(text[700:])
	job.Options.Holdout, job.Options.TrainFrac, job.Options.ValFrac = "tail", 0.3, 0.7
	c := finish(t, job)
	loss, symbols, err := job.ScoreSplit(t.Context(), c, "val")
	must(t, err)
	// Of the 1,123 held-out symbols, 300 were held out before.
	if got := valLoss(t, c); got != loss || got < 0.8*want || symbols > 310 || symbols < 250 || !IsHeldOut(c) {
		t.Errorf("the loss is %v, and by ScoreSplit %v over %d symbols; on unseen text it was %v",
			got, loss, symbols, want)
	}
}

func TestARunKeepsWhatItScoresWhenResumed(t *testing.T) {
	first := smallJob(t)
	first.Options.Data = writeText(t, someWords, 3000)
	finish(t, first)
	job := tuned(t, first.Options.CheckpointDir)
	job.Options.Data, job.Options.EvalIters = writeText(t, someWords, 3700), 1
	job.Options.BatchSize, job.Options.SeqLength, job.Options.TrainFrac, job.Options.ValFrac = 1, 10, 0.7, 0.3
	c := finish(t, job)

	job.Options.MaxIters = 2
	result, err := job.Resume(t.Context(), job.Options.CheckpointDir)
	must(t, err)
	// The first batches of the split hold only trained text.
	got, want := valLoss(t, load(t, result.Latest)), valLoss(t, c)
	if got != want || c.Run.HeldOut.Scored[0].From < 2700 {
		t.Errorf("the loss goes from %v to %v, on %v", want, got, c.Run.HeldOut.Scored)
	}
}

func TestAnAncestorWithoutARecordIsNeverForgotten(t *testing.T) {
	job := smallJob(t)
	bare, from := finish(t, job), filepath.Join(t.TempDir(), "bare.safetensors")
	bare.Run = nil
	must(t, checkpoints.Save(from, bare))
	_, err := tuned(t, from).Run(t.Context())
	wantError(t, err, "does not name its corpus")
	for _, data := range []string{job.Options.Data, job.Options.Data, writeText(t, "other words", 2000)} {
		next := tuned(t, from)
		next.Options.Data = data
		if c := finish(t, next); IsHeldOut(c) {
			t.Errorf("a loss of %v is taken to be on unseen text", valLoss(t, c))
		}
		from = next.Options.CheckpointDir
	}
}

func TestAStoredRunPassesOnItsSplit(t *testing.T) {
	corpora := map[string]string{
		"text": "text.txt", "lines": "repeats.txt", "named": "koi8.txt", "guessed": "western.txt",
	}
	for name, corpus := range corpora {
		job := tuned(t, filepath.Join(storedDir, name+".safetensors"))
		job.Options.Data = filepath.Join(storedDir, corpus)
		c, want := finish(t, job), valLoss(t, load(t, job.Options.InitFrom))
		if got := valLoss(t, c); !(math.Abs(got-want) < 1e-4) || !IsHeldOut(c) {
			t.Errorf("%s: the same weights go from %v to %v (held out: %v)", name, want, got, IsHeldOut(c))
		}
	}
	// Such a file has no sketch, so it can tell of its own corpus alone.
	job := tuned(t, filepath.Join(storedDir, "text.safetensors"))
	job.Options.Data = writeText(t, someWords, 2000)
	if IsHeldOut(finish(t, job)) {
		t.Error("a loss on another corpus is taken to be on unseen text")
	}
}

func TestAFolderGrowsInProportionToItsSaves(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many seconds under the race detector")
	}
	job := smallJob(t)
	o := &job.Options
	o.RNNSize, o.NumLayers, o.BatchSize, o.SeqLength = 1, 1, 1, 1
	o.MaxEpochs, o.MaxIters, o.EvalValEvery = 1e6, 16_384, 4096
	saves := record(&job, Saved)
	finish(t, job)
	first, err := os.Stat((*saves)[0].Path)
	must(t, err)
	last, err := os.Stat((*saves)[3].Path)
	must(t, err)
	if last.Size() > first.Size()+200 {
		t.Errorf("a checkpoint grows from %d bytes to %d", first.Size(), last.Size())
	}
}
