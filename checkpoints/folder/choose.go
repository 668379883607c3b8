// Package folder saves a run's checkpoints in a folder, chooses among them, and prunes them. It goes by their headers,
// and not by names or file times. It is not a stable API.
package folder

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/charrnn/charrnn/checkpoints/internal/container"
	"github.com/charrnn/charrnn/checkpoints/internal/t7"
)

// Entry is what a checkpoint's header says of it. An export has no RunID, and a bare one has only a Path.
type Entry struct {
	Path    string    `json:"-"`
	RunID   string    `json:"id"`
	Started time.Time `json:"started"`
	Step    int       `json:"step"`
	Epoch   float64   `json:"epoch"`
	ValLoss *float64  `json:"val_loss"` // It is nil if there was no validation at Step.
}

func readEntry(file *io.SectionReader) (entry Entry, err error) {
	r, err := container.Open(file)
	if err == nil {
		err = r.Record(container.KeyRun, &entry)
	}
	return entry, err
}

// readTorchEntry gives the vocabulary as the RunID, since nothing else tells the runs of .t7 files apart.
func readTorchEntry(file *io.SectionReader) (Entry, error) {
	opened, err := t7.Open(file)
	if err != nil {
		return Entry{}, err
	}
	h := opened.History()
	entry := Entry{RunID: strings.Join(opened.Tokens(), ""), Step: h.Step}
	if loss, ok := h.ValLosses[h.Step]; ok {
		entry.ValLoss = &loss
	}
	return entry, nil
}

// Entries lists the checkpoints in dir: any exports first, and the rest by run, oldest first, and then by step.
// Other programs' files, .t7 ones too, are passed over. If a checkpoint is unreadable, Entries returns the others
// together with an error that names it.
func Entries(dir string) ([]Entry, error) { return scan(dir, container.Extension, readEntry) }

func scan(dir, extension string, read func(*io.SectionReader) (Entry, error)) (entries []Entry, failure error) {
	files, err := os.ReadDir(filepath.Clean(dir))
	if err != nil {
		return nil, fmt.Errorf("cannot list checkpoints: %w", err)
	}
	for _, file := range files {
		if filepath.Ext(file.Name()) != extension || strings.HasPrefix(file.Name(), ".") || file.IsDir() {
			continue
		}
		path := filepath.Join(dir, file.Name())
		entry, err := container.ReadFile(path, read)
		switch {
		case errors.Is(err, container.ErrOtherProgram), errors.Is(err, t7.ErrNoModel): // char-rnn's data.t7 is one.
		case errors.Is(err, fs.ErrNotExist): // It was pruned meanwhile.
		case err != nil:
			// It may be the very file that is wanted, or all there is of the newest run.
			failure = fmt.Errorf("%w\nto use the rest of %s, move that file away or name the one you want", err, dir)
		default:
			entry.Path = path
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(
			cmp.Compare(min(len(a.RunID), 1), min(len(b.RunID), 1)), // A run outranks an export, however new.
			a.Started.Compare(b.Started), cmp.Compare(a.RunID, b.RunID), cmp.Compare(a.Step, b.Step),
			cmp.Compare(len(a.Path), len(b.Path)), cmp.Compare(a.Path, b.Path), // A name with a suffix came later.
		)
	})
	return entries, failure
}

// Choose returns path itself if that is a file. For a folder, it lets pick choose from the newest run.
func Choose(path string, pick func(run []Entry) Entry) (string, error) {
	info, err := container.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return path, nil
	}
	ours, err := Entries(path)
	if err != nil {
		return "", err
	}
	if len(ours) > 0 && LatestOf(ours).RunID != "" {
		return pick(ofRun(ours, LatestOf(ours).RunID)).Path, nil
	}
	torch, err := scan(path, container.TorchExtension, readTorchEntry)
	switch {
	case err != nil:
		return "", err
	case len(torch) > 0 && torch[0].RunID != LatestOf(torch).RunID:
		return "", fmt.Errorf("the folder %s holds runs with different vocabularies, whose losses do not compare;"+
			" name one file, such as %s or %s",
			path, pick(ofRun(torch, torch[0].RunID)).Path, pick(ofRun(torch, LatestOf(torch).RunID)).Path)
	case len(torch) > 0:
		return pick(torch).Path, nil
	case len(ours) == 0:
		return "", fmt.Errorf("the folder %s holds no checkpoint; give one that charrnn train has saved to", path)
	case len(ours) > 1:
		return "", fmt.Errorf("the folder %s holds %d exports and no run; name one, such as %s",
			path, len(ours), ours[0].Path)
	}
	return ours[0].Path, nil
}

func ofRun(entries []Entry, id string) []Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.RunID != id })
}

// LatestOf returns the last of a run's entries, which are in order of step.
func LatestOf(run []Entry) Entry { return run[len(run)-1] }

// BestOf returns the entry with the lowest validation loss, or the latest if none has such a loss.
func BestOf(run []Entry) Entry {
	best := LatestOf(run)
	for _, e := range slices.Backward(run) {
		if e.ValLoss != nil && (best.ValLoss == nil || *e.ValLoss < *best.ValLoss) {
			best = e
		}
	}
	return best
}
