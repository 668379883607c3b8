package backends

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/backends/internal/child"
	"github.com/charrnn/charrnn/backends/internal/cuda"
	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/opencl"
)

// listers load a back end's drivers into the process that calls them.
var listers = map[string]func() ([]gpu.Device, error){cudaBackend: cuda.Devices, openCLBackend: opencl.Devices}

var listTask = child.NewTask("list", func(backend string, _ func(struct{})) {
	_, _ = listers[backend]() // all that counts is that it returns
})

// listingError names the drivers that crashed or hung while they listed their devices.
type listingError string

func (e listingError) Error() string { return string(e) }

// listingVerdict is how a back end's drivers behaved when a child listed their devices.
type listingVerdict struct {
	Failures []string        // a line for each driver that did not return
	Sound    []opencl.Vendor // if there are Failures, the drivers that can be loaded together
	killed   bool
}

// listDevices lists a back end's devices, and leaves out the drivers that a child does not survive.
func listDevices(backend string) ([]gpu.Device, error) {
	if !child.Enabled() || !dl.Supported {
		return listers[backend]()
	}
	key, note := verdictKey("listing", backend), cachedNote()
	verdict, known := loadVerdict[listingVerdict](key)
	if !known {
		var err error
		if verdict, err = probeListing(backend); err != nil {
			return listers[backend]() // there is no child to be had
		}
		if note = ""; !verdict.killed {
			storeVerdict(key, verdict)
		}
	}
	if len(verdict.Failures) == 0 {
		return listers[backend]()
	}
	failure := listingError(strings.Join(verdict.Failures, "; ") + note + "; update or remove that driver")
	if len(verdict.Sound) == 0 || loadOnly(verdict.Sound) != nil {
		return nil, failure
	}
	devices, err := listers[backend]()
	return devices, errors.Join(failure, err)
}

// probeListing lists devices in a child. OpenCL's loader loads all drivers at once, so they are
// added one at a time. That names the one at fault, also where two cannot share a process.
func probeListing(backend string) (verdict listingVerdict, err error) {
	survives := func(driver string, env ...string) bool {
		process, startErr := child.Start(env...)
		if err = cmp.Or(err, startErr); err != nil {
			return false
		}
		defer process.Stop()
		for _, failure := range listTask.Run(process, backend, child.Timeout()) {
			verdict.Failures = append(verdict.Failures, fmt.Sprintf("%s %s while listing its devices", driver, failure.What))
			verdict.killed = verdict.killed || failure.Killed
		}
		return process.Running()
	}
	if backend == cudaBackend {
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
		if survives(fmt.Sprintf("the OpenCL driver %s (from %s)", vendor.Library, vendor.File), opencl.VendorsVariable+"="+folder) {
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
