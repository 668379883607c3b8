package checkpoints

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

// Prepare creates dir if need be, removes the hidden files that killed saves left there, and proves
// that files can be written. A SaveIn that is under way there begins again; a Save fails.
func Prepare(dir string) error {
	dir = filepath.Clean(dir)
	err := os.MkdirAll(dir, 0o777)
	if err == nil {
		removeLeftovers(dir)
		err = writeAtomicallyWithRetry(dir, func(w io.Writer) error {
			_, err := w.Write([]byte{0})
			return err
		}, os.Remove)
	}
	if err != nil {
		return fmt.Errorf("cannot write checkpoints to %s: %w; choose another -checkpoint_dir", dir, withoutPath(err))
	}
	return nil
}

// Save writes c to path, replacing any file there. Even after a crash, path holds the old file
// or the whole new one. Weights that are NaN or infinite are refused.
func Save(path string, c *Checkpoint) error {
	if err := Replace(path, c.writeTo); err != nil {
		return fmt.Errorf("cannot save the checkpoint %w", err)
	}
	return nil
}

// Replace writes any file as Save does: whatever fails, path holds the old file or the whole new
// one, with the old one's permissions. An error begins with the path.
func Replace(path string, write func(io.Writer) error) error {
	old, err := os.Stat(path)
	exists := err == nil
	if exists && !old.Mode().IsRegular() {
		return fmt.Errorf("%s: that is a folder, a pipe or a device", path)
	}
	err = writeAtomically(filepath.Dir(path), write, func(temp string) error {
		if exists {
			_ = os.Chmod(temp, old.Mode().Perm()) // some file systems have no permissions
		}
		return os.Rename(temp, path)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", path, withoutPath(err))
	}
	return nil
}

// SaveIn is like Save, but names the file, as in lm_lstm_epoch2.36_1.7834.safetensors for the
// savefile "lstm". It replaces nothing, even if other runs save at the same moment: a name that
// is taken gets a suffix, from -2 upwards. If dir is gone, it is made anew.
func SaveIn(dir, savefile string, c *Checkpoint) (path string, err error) {
	dir = filepath.Clean(dir)
	err = writeAtomicallyWithRetry(dir, c.writeTo, func(temp string) (err error) {
		path, err = renameToFree(temp, dir, stemOf(savefile, c))
		return err
	})
	if err != nil {
		return "", fmt.Errorf("cannot save a checkpoint in %s: %w", dir, withoutPath(err))
	}
	return path, nil
}

const namePrefix = "lm_"

func stemOf(savefile string, c *Checkpoint) string {
	if c.Run == nil {
		return namePrefix + safeInName(savefile)
	}
	if loss, ok := c.ValLoss(); ok {
		return stemAt(savefile, c.Run.Epoch, &loss)
	}
	return stemAt(savefile, c.Run.Epoch, nil)
}

// stemAt is stemOf for a run's checkpoint, whose validation loss may be nil.
func stemAt(savefile string, epoch float64, loss *float64) string {
	stem := fmt.Sprintf("%s%s_epoch%.2f", namePrefix, safeInName(savefile), epoch)
	if loss != nil {
		stem += fmt.Sprintf("_%.4f", *loss)
	}
	return stem
}

// safeInName turns any text into a part of a file name that every system accepts.
func safeInName(text string) string {
	const maxBytes = 150 // of the usual 255
	text = strings.ToValidUTF8(text[:min(len(text), maxBytes)], "_")
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || strings.ContainsRune(`/\:*?"<>|`, r) {
			return '_'
		}
		return r
	}, text)
}
