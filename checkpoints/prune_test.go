package checkpoints

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/charrnn/charrnn/checkpoints/folder"
)

// savingRun saves as a trainer does. An epoch is one step.
type savingRun struct {
	*testing.T
	dir    string
	c      *Checkpoint
	pruner *folder.Pruner
}

func newSavingRun(t *testing.T) *savingRun {
	r := &savingRun{T: t, dir: t.TempDir(), c: example(t)}
	r.c.Run = &Run{ID: "run"}
	r.resumeAt(0)
	return r
}

func (r *savingRun) resumeAt(step int) {
	r.c.Run.Step, r.c.Run.Validations = step, r.c.Run.Validations[:step]
	r.pruner = folder.NewPruner(r.dir, "x", r.c.Run.DescendsFrom)
}

// save takes a step for each loss, and returns the last path.
func (r *savingRun) save(keep int, losses ...float64) (path string) {
	r.Helper()
	for _, loss := range losses {
		run := r.c.Run
		run.Step++
		run.Epoch, run.Validations = float64(run.Step), append(run.Validations, Validation{run.Step, loss})
		var err error
		path, err = folder.Save(r.dir, "x", r.c)
		must(r.T, err)
		must(r.T, r.pruner.Add(path, keep))
	}
	return path
}

func (r *savingRun) copy(from, name string) {
	r.Helper()
	file, err := os.ReadFile(from)
	must(r.T, err)
	must(r.T, os.WriteFile(filepath.Join(r.dir, name+extension), file, 0o666))
}

func stem(step int, loss float64) string { return fmt.Sprintf("lm_x_epoch%d.00_%.4f", step, loss) }

func TestTheBestAndTheLatestStay(t *testing.T) {
	other := newSavingRun(t)
	other.c.Run.ID = "other"
	other.save(0, 9, 8)
	r := newSavingRun(t)
	r.dir = other.dir
	r.save(0, 3, 1, 2)
	r.save(5, 4)
	wantFiles(t, r.dir, stem(1, 3), stem(1, 9), stem(2, 1), stem(2, 8), stem(3, 2), stem(4, 4))
	r.resumeAt(4)
	r.save(2, 5, 6)
	wantFiles(t, r.dir, stem(1, 9), stem(2, 1), stem(2, 8), stem(5, 5), stem(6, 6))
}

func TestADamagedFileDoesNotStopPruning(t *testing.T) {
	r := newSavingRun(t)
	must(t, os.Truncate(r.save(0, 3, 2), 100))
	r.resumeAt(2)
	r.save(1, 1)
	wantFiles(t, r.dir, stem(2, 2), stem(3, 1))
}

func TestALinkDoesNotCostTheBestItsPlace(t *testing.T) {
	r := newSavingRun(t)
	best := r.save(1, 2, 1)
	link := stem(2, 1) + "_the_best"
	if err := os.Symlink(best, filepath.Join(r.dir, link+extension)); err != nil {
		t.Skip("this system makes no links: ", err)
	}
	r.save(1, 3)
	r.resumeAt(3)
	r.save(1, 3, 3)
	wantFiles(t, r.dir, stem(2, 1), link, stem(5, 3))
}

func TestCopiesAndRenamedFilesStay(t *testing.T) {
	r := newSavingRun(t)
	first := r.save(2, 5)
	r.copy(first, "best")
	r.copy(first, stem(1, 5)+"-2")
	must(t, os.Rename(r.save(2, 4), filepath.Join(r.dir, "mine"+extension)))
	r.save(2, 3)
	r.copy(first, stem(3, 3)) // over a file of the run's
	r.save(2, 2, 2)
	r.resumeAt(5)
	r.save(1, 1)
	wantFiles(t, r.dir, "best", stem(1, 5)+"-2", stem(3, 3), stem(6, 1), "mine")
}

func TestARewindKeepsTheLaterCheckpoints(t *testing.T) {
	r := newSavingRun(t)
	r.save(0, 9, 8, 7, 6)
	r.resumeAt(2)
	r.save(1, 5, 4, 3)
	wantFiles(t, r.dir, stem(3, 7), stem(4, 6), stem(5, 3))
	r.resumeAt(5) // by now they are earlier, but of another attempt
	r.save(1, 2)
	wantFiles(t, r.dir, stem(3, 7), stem(4, 6), stem(6, 2))
}

func TestASavesWorkDoesNotGrowWithTheFolder(t *testing.T) {
	r := newSavingRun(t)
	best := r.save(1, 1)
	r.save(1, 2)
	allocations := func() float64 { return testing.AllocsPerRun(2, func() { r.save(1, 2) }) }
	alone := allocations()
	for i := range 300 {
		r.copy(best, fmt.Sprint(i))
	}
	if crowded := allocations(); crowded > alone+300 {
		t.Errorf("a save allocates %v times alone, and %v times beside 300 files", alone, crowded)
	}
}

func TestAnotherAttemptWithoutValidationIsKept(t *testing.T) {
	r := newSavingRun(t)
	save := func(losses ...float32) string {
		run := r.c.Run
		run.Step, run.Epoch, run.TrainLosses = len(losses), float64(len(losses)), losses
		path, err := folder.Save(r.dir, "x", r.c)
		must(t, err)
		return path
	}
	save(3)
	save(3, 2)
	save(3, 2.5)
	must(t, folder.NewPruner(r.dir, "x", r.c.Run.DescendsFrom).Add(save(3, 2.5, 1), 1))
	wantFiles(t, r.dir, "lm_x_epoch2.00", "lm_x_epoch2.00-2", "lm_x_epoch3.00")
}
