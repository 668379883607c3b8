// Package open starts an engine for a Target. It chooses the device and its kernels, checks them against the
// CPU, and tunes them.
package open

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/cpu"
	"github.com/charrnn/charrnn/backends/internal/drivers"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// Request is a Target, with the settings that no user gives.
type Request struct {
	backends.Target
	// Trial is for an engine that is only timed. Kernels that have passed the start-up check then skip it.
	Trial bool
	// Unchecked leaves out the start-up check, which would fail every case of the conformance suite on a faulty
	// device with the same error.
	Unchecked bool
	// Turn chooses among the variants of an Unchecked GPU, unless the Target names one. See gpu.Kernels.Rotated.
	Turn int

	automatic bool // The device was chosen by timing, and not by the user.
}

// Running is an engine with the device that it is on.
type Running struct {
	engine.Engine
	Device  backends.Device
	Notices []string // These say how the device and its kernels were chosen, if there was a choice.
	// untuned is set if the device's variants are yet to be timed.
	untuned *untuned
}

// candidate is a device that can be opened.
type candidate struct {
	backends.Device
	gpu *gpu.Device // This is nil for the CPU.
}

// find returns the device that target names, which is the CPU if it names none.
func find(target backends.Target) (candidate, error) {
	if target.Auto() {
		target.Backend = drivers.CPU
	}
	named, err := target.Devices()
	if err != nil {
		return candidate{}, err
	}
	c := candidate{Device: named[0]}
	if backend, ok := drivers.Find(c.Backend); ok {
		devices, _ := backend.List(true) // They have just been listed.
		c.gpu = &devices[c.GPUID]
	}
	return c, nil
}

func findCPU() candidate {
	c, _ := find(backends.Target{}) // There is always a CPU.
	return c
}

// Open starts an engine for a valid Spec. A GPU must first agree with the CPU on a short batch of its model.
func (t Request) Open(spec engine.Spec) (Running, error) {
	if _, err := t.variantSettings(); err != nil {
		return Running{}, err
	}
	t.automatic = t.Fallback
	if t.Group != nil && spec.Training {
		return t.openDataParallel(spec)
	}
	return t.openOwn(spec)
}

func (t Request) openOwn(spec engine.Spec) (Running, error) {
	opened, err := t.openDevice(spec)
	if err != nil || opened.untuned == nil {
		return opened, err
	}
	t.automatic = t.automatic || t.Auto()
	return t.tune(opened, spec)
}

func (t Request) openDevice(spec engine.Spec) (Running, error) {
	if t.Auto() && spec.Training {
		return t.openFastest(spec)
	}
	c, err := find(t.Target)
	if err != nil {
		return Running{}, err
	}
	opened, err := t.openOn(c, spec)
	if err != nil && t.automatic { // it was chosen for another model
		t.Backend, t.GPUID = "", nil
		return t.openFastest(spec)
	}
	if !t.automatic && !t.Auto() {
		for _, failure := range t.DriverFailures() {
			opened.Notices = append(opened.Notices, failure.Reason)
		}
	}
	return opened, err
}

// openOn opens every engine, so no GPU engine can skip the start-up check.
func (t Request) openOn(c candidate, spec engine.Spec) (Running, error) {
	if len(c.Kernels) == 0 {
		return Running{}, fmt.Errorf("%s is too small for any kernels, "+
			"with %d threads and %d bytes of local memory in a work-group; use -backend cpu",
			c.Device, c.MaxGroup, c.LocalMemory)
	}
	precision := t.precisionOn(c)
	if !slices.Contains(c.Precisions, precision) {
		return Running{}, fmt.Errorf("%s has no %s matmuls; use -precision %s",
			c.Device, precision, strings.Join(c.Precisions, " or "))
	}
	if c.gpu != nil {
		return t.openGPU(c, spec)
	}
	e, err := cpu.New(spec, cmp.Or(t.Kernels, cpu.Default(precision)), t.Threads)
	if err != nil {
		return Running{}, err
	}
	c.Kernels, c.Precisions, c.Threads = []string{e.Kernels()}, []string{e.Precision()}, cmp.Or(t.Threads, c.Threads)
	return Running{Engine: e, Device: c.Device}, nil
}

func (t Request) precisionOn(c candidate) string {
	if t.Precision == "auto" || t.Kernels != "" { // a named set may have any precision
		return c.Precisions[0]
	}
	return cmp.Or(t.Precision, engine.FP32)
}
