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

// saver writes checkpoints while training goes on, one at a time.
type saver struct {
	// These hold the state that is being written, and are used again for the next save.
	params, moments, carry []float32
	pruner                 *folder.Pruner // nil unless Options.Keep is set

	// done is nil if no save is in flight. Once it is closed, the rest is that save's outcome.
	done              chan struct{}
	saved             Event
	symptom           string // A model that has diverged is described here, and not written.
	saveErr, pruneErr error
	panicked          any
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
	if r.ranks.IsRoot() {
		err = r.startSave()
	} else {
		_, err = r.stepper.Read(session.Carry) // Rank 0 gathers the hidden state from all.
	}
	if err != nil {
		return err
	}
	r.savedStep = r.state.Step
	r.savedAt, err = r.ranks.Now()
	return r.failed(err)
}

// startSave copies the state out of the device and the run, and writes that copy on another goroutine.
func (r *run) startSave() error {
	if err := r.finishSave(); err != nil {
		return err
	}
	s := &r.saver
	for region, values := range map[session.Region]*[]float32{
		session.Params: &s.params, session.Moments: &s.moments, session.Carry: &s.carry,
	} {
		if *values == nil {
			*values = make([]float32, r.stepper.Size(region))
		}
		if err := r.stepper.ReadInto(*values, region); err != nil {
			return r.failed(err)
		}
	}
	if r.sketch != nil {
		r.state.HeldOut.Seen = <-r.sketch
		r.sketch = nil
	}
	options, err := json.Marshal(r.stepper.Schedule.Describe(r.planned))
	if err != nil {
		return err
	}
	s.saved = r.atThisStep(Event{Kind: Saved})
	state := r.state
	state.Options, state.Epoch, state.Moments, state.Carry = options, s.saved.Epoch, s.moments, s.carry
	state.TrainLosses = slices.Clone(state.TrainLosses)
	state.Validations = slices.Clone(state.Validations)
	state.ValSeconds = slices.Clone(state.ValSeconds)
	c := r.checkpointOf(s.params)
	c.Run = &state

	s.done = make(chan struct{})
	go s.write(c, r.planned)
	return nil
}

func (s *saver) write(c *checkpoints.Checkpoint, o Options) {
	defer close(s.done)
	defer func() { s.panicked = recover() }()
	weight := largestMagnitude(c.Params)
	all := weight + largestMagnitude(c.Run.Moments) + largestMagnitude(c.Run.Carry)
	switch {
	case math.IsNaN(all) || math.IsInf(all, 0):
		s.symptom = "the model holds NaN or infinity"
	case weight >= divergedLoss: // Without a validation, no loss has yet shown what the last update did.
		s.symptom = fmt.Sprintf("a weight has reached %.3g", weight)
	default:
		s.saved.Path, s.saveErr = saveIn(o.CheckpointDir, o.Savefile, c)
		if s.saveErr == nil && s.pruner != nil {
			s.pruneErr = s.pruner.Add(s.saved.Path, o.Keep)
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

// wait returns once no file is being written. It raises a save's panic where the program can catch it.
func (s *saver) wait() {
	if s.done != nil {
		<-s.done
	}
	if s.panicked != nil {
		panic(s.panicked)
	}
}

// pollSave is finishSave, if that need not wait.
func (r *run) pollSave() error {
	select {
	case <-r.saver.done:
		return r.finishSave()
	default:
		return nil
	}
}

// finishSave waits for the save in flight, if there is one, and reports it or returns its failure.
func (r *run) finishSave() error {
	s := &r.saver
	if s.done == nil {
		return nil
	}
	s.wait()
	s.done = nil
	if s.symptom != "" {
		return r.diverged(s.saved.Step, s.symptom)
	}
	if s.saveErr != nil {
		return fmt.Errorf("%w. Mend the folder, or give another -checkpoint_dir", r.failed(s.saveErr))
	}
	r.job.report(s.saved)
	if s.pruneErr != nil { // An old file that will not go is no reason to end a run.
		r.notify(fmt.Sprintf("old checkpoints were not removed: %v", s.pruneErr))
	}
	return nil
}

func (r *run) snapshot() (*checkpoints.Checkpoint, error) {
	params, err := r.stepper.Read(session.Params)
	return r.checkpointOf(params), err
}

func (r *run) checkpointOf(params []float32) *checkpoints.Checkpoint {
	return &checkpoints.Checkpoint{
		Model: r.stepper.Model, Vocab: r.corpus.Vocab, Encoding: r.corpus.Encoding, List: r.list, Params: params,
	}
}

// entries returns the folder's checkpoints of this run, and those of other runs, both from the oldest.
func (r *run) entries() (own, others []folder.Entry) {
	r.saver.wait()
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
