package checkpoints

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/agnivade/levenshtein"
)

// defaultFolder is where training saves unless told otherwise.
const defaultFolder = "cv"

// stat is os.Stat for a checkpoint or its folder, with an error that suggests what was meant.
func stat(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err == nil {
		return info, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the checkpoint: %w", err)
	}
	hint := suggestFolder(filepath.Dir(path))
	if match := likelyFile(path); match != "" {
		hint = "; did you mean " + match + "?"
	}
	return nil, fmt.Errorf("checkpoint %s: %w%s", path, fs.ErrNotExist, hint)
}

// likelyFile returns the checkpoint near path whose name is most like it, or "" if none is close.
func likelyFile(path string) string {
	stem := func(path string) string {
		return strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), extension), torchExtension)
	}
	wanted, dir := stem(path), filepath.Dir(path)
	match, minEdits := "", len(wanted)/3+1
	for _, folder := range append([]string{dir}, foldersNear(dir)...) {
		candidates, _ := checkpointPaths(folder, extension, torchExtension) // an unreadable folder offers none
		for _, candidate := range candidates {
			if edits := levenshtein.ComputeDistance(wanted, stem(candidate)); edits < minEdits {
				match, minEdits = candidate, edits
			}
		}
	}
	return match
}

// suggestFolder ends a message with a folder near dir that has checkpoints, or else with the
// way to make some.
func suggestFolder(dir string) string {
	for _, folder := range foldersNear(dir) {
		if paths, _ := checkpointPaths(folder, extension, torchExtension); len(paths) > 0 {
			return "; did you mean " + folder + "?"
		}
	}
	return "; give a file or folder that charrnn train has saved"
}

// foldersNear lists where a checkpoint that is not in dir may be, the likeliest first.
func foldersNear(dir string) []string {
	folders := []string{filepath.Join(dir, defaultFolder), defaultFolder}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			folders = append(folders, filepath.Join(dir, entry.Name()))
		}
	}
	return folders
}
