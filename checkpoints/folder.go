package checkpoints

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Entry is what a checkpoint's header says of it. An export has no RunID, and a bare one has only a Path.
type Entry struct {
	Path    string
	RunID   string
	Started time.Time
	Step    int
	ValLoss *float64 // at Step; nil if there is none
}

// rank puts a run after an export, however new the exported model is.
func (e Entry) rank() int {
	if e.RunID == "" {
		return 0
	}
	return 1
}

// Entries reads the headers of the checkpoints in dir. It returns any exports first, and the rest by run,
// oldest first, and then by step. Other programs' files, .t7 ones too, are passed over. If a checkpoint is
// unreadable, Entries returns the others together with an error that names it.
func Entries(dir string) ([]Entry, error) {
	entries, fileErr, err := scan(dir)
	return entries, cmp.Or(err, fileErr)
}

func readEntry(path string) (Entry, error) {
	h, err := readFile(path, readHeader)
	if err != nil || h.run == nil {
		return Entry{Path: path}, err
	}
	return Entry{Path: path, RunID: h.run.ID, Started: h.run.Started, Step: h.run.Step, ValLoss: h.run.ValLoss}, nil
}

// scan is like Entries, but returns the error for a damaged file separately from a failure to read the
// folder.
func scan(dir string) (entries []Entry, fileErr, err error) {
	paths, err := checkpointPaths(dir, extension)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot list checkpoints: %w", err)
	}
	for _, path := range paths {
		switch entry, err := readEntry(path); {
		case errors.Is(err, errOtherProgram), errors.Is(err, fs.ErrNotExist): // or pruned meanwhile
		case err != nil:
			fileErr = cmp.Or(fileErr, err)
		default:
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(
			cmp.Compare(a.rank(), b.rank()),
			a.Started.Compare(b.Started), cmp.Compare(a.RunID, b.RunID), cmp.Compare(a.Step, b.Step),
			cmp.Compare(len(a.Path), len(b.Path)), cmp.Compare(a.Path, b.Path), // a suffix came later
		)
	})
	return entries, fileErr, nil
}

// scanTorch is scan for .t7 files, in order of name. These files record no run id, so each Entry's RunID
// holds the vocabulary instead, which is the only way to tell their runs apart.
func scanTorch(dir string) (entries []Entry, fileErr, err error) {
	paths, err := checkpointPaths(dir, torchExtension)
	for _, path := range paths {
		switch entry, err := readFile(path, readTorchEntry); {
		case errors.Is(err, errNoTorchModel): // such as char-rnn's data.t7
		case err != nil:
			fileErr = cmp.Or(fileErr, err)
		default:
			entry.Path = path
			entries = append(entries, entry)
		}
	}
	return entries, fileErr, err
}

// checkpointPaths lists the files in dir that have one of the extensions.
func checkpointPaths(dir string, extensions ...string) ([]string, error) {
	files, err := os.ReadDir(filepath.Clean(dir))
	var paths []string
	for _, file := range files {
		if name := file.Name(); slices.Contains(extensions, filepath.Ext(name)) && !strings.HasPrefix(name, ".") && !file.IsDir() {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths, err
}

// Best returns path itself if that is a file. For a folder, it returns the checkpoint of the
// newest run that has the lowest validation loss, or its latest if none has such a loss. The .t7
// files of a folder count as one run, older than any of ours. It is an error if their vocabularies differ.
// An export is chosen only from a folder that holds no run.
func Best(path string) (string, error) { return choose(path, best) }

// Latest is like Best, but returns the newest run's checkpoint with the highest step.
func Latest(path string) (string, error) { return choose(path, latest) }

func choose(path string, pick func(run []Entry) Entry) (string, error) {
	info, err := stat(path)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return path, nil
	}
	entries, fileErr, err := scan(path)
	var torchEntries []Entry
	hasRun := slices.ContainsFunc(entries, func(e Entry) bool { return e.RunID != "" })
	if !hasRun && fileErr == nil && err == nil {
		torchEntries, fileErr, err = scanTorch(path)
	}
	switch {
	case err != nil:
		return "", err
	case fileErr != nil:
		// It may be the very file that is wanted, or all there is of the newest run.
		return "", fmt.Errorf("%w\nto use the rest of %s, move that file away or name the one you want", fileErr, path)
	case len(torchEntries) > 0:
		return chooseTorch(path, torchEntries, pick)
	case len(entries) == 0:
		return "", fmt.Errorf("the folder %s holds no checkpoint%s", path, suggestFolder(path))
	}
	id := entries[len(entries)-1].RunID
	run := ofRun(entries, id)
	if id == "" && len(run) > 1 {
		return "", fmt.Errorf("the folder %s holds %d exports and no run; name one, such as %s",
			path, len(run), run[0].Path)
	}
	return pick(run).Path, nil
}

// chooseTorch refuses to choose among runs, since .t7 files do not say which is the newest.
func chooseTorch(dir string, entries []Entry, pick func(run []Entry) Entry) (string, error) {
	var choices []string
	seen := map[string]bool{}
	for _, e := range entries {
		if !seen[e.RunID] {
			seen[e.RunID] = true
			choices = append(choices, pick(ofRun(slices.Clone(entries), e.RunID)).Path)
		}
	}
	if len(choices) > 1 {
		return "", fmt.Errorf("the folder %s holds %d runs with different vocabularies, whose losses do not compare; name one file, such as %s or %s",
			dir, len(choices), choices[0], choices[1])
	}
	return choices[0], nil
}

// ofRun filters entries, in place, to one run's, in order of step.
func ofRun(entries []Entry, id string) []Entry {
	run := slices.DeleteFunc(entries, func(e Entry) bool { return e.RunID != id })
	slices.SortStableFunc(run, func(a, b Entry) int { return cmp.Compare(a.Step, b.Step) })
	return run
}

func latest(run []Entry) Entry { return run[len(run)-1] }

func best(run []Entry) Entry {
	chosen := latest(run)
	for _, e := range slices.Backward(run) {
		if e.ValLoss != nil && (chosen.ValLoss == nil || *e.ValLoss < *chosen.ValLoss) {
			chosen = e
		}
	}
	return chosen
}
