// Package testenv lets a test depend on a driver or tool that not every machine has.
//
// ".ci/run install" installs them all. The variables CHARRNN_CUDA, CHARRNN_COMPAT and CHARRNN_INTEL name the
// folders of NVIDIA's tools, its driver library and Intel's runtime, which are by default charrnn/cuda, compat and
// intel in the user's cache.
//
// CHARRNN_EXHAUSTIVE=1 runs every case with every variant and cell on every driver, and compiles every module for
// every architecture. Oclgrind is slow, so by default it checks one small model in each set and variant.
// CHARRNN_OCLGRIND=all adds every cell, and all of selftest in group256. The value product runs every check in
// every set with every cell.
//
//	CHARRNN_OCLGRIND=all go test -v -timeout 0 -run Oclgrind ./backends/selftest
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/cache"
	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/model"
)

// Need skips the test unless ok, saying what it lacks. With CI=true it fails the test instead, so
// that a broken installation cannot pass for a green run.
func Need(t testing.TB, ok bool, what string) {
	t.Helper()
	switch {
	case ok:
	case os.Getenv("CI") == "true":
		t.Fatalf("needs %s, and nothing is skipped when CI=true", what)
	default:
		t.Skipf("needs %s", what)
	}
}

// CondaFile returns the path of a file that the test needs, from a package of conda-forge. The
// prefix "intel" is $CHARRNN_INTEL, or else charrnn/intel in the user's cache folder, and so on.
func CondaFile(t testing.TB, prefix, file, condaPackage string) string {
	t.Helper()
	variable := "CHARRNN_" + strings.ToUpper(prefix)
	dir := os.Getenv(variable)
	if dir == "" {
		userCache, _ := os.UserCacheDir() // without one, the file is not found
		dir = filepath.Join(userCache, "charrnn", prefix)
	}
	path := filepath.Join(dir, file)
	_, err := os.Stat(path)
	Need(t, err == nil, fmt.Sprintf("%s under %s (conda-forge: %s), or %s", file, dir, condaPackage, variable))
	return path
}

// EmptyCache returns the variable that gives a process a new cache in place of the user's.
func EmptyCache(t testing.TB) string { return cache.Variable + "=" + t.TempDir() }

// CC runs the C compiler, which the test needs.
func CC(t testing.TB, args ...string) (output []byte, err error) {
	t.Helper()
	compiler, err := exec.LookPath("cc")
	Need(t, err == nil, "a C compiler")
	return exec.Command(compiler, args...).CombinedOutput()
}

// BuildLibrary compiles a C file into a shared library, and returns its path.
func BuildLibrary(t testing.TB, source string) string {
	t.Helper()
	if !dl.Supported {
		t.Skip(dl.ErrUnsupported)
	}
	// Not t.TempDir: Windows cannot remove a library that is loaded.
	dir, err := os.MkdirTemp("", "library")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	path := filepath.Join(dir, "library.so")
	if output, err := CC(t, "-shared", "-fPIC", "-Wall", "-Werror", "-o", path, source); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return path
}

// UnderRace reports whether the race detector is on.
func UnderRace() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Exhaustive reports whether tests that usually take a sample are to cover everything, however long that takes.
func Exhaustive() bool { return os.Getenv("CHARRNN_EXHAUSTIVE") != "" }

// Due reports whether a module of kernels is to be compiled for a test's n-th target. A cell's modules differ
// from another's only in their epilogues, so the cells take turns, unless the tests are Exhaustive.
func Due(module string, n int) bool {
	cells := model.Cells()
	i := slices.IndexFunc(cells, func(cell model.Cell) bool { return strings.Contains(module, "_"+string(cell)+"_") })
	return i < 0 || i == n%len(cells) || Exhaustive()
}
