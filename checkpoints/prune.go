package checkpoints

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Pruner removes a run's old checkpoints as the run saves new ones. It goes by a list of the run's
// own files, so it leaves copies and links alone, and its work does not grow with the folder.
type Pruner struct {
	files []Entry // oldest first
}

// NewPruner returns a Pruner for a run that saves with SaveIn(dir, savefile, ...). If the run is
// resumed, its list starts with the checkpoints that led up to run.Step and still have the names
// that SaveIn first tries. Those of later steps, or of another attempt, are never removed.
func NewPruner(dir, savefile string, run *Run) *Pruner {
	var p Pruner
	if run.Step == 0 {
		return &p
	}
	found, _, _ := scan(dir) // what cannot be read is not removed
	for _, e := range found {
		if e.RunID != run.ID || e.Step > run.Step {
			continue
		}
		if hasGivenName(e.Path, savefile) && isAncestor(e, run) {
			p.files = append(p.files, e)
		}
	}
	return &p
}

// isAncestor reports whether run descends from the checkpoint e, rather than from another attempt with the
// same id. It compares their recorded losses.
func isAncestor(e Entry, run *Run) bool {
	if e.ValLoss != nil {
		return slices.Contains(run.Validations, Validation{e.Step, *e.ValLoss})
	}
	c, err := Load(e.Path)
	if err != nil || c.Run == nil {
		return false
	}
	return run.continuesLosses(c.Run)
}

// hasGivenName reports whether a run's checkpoint has the name that SaveIn first tries for it.
func hasGivenName(path, savefile string) bool {
	h, err := readFile(path, readHeader)
	return err == nil && h.run != nil && filepath.Base(path) == stemAt(savefile, h.run.Epoch, h.run.ValLoss)+extension
}

// Add lists saved, the run's newest file, and removes the listed ones but for the best and the keep
// latest. If keep is below 1, it removes none.
func (p *Pruner) Add(saved string, keep int) error {
	newest, err := readEntry(saved)
	if err != nil {
		return fmt.Errorf("cannot prune old checkpoints: %w", err)
	}
	// A name that was freed may have been given again.
	p.files = slices.DeleteFunc(p.files, func(e Entry) bool { return e.Path == saved })
	p.files = append(p.files, newest)
	return p.prune(keep)
}

func (p *Pruner) prune(keep int) error {
	if keep < 1 || len(p.files) <= keep {
		return nil
	}
	// A file that has gone must not count as one that is kept.
	if p.files = slices.DeleteFunc(p.files, func(e Entry) bool { return !isPlainFile(e.Path) }); len(p.files) <= keep {
		return nil
	}
	spared, old := best(p.files), p.files[:len(p.files)-keep]
	var kept []Entry
	var failure error
	for _, e := range old {
		if e.Path == spared.Path {
			kept = append(kept, e)
		} else if err := removeIfUnchanged(e); err != nil {
			failure = fmt.Errorf("cannot prune old checkpoints: %w", err)
			kept = append(kept, e)
		}
	}
	p.files = append(kept, p.files[len(old):]...)
	return failure
}

// isPlainFile is false for a symbolic link.
func isPlainFile(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

// removeIfUnchanged spares a file that has taken the name since e was read.
func removeIfUnchanged(e Entry) error {
	now, err := readEntry(e.Path)
	if unchanged := err == nil && now.RunID == e.RunID && now.Step == e.Step; !unchanged {
		return nil
	}
	if err := os.Remove(e.Path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Prune removes the checkpoints that saved, a run's newest file, has made old: those of its run in
// its folder, but for the best and the keep latest, of which saved is one. Those of later steps,
// which a run resumed from before its end has not yet replaced, stay. If keep is below 1, it
// removes none. It never touches a link, or a file that it cannot prove to be of that run.
//
// It takes files of any name, and so a copy too, and it reads the whole folder. A Pruner does neither.
func Prune(saved string, keep int) error {
	if keep < 1 {
		return nil
	}
	saved = filepath.Clean(saved)
	entries, _, err := scan(filepath.Dir(saved))
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Path == saved })
	if i < 0 || entries[i].RunID == "" {
		return err
	}
	newest := entries[i]
	older := slices.DeleteFunc(ofRun(entries, newest.RunID), func(e Entry) bool { return e.Step > newest.Step || e.Path == saved })
	p := Pruner{append(older, newest)}
	return p.prune(keep)
}
