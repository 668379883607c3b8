package train

import (
	"fmt"
	"slices"

	"github.com/charrnn/charrnn/checkpoints"
)

// noteOtherRuns says which run the folder's name stands for, if there is a choice, and if that is news.
func (t *trainer) noteOtherRuns() {
	dir, run := t.job.Options.CheckpointDir, &t.state
	entries, _ := checkpoints.Entries(dir) // another's damaged file is no fault of this run
	others := slices.DeleteFunc(entries, func(e checkpoints.Entry) bool { return e.RunID == run.ID || e.RunID == "" })
	if len(others) == 0 {
		return
	}
	note := dir + " already holds checkpoints. They are kept, but once this run saves, the folder's name stands for this run"
	if others[len(others)-1].Started.After(run.Started) {
		note = dir + " also holds a newer run, which the folder's name stands for; name this run's checkpoints by file"
	}
	if note != t.folderNote {
		t.folderNote = note
		t.job.notify(note)
	}
}

// noteRewind warns that a run is resumed from before its latest checkpoint.
func (t *trainer) noteRewind() {
	dir := t.job.Options.CheckpointDir
	entries, _ := checkpoints.Entries(dir)
	for _, e := range slices.Backward(entries) {
		if e.RunID == t.state.ID && e.Step > t.state.Step {
			t.job.notify(fmt.Sprintf("%s holds this run up to step %d. Those checkpoints are kept, and the folder's name may still stand for them; "+
				"a new -checkpoint_dir would keep the two attempts apart", dir, e.Step))
			return
		}
	}
}
