package train

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// Budget asks a new run for the best model that it can train in some time. The run measures the
// device, and chooses the size, the batch, the method and the length. It holds out the same text
// as a run without a Budget, so that their losses compare.
//
// A run with the Options of its Result, and no Budget, gives the same weights on the same device.
//
// A resumed run keeps its size, batch and method. The Budget chooses how much further it goes.
type Budget struct {
	Time  time.Duration // from the call of Run or Resume to its return; 0 for no budget
	Given []string      // the JSON names of the options that are not to be chosen
}

const (
	// A measurement takes this share of the budget, up to maxTrial.
	trialShare = 0.003
	maxTrial   = 500 * time.Millisecond
	// Speed for each weight differs between sizes, on a GPU greatly, so a chosen size whose weights are farSize
	// times more or fewer than the measured one's is measured in its turn. The smallest goes first, for slow devices.
	maxTrials, farSize = 4, 1.7

	// A validation cannot be cut short, so it is allowed this many times what was measured.
	valMargin = 1.3
	// One validation takes at most maxValShare of the time. There are as many as fit in allValShare,
	// but enough for a curve.
	maxValShare, allValShare       = 0.04, 0.02
	minValidations, maxValidations = 4, 20

	// Each validation saves. Training goes on meanwhile, but it shares the cores, and waits if the save before
	// has not ended. So saves take at most this share of the time, at so many bytes a second.
	allSaveShare, saveSpeed = 0.2, 250e6
	// Training waits while the state is copied out, which is this share of a save.
	copyShare = 0.1

	// A shorter budget would lose more by timing a GPU's variants than it could gain.
	minTunedBudget = time.Minute
)

// check refuses a Budget that would ignore something that it was given.
func (b Budget) check(o Options) error {
	options := Defaults().byName()
	for _, name := range b.Given {
		if options[name] == nil {
			return fmt.Errorf("Budget.Given has %q, which is not the JSON name of an option", name)
		}
		if strings.HasPrefix(name, "learning_rate_decay") && o.Schedule == "linear" {
			return &OptionError{name, "is for -schedule step, and means nothing with -schedule linear; leave out one of them"}
		}
	}
	if o.Replanned != "" {
		return &OptionError{"replanned", "is set by -budget itself; leave out one of them"}
	}
	return nil
}

// planner chooses a Job's options by timing steps.
type planner struct {
	*pacer
	job    *Job
	corpus *data.Corpus
	held   checkpoints.HeldOut

	// These are of the last trial.
	shape            string
	symbolsPerSecond float64
	stepsLeft        float64 // that the time left would allow
	evalSteps        float64 // the time of a validation batch, in training steps
	saveSteps        float64 // and that of a save
	valBatches       int
}

// chooseFirstBatch pins the held-out text to the batch that a plain run would have, and takes another.
func (j *Job) chooseFirstBatch(corpus *data.Corpus) {
	o := &j.Options
	if o.holdsOutStrips() && o.HoldoutBatch == "" {
		o.HoldoutBatch = formatShape(o.BatchSize, o.SeqLength)
	}
	given(j.Budget.Given).chooseFirstBatch(o, newWorkload(corpus, *o), j.ranks().count())
}

func (j *Job) newPlanner(corpus *data.Corpus, held checkpoints.HeldOut, began time.Time) *planner {
	pace := &pacer{deadline: began.Add(j.Budget.Time), given: j.Budget.Given, load: newWorkload(corpus, j.Options)}
	return &planner{pacer: pace, job: j, corpus: corpus, held: held}
}

// planBudget chooses the rest of j's options, after chooseOptimizer and chooseFirstBatch,
// for a budget whose time started at began.
func (j *Job) planBudget(
	ctx context.Context, corpus *data.Corpus, held checkpoints.HeldOut, began time.Time,
) (*pacer, error) {
	o := &j.Options
	p := j.newPlanner(corpus, held, began)
	if o.InitFrom != "" {
		p.given = append(slices.Clip(p.given), "rnn_size", "num_layers")
	}
	choose(p.given, "rnn_size", &o.RNNSize, minSize)
	if err := p.chooseSize(ctx); err != nil {
		return nil, err
	}
	if err := p.chooseRows(ctx); err != nil {
		return nil, err
	}
	if p.shape != formatShape(o.BatchSize, o.SeqLength) { // all that is counted in steps depends on it
		if err := p.measure(ctx, j); err != nil {
			return nil, err
		}
	}
	if o.HoldoutBatch == formatShape(o.BatchSize, o.SeqLength) && !slices.Contains(p.given, "holdout_batch") {
		o.HoldoutBatch = ""
	}
	p.given.chooseHyperparameters(o, p.load)
	p.spaceValidations()
	j.skipTuningIfBrief()
	return p.pacer, o.Validate()
}

func (j *Job) skipTuningIfBrief() {
	if j.Options.Variant == "" && j.Target.Variant == "" && j.Budget.Time < minTunedBudget {
		j.Options.Variant = untuned
	}
}

func (p *planner) chooseSize(ctx context.Context) error {
	o := &p.job.Options
	// Devices rank differently on a tiny model, so the CPU alone gives the first estimate of the size.
	// The choice of device is made once, at that size.
	if !slices.Contains(p.given, "rnn_size") {
		first := *p.job
		if first.Target.Auto() {
			first.Target.Backend, first.Options.Precision = "cpu", "auto"
		}
		if err := p.measure(ctx, &first); err != nil {
			return err
		}
		p.given.chooseSize(o, p.load)
	}
	for range maxTrials {
		measured := p.load.weights(*o)
		if err := p.measure(ctx, p.job); err != nil {
			return err
		}
		p.given.chooseSize(o, p.load)
		if change := p.load.weights(*o) / measured; max(change, 1/change) < farSize {
			break
		}
	}
	return nil
}

