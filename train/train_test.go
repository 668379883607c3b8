package train

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/checkpoints/folder"
	"github.com/charrnn/charrnn/model"
)

// writeText writes a corpus of random words and returns its path.
func writeText(t *testing.T, words string, size int) string {
	t.Helper()
	choices, random := strings.Fields(words), rand.New(rand.NewPCG(1, 2))
	var text []byte
	for len(text) < size {
		text = append(text, choices[random.IntN(len(choices))]+" "...)
	}
	path := filepath.Join(t.TempDir(), "input.txt")
	must(t, os.WriteFile(path, text[:size], 0o600))
	return path
}

const someWords = "the cat sat on a mat and saw ten men"

// smallJob has 9 training batches and 3 for validation, and so crosses epochs and decays its rate.
func smallJob(t *testing.T) Job {
	t.Helper()
	o := Defaults()
	o.Data, o.CheckpointDir = writeText(t, someWords, 12*5*7), t.TempDir()
	o.RNNSize, o.BatchSize, o.SeqLength, o.TrainFrac, o.ValFrac = 9, 5, 7, 0.75, 0.25
	o.Dropout, o.LearningRate, o.LearningRateDecayAfter, o.LearningRateDecay = 0.2, 0.02, 1, 0.8
	o.MaxIters = 30
	return Job{Options: o, Target: backends.Target{Backend: "cpu"}}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func load(t *testing.T, path string) *checkpoints.Checkpoint {
	t.Helper()
	c, err := checkpoints.Load(path)
	must(t, err)
	return c
}

// finish runs a job to its end and returns its last checkpoint.
func finish(t *testing.T, job Job) *checkpoints.Checkpoint {
	t.Helper()
	return load(t, finishAt(t, job))
}

// finishAt runs a job to its end and returns the path of its last checkpoint.
func finishAt(t *testing.T, job Job) string {
	t.Helper()
	result, err := job.Run(t.Context())
	must(t, err)
	return result.Latest
}

// planned returns a job's run before its first step.
func planned(t testing.TB, job Job) *run {
	t.Helper()
	r, err := job.plan(t.Context(), false, "")
	must(t, err)
	return r
}

// near is false for NaN.
func near(a, b, tolerance float64) bool { return math.Abs(a-b) <= tolerance }

// record makes job keep its events of one kind.
func record(job *Job, kind Kind) *[]Event {
	var events []Event
	job.Report = func(e Event) {
		if e.Kind == kind {
			events = append(events, e)
		}
	}
	return &events
}

func wantSameState(t *testing.T, got, want *checkpoints.Checkpoint) {
	t.Helper()
	for name, pair := range map[string][2][]float32{
		"parameters": {got.Params, want.Params},
		"moments":    {got.Run.Moments, want.Run.Moments},
		"carry":      {got.Run.Carry, want.Run.Carry},
		"losses":     {got.Run.TrainLosses, want.Run.TrainLosses},
	} {
		if len(pair[0]) == 0 || !slices.Equal(pair[0], pair[1]) {
			t.Errorf("the %s differ", name)
		}
	}
}

func TestEveryStepIsReportedAndTheLossFalls(t *testing.T) {
	job := smallJob(t)
	steps := record(&job, Stepped)
	losses := finish(t, job).Run.TrainLosses
	if len(*steps) != 30 || losses[29] > losses[0]-0.2 {
		t.Fatalf("%d steps were reported, with losses %v", len(*steps), losses)
	}
	for i, e := range *steps {
		if e.Step != i+1 || e.Epoch != float64(i+1)/9 || e.Loss != float64(losses[i]) {
			t.Errorf("event %d is %+v", i, e)
		}
	}
}

func TestResumingChangesNoBit(t *testing.T) {
	stops := map[string]func(Event) bool{
		"at the start":           func(e Event) bool { return e.Kind == Started },
		"between validations":    func(e Event) bool { return e.Kind == Stepped && e.Step == 13 },
		"before a validation":    func(e Event) bool { return e.Kind == Stepped && e.Step == 20 },
		"after a save":           func(e Event) bool { return e.Kind == Saved },
		"before the last of all": func(e Event) bool { return e.Kind == Stepped && e.Step == 30 },
	}
	for _, cell := range []model.Cell{model.LSTM, model.GRU, model.RNN} {
		job := smallJob(t)
		job.Options.Model, job.Options.EvalValEvery, job.Options.AccurateGPUTiming = cell, 10, true
		want := finish(t, job)
		for name, stop := range stops {
			t.Run(string(cell)+" "+name, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				job.Options.CheckpointDir = t.TempDir()
				job.Report = func(e Event) {
					if stop(e) {
						cancel()
					}
				}
				result, err := job.Run(ctx)
				if !errors.Is(err, context.Canceled) {
					t.Fatalf("a cancelled run returned %v", err)
				}
				stopped := load(t, result.Latest)
				if stopped.Run.Step != result.Step {
					t.Fatalf("stopped at step %d, but saved step %d", result.Step, stopped.Run.Step)
				}
				rest := Job{Options: Defaults(), Target: backends.Target{Threads: 3}}
				result, err = rest.Resume(t.Context(), result.Latest)
				must(t, err)
				got := load(t, result.Latest)
				wantSameState(t, got, want)
				if got.Run.ID != stopped.Run.ID || !slices.Equal(got.Run.Validations, want.Run.Validations) {
					t.Errorf("run %s validated %v, want run %s and %v",
						got.Run.ID, got.Run.Validations, stopped.Run.ID, want.Run.Validations)
				}
			})
		}
	}
}

