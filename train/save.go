package train

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
)

// save writes a checkpoint of the current step. No step may be queued.
func (t *trainer) save() error {
	var err error
	if t.job.ranks().isRoot() {
		err = t.writeCheckpoint()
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

func (t *trainer) writeCheckpoint() (err error) {
	if t.sketch != nil {
		t.state.HeldOut.Seen = <-t.sketch
		t.sketch = nil
	}
	run := t.state
	run.Epoch = t.epoch()
	if run.Options, err = json.Marshal(t.job.Options); err != nil {
		return err
	}
	c := &checkpoints.Checkpoint{Model: t.worker.config, Vocab: t.corpus.Vocab, Encoding: t.corpus.Encoding, List: t.list, Run: &run}
	for region, values := range map[backends.Region]*[]float32{
		backends.Params: &c.Params, backends.Moments: &run.Moments, backends.Carry: &run.Carry,
	} {
		if *values, err = t.worker.session.Read(region); err != nil {
			return t.deviceFailed(err)
		}
		if slices.ContainsFunc(*values, notFinite) {
			return t.diverged(run.Step, "the model holds NaN or infinity")
		}
	}
	// Without a validation, no loss has yet shown what the last update did.
	if i := slices.IndexFunc(c.Params, func(x float32) bool { return !notDiverged(math.Abs(float64(x))) }); i >= 0 {
		return t.diverged(run.Step, fmt.Sprintf("a weight is %.3g", c.Params[i]))
	}
	options := t.job.Options
	path, err := checkpoints.SaveIn(options.CheckpointDir, options.Savefile, c)
	if err != nil {
		return fmt.Errorf("%w\ntraining stopped after step %d; %s. Mend the folder, or give another -checkpoint_dir", err, run.Step, t.lastGood())
	}
	t.report(Event{Kind: Saved, Path: path})
	if t.saves++; t.saves == 1 {
		t.noteOtherRuns() // one that began at the same time had saved nothing then
	}
	if t.pruner != nil {
		// An old file that will not go is no reason to end a run.
		if err := t.pruner.Add(path, options.Keep); err != nil {
			t.job.notify(fmt.Sprintf("old checkpoints were not removed: %v", err))
		}
	}
	return nil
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
	return &checkpoints.Checkpoint{Model: t.worker.config, Vocab: t.corpus.Vocab, Encoding: t.corpus.Encoding, List: t.list, Params: params}, err
}

func notFinite(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }

// result finds this run's checkpoints in the folder, which other runs may share.
func (t *trainer) result() Result {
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
