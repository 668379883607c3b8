package backends

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/backends/internal/cpu"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/privileged"
)

// running is an engine with the device that it is on.
type running struct {
	engine.Engine
	device  Device
	notices []string // how the device and its kernels were chosen, if there was a choice
}

func (t Target) open(spec engine.Spec) (running, error) {
	if t.Group != nil && spec.Training {
		return t.openShared(spec)
	}
	return t.openOwn(spec)
}

func (t Target) openOwn(spec engine.Spec) (running, error) {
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

// openOn is the only way to an engine, so none on a GPU escapes the check.
func (t Target) openOn(c candidate, spec engine.Spec) (running, error) {
	if len(c.Kernels) == 0 {
		return running{}, fmt.Errorf("%s is too small for any kernels, with %d threads and %d bytes of local memory in a work-group; use -backend cpu",
			c.Device, c.MaxGroup, c.LocalMemory)
	}
	precision := cmp.Or(t.Precision, engine.FP32)
	if precision == "auto" || t.Kernels != "" { // a named set may have any precision
		precision = c.Precisions[0]
	}
	if !slices.Contains(c.Precisions, precision) {
		return running{}, fmt.Errorf("%s has no %s products; use -precision %s", c.Device, precision, strings.Join(c.Precisions, " or "))
	}
	if c.gpu != nil {
		return t.openGPU(c, precision, spec)
	}
	e, err := cpu.New(spec, cmp.Or(t.Kernels, cpu.Default(precision)), t.Threads)
	if err != nil {
		return running{}, err
	}
	c.Kernels, c.Precisions, c.Threads = []string{e.Kernels()}, []string{e.Precision()}, cmp.Or(t.Threads, c.Threads)
	return running{Engine: e, device: c.Device}, nil
}

// openGPU takes the named kernel set, or the first that works and is no coarser than precision.
//
// Drivers have many ways of saying that a kernel is too much for them, so any failure to build or
// launch leads to the next set. But a device on which a portable set computes wrongly is not to be trusted.
func (t Target) openGPU(c candidate, precision string, spec engine.Spec) (running, error) {
	if err := c.gpu.Fits(spec); err != nil {
		return running{}, err
	}
	sets := slices.DeleteFunc(c.gpu.Kernels(), func(set *gpu.Kernels) bool {
		return t.Kernels != "" && !strings.EqualFold(t.Kernels, set.Name) || engine.Rounding(set.Precision) > engine.Rounding(precision)
	})
	if len(sets) == 0 {
		return running{}, fmt.Errorf("%s has no kernel set %s; use one of %s", c.Device, t.Kernels, strings.Join(c.Kernels, ", "))
	}
	var refusals []string
	for i := 0; ; i++ {
		set := sets[i]
		c.Kernels, c.Precisions = []string{set.Name}, []string{set.Precision}
		e, err := t.openChecked(c, set, spec)
		if err == nil {
			return running{e, c.Device, refusals}, nil
		}
		if i == len(sets)-1 || errors.Is(err, gpu.ErrUnavailable) || errors.Is(err, errWrong) && !set.Specialized {
			return running{}, fmt.Errorf("%w%s", err, strings.Join(append([]string{""}, refusals...), "\n  "))
		}
		cause, _, _ := strings.Cut(err.Error(), "\n")
		refusals = append(refusals, fmt.Sprintf("not using the %s kernels: %s", set.Name, cause))
	}
}

func (t Target) openChecked(c candidate, set *gpu.Kernels, spec engine.Spec) (*gpu.Engine, error) {
	if privileged.Of(&t.privileges).Unchecked {
		return gpu.New(*c.gpu, set, spec)
	}
	if t.automatic && set.Serial() {
		return nil, fmt.Errorf("only the %s kernels are left, which would leave most of a GPU idle; -backend %s -gpuid %d uses them all the same",
			set.Name, c.Backend, c.GPUID)
	}
	// CUDA reports a crash as an error, so a card that was named, with no other to turn to, is spared the child.
	if t.automatic || c.Backend != cudaBackend {
		if err := probe(c, set, spec); err != nil {
			return nil, err
		}
	}
	e, err := gpu.New(*c.gpu, set, spec)
	if err != nil {
		return nil, err
	}
	if err := check(e, c.Device, spec, t.Threads); err != nil {
		_ = e.Close() // the first failure is the one to report
		return nil, err
	}
	return e, nil
}
