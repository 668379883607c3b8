package budget

import (
	"fmt"
	"math"
	"time"

	"github.com/charrnn/charrnn/train/internal/stepper"
)

const (
	// closingTime is for what a caller does with the last checkpoint.
	closingTime = 120 * time.Millisecond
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

// Pacer keeps a run to its budget, by changing the end of its schedule.
type Pacer struct {
	FirstStep int // A resumed run had taken so many steps before this budget.

	budget       time.Duration
	deadline     time.Time
	saveTime     time.Duration // It is estimated from the checkpoint's size, so all ranks share it.
	valSteps     float64       // A validation is allowed the time of so many training steps.
	usefulEpochs float64
	fixedEpochs  bool

	lookedAt   time.Time // The clock was last read at this time.
	lookedStep int
	// These decaying sums give an exponential moving average of the time per step.
	steps, nanos float64

	paused time.Duration
	cut    bool // It says whether the clock has set MaxIters.
}

// newPacer starts the average with the trial's time, so that one slow step at the start does not decide the plan.
func (b *Budget) newPacer(o Options, f forecast, firstStep int) *Pacer {
	weight := max(3*stepper.CollectEvery, f.Step)
	return &Pacer{
		FirstStep: firstStep, budget: b.Time, deadline: b.Began.Add(b.Time), saveTime: f.saveTime,
		valSteps: valMargin * f.valSteps(), usefulEpochs: f.usefulEpochs(o), fixedEpochs: f.given.Has("max_epochs"),
		lookedStep: firstStep, steps: f.inSteps(weight), nanos: float64(weight),
	}
}

// Start marks the time at which the first step is queued.
func (p *Pacer) Start(now time.Time) { p.lookedAt = now }

// stepTime adds the steps up to now to the mean time of one, and returns that.
func (p *Pacer) stepTime(step int, now time.Time) float64 {
	steps, took := float64(step-p.lookedStep), float64(now.Sub(p.lookedAt))
	p.lookedStep, p.lookedAt = step, now
	expected := p.nanos / p.steps * (steps + p.valSteps)
	if took > pauseFactor*expected+float64(pauseTime) {
		p.paused += time.Duration(took - expected)
		took = pauseFactor * expected // A device that stays this slow is soon believed.
	}
	fade := math.Exp(-took / (speedMemory * float64(max(p.deadline.Sub(now), stepper.CollectEvery))))
	p.steps, p.nanos = fade*p.steps+steps, fade*p.nanos+took
	return max(p.nanos/p.steps, 1)
}

// Replan fits the end of a schedule to the speed so far, and leaves its rates up to this step as they were.
func (p *Pacer) Replan(s stepper.Schedule, step int, now time.Time) stepper.Schedule {
	stepTime := p.stepTime(step, now)
	// Nothing overlaps the last save.
	left := float64(p.deadline.Sub(now)-p.saveTime-closingTime)/stepTime - p.valSteps

	// With no time left for the learning rate to decay in, the plan stands, so that the run can be resumed.
	if !p.cut && left >= 2 && !p.fixedEpochs {
		revised := s.WithEnd(p.epochsUpTo(float64(step)+left*(1-spareShare), s), step)
		was, is := float64(s.EpochSteps()), float64(revised.EpochSteps())
		tolerance := max(replanShare*(was-float64(step)), minReplanShare*(was-float64(p.FirstStep)))
		worthwhile := len(revised.Earlier) == len(s.Earlier) || math.Abs(is-was) > tolerance
		if worthwhile && is > float64(step) {
			s = revised
		}
	}
	nextLookIsTooLate := left < 2*float64(stepper.CollectEvery)/stepTime+2
	last := step + max(int(left), 1)
	if nextLookIsTooLate && last < s.LastStep() {
		s.MaxIters, p.cut = last, true
	}
	return s
}

// epochsUpTo is the MaxEpochs of a run that has time for some steps in all. A new run stops where more would not help.
// A resumed one has been asked to go on, and its time may be a tiny part of the whole.
func (p *Pacer) epochsUpTo(steps float64, s stepper.Schedule) float64 {
	if p.FirstStep == 0 {
		return rounded(min(steps/float64(s.PerEpoch), p.usefulEpochs), epochDigits)
	}
	if s.MaxIters > 0 {
		steps = min(steps, float64(s.MaxIters))
	}
	// Two digits more than the steps have are enough to give that very step.
	return rounded((math.Floor(steps)+0.5)/float64(s.PerEpoch), int(math.Log10(steps))+3)
}

// Explain says why a run that has just finished did not take the time that it was given, or did not finish its
// schedule. It returns "" if all went as planned.
func (p *Pacer) Explain(s stepper.Schedule, now time.Time) string {
	spare, margin := p.deadline.Sub(now), p.budget/10
	unfinished := p.cut && s.LastStep()-p.FirstStep < (s.EpochSteps()-p.FirstStep)*9/10
	atUsefulEnd := p.FirstStep == 0 && s.MaxEpochs == rounded(p.usefulEpochs, epochDigits)
	switch {
	case unfinished && (p.paused > margin || -spare <= margin):
		cause := "the budget ran out"
		if p.paused > margin {
			cause = fmt.Sprintf("the run was paused for %s, so the budget ran out", p.paused.Round(time.Second/10))
		}
		return fmt.Sprintf("%s after %d of %d steps, before the learning rate had fallen; "+
			"-resume with -max_epochs %g takes the rest", cause, s.LastStep(), s.EpochSteps(), s.MaxEpochs)
	case -spare > margin && p.paused <= margin:
		return fmt.Sprintf("the budget was too short to start, validate and save; the run took %s more",
			-spare.Round(10*time.Millisecond))
	case spare > margin && s.MaxIters == 0 && atUsefulEnd && !p.fixedEpochs:
		return fmt.Sprintf("finished %s early: with this much text, a budget stops at %g epochs, since more "+
			"would overfit; -max_epochs allows more", spare.Round(time.Second), s.MaxEpochs)
	}
	return ""
}
