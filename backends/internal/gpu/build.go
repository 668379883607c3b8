package gpu

import (
	"cmp"
	"slices"

	"github.com/charrnn/charrnn/backends/internal/engine"
)

// ModulesFor lists the modules that an engine with these kernels would launch from.
func (k *Kernels) ModulesFor(spec engine.Spec) []*Module {
	s, m := newShape(spec), new(memory)
	m.each(s, func(*Buffer, int) {})
	var modules []*Module
	for _, l := range planLaunches(s, m, k, s.wholeStep()) {
		if !slices.Contains(modules, l.Module) {
			modules = append(modules, l.Module)
		}
	}
	return modules
}

// Build has the device compile what New would, one module at a time, each after a call of announce.
func Build(device Device, kernels *Kernels, spec engine.Spec, announce func(*Module)) (err error) {
	driver, err := device.Open()
	if err != nil {
		return unavailable(err)
	}
	defer func() { err = cmp.Or(err, driver.Close()) }()
	s, m := newShape(spec), new(memory)
	placeholder, err := driver.Alloc(1) // these launches are prepared, and never run
	if err != nil {
		return unavailable(err)
	}
	m.each(s, func(buffer *Buffer, _ int) { *buffer = placeholder })
	var built []*Module
	for _, l := range planLaunches(s, m, kernels, s.wholeStep()) {
		if slices.Contains(built, l.Module) {
			continue
		}
		built = append(built, l.Module)
		announce(l.Module)
		if _, err := driver.Prepare([]Launch{l}); err != nil {
			return err
		}
	}
	return nil
}

// Serial reports whether the set has one thread in a group. That suits only a processor.
func (k *Kernels) Serial() bool { return k.pointwise.Group == 1 }
