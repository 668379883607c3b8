// Package budget chooses the options that give the best model in some time, and keeps a run to that time.
// It touches no device: its caller times the trials.
package budget

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/train/internal/stepper"
	"github.com/charrnn/charrnn/train/options"
)

// Options is what a budget chooses.
type Options = options.Options

// Untuned is the variant of a GPU's kernels that takes no timing.
const Untuned = "default"

const (
	// Speed for each weight differs between sizes, on a GPU greatly, so a chosen size whose weights are farSize
	// times more or fewer than the measured one's is measured in its turn. The smallest goes first, for slow devices.
	maxTrials, farSize = 4, 1.7

	// A validation cannot be cut short, so it is allowed this many times what was measured.
	valMargin = 1.3
	// One validation takes at most maxValShare of the time. There are as many as fit in allValShare,
	// but at least one before the last.
	maxValShare, allValShare       = 0.04, 0.02
	minValidations, maxValidations = 2, 20
	// A list that is mostly repeats, or a resumed run with little time, has at most fewValidations.
	fewValidations = 4
	// The last interval is shorter by this share, so that a run that gains a few steps does not validate
	// twice at its end.
	lastSlack = 0.4

	// Each validation saves. Training goes on meanwhile, but it shares the cores, and waits if the save before
	// has not ended. So saves take at most this share of the time, at so many bytes a second.
	allSaveShare, saveSpeed = 0.2, 250e6
	// Training waits while the state is copied out, which is this share of a save.
	copyShare = 0.1

	// A shorter budget would lose more by timing a GPU's variants than it could gain.
	minTunedBudget = time.Minute
)

// Speed is what a trial has measured.
type Speed struct {
	Step, Eval           time.Duration // Each is for one batch.
	PerEpoch, ValBatches int
	SaveBytes            uint64
	Ended                time.Time
}

// Budget is the time for a run, and the means to find out what that allows.
type Budget struct {
	Time  time.Duration
	Began time.Time
	Ranks int
	// Trial times some steps. A rough one may leave the choice of device for later.
	Trial func(o Options, rough bool) (Speed, error)

	rule rule
}

// Start takes in the work that there is, and the options that are not to be chosen.
func (b *Budget) Start(text *corpus.Corpus, o Options, given options.Given) {
	b.rule = newRule(text, o, given)
}

// Check refuses options that a budget would have to ignore.
func Check(o Options, given options.Given) error {
	for _, name := range stepDecayOptions {
		if given.Has(name) && o.Schedule == "linear" {
			return options.Invalid(name, "means nothing with -schedule linear; give only one of them")
		}
	}
	if o.Replanned != "" {
		return options.Invalid("replanned", "is set by -budget itself; leave out one of them")
	}
	return nil
}

// ChooseFirstBatch takes a batch to begin with. The held-out text stays that of a run without a budget.
func (b *Budget) ChooseFirstBatch(o Options) Options {
	return b.rule.firstBatch(o.PinStrips(), b.Ranks)
}

// forecast is what the time left allows at the speed of one trial.
type forecast struct {
	rule
	Speed
	shape     string // The trial had this batch.
	saveTime  time.Duration
	stepsLeft float64
}

// inSteps is the training steps that take as long as d.
func (f forecast) inSteps(d time.Duration) float64 { return float64(d) / float64(f.Step) }

// valSteps is the training steps that take as long as a validation.
func (f forecast) valSteps() float64 { return f.inSteps(f.Eval) * float64(f.ValBatches) }

func (b *Budget) measure(o Options, rough bool) (forecast, error) {
	speed, err := b.Trial(o, rough)
	if err != nil {
		return forecast{}, err
	}
	f := forecast{rule: b.rule, Speed: speed, shape: o.Shape()}
	f.saveTime = time.Duration(float64(speed.SaveBytes) / saveSpeed * float64(time.Second))
	f.stepsLeft = max(f.inSteps(b.Began.Add(b.Time).Sub(speed.Ended)-f.saveTime-closingTime), 1)

	symbols := o.BatchSize * o.SeqLength
	f.symbols = speed.PerEpoch * symbols
	if o.MaxIters > 0 {
		f.epochLimit = (float64(o.MaxIters) + 0.5) / float64(speed.PerEpoch)
	}
	if f.given.Has("max_epochs") {
		f.epochLimit = min(o.MaxEpochs, cmp.Or(f.epochLimit, o.MaxEpochs))
	}
	validating := minValidations * min(f.valSteps(), maxValShare*f.stepsLeft)
	f.work = f.weights(o) * (f.stepsLeft - validating) * float64(symbols)
	return f, nil
}

// Choose chooses the rest of a new run's options, after ChooseOptimizer and ChooseFirstBatch.
func (b *Budget) Choose(ctx context.Context, o Options) (Options, *Pacer, error) {
	o, f, err := b.chooseSize(o)
	if err == nil {
		o, f, err = b.chooseRows(ctx, o, f)
	}
	if err == nil && f.shape != o.Shape() { // All that is counted in steps depends on the batch.
		f, err = b.measure(o, false)
	}
	if err != nil {
		return o, nil, err
	}
	if o.HoldoutBatch == o.Shape() && !f.given.Has("holdout_batch") {
		o.HoldoutBatch = ""
	}
	o, f = f.spaceValidations(f.length(o))
	return b.chooseVariant(o), b.newPacer(o, f, 0), nil
}

