package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// writing returns a function that writes a text, and then fails with err.
func writing(text string, err error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, writeErr := io.WriteString(w, text)
		return errors.Join(writeErr, err)
	}
}

// wantAlone checks a file's text, and that its folder holds no other.
func wantAlone(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	files, _ := os.ReadDir(filepath.Dir(path))
	if err != nil || string(got) != want || len(files) != 1 {
		t.Errorf("got %q (%v) among %v, want %q alone", got, err, files, want)
	}
}

func TestAFailedWriteChangesNothing(t *testing.T) {
	dir, errFull := t.TempDir(), errors.New("disk full")
	path := filepath.Join(dir, "file")
	if err := Write(path, writing("old", nil)); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{
		Write(path, writing("half", errFull)),
		WriteTemp(dir, writing("whole", nil), func(string) error { return errFull }),
	} {
		if !errors.Is(err, errFull) {
			t.Errorf("got %v, want %v", err, errFull)
		}
	}
	wantAlone(t, path, "old")
}

func TestAnErrorNamesOnlyTheUsersPath(t *testing.T) {
	for _, path := range []string{t.TempDir(), filepath.Join(t.TempDir(), "no", "file")} {
		err := Write(path, writing("new", nil))
		if err == nil || !strings.HasPrefix(err.Error(), path+": ") || strings.Contains(err.Error(), TempPrefix) {
			t.Errorf("writing %s gave %v", path, err)
		}
	}
}

func TestPermissionsAreKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), Write(path, writing("new", nil))); err != nil {
		t.Fatal(err)
	}
	wantAlone(t, path, "new")
	if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("a private file now has the mode %v", info.Mode())
	}
}

// Only Windows refuses to rename a file that is open.
func TestAWriteWaitsForAProgramThatHoldsItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	err := Write(path, func(w io.Writer) error {
		held, err := os.Open(w.(*os.File).Name())
		time.AfterFunc(300*time.Millisecond, func() { _ = held.Close() })
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	wantAlone(t, path, "")
}
