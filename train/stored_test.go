package train

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/charrnn/charrnn/backends"
)

// storedDir holds runs that an earlier release stopped after six steps, each with its corpus and with
// the losses that the same release got on resuming it. These files must never change.
const storedDir = "testdata/stored"

type storedRun struct {
	Checkpoint  string    `json:"checkpoint"`
	Corpus      string    `json:"corpus"`
	TrainLosses []float64 `json:"train_losses"`
	ValLoss     float64   `json:"val_loss"` // after the last of those steps
}

func TestStoredRunsResumeToTheirLosses(t *testing.T) {
	const tolerance = 1e-4 // Other kernel sets round differently.
	text, err := os.ReadFile(filepath.Join(storedDir, "next_losses.json"))
	must(t, err)
	var runs []storedRun
	must(t, json.Unmarshal(text, &runs))
	for _, run := range runs {
		t.Run(run.Checkpoint, func(t *testing.T) {
			c := load(t, filepath.Join(storedDir, run.Checkpoint))
			first := c.Run.Step
			// The second leg starts from a file of today's format, which must still hold the run's own rules.
			for _, steps := range []int{len(run.TrainLosses) / 2, len(run.TrainLosses)} {
				o, err := Recorded(c)
				must(t, err)
				o.Data, o.CheckpointDir, o.MaxIters = filepath.Join(storedDir, run.Corpus), t.TempDir(), first+steps
				result, err := Job{Options: o, Target: backends.Target{Backend: "cpu"}}.Resume(t.Context(), c)
				must(t, err)
				c = load(t, result.Latest)
			}
			for i, want := range run.TrainLosses {
				got := float64(c.Run.TrainLosses[first+i])
				if !(math.Abs(got-want) <= tolerance) {
					t.Fatalf("the loss of step %d is %v, and was %v", first+i+1, got, want)
				}
			}
			got, _ := c.ValLoss()
			if !(math.Abs(got-run.ValLoss) <= tolerance) {
				t.Errorf("the validation loss is %v, and was %v", got, run.ValLoss)
			}
		})
	}
}
