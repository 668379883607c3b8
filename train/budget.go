package train

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/data"
)

// Budget asks a new run for the best model that it can train in some time. The run measures the
// device, and chooses the size, the method and the length. It leaves the batches and the splits
// as they are, so that its losses compare with those of any other run.
//
// A run with the Options of its Result, and no Budget, gives the same weights on the same device.
type Budget struct {
	Time  time.Duration // from the call of Run to its return; 0 for no budget
	Given []string      // the JSON names of the options that are not to be chosen
}

const (
	// A measurement takes this share of the budget, up to longestTrial.
	trialShare   = 0.005
	longestTrial = 500 * time.Millisecond
	// Speed for each weight differs between sizes, on a GPU greatly, so a chosen size that is far
	// from the measured one is measured in its turn. The smallest goes first, for slow devices.
	mostTrials, farSize = 4, 1.3

	// A validation cannot be cut short, so it is allowed this many times what was measured.
	valMargin = 1.3
	// A plan leaves this share of the time left unused, since speed varies.
	spareShare = 0.05
	// A shorter budget would lose more by timing a GPU's variants than it could gain.
	minTunedBudget = time.Minute
	// closingTime is for the last save, and for what a caller does with it.
	closingTime = 250 * time.Millisecond
)

// pacer keeps a run to its budget.
type pacer struct {
	deadline time.Time
	given    given
	load     workload
	valSteps float64   // the time that a validation takes, in training steps
	began    time.Time // the first step
	settled  bool      // whether MaxEpochs is final
	cut      bool      // whether the clock has set MaxIters
}

// planBudget chooses the rest of j's options, after chooseMethod, for a budget whose time started at began.
func (j *Job) planBudget(ctx context.Context, corpus *data.Corpus, began time.Time) (*pacer, error) {
	o := &j.Options
	p := &pacer{deadline: began.Add(j.Budget.Time), given: j.Budget.Given}
	if o.InitFrom != "" {
		p.given = append(slices.Clip(p.given), "rnn_size")
	}
	choose(p.given, "rnn_size", &o.RNNSize, smallestSize)
	// Devices rank differently on a tiny model, so the CPU alone gives the first estimate of the size.
	// The choice of device is made once, at that size.
	if !slices.Contains(p.given, "rnn_size") {
		first := *j
		if j.Target.Auto() {
			first.Target.Backend, first.Options.Precision = "cpu", "auto"
		}
		if err := first.measure(ctx, corpus, p); err != nil {
			return nil, err
		}
		p.given.chooseSize(o, p.load)
	}
	for range mostTrials {
		measured := float64(o.RNNSize)
		if err := j.measure(ctx, corpus, p); err != nil {
			return nil, err
		}
		p.given.chooseSize(o, p.load)
		if change := float64(o.RNNSize) / measured; max(change, 1/change) < farSize {
			break
		}
	}
	p.given.choosePace(o, p.load)
	if o.Variant == "" && j.Target.Variant == "" && j.Budget.Time < minTunedBudget {
		o.Variant = untuned
	}
	return p, o.Validate()
}

// measure times some steps with j's options, sets p.load, and spaces the validations.
func (j *Job) measure(ctx context.Context, corpus *data.Corpus, p *pacer) error {
	o := &j.Options
	tried := *o
	if variant := cmp.Or(o.Variant, j.Target.Variant); !strings.Contains(variant, "=") { // only the final size is worth tuning
		tried.Variant = untuned
	}
	w, err := j.open(tried, corpus)
	if err != nil {
		return err
	}
	stepTime, evalTime, err := w.trial(ctx, min(time.Duration(trialShare*float64(j.Budget.Time)), longestTrial))
	if err := cmp.Or(err, w.session.Close()); err != nil {
		return err
	}
	p.valSteps = valMargin * float64(evalTime) / float64(stepTime) * float64(w.valCount())
	steps := max(float64(p.deadline.Sub(j.now())-closingTime)/float64(stepTime)-p.valSteps, 1)
	// Validations other than the last take a fiftieth of the time at most.
	choose(p.given, "eval_val_every", &o.EvalValEvery, 1000*int(1+50*p.valSteps/1000))

	symbols := len(w.batch.Inputs)
	p.load = workload{vocab: w.config.Vocab, symbols: w.splits.Train.Len() * symbols}
	p.load.shortItems = corpus.Len() <= shortItem*corpus.ItemCount()
	if o.MaxIters > 0 {
		p.load.epochLimit = (float64(o.MaxIters) + 0.5) / float64(w.splits.Train.Len())
	}
	p.load.weightSymbols = p.load.weights(*o) * steps * float64(symbols)
	return nil
}

