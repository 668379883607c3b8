package train

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/charrnn/charrnn/train/internal/stepper"
)

// extended resumes a run with a budget. Its clock never runs out, since the run stops at the given step.
func extended(t *testing.T, checkpoint string, lastStep int) (Result, []Event) {
	t.Helper()
	job := Job{Options: Defaults(), Budget: time.Minute}
	job.Options.MaxIters = lastStep
	steps := record(&job, Stepped)
	result, err := job.Resume(t.Context(), checkpoint)
	must(t, err)
	return result, *steps
}

func TestABudgetTakesAFinishedRunOnAsIfPlannedSo(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many seconds under the race detector")
	}
	job := timedJob(t, 20_000, time.Minute)
	o := &job.Options
	o.MaxIters, o.RNNSize, o.BatchSize, o.SeqLength, o.ValFrac = 100, 16, 5, 7, 0.25
	job.Given = []string{"weight_decay"}
	whole := job
	whole.Options.CheckpointDir, whole.Options.MaxIters = t.TempDir(), 500
	wantSteps := record(&whole, Stepped)
	want := finish(t, whole)

	first := finish(t, job)
	result, steps := extended(t, o.CheckpointDir, 500)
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
	result, steps := extended(t, finishAt(t, job), 300)
	began, ended := steps[0].LearningRate, steps[len(steps)-1].LearningRate
	reached := stepper.NewSchedule(job.Options, 9).Rate(31)
	if began != reached || ended > began/100 || result.Options.Dropout != job.Options.Dropout {
		t.Errorf("the learning rate goes from %v to %v, with %+v", began, ended, result.Options)
	}
}

func TestALongerRunForgetsItsOldPlans(t *testing.T) {
	job := smallJob(t)
	job.Options.Schedule, job.Options.Replanned, job.Options.MaxEpochs = "linear", "2:3", 1
	path := finishAt(t, job)
	for epochs, want := range map[float64]string{1: "2:3", 2: ""} {
		rest := Job{Options: Defaults()}
		rest.Options.MaxEpochs, rest.Options.CheckpointDir = epochs, t.TempDir()
		result, err := rest.Resume(t.Context(), path)
		must(t, err)
		if result.Options.Replanned != want {
			t.Errorf("with %g epochs, the plans are %q", epochs, result.Options.Replanned)
		}
	}
}
