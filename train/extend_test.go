package train

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charrnn/charrnn/checkpoints"
)

// extended resumes a run with a budget. Its clock never runs out, since the run stops at the given step.
func extended(t *testing.T, c *checkpoints.Checkpoint, lastStep int) (Result, []Event) {
	t.Helper()
	o, err := Recorded(c)
	must(t, err)
	o.MaxIters = lastStep
	job := Job{Options: o, Budget: Budget{Time: time.Minute, Given: []string{"max_iters"}}}
	steps := record(&job, Stepped)
	result, err := job.Resume(t.Context(), c)
	must(t, err)
	return result, *steps
}

func TestABudgetTakesAFinishedRunOnAsIfPlannedSo(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many seconds under the race detector")
	}
	job := smallJob(t)
	job.Options.Data, job.Options.MaxIters = writeText(t, someWords, 20_000), 100
	job.Budget.Time = time.Minute
	job.Budget.Given = strings.Fields("max_iters batch_size seq_length rnn_size weight_decay")
	job.Options.RNNSize = 16
	whole := job
	whole.Options.CheckpointDir, whole.Options.MaxIters = t.TempDir(), 500
	wantSteps := record(&whole, Stepped)
	want := finish(t, whole)

	first := finish(t, job)
	result, steps := extended(t, first, 500)
	got := load(t, result.Latest)
	keepsHistory := slices.Contains(got.Run.Validations, first.Run.Validations[0])
	if got.Run.ID != first.Run.ID || len(steps) != 400 || !keepsHistory {
		t.Fatalf("the run %s took %d more steps, as the run %s", first.Run.ID, len(steps), got.Run.ID)
	}
	for i, step := range steps {
		rate := (*wantSteps)[100+i].LearningRate
		if !(math.Abs(step.LearningRate-rate) < 0.01*result.Options.LearningRate) {
			t.Fatalf("step %d has the learning rate %v, and in one long run %v", step.Step, step.LearningRate, rate)
		}
	}
	loss := valLoss(t, got)
	if loss > valLoss(t, want)+0.02 || loss >= valLoss(t, first) || result.Options.WeightDecay != 0 {
		t.Errorf("the loss went from %v to %v, and one long run gets %v; the options are %+v",
			valLoss(t, first), loss, valLoss(t, want), result.Options)
	}
}

func TestABudgetLetsAStepScheduleFallToZero(t *testing.T) {
	job := smallJob(t)
	result, steps := extended(t, finish(t, job), 300)
	began, ended := steps[0].LearningRate, steps[len(steps)-1].LearningRate
	if began != job.Options.learningRate(31, 9) || ended > began/100 || result.Options.Dropout != job.Options.Dropout {
		t.Errorf("the learning rate goes from %v to %v, with %+v", began, ended, result.Options)
	}
}
