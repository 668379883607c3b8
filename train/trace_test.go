package train

import (
	"encoding/json"
	"flag"
	"math"
	"os"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/model"
)

var update = flag.Bool("update", false, "rewrite "+tracePath)

// The trace has each cell's training losses and then its validation loss, from our own initial weights
// and text. It was written by this test with the AVX2 kernels, in a tree where
// TestTorchFilesTrainAsTheOriginalsDo, in cmd/charrnn, matched char-rnn's own losses. That test needs
// files that a clone lacks, so this one stands in for it. Use -update only while that test passes.
const tracePath = "testdata/default_losses.json"

func TestTheDefaultArithmeticHasNotDrifted(t *testing.T) {
	const tolerance = 1e-4 // Other kernel sets round differently.
	got := map[model.Cell][]float32{}
	for _, cell := range []model.Cell{model.LSTM, model.GRU, model.RNN} {
		// The run crosses two ends of epochs, at which the learning rate decays, and its gradients are clipped.
		o := Defaults()
		o.Data, o.CheckpointDir = writeText(t, someWords, 12*4*50), t.TempDir()
		o.Model, o.RNNSize, o.BatchSize, o.MaxIters, o.LearningRateDecayAfter = cell, 24, 4, 30, 1
		c := finish(t, Job{Options: o, Target: backends.Target{Backend: "cpu"}})
		got[cell] = append(c.Run.TrainLosses, float32(c.Run.Validations[0].Loss))
	}
	if *update {
		text, err := json.Marshal(got)
		must(t, err)
		must(t, os.WriteFile(tracePath, append(text, '\n'), 0o600))
	}
	var want map[model.Cell][]float32
	text, err := os.ReadFile(tracePath)
	must(t, err)
	must(t, json.Unmarshal(text, &want))
	for cell, losses := range got {
		for i, loss := range losses {
			if !(math.Abs(float64(loss-want[cell][i])) <= tolerance) {
				t.Fatalf("%s: loss %d is %v, and was %v", cell, i+1, loss, want[cell][i])
			}
		}
	}
}
