package folder

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/rogpeppe/go-internal/robustio"

	"github.com/charrnn/charrnn/checkpoints/internal/container"
	"github.com/charrnn/charrnn/data/atomicfile"
)

// File is a *checkpoints.Checkpoint, whose package imports this one.
type File interface{ Encode(io.Writer) error }

// Prepare creates dir if need be, removes the hidden files that killed saves left there, and proves
// that files can be written.
//
// Nothing that works on every system and network drive tells a dead save's file from a live one's.
// So all of them go, and a live save begins again.
func Prepare(dir string) error {
	dir = filepath.Clean(dir)
	files, _ := os.ReadDir(dir) // Writing there will explain what is wrong.
	for _, file := range files {
		if isLeftover(file) {
			_ = os.Remove(filepath.Join(dir, file.Name())) // One that stays only takes up room.
		}
	}
	writeByte := func(w io.Writer) error {
		_, err := w.Write([]byte{0})
		return err
	}
	if err := writeIn(dir, writeByte, robustio.RemoveAll); err != nil {
		return fmt.Errorf("cannot write checkpoints to %s: %w; choose another -checkpoint_dir", dir, err)
	}
	return nil
}

func isLeftover(file fs.DirEntry) bool {
	info, err := file.Info()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	isLock, _ := filepath.Match(lockName("lm_*"+container.Extension), file.Name())
	isStale := time.Since(info.ModTime()) > time.Minute // A save holds a lock only while it renames a file.
	return strings.HasPrefix(file.Name(), atomicfile.TempPrefix) || isLock && isStale
}

// Save writes a checkpoint in dir, under a name such as lm_lstm_epoch2.36_1.7834.safetensors for the savefile "lstm".
// It replaces nothing, even if other runs save at the same moment: a name that is taken gets a suffix, from -2 upwards.
func Save(dir, savefile string, c File) (path string, err error) {
	dir = filepath.Clean(dir)
	err = writeIn(dir, c.Encode, func(temp string) error {
		entry, err := container.ReadFile(temp, readEntry)
		if err != nil {
			return err
		}
		stem := stemOf(savefile, entry)
		path = filepath.Join(dir, stem+container.Extension)
		for suffix := 2; ; suffix++ {
			if err := renameIfFree(temp, path); !errors.Is(err, fs.ErrExist) {
				return err
			}
			path = filepath.Join(dir, fmt.Sprint(stem, "-", suffix, container.Extension))
		}
	})
	if err != nil {
		return "", fmt.Errorf("cannot save a checkpoint in %s: %w", dir, err)
	}
	return path, nil
}

// writeIn is atomicfile.WriteTemp, but begins again if the hidden file, or dir itself, is removed under it.
func writeIn(dir string, write func(io.Writer) error, move func(temp string) error) (err error) {
	const attempts = 20 // A save loses its file at most once to each run that starts meanwhile.
	for range attempts {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return errors.Unwrap(err) // The caller names the folder.
		}
		err = atomicfile.WriteTemp(dir, write, move)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ESTALE) {
			break
		}
	}
	return err
}

func lockName(name string) string { return "." + name + ".lock" }

// renameIfFree fails with fs.ErrExist if the path is taken. A lock file keeps other runs from
// taking it between the check and the rename. (A hard link would need no lock, but FAT and many
// network drives have none.) A lock left by a crash only costs its name a suffix.
func renameIfFree(temp, path string) error {
	dir, name := filepath.Split(path)
	lock, err := os.OpenFile(dir+lockName(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(lock.Name())
	if err := lock.Close(); err != nil {
		return err
	}
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fs.ErrExist)
	}
	return robustio.Rename(temp, path)
}

// stemOf is a checkpoint's name without any suffix or ending. Every system accepts it, whatever savefile holds.
func stemOf(savefile string, e Entry) string {
	const maxBytes = 150 // A name may usually have 255.
	savefile = strings.ToValidUTF8(savefile[:min(len(savefile), maxBytes)], "_")
	savefile = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || strings.ContainsRune(`/\:*?"<>|`, r) {
			return '_'
		}
		return r
	}, savefile)
	stem := fmt.Sprintf("lm_%s_epoch%.2f", savefile, e.Epoch)
	if e.ValLoss != nil {
		stem += fmt.Sprintf("_%.4f", *e.ValLoss)
	}
	return stem
}
