// Package atomicfile writes files that appear whole or not at all, even after a crash. It is not a stable API.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	// On Windows, a virus scanner or an indexer may hold a new file open. This package retries for two seconds.
	"github.com/rogpeppe/go-internal/robustio"
)

// TempPrefix begins the name of a file that is being written, or whose writer was killed.
const TempPrefix = ".saving-"

// Write replaces the file at path, and keeps its permissions. An error begins with the path.
func Write(path string, write func(io.Writer) error) error {
	old, err := os.Stat(path)
	exists := err == nil
	if exists && !old.Mode().IsRegular() {
		return fmt.Errorf("%s: that is a folder, a pipe or a device", path)
	}
	err = WriteTemp(filepath.Dir(path), write, func(temp string) error {
		if exists {
			_ = os.Chmod(temp, old.Mode().Perm()) // Some file systems have no permissions.
		}
		return robustio.Rename(temp, path)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// WriteTemp lets write fill a hidden file in dir and, once that is on the disk, calls move to give it its name.
// An error names no file, since the hidden one means nothing to the user.
func WriteTemp(dir string, write func(io.Writer) error, move func(temp string) error) error {
	// Unlike os.CreateTemp, this leaves the permissions to the user's umask.
	temp := filepath.Join(dir, TempPrefix+rand.Text())
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return withoutPath(err)
	}
	err = write(file)
	if err == nil {
		err = file.Sync()
	}
	err = errors.Join(err, file.Close())
	if err == nil {
		err = move(temp)
	}
	if err != nil {
		_ = robustio.RemoveAll(temp)
		return withoutPath(err)
	}
	return withoutPath(syncFolder(dir))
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
	err = folder.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, folder.Close())
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	if renameErr, ok := errors.AsType[*os.LinkError](err); ok {
		return renameErr.Err
	}
	return err
}