func TestValidationDisturbsNothing(t *testing.T) {
	job := smallJob(t)
	want := finish(t, job)
	job.Options.EvalValEvery = 4
	got := finish(t, job)
	wantSameState(t, got, want)
	gotLoss, _ := got.ValLoss()
	wantLoss, _ := want.ValLoss()
	loss, symbols, err := job.ScoreSplit(t.Context(), got, "val")
	must(t, err)
	if gotLoss != wantLoss || loss != wantLoss || symbols != 3*5*7 {
		t.Errorf("the last of many validations is %v, a lone one %v, and ScoreSplit %v over %d",
			gotLoss, wantLoss, loss, symbols)
	}
}

func TestResumingRefuses(t *testing.T) {
	job := smallJob(t)
	path := finishAt(t, job)
	for want, change := range map[string]func(*Options){
		"-model":      func(o *Options) { o.Model = model.GRU },
		"-rnn_size":   func(o *Options) { o.RNNSize++ },
		"-num_layers": func(o *Options) { o.NumLayers++ },
		"-batch_size": func(o *Options) { o.BatchSize++ },
		"-seq_length": func(o *Options) { o.SeqLength++ },
		"-val_frac":   func(o *Options) { o.ValFrac = 0 },
		"-train_frac": func(o *Options) { o.TrainFrac = 0.5 },
		"-encoding":   func(o *Options) { o.Encoding = "bytes" },
		"-init_from":  func(o *Options) { o.InitFrom = "cv" },
		"has changed": func(o *Options) { o.Data = writeText(t, someWords, 421) },
		"has moved":   func(o *Options) { o.Data += ".gone" },
	} {
		changed := job
		change(&changed.Options)
		_, err := changed.Resume(t.Context(), path)
		wantError(t, err, want)
	}
	bare := filepath.Join(t.TempDir(), "bare.safetensors")
	must(t, checkpoints.Save(bare, load(t, path).Bare()))
	_, err := job.Resume(t.Context(), bare)
	wantError(t, err, "-init_from")
}

