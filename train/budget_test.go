package train

import (
	"cmp"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/charrnn/charrnn/backends/timing"
)

func TestABudgetsOptionsRepeatItsRun(t *testing.T) {
	job := smallJob(t)
	job.Options.Data, job.Options.MaxIters = writeText(t, someWords, 200_000), 0
	job.Budget = Budget{Time: time.Second, Given: []string{"learning_rate"}}
	result, err := job.Run(t.Context())
	must(t, err)
	o, want := result.Options, load(t, result.Latest)
	if o.Optim != "muon" || o.LearningRate != job.Options.LearningRate || o.Shuffle == 0 || o.ValFrac != job.Options.ValFrac {
		t.Errorf("the budget chose %+v", o)
	}
	if recorded, _ := Recorded(want); recorded != o {
		t.Errorf("the checkpoint records %+v, want %+v", recorded, o)
	}
	o.CheckpointDir = t.TempDir()
	wantSameState(t, finish(t, Job{Options: o, Target: job.Target}), want)
}

// TestPacingKeepsThePast moves the clock by hand.
func TestPacingKeepsThePast(t *testing.T) {
	job := smallJob(t)
	job.Options.Schedule, job.Options.MaxEpochs, job.Options.MaxIters = "linear", 30, 0
	started, err := job.start(t.Context())
	must(t, err)
	defer func() { must(t, started.worker.session.Close()) }()
	perEpoch := started.worker.splits.Train.Len()
	planned := started.lastStep()

	pace := func(step, stepsLeft int) *trainer {
		const stepTime = time.Hour // long enough that the test's own time does not count
		run, now := *started, time.Now()
		run.job, run.state.Step = new(*started.job), step
		run.pacer = &pacer{
			lookedAt: now.Add(-time.Duration(step) * stepTime), deadline: now.Add(time.Duration(stepsLeft) * stepTime),
			load: workload{vocab: 10, symbols: 1e9},
		}
		run.replan(now)
		return &run
	}
	for step := 1; step < planned; step += 7 {
		for _, stepsLeft := range []int{0, planned / 10, planned, 100 * planned} {
			run := pace(step, stepsLeft)
			recorded := run.job.Options
			if run.lastStep() <= step || stepsLeft == 0 && run.lastStep() != step+1 {
				t.Fatalf("at step %d with %d left, the run ends at %d", step, stepsLeft, run.lastStep())
			}
			for past := 1; past <= step; past++ {
				if got, want := recorded.optimizer(past, perEpoch), job.Options.optimizer(past, perEpoch); got != want {
					t.Fatalf("at step %d with %d left, step %d changes from %v to %v", step, stepsLeft, past, want, got)
				}
			}
		}
	}
	if got := pace(10, planned/2).lastStep(); got > 10+planned/2 || got < planned*4/10 {
		t.Errorf("with time for %d steps, the run plans %d", 10+planned/2, got)
	}
}

// paced takes a run through a budget of an hour, on a clock that gives each step its time. It
// returns the run, the time that it took and its notices, and checks that no past rate was changed.
func paced(t *testing.T, firstGuess float64, stepTime func(step int) time.Duration) (*trainer, time.Duration, string) {
	t.Helper()
	job, notices := smallJob(t), ""
	job.Options.Data = writeText(t, someWords, 400*5*7)
	job.Options.Schedule, job.Options.MaxEpochs, job.Options.MaxIters = "linear", firstGuess, 0
	run, err := job.start(t.Context())
	must(t, err)
	defer func() { must(t, run.worker.session.Close()) }()
	run.job.Budget.Time, run.job.Report = time.Hour, func(e Event) { notices += e.Message }

	began, perEpoch := time.Now(), run.worker.splits.Train.Len()
	run.pacer = &pacer{lookedAt: began, deadline: began.Add(time.Hour), load: workload{vocab: 10, symbols: 1e9}}
	var took time.Duration
	var shares []float64
	for step := 1; step <= run.lastStep(); step++ {
		shares = append(shares, run.job.Options.learningRateFactor(step, perEpoch))
		if run.state.Step, took = step, took+stepTime(step); step < run.lastStep() {
			run.replan(began.Add(took))
		}
	}
	must(t, run.job.Options.Validate())
	for i, share := range shares {
		if again := run.job.Options.learningRateFactor(i+1, perEpoch); again != share || i > 0 && share > shares[i-1] {
			t.Fatalf("step %d had %g of the rate, and %+v gives it %g", i+1, share, run.job.Options, again)
		}
	}
	run.pacer.deadline = time.Now().Add(time.Hour - took)
	run.explainEnd()
	return run, took, notices
}

