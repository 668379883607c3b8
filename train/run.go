package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/charrnn/charrnn/backends/timing"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/checkpoints/folder"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/train/internal/budget"
	"github.com/charrnn/charrnn/train/internal/stepper"
)

const (
	// saveEvery bounds the work that a crash can lose when validations are far apart.
	saveEvery = 15 * time.Minute
	// A model that guesses has a loss under 15. One over divergedLoss is no spike: the weights are
	// ruined, even where saturated gates keep every number finite.
	divergedLoss = 1e6
	// A run overfits once this many validations in a row are worse than the best by overfitMargin.
	overfitPatience = 5
	overfitMargin   = 1.01
)

// Run starts a new run, and trains until its last step.
//
// If ctx is cancelled during training, Run finishes the step, saves, and returns its Result with
// context.Cause(ctx).
//
// With a Group in its Target, every rank calls Run and gets the events, but only rank 0 saves.
// Cancelling one rank stops all, and the others return context.Canceled.
func (j Job) Run(ctx context.Context) (Result, error) { return j.train(ctx, false, "") }

// Resume is like Run, but continues the run that wrote a checkpoint, or the latest one in a folder. On the same
// device, it ends with the same bits as a run that never stopped. Given options replace the recorded ones, but the
// corpus, architecture, optimizer and batches cannot change. A Target that leaves the choice open stands for the
// run's own device, if that is still there.
func (j Job) Resume(ctx context.Context, checkpoint string) (Result, error) {
	return j.train(ctx, true, checkpoint)
}

func (j Job) train(ctx context.Context, resumes bool, checkpoint string) (Result, error) {
	r, err := j.plan(ctx, resumes, checkpoint)
	if err != nil {
		return Result{}, err
	}
	return r.train(ctx)
}

// run is a run in progress.
type run struct {
	job     Job
	planned Options
	plan    *Plan
	model   checkpoints.Checkpoint // It has neither Params nor a Run.
	ranks   stepper.Ranks
	stepper *stepper.Stepper
	pacer   *budget.Pacer  // It is nil without a budget.
	pruner  *folder.Pruner // It is nil unless Options.Keep is set.
	notify  func(string)

	// state is all that resuming needs, but for the options and the parameters. Its Step counts the steps whose
	// losses have been collected. Its Moments and Carry, like params, are copies that each save takes from the device.
	state  checkpoints.Run
	params []float32
	// saving is nil unless a save is in flight.
	saving chan saveOutcome
	// sketch, if not nil, gives the next save what the weights have seen with this run's training split.
	sketch chan data.Seen

	// Nothing below affects the weights.
	began       time.Time // It is moved as if the run had never been stopped.
	saveEvery   time.Duration
	savedStep   int
	savedAt     time.Time
	collectedAt time.Time
	overfitting bool
}

// train takes steps until the last one or until ctx is cancelled, and closes the device.
func (r *run) train(ctx context.Context) (Result, error) {
	r.noteFolder()
	r.report(Event{Kind: Started, Plan: r.plan})
	err := r.loop(ctx)

	// A failed save comes first, since it was the earlier fault.
	err = cmp.Or(r.finishSave(), err)
	if err == nil || isStop(ctx, err) {
		// The other ranks wait here, since a launcher may kill rank 0 as soon as one of them exits.
		_, lost := r.ranks.Now()
		err = cmp.Or(lost, err)
	}
	result := r.result()
	switch {
	case err == nil && r.pacer != nil:
		r.notify(r.pacer.Explain(r.stepper.Schedule, timing.Now()))
	case err == nil || isStop(ctx, err) || r.ranks.Rank() > 0: // Only rank 0 knows what a failure leaves behind.
	case result.Latest == "":
		err = fmt.Errorf("%w\ntraining stopped after step %d; no checkpoint was saved", err, result.Step)
	default:
		err = fmt.Errorf("%w\ntraining stopped after step %d; the last good checkpoint is %s",
			err, result.Step, result.Latest)
	}
	r.noteFolder() // Another run may have begun in it since.
	return result, cmp.Or(err, r.stepper.Close())
}