func TestInitFromMapsSymbolsByIdentity(t *testing.T) {
	first := smallJob(t)
	first.Options.Model = model.GRU
	source := finish(t, first)

	job := smallJob(t)
	job.Options.Data = writeText(t, "BIG cat sat! mat", 420)
	job.Options.InitFrom, job.Options.RNNSize = first.Options.CheckpointDir, 100
	job.Options.MaxIters, job.Options.LearningRate = 1, 1e-30 // This rate is too small to move a weight.
	got := finish(t, job)

	want := source.Model
	want.Vocab += len("BIG!")
	if got.Model != want || got.Run.Step != 1 || got.Run.ID == source.Run.ID {
		t.Fatalf("got %+v at step %d, want a new run of %+v", got.Model, got.Run.Step, want)
	}
	// weightsOf gathers the input column, decoder row and decoder bias of a symbol.
	weightsOf := func(c *checkpoints.Checkpoint, symbol rune) (weights []float32) {
		id, _ := c.Vocab.ID(symbol)
		layout := c.Model.Layout()
		for row := range slices.Chunk(layout.Layers[0].WeightIH.In(c.Params), c.Model.Vocab) {
			weights = append(weights, row[id])
		}
		weights = append(weights, layout.DecoderWeight.In(c.Params)[int(id)*c.Model.Hidden:][:c.Model.Hidden]...)
		return append(weights, layout.DecoderBias.In(c.Params)[id])
	}
	for _, symbol := range source.Vocab.Symbols() {
		if !slices.Equal(weightsOf(got, symbol), weightsOf(source, symbol)) {
			t.Errorf("the weights of %q changed", symbol)
		}
	}
	gotTensors := got.Model.Layout().Tensors()
	for i, tensor := range source.Model.Layout().Tensors() {
		sameShape := tensor.Len() == gotTensors[i].Len()
		if sameShape && !slices.Equal(gotTensors[i].In(got.Params), tensor.In(source.Params)) {
			t.Errorf("%s changed", tensor.Name)
		}
	}
}

func TestDivergenceSavesNothingRuined(t *testing.T) {
	for _, valEvery := range []int{1, 1000} {
		job := smallJob(t)
		job.Options.EvalValEvery, job.Options.MaxIters = valEvery, 3
		result, err := job.Run(t.Context())
		must(t, err)
		job.Options.LearningRate, job.Options.MaxIters = 1e30, 30
		after, err := job.Resume(t.Context(), result.Latest)
		wantError(t, err, "diverged", "-learning_rate", result.Latest)
		if after.Latest != result.Latest {
			t.Errorf("%s was saved", after.Latest)
		}
	}
}

func TestSavesByElapsedTimeAndPrunes(t *testing.T) {
	job := smallJob(t)
	job.Options.AccurateGPUTiming, job.Options.MaxIters, job.Options.Keep = true, 5, 2
	saves := record(&job, Saved)
	r := planned(t, job)
	r.saveEvery = 0
	_, err := r.train(t.Context())
	must(t, err)
	kept, err := folder.Entries(job.Options.CheckpointDir)
	must(t, err)
	if len(*saves) != 5 || len(kept) != 2 || kept[0].Step != 4 {
		t.Errorf("saved %d times and kept %+v", len(*saves), kept)
	}
}

func TestOverfittingIsNamedOnce(t *testing.T) {
	job := smallJob(t)
	o := &job.Options
	o.RNNSize, o.Dropout, o.LearningRateDecay, o.MaxEpochs, o.MaxIters, o.EvalValEvery = 32, 0, 1, 60, 0, 27
	notices := record(&job, Notice)
	result, err := job.Run(t.Context())
	must(t, err)
	if len(*notices) != 1 || !strings.Contains((*notices)[0].Message, result.Best) || result.Best == result.Latest {
		t.Errorf("got notices %+v and %+v", *notices, result)
	}
}

func TestDefaultsOnTinyShakespeare(t *testing.T) {
	corpora := os.Getenv("CHARRNN_DATA")
	if corpora == "" {
		t.Skip("CHARRNN_DATA does not name a folder of corpora")
	}
	job := Job{Options: Defaults(), Target: backends.Target{Backend: "cpu"}}
	job.Options.Data, job.Options.CheckpointDir = filepath.Join(corpora, "tinyshakespeare"), t.TempDir()
	r := planned(t, job)
	plan := r.plan
	must(t, r.stepper.Close())
	got := []int{plan.TrainBatches, plan.ValBatches, plan.TestBatches, plan.Model.Vocab, plan.Model.Layout().Size}
	if want := []int{423, 23, 0, 65, 240_321}; !slices.Equal(got, want) {
		t.Errorf("batches, symbols and parameters are %v, want %v", got, want)
	}
}