// trial trains for about the given time, and returns the times of the quickest step and validation
// batch. So short a trial says little of a busy machine's usual speed, which keepPace finds out.
func (w *worker) trial(ctx context.Context, limit time.Duration) (step, eval time.Duration, err error) {
	if err := w.session.Write(backends.Params, w.options.firstParams(w.config)); err != nil {
		return 0, 0, err
	}
	if step, err = w.quickest(ctx, limit, w.step); err != nil {
		return 0, 0, err
	}
	eval, err = w.quickest(ctx, 0, func(int) { w.session.Eval(w.batch) })
	return step, eval, err
}

// quickest queues and awaits some work, at least twice and until limit has passed, and returns its least time.
func (w *worker) quickest(ctx context.Context, limit time.Duration, queue func(run int)) (time.Duration, error) {
	var times []time.Duration
	start, _ := w.group.Poll(ctx) // the next one says the same
	for began := start; len(times) < 2 || began.Sub(start) < limit; {
		queue(len(times) + 1)
		_, err := w.wait()
		now, stop := w.group.Poll(ctx)
		if err := cmp.Or(err, stop); err != nil {
			return 0, err
		}
		times, began = append(times, now.Sub(began)), now
	}
	return max(slices.Min(times), 1), nil
}

// keepPace fits the end of the run to the speed so far. It changes only options that, had they
// been given at the start, would have led to the same steps.
func (t *trainer) keepPace(now time.Time) (err error) {
	p, o := t.pacer, t.job.Options
	step, perEpoch := t.state.Step, t.worker.splits.Train.Len()
	stepTime := float64(now.Sub(p.began)) / float64(step)
	left := float64(p.deadline.Sub(now)-closingTime)/stepTime - p.valSteps

	if !p.settled && !slices.Contains(p.given, "max_epochs") && o.steadyUntil(step, perEpoch) {
		// The shortest run is the one whose rate begins to fall now.
		steps, shortest := float64(step)+left*(1-spareShare), math.Ceil(1.01*float64(step)/(1-fallingShare))
		if o.Schedule == "linear" && steps <= shortest {
			steps, p.settled = shortest, true
		}
		revised := o
		revised.MaxEpochs = rounded(min(steps/float64(perEpoch), p.load.usefulEpochs(o)), epochDigits)
		if revised.steadyUntil(step, perEpoch) && revised.epochSteps(perEpoch) > step {
			o = revised
		}
	}
	// The next look at the clock could be too late.
	if last := step + max(int(left), 1); left < 2*float64(collectEvery)/stepTime+1 && last < o.lastStep(perEpoch) {
		o.MaxIters, p.cut = last, true
	}
	if o != t.job.Options {
		t.job.Options, t.worker.options = o, o
		t.state.Options, err = json.Marshal(o)
	}
	return err
}

// explainEnd says why a finished run did not take the time that it was given.
func (t *trainer) explainEnd() {
	p, o := t.pacer, t.job.Options
	spare := time.Until(p.deadline)
	planned := o.epochSteps(t.worker.splits.Train.Len())
	switch margin := t.job.Budget.Time / 10; {
	case -spare > margin:
		t.job.notify(fmt.Sprintf("the budget was too short to start, validate and save; the run took %s more", -spare.Round(10*time.Millisecond)))
	case p.cut && t.state.Step < planned*9/10:
		t.job.notify(fmt.Sprintf("the budget ran out after %d of %d steps, before the rate had fallen; "+
			"-resume with -max_epochs %g takes the rest", t.state.Step, planned, o.MaxEpochs))
	case spare > margin && o.MaxIters == 0 && o.MaxEpochs == rounded(p.load.usefulEpochs(o), epochDigits):
		t.job.notify(fmt.Sprintf("finished %s early: with this much text, more training would only overfit", spare.Round(time.Second)))
	}
}
