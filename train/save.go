package train

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/checkpoints/folder"
)

// saveOutcome is what the goroutine that writes a checkpoint has to report.
type saveOutcome struct {
	saved         Event
	err, pruneErr error
}

// saveIn is a variable so that tests can hold a save up.
var saveIn = folder.Save

// saveRequested reports whether this process has been asked to save since the last call. An empty file named save-now
// in the run's folder asks too, which unlike a signal works on every system and from another machine.
func (r *run) saveRequested() (requested bool) {
	const maxBlank = 8 // This is what echo writes, even in UTF-16.
	select {
	case _, requested = <-r.job.SaveRequests:
	default:
	}
	path := filepath.Join(r.planned.CheckpointDir, "save-now")
	info, err := os.Stat(path)
	isBlank := err == nil && !info.IsDir() && info.Size() <= maxBlank
	return isBlank && os.Remove(path) == nil || requested
}

// save starts to write a checkpoint of the current step, once the one before it is written. No step may be queued.
func (r *run) save() (err error) {
	if r.ranks.Rank() == 0 {
		err = r.startSave()
	} else {
		_, err = r.stepper.Read(session.Carry) // Rank 0 gathers the hidden state from all.
	}
	if err != nil {
		return err
	}
	r.savedStep = r.state.Step
	r.savedAt, err = r.ranks.Now()
	return err
}

// startSave copies the state out of the device and the run, and writes that copy on another goroutine.
func (r *run) startSave() error {
	if err := r.finishSave(); err != nil {
		return err
	}
	for region, values := range map[session.Region]*[]float32{
		session.Params: &r.params, session.Moments: &r.state.Moments, session.Carry: &r.state.Carry,
	} {
		if *values == nil {
			*values = make([]float32, r.stepper.Size(region))
		}
		if err := r.stepper.ReadInto(*values, region); err != nil {
			return err
		}
	}
	if r.sketch != nil {
		r.state.HeldOut.Seen = <-r.sketch
		r.sketch = nil
	}
	c := r.checkpoint()
	r.saving = make(chan saveOutcome, 1)
	go r.write(c, saveOutcome{saved: r.atThisStep(Event{Kind: Saved})})
	return nil
}

// checkpoint returns the run as it is now, with the tensors that were last copied out. Later steps do not change it.
func (r *run) checkpoint() *checkpoints.Checkpoint {
	state := r.state
	state.Options, _ = json.Marshal(r.stepper.Schedule.Describe(r.planned)) // Valid options hold no NaN.
	state.Epoch = r.atThisStep(Event{}).Epoch
	state.TrainLosses = slices.Clone(state.TrainLosses)
	state.Validations = slices.Clone(state.Validations)
	state.ValSeconds = slices.Clone(state.ValSeconds)
	c := r.model
	c.Params, c.Run = r.params, &state
	return &c
}

// write saves c unless it has diverged, and sends the outcome. Nothing else could catch a panic on its goroutine.
func (r *run) write(c *checkpoints.Checkpoint, outcome saveOutcome) {
	defer func() {
		if cause := recover(); cause != nil {
			outcome.err = fmt.Errorf("a bug in charrnn stopped a save: %v", cause)
		}
		r.saving <- outcome
	}()
	weight := largestMagnitude(c.Params)
	all := weight + largestMagnitude(c.Run.Moments) + largestMagnitude(c.Run.Carry)
	switch {
	case math.IsNaN(all) || math.IsInf(all, 0):
		outcome.err = r.diverged(c.Run.Step, "the model holds NaN or infinity")
	case weight >= divergedLoss: // Without a validation, no loss has yet shown what the last update did.
		outcome.err = r.diverged(c.Run.Step, fmt.Sprintf("a weight has reached %.3g", weight))
	default:
		outcome.saved.Path, outcome.err = saveIn(r.planned.CheckpointDir, r.planned.Savefile, c)
		if outcome.err != nil {
			outcome.err = fmt.Errorf("%w; mend the folder, or give another -checkpoint_dir", outcome.err)
		} else if r.pruner != nil {
			outcome.pruneErr = r.pruner.Add(outcome.saved.Path, r.planned.Keep)
		}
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

// finishSave waits for the save in flight, if there is one, and reports it or returns its failure.
func (r *run) finishSave() error {
	if r.saving == nil {
		return nil
	}
	outcome := <-r.saving
	r.saving = nil
	if outcome.err == nil {
		r.job.report(outcome.saved)
	}
	if outcome.pruneErr != nil { // An old file that will not go is no reason to end a run.
		r.notify(fmt.Sprintf("old checkpoints were not removed: %v", outcome.pruneErr))
	}
	return outcome.err
}

func (r *run) snapshot() (_ *checkpoints.Checkpoint, err error) {
	c := r.model
	c.Params, err = r.stepper.Read(session.Params)
	return &c, err
}

// entries returns the folder's checkpoints of this run, and those of other runs, both from the oldest.
func (r *run) entries() (own, others []folder.Entry) {
	all, _ := folder.Entries(r.planned.CheckpointDir) // Another's damaged file is no fault of this run.
	for _, entry := range all {
		if entry.RunID == r.state.ID {
			own = append(own, entry)
		} else if entry.RunID != "" {
			others = append(others, entry)
		}
	}
	return own, others
}

func (r *run) result() Result {
	result := Result{Options: r.stepper.Schedule.Describe(r.planned), Step: r.state.Step}
	own, _ := r.entries()
	for _, entry := range own {
		// Later steps belong to an earlier attempt, when a run is resumed from before its end.
		if entry.Step <= r.state.Step {
			result.Latest = entry.Path
		}
	}
	result.Best = result.Latest
	if len(own) > 0 && folder.BestOf(own).ValLoss != nil {
		result.Best = folder.BestOf(own).Path
	}
	return result
}

// noteFolder says which checkpoints the folder's name stands for, if it holds any but those of this attempt.
func (r *run) noteFolder() {
	var note string
	own, others := r.entries()
	switch {
	case len(others) > 0 && others[len(others)-1].Started.After(r.state.Started):
		note = "also holds a newer run, which the folder's name stands for; name this run's checkpoints by file"
	case len(own) > 0 && own[len(own)-1].Step > r.state.Step:
		note = fmt.Sprintf("holds this run up to step %d. Those checkpoints are kept, and the folder's name may "+
			"still stand for them; a new -checkpoint_dir would keep the two attempts apart", own[len(own)-1].Step)
	case len(others) > 0:
		note = "already holds checkpoints. They are kept, but once this run saves, the folder's name stands for it"
	default:
		return
	}
	r.notify(r.planned.CheckpointDir + " " + note)
}