// chooseRows doubles the batch for as long as the device gains more in speed than the model loses
// by having fewer steps.
func (p *planner) chooseRows(ctx context.Context) error {
	o := &p.job.Options
	for !slices.Contains(p.given, "batch_size") {
		symbols, seen := float64(o.BatchSize*o.SeqLength), p.load.seen(*o)
		needed := batchMargin * sampleEfficiency(symbols, seen) / sampleEfficiency(2*symbols, seen)
		if needed > maxBatchGain || !p.load.holdsBatch(2*o.BatchSize, o.SeqLength) || p.load.endsEarly(*o) {
			return nil
		}
		if err := p.measure(ctx, p.job); err != nil { // the size may have changed since
			return err
		}
		doubled, larger := *p, *p.job
		doubled.pacer = new(*p.pacer)
		larger.Options.BatchSize *= 2
		err := doubled.measure(ctx, &larger)
		if isStop(ctx, err) || err != nil && p.job.ranks().count() > 1 {
			return err
		}
		if err != nil || doubled.symbolsPerSecond < needed*p.symbolsPerSecond { // it may not even fit
			return nil //nolint:nilerr // the batch that was measured will do
		}
		*p, o.BatchSize = doubled, larger.Options.BatchSize
		p.given.chooseSize(o, p.load)
	}
	return nil
}

// measure times some steps with j's options, and notes what the time left allows.
func (p *planner) measure(ctx context.Context, j *Job) error {
	o := j.Options
	if variant := cmp.Or(o.Variant, j.Target.Variant); !strings.Contains(variant, "=") { // only the final size is worth tuning
		o.Variant = untuned
	}
	w, err := j.open(&o, p.corpus, p.held, true)
	if err != nil {
		return err
	}
	stepTime, evalTime, err := w.trial(ctx, min(time.Duration(trialShare*float64(j.Budget.Time)), maxTrial))
	if err := cmp.Or(err, w.session.Close()); err != nil {
		return err
	}
	now, err := j.ranks().broadcastTime()
	if err != nil {
		return err
	}
	symbols := len(w.batch.Inputs)
	p.shape, p.symbolsPerSecond = formatShape(o.BatchSize, o.SeqLength), float64(symbols)/stepTime.Seconds()
	p.expect(stepTime)
	p.evalSteps, p.valBatches = float64(evalTime)/float64(stepTime), w.valCount()
	p.saveTime = time.Duration(float64(w.saveBytes()) / saveSpeed * float64(time.Second))
	p.saveSteps = float64(p.saveTime) / float64(stepTime)
	p.stepsLeft = max(float64(p.timeLeft(now))/float64(stepTime), 1)

	p.load.symbols = w.splits.Train.Len() * symbols
	if o.MaxIters > 0 {
		p.load.epochLimit = (float64(o.MaxIters) + 0.5) / float64(w.splits.Train.Len())
	}
	if slices.Contains(p.given, "max_epochs") {
		p.load.epochLimit = min(o.MaxEpochs, cmp.Or(p.load.epochLimit, o.MaxEpochs))
	}
	validating := min(minValidations*p.evalSteps*float64(p.valBatches), minValidations*maxValShare*p.stepsLeft)
	p.load.computeBudget = p.load.weights(o) * (p.stepsLeft - validating) * float64(symbols)
	return nil
}

// spaceValidations keeps validating to a small share of the time.
func (p *planner) spaceValidations() {
	o := &p.job.Options
	if affordable := max(int(maxValShare*p.stepsLeft/p.evalSteps), 1); affordable < p.valBatches && !slices.Contains(p.given, "eval_iters") {
		o.EvalIters, p.valBatches = affordable, affordable
	}
	each := p.evalSteps * float64(p.valBatches)
	p.valSteps = valMargin * each
	count := p.validationCount(each)
	if p.load.repeatedShare > 0.5 {
		// The held-out items are the rarest, so a model that has yet to learn the counts could pass for the best.
		count = minValidations
	}
	steps := o.MaxEpochs * float64(p.load.symbols) / float64(o.BatchSize*o.SeqLength)
	choose(p.given, "eval_val_every", &o.EvalValEvery, max(int(rounded(steps/count, 2)), 1))
}

// validationCount is how many validations to plan, if each takes as long as so many training steps.
func (p *planner) validationCount(each float64) float64 {
	stall := each + copyShare*p.saveSteps
	affordable := min(allValShare*p.stepsLeft/max(stall, 1), allSaveShare*p.stepsLeft/max(p.saveSteps, 1))
	return min(max(affordable, minValidations), maxValidations)
}

// trial trains for about the given time, and returns the times of a step, in its fastest sample, and of a validation
// batch. So short a trial says little of a busy machine's usual speed, which replan finds out.
func (w *worker) trial(ctx context.Context, limit time.Duration) (step, eval time.Duration, err error) {
	if err := w.session.Write(backends.Params, w.options.initialParams(w.config)); err != nil {
		return 0, 0, err
	}
	clock := w.ranks.clock(ctx)
	if step, err = clock.Least(limit, w.timedSteps(ctx)); err != nil {
		return 0, 0, err
	}
	eval, err = clock.Least(0, func(n int) error {
		for range n {
			w.session.Eval(w.batch)
		}
		_, err := w.wait()
		return err
	})
	return step, eval, err
}
