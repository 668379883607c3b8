//go:build unix

package cache

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// TempDir is this user's folder for files that a run needs even without a cache, or empty if there
// is none. Its name is fixed, so it is refused if anyone else could write to it.
func TempDir() string {
	dir := filepath.Join(os.TempDir(), fmt.Sprint("charrnn-", os.Geteuid()))
	_ = os.Mkdir(dir, 0o700) // it may exist
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() || info.Mode().Perm() != 0o700 {
		return ""
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() {
		return ""
	}
	return dir
}
