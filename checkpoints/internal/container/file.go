package container

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// These end the names of our checkpoints, and of Torch's.
const (
	Extension      = ".safetensors"
	TorchExtension = ".t7"
)

// Each of these errors reads on from a file's name.
var (
	ErrTruncated    = errors.New("is truncated")
	ErrDamaged      = errors.New("is damaged")
	ErrLimit        = errors.New("is over a limit")
	ErrOtherProgram = errors.New("is not a charrnn checkpoint: it is another program's safetensors file")
	errOtherFormat  = errors.New(
		"is not a charrnn checkpoint: it is neither a safetensors file nor a binary Torch file")
)

const useAnother = "copy it again, or use another checkpoint"

// Damaged returns an ErrDamaged. It wraps no cause, so that a bad field in a file is never taken for a bad flag.
func Damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s; %s", ErrDamaged, fmt.Sprintf(format, args...), useAnother)
}

// Truncated returns an ErrTruncated.
func Truncated(file *io.SectionReader, where string) error {
	return fmt.Errorf("%w: it ends after %d bytes, %s; %s", ErrTruncated, file.Size(), where, useAnother)
}

// OverLimit returns an ErrLimit.
func OverLimit(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrLimit, fmt.Sprintf(format, args...))
}

// Unreadable words a failure of the disk.
func Unreadable(cause error) error { return fmt.Errorf("cannot be read: %w", cause) }

// Stat is os.Stat for a checkpoint or its folder.
func Stat(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("checkpoint %s: %w; give a file or folder that charrnn train has saved", path, fs.ErrNotExist)
	}
	return info, err
}

// ReadFile applies parse to a file, and puts the file's name before any error.
func ReadFile[T any](path string, parse func(*io.SectionReader) (T, error)) (none T, _ error) {
	info, err := Stat(path)
	if err != nil {
		return none, err
	}
	if !info.Mode().IsRegular() {
		return none, fmt.Errorf("%s is a folder, a pipe or a device, not a checkpoint file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return none, fmt.Errorf("cannot read the checkpoint: %w", err)
	}
	defer file.Close()
	parsed, err := parse(io.NewSectionReader(file, 0, info.Size()))
	if err != nil {
		return none, fmt.Errorf("%s %w", path, err)
	}
	return parsed, nil
}
