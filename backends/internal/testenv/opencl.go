package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/cache"
	"github.com/charrnn/charrnn/backends/internal/dl"
)

// PoCLEnv returns the variables that make PoCL a process's only OpenCL platform, and give the
// process an empty cache. A maxGroup of 0 keeps PoCL's own limit.
func PoCLEnv(t testing.TB, maxGroup int) []string {
	t.Helper()
	env := onlyPlatform(t, installedDriver(t, "pocl.icd", "PoCL (Debian: pocl-opencl-icd)"))
	if maxGroup > 0 {
		env = append(env, fmt.Sprint("POCL_MAX_WORK_GROUP_SIZE=", maxGroup))
	}
	return env
}

// IntelEnv is PoCLEnv for Intel's runtime for CPUs.
func IntelEnv(t testing.TB) []string {
	t.Helper()
	library := CondaFile(t, "intel", "lib/intel-ocl-cpu/libintelocl.so", "intel-opencl-rt")
	return onlyPlatform(t, library)
}

// RusticlEnv is PoCLEnv for Mesa's rusticl, on the CPU. RUSTICL_DEVICE_TYPE=gpu makes that pose as a GPU.
func RusticlEnv(t testing.TB) []string {
	t.Helper()
	library := installedDriver(t, "rusticl.icd", "rusticl (Debian: mesa-opencl-icd)")
	return append(onlyPlatform(t, library), "RUSTICL_ENABLE=llvmpipe")
}

// OnPoCL is Rerun with PoCLEnv.
func OnPoCL(t *testing.T, maxGroup int) bool {
	t.Helper()
	return Rerun(t, PoCLEnv(t, maxGroup)...)
}

// OnIntel is Rerun with IntelEnv, and then env.
func OnIntel(t *testing.T, env ...string) bool {
	t.Helper()
	return Rerun(t, append(IntelEnv(t), env...)...)
}

// OnRusticl is Rerun with RusticlEnv, and then env.
func OnRusticl(t *testing.T, env ...string) bool {
	t.Helper()
	// llvmpipe prints this when a kernel reads an argument inside a branch. Arguments are uniform.
	const warning = "MESA: warning: Treating load_kernel_arg in control flow as uniform, results may be incorrect.\n"
	stderr, inside := rerun(t, append(RusticlEnv(t), env...)...)
	wantNoOutput(t, strings.ReplaceAll(stderr, warning, ""))
	return inside
}

// OnOclgrind is Rerun with Oclgrind as the only OpenCL platform, within a small GPU's limits. The
// first process also gets its report of races, bad accesses and, if asked, uninitialised values.
//
// Use the device only from the calling goroutine, which is kept on one thread: the check for
// uninitialised values crashes on any thread but the one that made the context.
func OnOclgrind(t *testing.T, uninitialised bool) (report string, inside bool) {
	t.Helper()
	const library = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
	_, err := os.Stat(library)
	Need(t, err == nil, "Oclgrind (Debian: oclgrind)")
	env := append(onlyPlatform(t, library),
		cache.Variable+"=off", // a cached binary would ignore OCLGRIND_BUILD_OPTIONS
		"OCLGRIND_MAX_WGSIZE=256", "OCLGRIND_LOCAL_MEM_SIZE=32768",
		"OCLGRIND_DATA_RACES=1", "OCLGRIND_CHECK_API=1", "OCLGRIND_MAX_ERRORS=10",
		"OCLGRIND_NUM_THREADS=1", // tests run side by side instead
	)
	if uninitialised {
		// This check stops at instructions that LLVM's optimiser and inliner emit, so it goes without them.
		env = append(env, "OCLGRIND_UNINITIALIZED=1", "OCLGRIND_BUILD_OPTIONS=-cl-opt-disable -Dalways_inline=noinline")
	}
	// Oclgrind leaves the exit status alone, so its log, on stderr, is the verdict.
	output, inside := rerun(t, env...)
	if inside {
		runtime.LockOSThread()
	}
	return strings.TrimSpace(output), inside
}

// installedDriver returns the library that one of the system's .icd files names.
func installedDriver(t testing.TB, icd, what string) string {
	t.Helper()
	library, err := os.ReadFile(filepath.Join("/etc/OpenCL/vendors", icd))
	Need(t, err == nil, what)
	return string(library)
}

// onlyPlatform returns the variables for a process that sees one OpenCL driver, and has an empty cache.
func onlyPlatform(t testing.TB, library string) []string {
	t.Helper()
	if !dl.Supported {
		t.Skip(dl.ErrUnsupported)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "only.icd"), []byte(library), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{"OCL_ICD_VENDORS=" + dir, EmptyCache(t)}
}
