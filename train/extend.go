package train

import (
	"context"
	"time"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// planExtension sets j's options for a run that is to go on for a budget, whose time started at began.
// From here on, the run follows the schedule that it would have had if it had been planned at its new length.
func (j *Job) planExtension(
	ctx context.Context, corpus *data.Corpus, run *checkpoints.Run, began time.Time,
) (*pacer, error) {
	o := &j.Options
	p := j.newPlanner(corpus, *run.HeldOut, began)
	p.firstStep = run.Step
	choose(p.given, "replanned", &o.Replanned, "")
	choose(p.given, "max_iters", &o.MaxIters, 0)
	if err := p.measure(ctx, j); err != nil {
		return nil, err
	}
	perEpoch := p.load.symbols / (o.BatchSize * o.SeqLength)
	keepsSchedule := len(p.given.without(scheduleOptions)) < len(scheduleOptions)
	if o.Schedule != "linear" && !keepsSchedule {
		// The rate falls to zero from where the step schedule has brought it.
		choose(p.given, "learning_rate", &o.LearningRate, o.LearningRate*o.stepDecayFactor(run.Step+1, perEpoch))
		o.Schedule = "linear"
	}
	if err := j.Budget.check(*o); err != nil {
		return nil, err
	}
	// A validation must score what the earlier ones did, or the losses would not compare. So a short time has fewer.
	each := p.evalSteps * float64(p.valBatches)
	p.valSteps = valMargin * each
	count := min(p.validationCount(each), max(minValidations*maxValShare*p.stepsLeft/max(each, 1), 1))
	steps := float64(run.Step) + max((p.stepsLeft-count*each)*(1-spareShare), 1)
	choose(p.given, "max_epochs", &o.MaxEpochs, p.epochsUpTo(steps, perEpoch, *o))
	every := float64(o.epochSteps(perEpoch)-run.Step) / count
	if count < 2 {
		every = 2 * steps // Only the last step is validated.
	}
	choose(p.given, "eval_val_every", &o.EvalValEvery, max(int(rounded(every, 2)), 1))

	// What the user has ever chosen stays.
	kept := given(run.Chosen).without(regularizers)
	given(kept).chooseRegularizers(o, p.load)
	j.skipTuningIfBrief()
	return p.pacer, o.Validate()
}

var scheduleOptions = []string{"schedule", "learning_rate_decay", "learning_rate_decay_after"}
