package train

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// planExtension sets j's options for a run that is to go on for a budget, whose time started at began.
// From here on, the run follows the schedule that it would have had if it had been planned at its new length.
func (j *Job) planExtension(ctx context.Context, corpus *data.Corpus, run *checkpoints.Run, began time.Time) (*pacer, error) {
	o := &j.Options
	p := j.newPlanner(corpus, *run.HeldOut, began)
	p.firstStep = run.Step
	choose(p.given, "replanned", &o.Replanned, "")
	choose(p.given, "max_iters", &o.MaxIters, 0)
	if err := p.measure(ctx, j); err != nil {
		return nil, err
	}
	perEpoch := p.load.symbols / (o.BatchSize * o.SeqLength)
	keepsSchedule := slices.ContainsFunc(scheduleOptions, func(name string) bool { return slices.Contains(p.given, name) })
	if o.Schedule != "linear" && !keepsSchedule {
		// The rate falls to zero from where the step schedule has brought it.
		choose(p.given, "learning_rate", &o.LearningRate, o.LearningRate*o.stepDecayFactor(run.Step+1, perEpoch))
		o.Schedule = "linear"
	}
	if err := j.Budget.check(*o); err != nil {
		return nil, err
	}
	validating := min(minValidations*p.evalSteps*float64(p.valBatches), p.stepsLeft/2)
	steps := float64(run.Step) + math.Ceil((p.stepsLeft-validating)*(1-spareShare))
	choose(p.given, "max_epochs", &o.MaxEpochs, p.epochsUpTo(steps, perEpoch, *o))

	// What the user has ever chosen stays. So does the text that a validation scores, or the losses would not compare.
	given(given(run.Chosen).without(regularizers)).chooseRegularizers(o, p.load)
	p.given = append(slices.Clip(p.given), "eval_iters")
	p.spaceValidations()
	j.skipTuningIfBrief()
	return p.pacer, o.Validate()
}

var scheduleOptions = []string{"schedule", "learning_rate_decay", "learning_rate_decay_after"}