func TestARunUsesItsTimeAndEndsItsSchedule(t *testing.T) {
	at := func(first, last int, then time.Duration) func(int) time.Duration {
		return func(step int) time.Duration {
			if step >= first && step <= last {
				return then
			}
			return time.Second
		}
	}
	for name, stepTime := range map[string]func(int) time.Duration{
		"steady": at(0, 0, 0), "paused early": at(180, 180, 15*time.Minute), "paused late": at(2000, 2000, 15*time.Minute),
		"slower later": at(1500, 1e6, 2*time.Second), "far slower later": at(1500, 1e6, 10*time.Second), "faster later": at(1500, 1e6, time.Second/2),
	} {
		for _, firstGuess := range []float64{1, 10, 40} { // epochs, of about 400 steps
			run, took, notices := paced(t, firstGuess, stepTime)
			o := run.job.Options
			lastShare := o.learningRateFactor(run.lastStep(), run.worker.splits.Train.Len())
			if took > time.Hour || took < 57*time.Minute || lastShare > 0.1 || notices != "" || strings.Count(o.Replanned, ":") > 30 {
				t.Errorf("%s, from a guess of %g epochs: it took %s, ended at %.2f of the rate with %q, and said %q", name, firstGuess, took, lastShare, o.Replanned, notices)
			}
		}
	}
}

func TestARunThatIsPausedPastItsEndSaysHowToResume(t *testing.T) {
	run, _, notices := paced(t, 10, func(step int) time.Duration {
		if step == 500 {
			return 2 * time.Hour
		}
		return time.Second
	})
	if !strings.Contains(notices, "paused for 1h59m59s") || !strings.Contains(notices, "-resume with -max_epochs") || run.state.Step != 501 {
		t.Errorf("it stopped at step %d, and said %q", run.state.Step, notices)
	}
}

func TestValidationTakesASmallShareOfAnyBudget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job, steps := Job{Options: Defaults()}, rapid.Float64Range(100, 1e6).Draw(t, "steps")
		batches := rapid.IntRange(1, 1000).Draw(t, "validation batches")
		p := planner{pacer: &pacer{load: workload{symbols: 2500}}, job: &job, stepsLeft: steps, evalSteps: 0.35, valBatches: batches}
		job.Options.MaxEpochs = steps
		p.spaceValidations()
		count := math.Ceil(steps / float64(job.Options.EvalValEvery))
		if cost := count * 0.35 * float64(cmp.Or(job.Options.EvalIters, batches)); count < 4 || cost > 0.2*steps {
			t.Fatalf("%g validations take %g steps' time", count, cost)
		}
	})
}

func TestABudgetHoldsOutTheUsualText(t *testing.T) {
	job := smallJob(t)
	job.Options.Data, job.Options.BatchSize, job.Options.SeqLength = writeText(t, someWords, 60_000), 50, 50
	plain := job
	job.Budget = Budget{Time: time.Minute, Given: []string{"rnn_size"}}
	c := finish(t, job)
	chosen, err := Recorded(c)
	must(t, err)
	got, _ := c.ValLoss()
	want, _, err := plain.ScoreSplit(t.Context(), c, "val")
	if must(t, err); chosen.BatchSize == 50 && chosen.SeqLength == 50 || math.Abs(got-want) > 1e-4 {
		t.Errorf("with batches of %d x %d the loss is %g, and on a plain run's split %g", chosen.BatchSize, chosen.SeqLength, got, want)
	}
}

func TestABudgetIgnoresNothingThatItIsGiven(t *testing.T) {
	job := smallJob(t)
	job.Budget = Budget{Time: time.Minute, Given: []string{"rnn_size", "learning_rate_decay"}}
	if o, _ := Recorded(finish(t, job)); o.Schedule != "step" {
		t.Errorf("a given decay has the schedule %s", o.Schedule)
	}
	job.Options.Schedule = "linear"
	for want, given := range map[string][]string{`"rnnsize"`: {"rnnsize"}, "-schedule linear": {"schedule", "learning_rate_decay"}} {
		job.Budget.Given = given
		if _, err := job.Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("given %v: got %v, want %s in it", given, err, want)
		}
	}
}

func TestASlowFirstStepDoesNotEndABudget(t *testing.T) {
	job := smallJob(t)
	job.Options.Schedule, job.Options.MaxEpochs, job.Options.MaxIters = "linear", 30, 0
	run, err := job.start(t.Context())
	must(t, err)
	defer func() { must(t, run.worker.session.Close()) }()
	began := time.Now()
	run.pacer = &pacer{lookedAt: began, deadline: began.Add(5 * time.Second), valSteps: 30, load: workload{vocab: 10, symbols: 1e9}}
	run.pacer.expect(10 * time.Millisecond)
	run.state.Step = 1
	if run.replan(began.Add(200 * time.Millisecond)); run.pacer.cut || run.lastStep() < 200 {
		t.Errorf("the run now ends at step %d", run.lastStep())
	}
}

func TestALongerRunForgetsItsOldPlans(t *testing.T) {
	job := smallJob(t)
	job.Options.Schedule, job.Options.Replanned = "linear", "2:3"
	c := finish(t, job)
	for added, want := range map[float64]string{0: "2:3", 1: ""} {
		o := job.Options
		o.MaxEpochs += added
		if o.dropOldPlans(c); o.Replanned != want {
			t.Errorf("with %g more epochs, the plans are %q", added, o.Replanned)
		}
	}
}

