package train

import (
	"context"
	"fmt"
	"time"

	"github.com/charrnn/charrnn/backends/timing"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

const (
	// saveEvery bounds the work that a crash can lose when validations are far apart.
	saveEvery = 15 * time.Minute
	// maxValSymbols bounds the time that a validation takes on a huge corpus.
	maxValSymbols = 2_500_000
	// A model that guesses has a loss under 15. One over divergedLoss is no spike: the weights are
	// ruined, even where saturated gates keep every number finite.
	divergedLoss = 1e6
	// A run overfits once this many validations in a row are worse than the best by overfitMargin.
	overfitPatience = 5
	overfitMargin   = 1.01
)

// trainer is a run in progress.
type trainer struct {
	job    *Job // the one owner of the run's options
	corpus *data.Corpus
	list   *checkpoints.List // nil for a text
	worker *worker
	saver  saver

	// state is all that resuming needs, but for the options, and for the parameters, moments and hidden state,
	// which stay on the device until a save. Its Step counts the steps whose losses have been collected.
	state checkpoints.Run

	pacer *pacer // nil without a budget
	// sketch, if not nil, gives the next save what the weights have seen with this run's training split.
	sketch chan data.Seen

	// Nothing below affects the weights.
	began       time.Time // as if the run had never been stopped
	saveEvery   time.Duration
	savedStep   int
	savedAt     time.Time
	collectedAt time.Time
	overfitting bool
	saves       int
	folderNote  string // the last thing said of other runs in the folder
}

// run trains until the last step or until ctx is cancelled, and closes the device.
func (t *trainer) run(ctx context.Context) (Result, error) {
	plan := t.plan()
	t.report(Event{Kind: Started, Plan: &plan})
	if count := t.worker.valCount(); count < plan.ValBatches {
		t.job.notify(fmt.Sprintf("to save time, each validation scores the first %d of its %d batches", count, plan.ValBatches))
	}
	err := t.finishLastSave(ctx, t.loop(ctx))
	if err == nil && t.pacer != nil {
		t.explainEnd()
	}
	if closeErr := t.worker.session.Close(); err == nil {
		err = closeErr
	}
	if t.saves > 1 {
		t.noteOtherRuns() // one may have begun since the first save
	}
	return t.result(), err
}

func (t *trainer) loop(ctx context.Context) error {
	options, ranks, last := &t.job.Options, t.job.ranks(), t.lastStep()
	now, err := ranks.broadcastTime()
	if err != nil {
		return err
	}
	t.savedStep, t.savedAt, t.collectedAt = t.state.Step, now, now
	if t.pacer != nil {
		t.pacer.lookedAt, t.pacer.lookedStep = now, t.state.Step
	}
	due := func(step int) bool { return step == last || step%options.EvalValEvery == 0 }

	first := t.state.Step + 1
	if first > 1 && due(first-1) && t.needsValidation() {
		// The run was stopped in the middle of this validation.
		if err := t.checkpoint(ctx); err != nil {
			return err
		}
	}
	for step := first; step <= last; step++ {
		t.worker.step(step)
		now, stop := ranks.allReduceStatus(ctx)
		if stop == nil && !due(step) && step > first && !options.AccurateGPUTiming && now.Sub(t.collectedAt) < collectEvery {
			continue
		}
		if err := t.pollSave(); err != nil {
			return err
		}
		if err := t.collect(); err != nil {
			return err
		}
		requested, err := ranks.allReduceOr(t.saveRequested())
		switch {
		case err != nil:
			err = t.deviceFailed(err)
		case due(step):
			err = t.checkpoint(ctx)
		case stop != nil || requested || now.Sub(t.savedAt) >= t.saveEvery:
			err = t.save()
		}
		if err != nil {
			return err
		}
		if now, stop = ranks.allReduceStatus(ctx); stop != nil && t.savedStep == step && step < last {
			return stop
		}
		if t.pacer != nil && step < last {
			t.replan(now)
		}
		t.collectedAt, last = now, t.lastStep()
	}
	return nil
}

func (t *trainer) lastStep() int { return t.job.Options.lastStep(t.worker.splits.Train.Len()) }

// collect waits for the queued steps, and records and reports each.
func (t *trainer) collect() error {
	losses, err := t.worker.wait()
	if err != nil {
		return t.deviceFailed(err)
	}
	now := timing.Now()
	ended, stepTime := now.Sub(t.began), now.Sub(t.collectedAt)/time.Duration(max(len(losses), 1))
	for i, loss := range losses {
		if !notDiverged(float64(loss)) {
			return t.diverged(t.state.Step+1, fmt.Sprintf("the loss is %.3g", loss))
		}
		t.state.Step++
		t.state.AddLoss(loss)
		t.state.Seconds = max(t.state.Seconds, (ended - time.Duration(len(losses)-1-i)*stepTime).Seconds())
		t.report(Event{Kind: Stepped, Loss: float64(loss), StepTime: stepTime, LearningRate: t.job.Options.learningRate(t.state.Step, t.worker.splits.Train.Len())})
	}
	return nil
}

// notDiverged is false for NaN too.
func notDiverged(loss float64) bool { return loss < divergedLoss }

func (t *trainer) needsValidation() bool {
	done := t.state.Validations
	return t.worker.splits.Val.Len() > 0 && (len(done) == 0 || done[len(done)-1].Step != t.state.Step)
}

// checkpoint validates and saves. If ctx cuts the validation short, it saves without the loss.
func (t *trainer) checkpoint(ctx context.Context) error {
	var interrupted error
	if t.needsValidation() {
		if err := t.validate(ctx); isStop(ctx, err) {
			interrupted = err
		} else if err != nil {
			return err
		}
	}
	if err := t.save(); err != nil {
		return err
	}
	if !t.overfitting && overfits(t.validationsOfThisPlan()) {
		t.overfitting = true
		t.job.notify(fmt.Sprintf("the model is overfitting: validation loss has been above its best for %d validations. "+
			"The best checkpoint is %s; more text, -dropout or a smaller -rnn_size would help", overfitPatience, t.result().Best))
	}
	return interrupted
}

// validationsOfThisPlan leaves out those from before a resumed run's budget, since the loss rises for a while
// when the learning rate does.
func (t *trainer) validationsOfThisPlan() []checkpoints.Validation {
	all := t.state.Validations
	for t.pacer != nil && len(all) > 0 && all[0].Step <= t.pacer.firstStep {
		all = all[1:]
	}
	return all
}

func (t *trainer) validate(ctx context.Context) error {
	loss, _, err := t.worker.score(ctx, t.worker.splits.Val, t.worker.valCount(), func(done float64) {
		t.report(Event{Kind: Validating, Done: done})
	})
	if err != nil && !isStop(ctx, err) {
		return t.deviceFailed(err)
	}
	if err != nil {
		return err
	}
	if !notDiverged(loss) {
		return t.diverged(t.state.Step, fmt.Sprintf("the validation loss is %.3g", loss))
	}
	t.state.Seconds = timing.Now().Sub(t.began).Seconds()
	t.state.AddValidation(loss)
	t.report(Event{Kind: Validated, Loss: loss})
	return nil
}

func overfits(history []checkpoints.Validation) bool {
	if len(history) <= overfitPatience {
		return false
	}
	lowest := func(part []checkpoints.Validation) float64 {
		low := part[0].Loss
		for _, v := range part {
			low = min(low, v.Loss)
		}
		return low
	}
	recent := len(history) - overfitPatience
	return lowest(history[recent:]) > lowest(history[:recent])*overfitMargin
}

// diverged explains that the run cannot go on from a step.
func (t *trainer) diverged(step int, symptom string) error {
	return fmt.Errorf("training diverged at step %d: %s\ntry a -learning_rate lower than %g; %s",
		step, symptom, t.job.Options.LearningRate, t.lastGood())
}

// lastGood says what a failed run leaves behind.
func (t *trainer) lastGood() string {
	if latest := t.result().Latest; latest != "" {
		return "the last good checkpoint is " + latest
	}
	return "no checkpoint was saved"
}

func (t *trainer) plan() Plan {
	splits := t.worker.splits
	rankRows, _ := t.worker.session.Sharing()
	return Plan{
		Options: t.job.Options, Model: t.worker.config, Device: t.worker.session.Device(),
		Corpus: t.corpus.Source, Symbols: t.corpus.Len(), Items: t.corpus.ItemCount(), Labels: t.corpus.LabelCounts(), Examples: t.corpus.Examples(),
		Repeats:      t.corpus.Occurrences() - t.corpus.ItemCount(),
		TrainBatches: splits.Train.Len(), ValBatches: splits.Val.Len(), TestBatches: splits.Test.Len(),
		LastStep: t.lastStep(), RankRows: rankRows, Snapshot: t.snapshot,
	}
}

func (t *trainer) epoch() float64 {
	return float64(t.state.Step) / float64(t.worker.splits.Train.Len())
}

func (t *trainer) report(e Event) { t.job.report(t.atThisStep(e)) }

func (t *trainer) atThisStep(e Event) Event {
	e.Step, e.Epoch, e.LastStep, e.Seconds = t.state.Step, t.epoch(), t.lastStep(), t.state.Seconds
	return e
}
