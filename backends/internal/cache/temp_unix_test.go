//go:build unix

package cache

import (
	"os"
	"testing"
)

func TestTempDirIsPrivate(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	dir := TempDir()
	if again := TempDir(); dir == "" || again != dir {
		t.Fatalf("got %q, and then %q", dir, again)
	}
	if err := os.Chmod(dir, os.ModePerm); err != nil {
		t.Fatal(err)
	}
	if TempDir() != "" {
		t.Error("it took a folder that anyone can write to")
	}
}
