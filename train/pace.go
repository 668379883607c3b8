package train

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/charrnn/charrnn/backends/timing"
	"github.com/charrnn/charrnn/checkpoints"
)

const (
	// closingTime is for what a caller does with the last checkpoint.
	closingTime = 250 * time.Millisecond
	// A plan leaves this share of the time left unused, since speed varies.
	spareShare = 0.03
	// Once the learning rate is decaying, each change of plan lengthens the command that repeats the run. So the
	// plan is kept unless the steps left are wrong by this share, and by minReplanShare of the whole run.
	replanShare, minReplanShare = 0.12, 0.006
	// Steps that take pauseFactor times as long as expected, and pauseTime more, were held up by
	// something that says nothing of the device's speed.
	pauseFactor, pauseTime = 3, 300 * time.Millisecond
	// The speed is a mean that forgets the past over about this share of the time left.
	speedMemory = 0.2
)

// pacer keeps a run to its budget.
type pacer struct {
	deadline time.Time
	given    given
	load     workload
	valSteps float64       // the time that a validation takes, in training steps
	saveTime time.Duration // an estimate from the checkpoint's size, which all ranks share
	// firstStep is the steps that a resumed run had taken before this budget, and 0 for a new run.
	firstStep int

	// The last look at the clock, and the steps since the first one and their time, both faded.
	lookedAt     time.Time
	lookedStep   int
	steps, nanos float64

	paused time.Duration
	cut    bool // whether the clock has set MaxIters
}

// timeLeft is what training and validating may still take. Nothing overlaps the last save.
func (p *pacer) timeLeft(now time.Time) time.Duration {
	return p.deadline.Sub(now) - p.saveTime - closingTime
}

// expect starts the mean with a trial's time, so that one slow step at the start does not decide the plan.
func (p *pacer) expect(stepTime time.Duration) {
	p.nanos = float64(max(3*collectEvery, stepTime))
	p.steps = p.nanos / float64(stepTime)
}

// stepTime adds the steps up to now to the mean time of one, and returns that.
func (p *pacer) stepTime(step int, now time.Time) float64 {
	steps, took := float64(step-p.lookedStep), float64(now.Sub(p.lookedAt))
	p.lookedStep, p.lookedAt = step, now
	if p.steps > 0 {
		expected := p.nanos / p.steps * (steps + p.valSteps)
		if took > pauseFactor*expected+float64(pauseTime) {
			p.paused += time.Duration(took - expected)
			took = pauseFactor * expected // so that a device which stays this slow is soon believed
		}
	}
	fade := math.Exp(-took / (speedMemory * float64(max(p.deadline.Sub(now), collectEvery))))
	p.steps, p.nanos = fade*p.steps+steps, fade*p.nanos+took
	return max(p.nanos/p.steps, 1)
}

// replan fits the end of the run to the speed so far. It changes only options that, had they
// been given at the start, would have led to the same steps.
func (t *trainer) replan(now time.Time) {
	p, o := t.pacer, t.job.Options
	step, perEpoch := t.state.Step, t.worker.splits.Train.Len()
	stepTime := p.stepTime(step, now)
	left := float64(p.timeLeft(now))/stepTime - p.valSteps

	// With no time left for the learning rate to decay in, the plan stands, so that the run can be resumed.
	if !p.cut && left >= 2 && !slices.Contains(p.given, "max_epochs") {
		revised := o.replanned(step, perEpoch, p.epochsUpTo(float64(step)+left*(1-spareShare), perEpoch, o))
		was, is := float64(o.epochSteps(perEpoch)), float64(revised.epochSteps(perEpoch))
		tolerance := max(replanShare*(was-float64(step)), minReplanShare*(was-float64(p.firstStep)))
		worthwhile := revised.Replanned == o.Replanned || math.Abs(is-was) > tolerance
		if worthwhile && is > float64(step) {
			o = revised
		}
	}
	// The next look at the clock could be too late.
	if last := step + max(int(left), 1); left < 2*float64(collectEvery)/stepTime+2 && last < o.lastStep(perEpoch) {
		o.MaxIters, p.cut = last, true
	}
	t.job.Options = o
}

// epochsUpTo is the MaxEpochs of a run that has time for some steps in all. A new run stops where more would not help.
// A resumed one has been asked to go on, and its time may be a tiny part of the whole.
func (p *pacer) epochsUpTo(steps float64, perEpoch int, o Options) float64 {
	if p.firstStep == 0 {
		return rounded(min(steps/float64(perEpoch), p.load.usefulEpochs(o)), epochDigits)
	}
	if o.MaxIters > 0 {
		steps = min(steps, float64(o.MaxIters))
	}
	// Two digits more than the steps have are enough to give that very step.
	return rounded((math.Floor(steps)+0.5)/float64(perEpoch), int(math.Log10(steps))+3)
}

// explainEnd says why a finished run did not take the time that it was given, or did not finish its plan.
func (t *trainer) explainEnd() {
	p, o := t.pacer, t.job.Options
	spare, margin := p.deadline.Sub(timing.Now()), t.job.Budget.Time/10
	planned := o.epochSteps(t.worker.splits.Train.Len())
	unfinished := p.cut && t.state.Step-p.firstStep < (planned-p.firstStep)*9/10
	atUsefulEnd := p.firstStep == 0 && o.MaxEpochs == rounded(p.load.usefulEpochs(o), epochDigits)
	switch {
	case unfinished && (p.paused > margin || -spare <= margin):
		cause := "the budget ran out"
		if p.paused > margin {
			cause = fmt.Sprintf("the run was paused for %s, so the budget ran out", p.paused.Round(time.Second/10))
		}
		t.job.notify(fmt.Sprintf("%s after %d of %d steps, before the learning rate had fallen; "+
			"-resume with -max_epochs %g takes the rest", cause, t.state.Step, planned, o.MaxEpochs))
	case -spare > margin && p.paused <= margin:
		t.job.notify(fmt.Sprintf("the budget was too short to start, validate and save; the run took %s more", -spare.Round(10*time.Millisecond)))
	case spare > margin && o.MaxIters == 0 && atUsefulEnd:
		reason := fmt.Sprintf("with this much text, a budget stops at %g epochs; -max_epochs allows more", o.MaxEpochs)
		if t.isPastBestLoss() {
			reason = "validation shows that more training would only overfit"
		}
		t.job.notify(fmt.Sprintf("finished %s early: %s", spare.Round(time.Second), reason))
	}
}

// isPastBestLoss reports whether the last validation was clearly worse than an earlier one.
func (t *trainer) isPastBestLoss() bool {
	done := t.state.Validations
	return slices.ContainsFunc(done, func(v checkpoints.Validation) bool { return v.Loss*overfitMargin < done[len(done)-1].Loss })
}
