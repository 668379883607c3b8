package backends

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/charrnn/charrnn/backends/internal/cache"
	"github.com/charrnn/charrnn/backends/internal/child"
	"github.com/charrnn/charrnn/backends/internal/opencl"
)

// IsolateDrivers lets this program survive a GPU driver that crashes or hangs. A driver is then
// first tried in a child process, which is a copy of the program, and the outcome is remembered in
// the user's cache. A program that does not call it starts no process.
//
// Call it first in main, with the standard streams. If it returns true, this process was such a
// child and has done its work, so main must return.
func IsolateDrivers(stdin io.Reader, stdout io.Writer) (wasChild bool) {
	return child.Serve(stdin, stdout)
}

// verdictLifetime is how long a cached verdict on a driver is trusted. A change that driverFingerprint
// misses can make one stale.
const verdictLifetime = 7 * 24 * time.Hour

// dated is an entry of the cache.
type dated[T any] struct {
	Time    time.Time
	Verdict T
}

// verdictKey is the cache key for a verdict. It depends on things, on this build and on the installed
// drivers.
func verdictKey(kind string, things ...any) cache.Key {
	return cache.NewKey(kind, driverFingerprint(), child.Timeout(), things)
}

func loadVerdict[T any](key cache.Key) (verdict T, ok bool) {
	var entry dated[T]
	if !child.Enabled() || !key.Load(&entry) || time.Since(entry.Time).Abs() > verdictLifetime {
		return verdict, false
	}
	return entry.Verdict, true
}

func storeVerdict[T any](key cache.Key, verdict T) {
	if child.Enabled() {
		key.Store(dated[T]{time.Now(), verdict})
	}
}

// cachedNote follows a bad verdict that comes from the cache.
func cachedNote() string {
	return fmt.Sprintf(" (in an earlier run; to try again, remove %s)", cache.Dir())
}

// driverEnvPattern matches the variables that drivers and their loaders are known to read.
var driverEnvPattern = regexp.MustCompile(`^(LD_|DYLD_|OCL_|OPENCL_|CL_|CUDA_|NVIDIA_|POCL_|RUSTICL_|MESA_|ROCR_|HSA_|GPU_)`)

// driverFingerprint changes whenever this program or a driver does. It loads no driver.
var driverFingerprint = sync.OnceValue(func() []string {
	program, _ := os.Executable()
	// Installing a library rewrites the first of these on Linux, and the others on Windows and macOS.
	files := []string{program, "/etc/ld.so.cache", os.Getenv("SystemRoot") + `\System32\DriverStore\FileRepository`,
		"/System/Library/CoreServices/SystemVersion.plist"}
	for _, vendor := range opencl.Vendors() {
		files = append(files, vendor.File, vendor.Library)
	}
	facts := slices.DeleteFunc(os.Environ(), func(setting string) bool { return !driverEnvPattern.MatchString(setting) })
	slices.Sort(facts)
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			facts = append(facts, fmt.Sprint(file, info.Size(), info.ModTime().UnixNano()))
		}
	}
	host, _ := os.Hostname() // machines may share a home folder
	return append(facts, host)
})
