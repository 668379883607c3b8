package open_test

import (
	"math"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/testenv"
	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/model"
	"github.com/charrnn/charrnn/sample"
)

func needOpenCL(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("building kernels takes seconds")
	}
	_, err := onOpenCL.Devices()
	testenv.Need(t, err == nil, "an OpenCL device, such as PoCL's")
}

func wantClose(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-3) {
		t.Errorf("%s is %v, and on the CPU %v", what, got, want)
	}
}

func wantSameLosses(t *testing.T, got, want *checkpoints.Checkpoint) {
	t.Helper()
	if len(got.Run.TrainLosses) != 30 {
		t.Fatalf("there are %d losses", len(got.Run.TrainLosses))
	}
	for i, loss := range want.Run.TrainLosses {
		wantClose(t, "a training loss", float64(got.Run.TrainLosses[i]), float64(loss))
	}
	for i, validation := range want.Run.Validations {
		wantClose(t, "a validation loss", got.Run.Validations[i].Loss, validation.Loss)
	}
}

func TestThirtyStepsOnOpenCLMatchTheCPU(t *testing.T) {
	needOpenCL(t)
	for _, c := range []struct {
		cell    model.Cell
		hidden  int
		dropout float64
	}{{model.LSTM, 128, 0}, {model.LSTM, 128, 0.5}, {model.GRU, 136, 0.2}, {model.RNN, 40, 0.2}} {
		var runs []*checkpoints.Checkpoint
		for _, target := range []backends.Target{onOpenCL, onCPU} {
			job := smallJob(t, target)
			o := &job.Options
			o.Model, o.RNNSize, o.Dropout = c.cell, c.hidden, c.dropout
			o.BatchSize, o.SeqLength, o.MaxIters, o.EvalValEvery = 8, 10, 30, 15
			runs = append(runs, finish(t, job))
		}
		wantSameLosses(t, runs[0], runs[1])
	}
}

func TestCheckpointsMoveBetweenOpenCLAndTheCPU(t *testing.T) {
	needOpenCL(t)
	whole := smallJob(t, onCPU)
	whole.Options.MaxIters = 30
	want := finish(t, whole)
	for _, move := range [][2]backends.Target{{onCPU, onOpenCL}, {onOpenCL, onCPU}} {
		job := smallJob(t, move[0])
		job.Options.MaxIters = 15
		half := finish(t, job)
		job.Target, job.Options.MaxIters = move[1], 30
		got := saved(t)(job.Resume(t.Context(), job.Options.CheckpointDir))
		if half.Run.Backend != move[0].Backend || got.Run.Backend != move[1].Backend {
			t.Errorf("the run moved from %s to %s", half.Run.Backend, got.Run.Backend)
		}
		wantSameLosses(t, got, want)
	}
}

func TestSamplingAndScoringOnOpenCLMatchTheCPU(t *testing.T) {
	needOpenCL(t)
	job := smallJob(t, onCPU)
	job.Options.MaxIters, job.Options.EvalValEvery, job.Options.LearningRate = 100, 100, 0.02
	c := finish(t, job)
	var texts [2]strings.Builder
	var scores, splits [2]float64
	for i, target := range []backends.Target{onOpenCL, onCPU} {
		must(t, sample.Generate(t.Context(), &texts[i], c, target,
			sample.Options{Prime: "the cat", Length: 60, Temperature: 1, Seed: 1}))
		score, err := sample.ScoreText(t.Context(), strings.NewReader(strings.Repeat("the cat hat ", 50)), c, target)
		must(t, err)
		scores[i], job.Target = score.Loss, target
		splits[i], _, err = job.ScoreSplit(t.Context(), c, "val")
		must(t, err)
	}
	if got, want := texts[0].String(), texts[1].String(); got != want || len(got) != 67 {
		t.Errorf("the sample is %q, and on the CPU %q", got, want)
	}
	wantClose(t, "a text's loss", scores[0], scores[1])
	wantClose(t, "a split's loss", splits[0], splits[1])
}

// Depth, width and dropout all magnify rounding, which must not pass for a fault.
func TestTheCheckAcceptsExtremeModelsOnOpenCL(t *testing.T) {
	needOpenCL(t)
	for _, spec := range []session.Spec{
		{Model: model.Config{Cell: model.RNN, Vocab: 65, Hidden: 64, Layers: 30}, Rows: 8, Steps: 3, Dropout: 0.7},
		{Model: model.Config{Cell: model.RNN, Vocab: 65, Hidden: 32, Layers: 60}, Rows: 2, Steps: 3},
		{Model: model.Config{Cell: model.RNN, Vocab: 3, Hidden: 1024, Layers: 2}, Rows: 1, Steps: 3, Dropout: 0.5},
		{Model: model.Config{Cell: model.GRU, Vocab: 3000, Hidden: 100, Layers: 4}, Rows: 4, Steps: 3, Dropout: 0.99},
		{Model: model.Config{Cell: model.LSTM, Vocab: 1, Hidden: 1, Layers: 1}, Rows: 500, Steps: 2, Resets: true},
	} {
		s, err := session.Open(onOpenCL, spec)
		must(t, err)
		must(t, s.Close())
	}
}
