package checkpoints

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// The hidden files of a save are tempPrefix + random text, and "." + its name + lockSuffix.
const (
	tempPrefix = ".saving-"
	lockSuffix = ".lock"
)

const (
	// A save holds the lock on a name only while it renames a file.
	staleLock = time.Minute
	// A save loses its file at most once to each run that starts meanwhile.
	saveAttempts = 20
	// A virus scanner, an indexer or a backup may open a file as soon as it is written.
	heldFileWait, heldFilePause = 2 * time.Second, 20 * time.Millisecond
)

// writeAtomically lets write fill a hidden file in dir and, once that is on the disk, calls move to
// give it its name.
func writeAtomically(dir string, write func(io.Writer) error, move func(temp string) error) error {
	// Unlike os.CreateTemp, this leaves the permissions to the user's umask.
	temp := filepath.Join(dir, tempPrefix+rand.Text())
	file, err := createNew(temp)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	err = errors.Join(err, file.Close())
	if err == nil {
		err = retryWhile(isHeld, func() error { return move(temp) })
	}
	if err != nil {
		_ = retryWhile(isHeld, func() error { return os.Remove(temp) })
		return err
	}
	return syncFolder(dir)
}

// retryWhile repeats an action for as long as its error may pass, up to heldFileWait.
func retryWhile(mayPass func(error) bool, action func() error) error {
	deadline := time.Now().Add(heldFileWait)
	for {
		err := action()
		if !mayPass(err) || !time.Now().Before(deadline) {
			return err
		}
		time.Sleep(heldFilePause)
	}
}

// isHeld reports whether err may mean that another program has a file open. Windows then refuses to rename
// or remove that file, with a sharing violation, and to replace it, by denying access.
func isHeld(err error) bool {
	const accessDenied, sharingViolation = syscall.Errno(5), syscall.Errno(32)
	return runtime.GOOS == "windows" && (errors.Is(err, accessDenied) || errors.Is(err, sharingViolation))
}

// writeAtomicallyWithRetry begins again if the hidden file, or dir itself, was removed under it.
func writeAtomicallyWithRetry(dir string, write func(io.Writer) error, move func(temp string) error) error {
	err := writeAtomically(dir, write, move)
	for range saveAttempts - 1 {
		if removed := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE); !removed || os.MkdirAll(dir, 0o777) != nil {
			break
		}
		err = writeAtomically(dir, write, move)
	}
	return err
}

// removeLeftovers removes the hidden files that killed saves left in dir.
//
// Nothing that works on every system and network drive tells a dead save's file from a live one's.
// So all of them go, and a live save begins again.
func removeLeftovers(dir string) {
	files, _ := os.ReadDir(dir) // writing there will explain what is wrong
	for _, file := range files {
		if isLeftover(file) {
			_ = os.Remove(filepath.Join(dir, file.Name())) // one that stays only takes up room
		}
	}
}

func isLeftover(file fs.DirEntry) bool {
	info, err := file.Info()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	name := file.Name()
	isLock := strings.HasPrefix(name, "."+namePrefix) && strings.HasSuffix(name, extension+lockSuffix)
	return strings.HasPrefix(name, tempPrefix) || isLock && time.Since(info.ModTime()) > staleLock
}

func createNew(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

// syncFolder makes a new name last, where the file system has a way to.
func syncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	if err = folder.Sync(); errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, folder.Close())
}

func renameToFree(temp, dir, stem string) (string, error) {
	name := stem + extension
	for suffix := 2; ; suffix++ {
		if err := renameIfFree(temp, dir, name); !errors.Is(err, fs.ErrExist) {
			return filepath.Join(dir, name), err
		}
		name = fmt.Sprintf("%s-%d%s", stem, suffix, extension)
	}
}

// renameIfFree fails with fs.ErrExist if the name is taken. A lock file keeps other runs from
// taking it between the check and the rename. (A hard link would need no lock, but FAT and many
// network drives have none.) A lock left by a crash only costs its name a suffix.
func renameIfFree(temp, dir, name string) error {
	lock, err := createNew(filepath.Join(dir, "."+name+lockSuffix))
	if err != nil {
		return err
	}
	defer os.Remove(lock.Name()) //nolint:errcheck // A lock that stays is harmless.
	if err := lock.Close(); err != nil {
		return err
	}
	path := filepath.Join(dir, name)
	if _, err := os.Lstat(path); err == nil {
		return fs.ErrExist
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(temp, path)
}

// withoutPath drops the name of a temporary file, which means nothing to the user, from an error.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	if renameErr, ok := errors.AsType[*os.LinkError](err); ok {
		return renameErr.Err
	}
	return err
}
