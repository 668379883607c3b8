package drivers

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/charrnn/charrnn/backends/internal/cache"
	"github.com/charrnn/charrnn/backends/internal/child"
	"github.com/charrnn/charrnn/backends/internal/opencl"
)

// verdictLifetime is how long a cached verdict on a driver is trusted. A change that driverFingerprint
// misses can make one stale.
const verdictLifetime = 7 * 24 * time.Hour

// dated is an entry of the cache.
type dated[T any] struct {
	Time    time.Time
	Verdict T
}

// VerdictKey is the cache key for a verdict. It depends on things, on this build and on the installed
// drivers.
func VerdictKey(kind string, things ...any) cache.Key {
	return cache.NewKey(kind, driverFingerprint(), child.Timeout(), things)
}

// LoadVerdict returns a verdict that is still trusted. There is none unless drivers are isolated.
func LoadVerdict[T any](key cache.Key) (verdict T, ok bool) {
	var entry dated[T]
	if !child.Enabled() || !key.Load(&entry) || time.Since(entry.Time).Abs() > verdictLifetime {
		return verdict, false
	}
	return entry.Verdict, true
}

// StoreVerdict keeps a verdict for later runs, if drivers are isolated.
func StoreVerdict[T any](key cache.Key, verdict T) {
	if child.Enabled() {
		key.Store(dated[T]{time.Now(), verdict})
	}
}

// CachedNote follows a bad verdict that comes from the cache.
func CachedNote() string {
	return fmt.Sprintf(" (in an earlier run; to try again, remove %s)", cache.Dir())
}

// driverEnvPattern matches the variables that drivers and their loaders are known to read.
var driverEnvPattern = regexp.MustCompile(
	`^(LD_|DYLD_|OCL_|OPENCL_|CL_|CUDA_|NVIDIA_|POCL_|RUSTICL_|MESA_|ROCR_|HSA_|GPU_)`)

// driverFingerprint changes whenever this program or a driver does. It loads no driver.
var driverFingerprint = sync.OnceValue(func() []string {
	program, _ := os.Executable()
	// Installing a library rewrites the first of these on Linux, and the others on Windows and macOS.
	files := []string{program, "/etc/ld.so.cache", os.Getenv("SystemRoot") + `\System32\DriverStore\FileRepository`,
		"/System/Library/CoreServices/SystemVersion.plist"}
	for _, vendor := range opencl.Vendors() {
		files = append(files, vendor.File, vendor.Library)
	}
	facts := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return !driverEnvPattern.MatchString(setting)
	})
	slices.Sort(facts)
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			facts = append(facts, fmt.Sprint(file, info.Size(), info.ModTime().UnixNano()))
		}
	}
	host, _ := os.Hostname() // machines may share a home folder
	return append(facts, host)
})
