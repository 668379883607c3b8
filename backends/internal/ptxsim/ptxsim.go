// Package ptxsim lets tests run the shipped PTX without a card. It builds a stand-in libcuda.so.1,
// whose source is in testdata, around an interpreter. Only tests and the command in
// the folder locate import it.
//
// The interpreter rejects what it does not know. It faults on overruns, misalignment, reads of
// uninitialised memory or registers, races in shared memory, and divergent barriers, mma, shfl or
// ldmatrix. A fault is described on stderr, and is the result of the next synchronisation and of
// every later call, even in a new context. Approximate instructions are as far off as the manual allows.
// It knows nothing of timing or of NVIDIA's compiler, and looks for no races in global memory.
//
// The stand-in reads these variables:
//
//	PTXSIM_DEVICES    some of sm_61,sm_70,sm_75,sm_86,sm_90; CUDA_VISIBLE_DEVICES picks from them
//	PTXSIM_DRIVER     the driver's version, by default 12090
//	PTXSIM_MEMORY     the bytes that can be allocated on a device, whatever it claims to have
//	PTXSIM_EXCLUSIVE  a file to lock, which lets only one process at a time have a context
//	PTXSIM_INIT_MS    how long cuInit takes
//	PTXSIM_FAIL       function:code[:n] makes a function's n-th and later calls fail
//	PTXSIM_CORRUPT    modules that contain this text store wrong floats
//	PTXSIM_EDIT       old=>new replaces the first old in each module, to plant a bug
//	PTXSIM_LOG        a file that gets "launch NAME" for each direct launch, and "graph KERNELS" for a graph's
//	PTXSIM_SETUP_LOG  a file that gets "context" for each context that is created, and "module" for each module loaded
//	PTXSIM_FAULTS     a file that gets the descriptions of faults, in place of stderr
//	PTXSIM_REPORT     a file that gets each kernel's bank conflicts and uncoalesced accesses
//
// With PTXSIM_TALLY=FILE it counts each launch's work, and computes no results. FILE gets "graph SMS"
// before a graph's launches, and "launch NAME MODULE X Y Z THREADS SHARED READ WRITTEN MULTIPLY_ADDS"
// for each. FILE.MODULE.ptx gets the module. If PTXSIM_TALLY_AFTER names a file, launches are
// computed as usual while that is empty.
package ptxsim

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/testenv"
)

const libraryName = "libcuda.so.1"

//go:embed testdata
var sources embed.FS

// On is testenv.Rerun with the stand-in as the CUDA driver, and with no OpenCL platform.
// devices is the value of PTXSIM_DEVICES.
func On(t *testing.T, devices string, env ...string) bool {
	t.Helper()
	return testenv.Rerun(t, append(Env(t, devices), env...)...)
}

// Env returns the variables that put a process on the stand-in, and hide every other GPU.
// They give it a new cache, so that no test meets a fault that another has planted.
func Env(t testing.TB, devices string) []string {
	t.Helper()
	dir := Library(t)
	return []string{
		"LD_LIBRARY_PATH=" + dir, "OCL_ICD_VENDORS=" + dir, "PTXSIM_DEVICES=" + devices, testenv.EmptyCache(t),
	}
}

// File returns a setting for On that points a variable, such as PTXSIM_LOG, at a new file.
func File(t testing.TB, variable string) string {
	return variable + "=" + filepath.Join(t.TempDir(), variable)
}

// Take returns what has been written to a variable's file, and empties that.
func Take(t testing.TB, variable string) string {
	t.Helper()
	text, err := os.ReadFile(os.Getenv(variable))
	if err == nil {
		err = os.Remove(os.Getenv(variable))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return string(text)
}

// Toolkit returns the prefix under which ptxas and NVIDIA's headers are looked for.
func Toolkit() string {
	if prefix := os.Getenv("CHARRNN_CUDA"); prefix != "" {
		return prefix
	}
	return filepath.Join(cacheDir(), "cuda")
}

func cacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		dir = os.TempDir()
	}
	return filepath.Join(dir, "charrnn")
}

var building sync.Mutex

// Library returns a folder that holds the stand-in. It is built only when its source has changed.
func Library(t testing.TB) (dir string) {
	t.Helper()
	if !dl.Supported || runtime.GOOS != "linux" {
		t.Skip("the stand-in driver needs Linux, and a build that can load libraries")
	}
	compiler, include, err := buildTools()
	testenv.Need(t, err == nil, fmt.Sprint(err))

	building.Lock()
	defer building.Unlock()
	dir, err = build(compiler, include)
	if err != nil {
		t.Fatalf("building the stand-in driver: %v", err)
	}
	return dir
}

// Build is Library for a program.
func Build() (dir string, err error) {
	compiler, include, err := buildTools()
	if err != nil {
		return "", fmt.Errorf("the stand-in driver needs %w", err)
	}
	return build(compiler, include)
}

// buildTools finds the compiler and cuda.h's folder. Its error names what is missing.
func buildTools() (compiler, include string, err error) {
	headers, _ := filepath.Glob(filepath.Join(Toolkit(), "targets", "*", "include", "cuda.h"))
	if len(headers) == 0 {
		return "", "", fmt.Errorf("cuda.h under %s (conda-forge: cuda-cudart-dev), or CHARRNN_CUDA", Toolkit())
	}
	if compiler, err = exec.LookPath("c++"); err != nil {
		return "", "", errors.New("a C++ compiler")
	}
	include, err = filepath.Abs(filepath.Dir(headers[0]))
	return compiler, include, err
}

func build(compiler, include string) (dir string, err error) {
	flags := []string{
		"-std=c++20", "-O2", "-ftree-vectorize", "-march=native",
		"-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing",
		"-Wall", "-Werror", "-Wno-psabi", "-isystem", include,
		"-pthread", "-shared", "-fPIC", "-Wl,-Bsymbolic,-soname," + libraryName,
	}
	// The library suits only this processor, and the compiler's macros say which that is.
	macros, err := exec.Command(compiler, "-march=native", "-dM", "-E", "-x", "c++", os.DevNull).Output()
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	fmt.Fprintln(digest, flags, string(macros))
	files, _ := fs.Glob(sources, "testdata/*") // The pattern is sound.
	var unit strings.Builder                   // With one translation unit, the C++ headers are read once.
	for _, file := range files {
		text, _ := sources.ReadFile(file) // It is embedded.
		digest.Write(text)
		if filepath.Ext(file) == ".cc" {
			fmt.Fprintf(&unit, "#include %q\n", file)
		}
	}
	dir = filepath.Join(cacheDir(), "ptxsim", fmt.Sprintf("%x", digest.Sum(nil)[:8]))
	library := filepath.Join(dir, libraryName)
	if _, err := os.Stat(library); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	// Other packages' tests may be building it too.
	work, err := os.MkdirTemp(dir, "build")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	if err := os.CopyFS(work, sources); err != nil {
		return "", err
	}
	unfinished := filepath.Join(work, libraryName)
	command := exec.Command(compiler, append(flags, "-o", unfinished, "-x", "c++", "-")...)
	command.Dir, command.Stdin = work, strings.NewReader(unit.String())
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w:\n%s", err, output)
	}
	return dir, os.Rename(unfinished, library)
}
