package backends

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/backends/internal/cpu"
	"github.com/charrnn/charrnn/backends/internal/engine"
)

// running is an engine with the device that it is on.
type running struct {
	engine.Engine
	device  Device
	notices []string // how the device and its kernels were chosen, if there was a choice
	// untuned is set if the device's variants are yet to be timed.
	untuned *untuned
}

func (t Target) open(spec engine.Spec) (running, error) {
	if t.Group != nil && spec.Training {
		return t.openDataParallel(spec)
	}
	return t.openOwn(spec)
}

func (t Target) openOwn(spec engine.Spec) (running, error) {
	opened, err := t.openDevice(spec)
	if err != nil || opened.untuned == nil {
		return opened, err
	}
	t.automatic = t.automatic || t.Auto()
	return t.tune(opened, spec)
}

func (t Target) openDevice(spec engine.Spec) (running, error) {
	if t.Auto() && spec.Training {
		return t.openFastest(spec)
	}
	c, err := t.find()
	if err != nil {
		return running{}, err
	}
	opened, err := t.openOn(c, spec)
	if err != nil && t.automatic { // it was chosen for another model
		t.Backend, t.GPUID = "", nil
		return t.openFastest(spec)
	}
	if !t.automatic && !t.Auto() {
		for _, failure := range t.DriverFailures() {
			opened.notices = append(opened.notices, failure.Reason)
		}
	}
	return opened, err
}

// openOn opens every engine, so no GPU engine can skip the start-up check.
func (t Target) openOn(c candidate, spec engine.Spec) (running, error) {
	if len(c.Kernels) == 0 {
		return running{}, fmt.Errorf("%s is too small for any kernels, with %d threads and %d bytes of local memory in a work-group; use -backend cpu",
			c.Device, c.MaxGroup, c.LocalMemory)
	}
	precision := t.precisionOn(c)
	if !slices.Contains(c.Precisions, precision) {
		return running{}, fmt.Errorf("%s has no %s matmuls; use -precision %s", c.Device, precision, strings.Join(c.Precisions, " or "))
	}
	if c.gpu != nil {
		return t.openGPU(c, spec)
	}
	e, err := cpu.New(spec, cmp.Or(t.Kernels, cpu.Default(precision)), t.Threads)
	if err != nil {
		return running{}, err
	}
	c.Kernels, c.Precisions, c.Threads = []string{e.Kernels()}, []string{e.Precision()}, cmp.Or(t.Threads, c.Threads)
	return running{Engine: e, device: c.Device}, nil
}

func (t Target) precisionOn(c candidate) string {
	if t.Precision == "auto" || t.Kernels != "" { // a named set may have any precision
		return c.Precisions[0]
	}
	return cmp.Or(t.Precision, engine.FP32)
}
