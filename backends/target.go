package backends

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/charrnn/charrnn/backends/internal/drivers"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/ranks"
)

// Target selects a device. The zero Target leaves the choice open: training then gets the fastest
// device that computes correctly, and sampling the CPU. Any other gets what it names, or an error.
type Target struct {
	Backend string // auto (or empty), cpu, cuda or opencl
	// GPUID is nil for the back end's first device, and -1 for the CPU. Without a Backend, it
	// counts the GPUs of the first back end that has any.
	GPUID   *int
	Threads int // The CPU uses so many. With 0 it uses all its cores, or in training fewer if those are faster.
	// Kernels is one of Device.Kernels; empty for the fastest, or on the CPU for $CHARRNN_ISA.
	// Without a Backend or a GPUID, it is one of the CPU's.
	Kernels string
	// Precision is what matmuls round their operands to: fp32 (or empty), tf32, fp16, bf16, or auto for
	// the device's fastest. If Kernels is set, that decides it.
	Precision string
	// Variant chooses among a GPU kernel set's tiles and schedules, and means nothing to the CPU.
	// If it is empty, training takes the fastest, which is timed once and then cached. It may be
	// "default" for no timing, "tune" to time them all again, or settings as in Device.Variant.
	Variant string
	// Group, once joined, shares the training batches among its ranks. Those on one machine then
	// take different devices unless GPUID is set, and divide the cores unless Threads is.
	Group *ranks.Group
	// Fallback lets training take the fastest other device, if the one that is named cannot run its model.
	Fallback bool
}

// ErrKernelLimit is wrapped by the error for a kernel set that asks more of a device than its
// driver allows. A later set in Device.Kernels may still run, and is tried unless Target names one.
var ErrKernelLimit = gpu.ErrLimit

// Auto reports whether t leaves the choice of device open.
func (t Target) Auto() bool { return t.anyBackend() && t.GPUID == nil && t.Kernels == "" }

func (t Target) anyBackend() bool { return t.Backend == "" || t.Backend == "auto" }

// Devices returns the device that t names, or all devices if it leaves the choice open.
// It loads no driver that t rules out, except to list the alternatives in an error.
func (t Target) Devices() ([]Device, error) {
	if t.Auto() {
		return Devices(), nil
	}
	d, err := t.find()
	if err != nil {
		return nil, err
	}
	return []Device{d}, nil
}

// find returns the device that t names, which is the CPU if it names none.
func (t Target) find() (Device, error) {
	id := -1
	if t.GPUID != nil {
		id = *t.GPUID
	}
	switch {
	case id == -1 && (t.anyBackend() || t.Backend == drivers.CPU):
		return describeCPU(), nil
	case t.Backend == drivers.CPU:
		return Device{}, fmt.Errorf("the cpu back end has no device %d; leave out -gpuid, or -backend cpu", id)
	case t.anyBackend():
		return findGPU(id)
	}
	backend, ok := drivers.Find(t.Backend)
	if !ok {
		return Device{}, notFound("this build has no %s back end", t.Backend)
	}
	devices, err := backend.List(true)
	if len(devices) == 0 {
		return Device{}, notFound("there is no %s device: %w", t.Backend, err)
	}
	if t.GPUID == nil { // The ranks on a machine take its GPUs in turn.
		id = t.Group.LocalRank() % cmp.Or(len(backend.GPUs(true)), len(devices))
	}
	if id < 0 || id >= len(devices) {
		return Device{}, notFound("there is no %s device %d", t.Backend, id)
	}
	return describeGPU(backend.Name, id, devices[id].Info), nil
}

func findGPU(id int) (Device, error) {
	for _, backend := range drivers.GPUBackends {
		gpus := backend.GPUs(true)
		if id >= 0 && id < len(gpus) {
			return describeGPU(backend.Name, id, gpus[id].Info), nil
		}
		if len(gpus) > 0 {
			break
		}
	}
	return Device{}, notFound("there is no GPU %d", id)
}

// notFound follows an error with the flags for each device that there is.
func notFound(format string, args ...any) error {
	var choices []string
	for _, d := range Devices() {
		flags := "-backend " + d.Backend
		if d.Backend != drivers.CPU {
			flags += fmt.Sprint(" -gpuid ", d.GPUID)
		}
		choices = append(choices, fmt.Sprintf("%s (%s)", flags, d.Name))
	}
	problem := fmt.Errorf(format, args...)
	for _, failure := range (Target{}).DriverFailures() {
		if !errors.Is(problem, drivers.ListingError(failure.Reason)) {
			problem = fmt.Errorf("%w\n%s", problem, failure.Reason)
		}
	}
	return fmt.Errorf("%w\nuse %s; charrnn devices says more", problem, strings.Join(choices, " or "))
}