func (r *run) loop(ctx context.Context) error {
	now, err := r.ranks.Now()
	if err != nil {
		return err
	}
	r.savedStep, r.savedAt, r.collectedAt = r.state.Step, now, now
	if r.pacer != nil {
		r.pacer.Start(now)
	}
	schedule := &r.stepper.Schedule
	isDue := func(step int) bool { return step == schedule.LastStep() || step%r.planned.EvalValEvery == 0 }

	first := r.state.Step + 1
	if first > 1 && isDue(first-1) && r.needsValidation() {
		// The run was stopped in the middle of this validation.
		if err := r.validateAndSave(ctx); err != nil {
			return err
		}
	}
	for step := first; step <= schedule.LastStep(); step++ {
		r.stepper.Step(step)
		now, stop := r.ranks.Poll(ctx)
		mayQueueMore := step > first && !r.planned.AccurateGPUTiming && now.Sub(r.collectedAt) < stepper.CollectEvery
		if mayQueueMore && stop == nil && !isDue(step) {
			continue
		}
		if err := r.collect(); err != nil {
			return err
		}
		requested, err := r.ranks.Any(r.saveRequested())
		switch {
		case err != nil:
			return err
		case isDue(step):
			err = r.validateAndSave(ctx)
		case stop != nil || requested || now.Sub(r.savedAt) >= r.saveEvery:
			err = r.save()
		}
		if err != nil {
			return err
		}
		r.collectedAt, stop = r.ranks.Poll(ctx)
		switch {
		case step == schedule.LastStep():
		case stop != nil && r.savedStep == step:
			return stop
		case r.pacer != nil:
			*schedule = r.pacer.Replan(*schedule, step, r.collectedAt)
		}
	}
	return nil
}

// collect reports a save that has ended. It then waits for the queued steps, and records and reports each.
func (r *run) collect() error {
	if len(r.saving) > 0 {
		if err := r.finishSave(); err != nil {
			return err
		}
	}
	losses, err := r.stepper.Wait()
	if err != nil {
		return err
	}
	now := timing.Now()
	stepTime := now.Sub(r.collectedAt) / time.Duration(max(len(losses), 1))
	for i, loss := range losses {
		if !(loss < divergedLoss) { // This holds for NaN too.
			return r.diverged(r.state.Step+1, fmt.Sprintf("the loss is %.3g", loss))
		}
		ended := now.Sub(r.began) - time.Duration(len(losses)-1-i)*stepTime
		r.state.Step++
		r.state.AddLoss(loss)
		r.state.Seconds = max(r.state.Seconds, ended.Seconds())
		rate := r.stepper.Schedule.Rate(r.state.Step)
		r.report(Event{Kind: Stepped, Loss: float64(loss), StepTime: stepTime, LearningRate: rate})
	}
	return nil
}

func (r *run) needsValidation() bool {
	done := r.state.Validations
	return r.stepper.ValBatches > 0 && (len(done) == 0 || done[len(done)-1].Step != r.state.Step)
}

// validateAndSave saves without the loss if ctx cuts the validation short.
func (r *run) validateAndSave(ctx context.Context) error {
	var err error
	if r.needsValidation() {
		err = r.validate(ctx)
	}
	if err != nil && !isStop(ctx, err) {
		return err
	}
	if err := r.save(); err != nil {
		return err
	}
	if !r.overfitting && r.overfits() {
		r.overfitting = true
		r.notify(fmt.Sprintf("the model is overfitting: validation loss has been above its best for %d validations. "+
			"The best checkpoint is %s; more text, -dropout or a smaller -rnn_size would help",
			overfitPatience, r.result().Best))
	}
	return err
}

func (r *run) validate(ctx context.Context) error {
	loss, _, err := r.stepper.Score(ctx, r.stepper.Splits.Val, r.stepper.ValBatches, func(done float64) {
		r.report(Event{Kind: Validating, Done: done})
	})
	switch {
	case err != nil:
		return err
	case !(loss < divergedLoss):
		return r.diverged(r.state.Step, fmt.Sprintf("the validation loss is %.3g", loss))
	}
	r.state.Seconds = timing.Now().Sub(r.began).Seconds()
	r.state.AddValidation(loss)
	r.report(Event{Kind: Validated, Loss: loss})
	return nil
}

// overfits leaves out the validations from before a resumed run's budget, since the loss rises for a while
// when the learning rate does.
func (r *run) overfits() bool {
	var losses []float64
	for _, v := range r.state.Validations {
		if r.pacer == nil || v.Step > r.pacer.FirstStep {
			losses = append(losses, v.Loss)
		}
	}
	recent := len(losses) - overfitPatience
	return recent > 0 && slices.Min(losses[recent:]) > slices.Min(losses[:recent])*overfitMargin
}

func (r *run) report(e Event) { r.job.report(r.atThisStep(e)) }

func (r *run) atThisStep(e Event) Event {
	e.Step, e.LastStep, e.Seconds = r.state.Step, r.stepper.Schedule.LastStep(), r.state.Seconds
	e.Epoch = float64(e.Step) / float64(r.stepper.Schedule.PerEpoch)
	return e
}

// isStop reports whether err is a request to stop, made to this rank or to another.
func isStop(ctx context.Context, err error) bool {
	return errors.Is(err, context.Canceled) || ctx.Err() != nil && errors.Is(err, context.Cause(ctx))
}

// diverged explains that the run cannot go on from a step.
func (r *run) diverged(step int, symptom string) error {
	return fmt.Errorf("training diverged at step %d: %s; try a -learning_rate lower than %g",
		step, symptom, r.planned.LearningRate)
}
