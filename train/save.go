package train

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
)

// saver writes checkpoints while training goes on, one at a time.
type saver struct {
	// These hold the state that is being written, and are used again for the next save.
	params, moments, carry []float32
	pruner                 *checkpoints.Pruner // nil unless Options.Keep is set

	// done is nil if no save is in flight. Once it is closed, the rest is that save's outcome.
	done              chan struct{}
	saved             Event
	symptom           string // of a model that has diverged, which is not written
	saveErr, pruneErr error
	panicked          any
}

// save starts to write a checkpoint of the current step, once the one before it is written. No step may be queued.
func (t *trainer) save() error {
	var err error
	if t.job.ranks().isRoot() {
		err = t.startSave()
	} else {
		err = gatherHiddenState(t.worker.session)
	}
	if err != nil {
		return err
	}
	if t.savedAt, err = t.job.ranks().broadcastTime(); err != nil {
		return t.deviceFailed(err)
	}
	t.savedStep = t.state.Step
	return nil
}

// startSave copies the state out of the device and the trainer, and writes that copy on another goroutine.
func (t *trainer) startSave() error {
	if err := t.finishSave(); err != nil {
		return err
	}
	s, session, options := &t.saver, t.worker.session, t.job.Options
	for region, values := range map[backends.Region]*[]float32{
		backends.Params: &s.params, backends.Moments: &s.moments, backends.Carry: &s.carry,
	} {
		if *values == nil {
			*values = make([]float32, session.Size(region))
		}
		if err := session.ReadInto(*values, region); err != nil {
			return t.deviceFailed(err)
		}
	}
	if t.sketch != nil {
		t.state.HeldOut.Seen = <-t.sketch
		t.sketch = nil
	}
	run := withOwnHistory(t.state)
	run.Epoch, run.Moments, run.Carry = t.epoch(), s.moments, s.carry
	var err error
	if run.Options, err = json.Marshal(options); err != nil {
		return err
	}
	c := t.checkpointOf(s.params)
	c.Run = &run

	s.done, s.saved = make(chan struct{}), t.atThisStep(Event{Kind: Saved})
	go func() {
		defer close(s.done)
		defer func() { s.panicked = recover() }()
		s.write(c, options)
	}()
	return nil
}

// withOwnHistory returns a copy of a run that its later steps do not change.
func withOwnHistory(run checkpoints.Run) checkpoints.Run {
	run.TrainLosses = slices.Clone(run.TrainLosses)
	run.Validations = slices.Clone(run.Validations)
	run.ValSeconds = slices.Clone(run.ValSeconds)
	return run
}

// saveIn is a variable so that tests can hold a save up.
var saveIn = checkpoints.SaveIn

func (s *saver) write(c *checkpoints.Checkpoint, o Options) {
	s.symptom = divergence(c)
	if s.symptom != "" {
		return
	}
	s.saved.Path, s.saveErr = saveIn(o.CheckpointDir, o.Savefile, c)
	if s.saveErr == nil && s.pruner != nil {
		s.pruneErr = s.pruner.Add(s.saved.Path, o.Keep)
	}
}

// divergence describes what is wrong with a checkpoint's values, if anything.
func divergence(c *checkpoints.Checkpoint) string {
	weight := largestMagnitude(c.Params)
	if all := weight + largestMagnitude(c.Run.Moments) + largestMagnitude(c.Run.Carry); math.IsNaN(all) || math.IsInf(all, 0) {
		return "the model holds NaN or infinity"
	}
	// Without a validation, no loss has yet shown what the last update did.
	if !notDiverged(weight) {
		return fmt.Sprintf("a weight has reached %.3g", weight)
	}
	return ""
}

// wait returns once no file is being written.
func (s *saver) wait() {
	if s.done != nil {
		<-s.done
	}
	if s.panicked != nil {
		panic(s.panicked) // on the caller's goroutine, where the program can catch it
	}
}

// pollSave is finishSave, if that need not wait.
func (t *trainer) pollSave() error {
	select {
	case <-t.saver.done:
		return t.finishSave()
	default:
		return nil
	}
}

// finishSave waits for the save in flight, if there is one, and reports it or returns its failure.
func (t *trainer) finishSave() error {
	s := &t.saver
	if s.done == nil {
		return nil
	}
	s.wait()
	s.done = nil
	if s.symptom != "" {
		return t.diverged(s.saved.Step, s.symptom)
	}
	if s.saveErr != nil {
		return fmt.Errorf("%w\ntraining stopped after step %d; %s. Mend the folder, or give another -checkpoint_dir",
			s.saveErr, t.state.Step, t.lastGood())
	}
	t.job.report(s.saved)
	t.saves++
	if t.saves == 1 {
		t.noteOtherRuns() // one that began at the same time had saved nothing then
	}
	if s.pruneErr != nil { // an old file that will not go is no reason to end a run
		t.job.notify(fmt.Sprintf("old checkpoints were not removed: %v", s.pruneErr))
	}
	return nil
}

// finishLastSave ends a loop that returned err. A failed save comes first, since it was the earlier fault.
func (t *trainer) finishLastSave(ctx context.Context, err error) error {
	if saveErr := t.finishSave(); saveErr != nil {
		return saveErr
	}
	if err != nil && !isStop(ctx, err) {
		return err
	}
	// The other ranks wait here, since a launcher may kill rank 0 as soon as one of them exits.
	if _, lost := t.job.ranks().broadcastTime(); lost != nil {
		return t.deviceFailed(lost)
	}
	return err
}

// saveRequested reports whether this process has been asked to save since the last call.
func (t *trainer) saveRequested() (requested bool) {
	select {
	case _, requested = <-t.job.SaveRequests:
	default:
	}
	return requested
}

func (t *trainer) snapshot() (*checkpoints.Checkpoint, error) {
	params, err := t.worker.session.Read(backends.Params)
	return t.checkpointOf(params), err
}

func (t *trainer) checkpointOf(params []float32) *checkpoints.Checkpoint {
	return &checkpoints.Checkpoint{
		Model: t.worker.config, Vocab: t.corpus.Vocab, Encoding: t.corpus.Encoding, List: t.list, Params: params,
	}
}

// largestMagnitude is NaN if any value is. Without their signs, floats are ordered as their bits are.
func largestMagnitude(values []float32) float64 {
	var bits uint32
	for _, x := range values {
		bits = max(bits, math.Float32bits(x)&math.MaxInt32)
	}
	return float64(math.Float32frombits(bits))
}

// result finds this run's checkpoints in the folder, which other runs may share.
func (t *trainer) result() Result {
	t.saver.wait()
	result := Result{Options: t.job.Options, Step: t.state.Step}
	// Another's damaged file is no fault of this run, and Entries still returns the rest.
	entries, _ := checkpoints.Entries(t.job.Options.CheckpointDir)
	latest, lowest := 0, math.Inf(1)
	for _, entry := range entries {
		if entry.RunID != t.state.ID {
			continue
		}
		// Later steps belong to an earlier attempt, when a run is resumed from before its end.
		if entry.Step >= latest && entry.Step <= t.state.Step {
			latest, result.Latest = entry.Step, entry.Path
		}
		if entry.ValLoss != nil && *entry.ValLoss < lowest {
			lowest, result.Best = *entry.ValLoss, entry.Path
		}
	}
	if result.Best == "" {
		result.Best = result.Latest
	}
	return result
}