func TestABudgetFitsItsBatchAroundAGivenLength(t *testing.T) {
	job := smallJob(t)
	job.Options.Data, job.Options.BatchSize, job.Options.SeqLength = writeText(t, someWords, 30_000), 50, 256
	job.Budget = Budget{Time: time.Minute, Given: []string{"rnn_size", "seq_length"}}
	if o, _ := Recorded(finish(t, job)); o.SeqLength != 256 {
		t.Errorf("the batch is %d x %d", o.BatchSize, o.SeqLength)
	}
}

func TestFineTuningGoesOnForManyEpochs(t *testing.T) {
	o, g := Defaults(), given{"rnn_size", "num_layers"}
	o.InitFrom, o.RNNSize = "cv", 192
	g.chooseOptimizer(&o)
	g.chooseHyperparameters(&o, workload{vocab: 40, symbols: 15_000, items: 285, computeBudget: 1e12})
	if o.MaxEpochs != 50 || o.Dropout > 0.15 {
		t.Errorf("300 items get %g epochs with dropout %g", o.MaxEpochs, o.Dropout)
	}
}

func TestTheRuleFitsTheTimeAndTheCorpus(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := workload{
			vocab:         rapid.IntRange(2, 5000).Draw(t, "vocab"),
			symbols:       100 << rapid.IntRange(0, 25).Draw(t, "doublings of the corpus"),
			computeBudget: float64(int64(1) << rapid.IntRange(25, 60).Draw(t, "doublings of the work")),
		}
		o, g := Defaults(), given{"optim"}
		o.Optim = rapid.SampledFrom([]string{"rmsprop", "adamw", "muon"}).Draw(t, "optim")
		g.chooseOptimizer(&o)
		g.chooseSize(&o, l)
		g.chooseHyperparameters(&o, l)
		if err := o.Validate(); err != nil {
			t.Fatal(err)
		}
		work := o.MaxEpochs * float64(l.symbols) * l.weights(o)
		if work > 1.001*l.computeBudget || o.MaxEpochs > maxEpochs {
			t.Fatalf("%+v does too much", o)
		}
		if o.RNNSize > minSize && l.weights(o) > maxWeightsPerSymbol*float64(l.symbols) {
			t.Fatalf("%+v is too large for the corpus", o)
		}
	})
}

func TestShortItemsTradeDropoutForLargerSteps(t *testing.T) {
	chosen := func(shortItems bool) Options {
		o := Defaults()
		given{}.chooseOptimizer(&o)
		given{}.chooseHyperparameters(&o, workload{vocab: 27, symbols: 200_000, computeBudget: 1e12, shortItems: shortItems})
		return o
	}
	if list, text := chosen(true), chosen(false); list.Dropout <= 0 || list.Dropout >= text.Dropout || list.LearningRate <= text.LearningRate {
		t.Errorf("a list gets %+v, and a text %+v", list, text)
	}
}

func TestRareSymbolsHardlyShrinkTheModel(t *testing.T) {
	size := func(l workload) int {
		o := Defaults()
		l.symbols, l.computeBudget = 100_000, 1e13
		given(nil).chooseSize(&o, l)
		return o.RNNSize
	}
	if with, without := size(workload{vocab: 2200, rareSymbols: 2000}), size(workload{vocab: 200}); with != without {
		t.Errorf("the size is %d with rare symbols, and %d without", with, without)
	}
}

func TestMoreTimeKeepsOneLayerOnASmallText(t *testing.T) {
	o := Defaults()
	if given(nil).chooseSize(&o, workload{vocab: 65, symbols: 95_000, computeBudget: 1e14}); o.NumLayers != 1 {
		t.Errorf("it takes %d layers", o.NumLayers)
	}
}

// The clock ticks as on Windows. It moves by a millisecond at each reading, of which a step makes one.
func TestABudgetPlansShortStepsOnACoarseClock(t *testing.T) {
	t.Cleanup(func() { timing.Now = time.Now })
	var passed time.Duration
	timing.Now = func() time.Time {
		passed += time.Millisecond
		return time.Time{}.Add(passed.Truncate(15600 * time.Microsecond))
	}
	job := smallJob(t)
	job.Options.Data, job.Options.MaxIters = writeText(t, someWords, 200_000), 0
	job.Budget = Budget{Time: 3 * time.Second, Given: []string{"rnn_size", "num_layers", "batch_size", "seq_length"}}
	started := record(&job, Started)
	result, err := job.Run(t.Context())
	must(t, err)
	planned := (*started)[0].Plan.LastStep
	if planned < result.Step/2 || planned > 2*result.Step || result.Step < 1000 || passed > job.Budget.Time {
		t.Errorf("it planned %d steps, and took %d in %v", planned, result.Step, passed)
	}
}
