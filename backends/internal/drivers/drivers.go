// Package drivers loads the GPU drivers and lists their devices, and remembers between runs how they behaved.
package drivers

import (
	"slices"

	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// These are the names of the back ends.
const (
	CPU    = "cpu"
	CUDA   = "cuda"
	OpenCL = "opencl"
)

// Backend is a driver library. A device's place in its list is its GPUID, and the entry there
// holds both the limits and the means to open it, so no second numbering exists.
type Backend struct {
	Name string
	// List has the processors last, and its error says why there are no devices, or no more. Named says whether
	// the user asked for this back end. Only the first call loads the drivers.
	List func(named bool) ([]gpu.Device, error)
}

// GPUBackends is in order of preference. Tests replace it.
var GPUBackends = []Backend{{CUDA, listOnce(CUDA)}, {OpenCL, listOnce(OpenCL)}}

// Find returns the GPU back end of a name.
func Find(name string) (Backend, bool) {
	i := slices.IndexFunc(GPUBackends, func(b Backend) bool { return b.Name == name })
	if i < 0 {
		return Backend{}, false
	}
	return GPUBackends[i], true
}

// GPUs returns the start of the list, without the processors that a driver offers as devices.
func (b Backend) GPUs(named bool) []gpu.Device {
	devices, _ := b.List(named) // A missing back end simply has none.
	return slices.DeleteFunc(slices.Clone(devices), func(d gpu.Device) bool { return d.Type == gpu.CPU })
}
