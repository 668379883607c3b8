package backends

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/privileged"
)

// Target selects a device. The zero Target leaves the choice open: a Session then gets the fastest
// device that computes correctly, and a Stream the CPU. Any other gets what it names, or an error.
type Target struct {
	Backend string // auto (or empty), cpu, cuda or opencl
	// GPUID is nil for the back end's first device, and -1 for the CPU. Without a Backend, it
	// counts the GPUs of the first back end that has any.
	GPUID   *int
	Threads int // for the CPU; 0 for all cores
	// Kernels is one of Device.Kernels; empty for the fastest, or on the CPU for $CHARRNN_ISA.
	// Without a Backend or a GPUID, it is one of the CPU's.
	Kernels string
	// Precision is what matmuls round their operands to: fp32 (or empty), tf32, fp16, bf16, or auto for
	// the device's fastest. If Kernels is set, that decides it.
	Precision string
	// Variant chooses among a GPU kernel set's tiles and schedules, and means nothing to the CPU.
	// If it is empty, a Session takes the fastest, which is timed once and then cached. It may be
	// "default" for no timing, "tune" to time them all again, or settings as in Device.Variant.
	Variant string
	// Group, once joined, shares a Session's batches among its ranks. Those on one machine then
	// take different devices unless GPUID is set, and divide the cores unless Threads is.
	Group *Group

	automatic bool // whether the device was chosen by timing, and not by the user
	trial     bool // see Spec.Trial
	privileges
}

type privileges = privileged.Holder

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
	c, err := t.find()
	if err != nil {
		return nil, err
	}
	return []Device{c.Device}, nil
}

// candidate is a device that can be opened.
type candidate struct {
	Device
	gpu *gpu.Device // nil for the CPU
}

func (b gpuBackend) candidates(named bool) ([]candidate, error) {
	devices, err := b.list(named)
	candidates := make([]candidate, len(devices))
	for id := range devices {
		candidates[id] = candidate{describeGPU(b.name, id, devices[id].Info), &devices[id]}
	}
	return candidates, err
}

// gpus leaves out the processors that a driver offers as devices.
func (b gpuBackend) gpus(named bool) []candidate {
	candidates, _ := b.candidates(named) // a missing back end simply has none
	return slices.DeleteFunc(candidates, func(c candidate) bool { return c.Type == gpu.CPU })
}

// find returns the device that t names, which is the CPU if it names none.
func (t Target) find() (candidate, error) {
	id := -1
	if t.GPUID != nil {
		id = *t.GPUID
	}
	switch {
	case id == -1 && (t.anyBackend() || t.Backend == cpuBackend):
		return candidate{Device: describeCPU()}, nil
	case t.Backend == cpuBackend:
		return candidate{}, fmt.Errorf("the cpu back end has no device %d; leave out -gpuid, or -backend cpu", id)
	case t.anyBackend():
		return findGPU(id)
	}
	for _, backend := range gpuBackends {
		if backend.name != t.Backend {
			continue
		}
		candidates, err := backend.candidates(true)
		if len(candidates) == 0 {
			return candidate{}, notFound("there is no %s device: %w", t.Backend, err)
		}
		if t.GPUID == nil {
			id = t.Group.localDeviceIndex(cmp.Or(len(backend.gpus(true)), len(candidates)))
		}
		if id < 0 || id >= len(candidates) {
			return candidate{}, notFound("there is no %s device %d", t.Backend, id)
		}
		return candidates[id], nil
	}
	return candidate{}, notFound("this build has no %s back end", t.Backend)
}

func findGPU(id int) (candidate, error) {
	for _, backend := range gpuBackends {
		gpus := backend.gpus(true)
		if id >= 0 && id < len(gpus) {
			return gpus[id], nil
		}
		if len(gpus) > 0 {
			break
		}
	}
	return candidate{}, notFound("there is no GPU %d", id)
}

// notFound follows an error with the flags for each device that there is.
func notFound(format string, args ...any) error {
	var choices []string
	for _, d := range Devices() {
		flags := "-backend " + d.Backend
		if d.Backend != cpuBackend {
			flags += fmt.Sprint(" -gpuid ", d.GPUID)
		}
		choices = append(choices, fmt.Sprintf("%s (%s)", flags, d.Name))
	}
	problem := fmt.Errorf(format, args...)
	for _, failure := range (Target{}).DriverFailures() {
		if !errors.Is(problem, listingError(failure.Reason)) {
			problem = fmt.Errorf("%w\n%s", problem, failure.Reason)
		}
	}
	return fmt.Errorf("%w\nuse %s; charrnn devices says more", problem, strings.Join(choices, " or "))
}
