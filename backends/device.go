// Package backends lists the devices that can run a model. A Target selects one of them for training or sampling.
package backends

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/charrnn/charrnn/backends/internal/cpu"
	"github.com/charrnn/charrnn/backends/internal/drivers"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/data/memory"
)

// Device is something that can run a model. Figures that do not apply, or are unknown, are 0.
type Device struct {
	Backend string `json:"backend"` // cpu, cuda or opencl
	GPUID   int    `json:"gpuid"`   // counts within the back end; -1 for cpu
	Name    string `json:"name"`
	Type    string `json:"type"`             // discrete, integrated, accelerator or cpu
	Driver  string `json:"driver,omitempty"` // its name and version
	// Family is the family and model of the cpu back end's processor. A virtual machine often hides them in Name.
	Family string `json:"family,omitempty"`

	Memory      uint64 `json:"memory_bytes,omitempty"`       // For the CPU, it is what is free now.
	MaxBuffer   uint64 `json:"max_buffer_bytes,omitempty"`   // the largest single allocation
	LocalMemory int    `json:"local_memory_bytes,omitempty"` // Each work-group has this much.
	MaxGroup    int    `json:"max_group,omitempty"`          // threads in a work-group
	Units       int    `json:"compute_units,omitempty"`
	Threads     int    `json:"threads,omitempty"` // The cpu back end uses this many.

	// These list the kernel sets that the device can run and their precisions, the fastest first.
	// For a device that is running a model, each holds only the one in use.
	Kernels    []string `json:"kernels"`
	Precisions []string `json:"precisions"`
	// Variant is set for a GPU that is running a model, as in "loop=steps,overlap=on".
	// With the same kernels and variant, a device repeats its results bit for bit.
	Variant string `json:"variant,omitempty"`
}

// String names d as in "opencl 0 (Radeon Pro 560)".
func (d Device) String() string {
	if d.Backend == drivers.CPU {
		return fmt.Sprintf("cpu (%s)", d.Name)
	}
	return fmt.Sprintf("%s %d (%s)", d.Backend, d.GPUID, d.Name)
}

// Target returns the Target that selects d.
func (d Device) Target() Target { return Target{Backend: d.Backend, GPUID: &d.GPUID} }

// Devices lists this machine's devices: each GPU back end's, in the order of their GPUIDs, and
// then the CPU. It loads the drivers, once.
func Devices() []Device {
	var devices []Device
	for _, backend := range drivers.GPUBackends {
		found, _ := backend.List(false) // Missing gives the reason
		for id, device := range found {
			devices = append(devices, describeGPU(backend.Name, id, device.Info))
		}
	}
	return append(devices, describeCPU())
}

// MissingBackend is a back end that has no device on this machine, or had to leave some out.
type MissingBackend struct {
	Backend string `json:"backend"`
	Reason  string `json:"missing"` // why, and what to install
}

// DriverFailures has a line for each driver that t could use, but that crashed or hung while it
// listed its devices. Only a program that has called IsolateDrivers survives to have any.
func (t Target) DriverFailures() []MissingBackend {
	var failures []MissingBackend
	for _, backend := range drivers.GPUBackends {
		if !t.Auto() && t.Backend != backend.Name {
			continue
		}
		_, err := backend.List(!t.Auto())
		if failure, ok := errors.AsType[drivers.ListingError](err); ok {
			failures = append(failures, MissingBackend{backend.Name, failure.Error()})
		}
	}
	return failures
}

// Missing lists the back ends whose devices Devices lacks, in whole or in part.
func Missing() []MissingBackend {
	var missing []MissingBackend
	for _, backend := range drivers.GPUBackends {
		if _, err := backend.List(false); err != nil {
			missing = append(missing, MissingBackend{backend.Name, err.Error()})
		}
	}
	return missing
}

func describeGPU(backend string, id int, info gpu.Info) Device {
	device := Device{
		Backend: backend, GPUID: id, Name: info.Name, Type: info.Type, Driver: info.Driver,
		Memory: info.Memory, MaxBuffer: info.MaxBuffer, LocalMemory: info.LocalBytes,
		MaxGroup: info.MaxGroup, Units: info.Units, Kernels: []string{}, Precisions: []string{},
	}
	for _, set := range info.Kernels() {
		device.Kernels = append(device.Kernels, set.Name)
		device.Precisions = slices.Compact(append(device.Precisions, set.Precision))
	}
	return device
}

func describeCPU() Device {
	return Device{
		Backend: drivers.CPU, GPUID: -1, Name: cpu.Name(), Family: cpu.Family(), Type: gpu.CPU,
		Memory: memory.Available(), Threads: runtime.GOMAXPROCS(0),
		Kernels: cpu.Kernels(), Precisions: cpu.Precisions(),
	}
}
