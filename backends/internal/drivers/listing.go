package drivers

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charrnn/charrnn/backends/internal/child"
	"github.com/charrnn/charrnn/backends/internal/cuda"
	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/opencl"
)

// listers load a back end's drivers into the process that calls them.
var listers = map[string]func() ([]gpu.Device, error){CUDA: cuda.Devices, OpenCL: opencl.Devices}

var listTask = child.NewTask("list", func(backend string, _ func(struct{})) {
	_, _ = listers[backend]() // all that counts is that it returns
})

// ListingError names the drivers that crashed or hung while they listed their devices.
type ListingError string

func (e ListingError) Error() string { return string(e) }

// listingVerdict is how a back end's drivers behaved when a child listed their devices.
type listingVerdict struct {
	Failures []string        // a line for each driver that did not return
	Sound    []opencl.Vendor // If there are Failures, these drivers can be loaded together.
	passing  bool            // whether any of them may be gone by the next run
}

// namedPatience multiplies the timeout. Without persistence mode, NVIDIA's driver can take half a minute to start.
const namedPatience = 4

// listOnce returns a Backend's List. Its first call loads the drivers, and later ones give the same result.
func listOnce(backend string) func(named bool) ([]gpu.Device, error) {
	var once sync.Once
	var devices []gpu.Device
	var err error
	return func(named bool) ([]gpu.Device, error) {
		once.Do(func() { devices, err = listDevices(backend, named) })
		return devices, err
	}
}

// listDevices lists a back end's devices, and leaves out the drivers that a child does not survive.
// If the user named the back end, an old failure does not count, and CUDA gets more time.
func listDevices(backend string, named bool) ([]gpu.Device, error) {
	if !child.Enabled() || !dl.Supported {
		return listers[backend]()
	}
	key, note := VerdictKey("listing", backend), CachedNote()
	verdict, known := LoadVerdict[listingVerdict](key)
	if !known || named && len(verdict.Failures) > 0 {
		timeout := child.Timeout()
		if named && backend == CUDA {
			timeout *= namedPatience
		}
		var err error
		if verdict, err = probeListing(backend, timeout); err != nil {
			return listers[backend]() // there is no child to be had
		}
		note = ""
		if !verdict.passing {
			StoreVerdict(key, verdict)
		}
	}
	if len(verdict.Failures) == 0 {
		return listers[backend]()
	}
	failure := ListingError(strings.Join(verdict.Failures, "; ") + note + "; update or remove that driver")
	if len(verdict.Sound) == 0 || loadOnly(verdict.Sound) != nil {
		return nil, failure
	}
	devices, err := listers[backend]()
	return devices, errors.Join(failure, err)
}

// probeListing lists devices in a child. OpenCL's loader loads all drivers at once, so they are
// added one at a time. That names the one at fault, also where two cannot share a process.
func probeListing(backend string, timeout time.Duration) (verdict listingVerdict, err error) {
	survives := func(driver string, env ...string) bool {
		process, startErr := child.Start(env...)
		if err = cmp.Or(err, startErr); err != nil {
			return false
		}
		defer process.Stop()
		for _, failure := range listTask.Run(process, backend, timeout) {
			verdict.Failures = append(verdict.Failures,
				fmt.Sprintf("%s %s while listing its devices", driver, failure.What))
			verdict.passing = verdict.passing || failure.Passing
		}
		return process.Running()
	}
	if backend == CUDA {
		survives("NVIDIA's CUDA driver")
		return verdict, err
	}
	vendors := opencl.Vendors()
	oneByOne := len(vendors) > 0
	for _, vendor := range vendors {
		tried := append(slices.Clip(verdict.Sound), vendor)
		folder, folderErr := opencl.VendorsFolder(tried)
		if folderErr != nil {
			verdict, oneByOne = listingVerdict{}, false
			break
		}
		driver := fmt.Sprintf("the OpenCL driver %s (from %s)", vendor.Library, vendor.File)
		if survives(driver, opencl.VendorsVariable+"="+folder) {
			verdict.Sound = tried
		}
	}
	if !oneByOne {
		survives("an OpenCL driver")
	}
	return verdict, err
}

// loadOnly hides all other OpenCL drivers from this process and from its children.
func loadOnly(vendors []opencl.Vendor) error {
	folder, err := opencl.VendorsFolder(vendors)
	if err != nil {
		return err
	}
	return os.Setenv(opencl.VendorsVariable, folder)
}
