package folder

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/charrnn/charrnn/checkpoints/internal/container"
)

// Pruner removes a run's old checkpoints as the run saves new ones. It goes by a list of the run's
// own files, so it leaves copies and links alone, and its work does not grow with the folder.
type Pruner struct {
	files []Entry // The oldest comes first.
}

// NewPruner returns a Pruner for a run that calls Save with dir and savefile. If the run is resumed, the list starts
// with the checkpoints that it descends from, if they still have the names that Save first tries.
func NewPruner(dir, savefile string, descendsFrom func(Entry) bool) *Pruner {
	entries, _ := Entries(dir) // What cannot be read is not removed.
	return &Pruner{slices.DeleteFunc(entries, func(e Entry) bool {
		return filepath.Base(e.Path) != stemOf(savefile, e)+container.Extension || !descendsFrom(e)
	})}
}

// Add lists saved, the run's newest file, and removes the listed ones but for the best and the keep
// latest. If keep is below 1, it removes none.
func (p *Pruner) Add(saved string, keep int) error {
	newest, err := container.ReadFile(saved, readEntry)
	if err != nil {
		return err
	}
	newest.Path = saved
	// A file that has gone must not count as one that is kept, and a name that was freed may have been given again.
	p.files = slices.DeleteFunc(p.files, func(e Entry) bool { return e.Path == saved || !isPlainFile(e.Path) })
	p.files = append(p.files, newest)
	if keep < 1 || len(p.files) <= keep {
		return nil
	}
	best, old, latest := BestOf(p.files), p.files[:len(p.files)-keep], p.files[len(p.files)-keep:]
	var failure error
	old = slices.DeleteFunc(old, func(e Entry) bool {
		if e.Path == best.Path {
			return false
		}
		err := removeIfUnchanged(e)
		failure = cmp.Or(failure, err)
		return err == nil
	})
	p.files = slices.Concat(old, latest)
	return failure
}

// isPlainFile is false for a symbolic link.
func isPlainFile(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

// removeIfUnchanged spares a file that has taken the name since e was read.
func removeIfUnchanged(e Entry) error {
	now, err := container.ReadFile(e.Path, readEntry)
	isUnchanged := err == nil && now.RunID == e.RunID && now.Step == e.Step
	if !isUnchanged {
		return nil
	}
	if err := os.Remove(e.Path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