func (b *Budget) chooseSize(o Options) (_ Options, f forecast, err error) {
	// Devices rank differently on a tiny model, so a rough trial gives the first estimate of the size.
	// The choice of device is made once, at that size.
	if !b.rule.given.Has("rnn_size") {
		o.RNNSize = minSize
		f, err = b.measure(o, true)
		if err != nil {
			return o, f, err
		}
		o = f.size(o)
	}
	for range maxTrials {
		f, err = b.measure(o, false)
		if err != nil {
			break
		}
		measured := f.weights(o)
		o = f.size(o)
		change := f.weights(o) / measured
		if max(change, 1/change) < farSize {
			break
		}
	}
	return o, f, err
}

// chooseRows doubles the batch for as long as the device gains more in speed than the model loses
// by having fewer steps.
func (b *Budget) chooseRows(ctx context.Context, o Options, f forecast) (_ Options, _ forecast, err error) {
	for !f.given.Has("batch_size") {
		needed := f.gainForDoubling(o)
		if math.IsInf(needed, 1) {
			break
		}
		f, err = b.measure(o, false) // The size may have changed since the last trial.
		if err != nil {
			return o, f, err
		}
		larger := o
		larger.BatchSize *= 2
		doubled, err := b.measure(larger, false)
		if err != nil && (ctx.Err() != nil || b.Ranks > 1) {
			return o, f, err
		}
		// After any other error the batch is too large for the device.
		if err != nil || 2*float64(f.Step)/float64(doubled.Step) < needed {
			break
		}
		o, f = doubled.size(larger), doubled
	}
	return o, f, nil //nolint:nilerr // The last batch that was timed will do.
}

// spaceValidations keeps validating to a small share of the time.
func (f forecast) spaceValidations(o Options) (Options, forecast) {
	affordable := max(int(maxValShare*f.stepsLeft/f.inSteps(f.Eval)), 1)
	if affordable < f.ValBatches && !f.given.Has("eval_iters") {
		o.EvalIters, f.ValBatches = affordable, affordable
	}
	count := f.validations()
	if f.repeatedShare > 0.5 {
		// The held-out items are the rarest, so a model that has yet to learn the counts could pass for the best.
		count = min(count, fewValidations)
	}
	if !f.given.Has("eval_val_every") {
		o.EvalValEvery = max(int(rounded(f.steps(o)/(count-lastSlack), 2)), 1)
	}
	return o, f
}

// validations is how many of them to plan.
func (f forecast) validations() float64 {
	saveSteps := f.inSteps(f.saveTime)
	stall := f.valSteps() + copyShare*saveSteps
	affordable := min(allValShare*f.stepsLeft/max(stall, 1), allSaveShare*f.stepsLeft/max(saveSteps, 1))
	return min(max(affordable, minValidations), maxValidations)
}

func (b *Budget) chooseVariant(o Options) Options {
	if o.Variant == "" && b.Time < minTunedBudget {
		o.Variant = Untuned
	}
	return o
}

// Extend chooses how a run that has taken some steps goes on. It then follows the schedule that it would have had
// if it had been planned at its new length. Of the Regularizers, only those that an earlier budget chose may change.
func (b *Budget) Extend(o Options, step int, chosenBefore []string) (Options, *Pacer, error) {
	given, chosen := b.rule.given, o
	chosen.Replanned, chosen.MaxIters = "", 0
	o = given.Copy(chosen, o)
	f, err := b.measure(o, false)
	if err != nil {
		return o, nil, err
	}
	chosen = o
	if o.Schedule != "linear" && !given.Has("schedule") && !given.Has(stepDecayOptions...) {
		// The rate falls to zero from where the step schedule has brought it.
		chosen.LearningRate *= stepper.NewSchedule(o, f.PerEpoch).StepDecay(step + 1)
		chosen.Schedule = "linear"
	}
	// A validation must score what the earlier ones did, or the losses would not compare. So a short time has fewer.
	count := min(f.validations(), max(fewValidations*maxValShare*f.stepsLeft/max(f.valSteps(), 1), 1))
	steps := float64(step) + max((f.stepsLeft-count*f.valSteps())*(1-spareShare), 1)
	pacer := b.newPacer(o, f, step)
	if !given.Has("max_epochs") {
		chosen.MaxEpochs = pacer.epochsUpTo(steps, stepper.NewSchedule(o, f.PerEpoch))
	}
	every := float64(stepper.NewSchedule(chosen, f.PerEpoch).EpochSteps()-step) / count
	if count < 2 {
		every = 2 * steps // Only the last step is validated.
	}
	chosen.EvalValEvery = max(int(rounded(every, 2)), 1)

	f.given = slices.Concat(given, options.Given(chosenBefore).Without(Regularizers))
	o = f.regularize(given.Copy(chosen, o))
	return b.chooseVariant(o), pacer, Check(o, given)
}
