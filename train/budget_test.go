package train

import (
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/timing"
)

// timedJob leaves every choice to a budget.
func timedJob(t *testing.T, symbols int, budget time.Duration) Job {
	job := Job{Options: Defaults(), Budget: budget, Target: backends.Target{Backend: "cpu"}}
	job.Options.Data, job.Options.CheckpointDir = writeText(t, someWords, symbols), t.TempDir()
	return job
}

func TestABudgetsOptionsRepeatItsRun(t *testing.T) {
	job := timedJob(t, 200_000, time.Second)
	job.Options.ValFrac, job.Given = 0.25, []string{"learning_rate"}
	result, err := job.Run(t.Context())
	must(t, err)
	o, want := result.Options, load(t, result.Latest)
	if o.Optim != "muon" || o.LearningRate != job.Options.LearningRate || o.Shuffle == 0 || o.ValFrac != 0.25 {
		t.Errorf("the budget chose %+v", o)
	}
	if recorded, err := Recorded(want); err != nil || recorded != o {
		t.Errorf("the checkpoint records %+v, want %+v", recorded, o)
	}
	o.CheckpointDir = t.TempDir()
	wantSameState(t, finish(t, Job{Options: o, Target: job.Target}), want)
}

func TestABudgetHoldsOutTheUsualText(t *testing.T) {
	job := timedJob(t, 60_000, time.Minute)
	job.Options.RNNSize, job.Options.MaxIters = 9, 30
	c := finish(t, job)
	chosen, err := Recorded(c)
	must(t, err)
	plain := Job{Options: Defaults(), Given: []string{"batch_size", "seq_length", "holdout_batch"}}
	plain.Options.HoldoutBatch = "50x50"
	want, _, err := plain.ScoreSplit(t.Context(), c, "val")
	must(t, err)
	if chosen.Shape() == "50x50" || !near(valLoss(t, c), want, 1e-4) {
		t.Errorf("in batches of %s the loss is %g, and on a plain run's split %g", chosen.Shape(), valLoss(t, c), want)
	}
}

func TestABudgetIgnoresNothingThatItIsGiven(t *testing.T) {
	job := timedJob(t, 30_000, time.Minute)
	job.Options.RNNSize, job.Options.SeqLength, job.Options.MaxIters = 9, 256, 3
	job.Given = []string{"learning_rate_decay"}
	o, err := Recorded(finish(t, job))
	if err != nil || o.Schedule != "step" || o.RNNSize != 9 || o.SeqLength != 256 {
		t.Errorf("the budget chose %+v (%v)", o, err)
	}
	job.Options.Schedule = "linear"
	_, err = job.Run(t.Context())
	wantError(t, err, "means nothing with -schedule linear")
}

// The clock ticks as on Windows. It moves by a millisecond at each reading, of which a step makes one.
func TestABudgetPlansShortStepsOnACoarseClock(t *testing.T) {
	t.Cleanup(func() { timing.Now = time.Now })
	var passed time.Duration
	timing.Now = func() time.Time {
		passed += time.Millisecond
		return time.Time{}.Add(passed.Truncate(15600 * time.Microsecond))
	}
	job := timedJob(t, 200_000, 3*time.Second)
	job.Options.RNNSize, job.Options.BatchSize, job.Options.SeqLength, job.Options.ValFrac = 9, 5, 7, 0.25
	started := record(&job, Started)
	result, err := job.Run(t.Context())
	must(t, err)
	planned := (*started)[0].LastStep
	if planned < result.Step/2 || planned > 2*result.Step || result.Step < 1000 || passed > job.Budget {
		t.Errorf("it planned %d steps, and took %d in %v", planned, result.Step, passed)
	}
}
