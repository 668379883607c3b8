//go:build !cu

package cuda

import (
	"fmt"
	"runtime"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// loadModule has the driver compile a module, or take it from its own cache.
func (d *driver) loadModule(m *gpu.Module) (moduleHandle, error) {
	var module uintptr
	log := make([]byte, 16<<10)
	err := d.do("compiling "+m.Name, func() error {
		ptx, err := ptxOf(m)
		if err != nil {
			return err
		}
		var pinner runtime.Pinner
		defer pinner.Unpin()
		options := [...]int32{jitLog, jitLogBytes}
		values := [...]uintptr{dl.Pin(&pinner, &log[0]), uintptr(len(log))}
		module, err = get[uintptr](d.cu, d.cu.loadModule, dl.PinText(&pinner, ptx),
			uintptr(len(options)), dl.Pin(&pinner, &options), dl.Pin(&pinner, &values))
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("%w%s", err, gpu.ShortLog(textOf(log)))
	}
	return module, nil
}

// kernel returns a CUfunction that is loaded, fits the card, and may have its shared memory.
func (d *driver) kernel(l gpu.Launch) (uintptr, error) {
	module, err := d.card.module(l.Module, d.loadModule)
	if err != nil {
		return 0, err
	}
	var kernel uintptr
	err = d.do("preparing "+l.Kernel, func() (err error) {
		var pinner runtime.Pinner
		defer pinner.Unpin()
		if kernel, err = get[uintptr](d.cu, d.cu.getKernel, module, dl.PinText(&pinner, l.Kernel)); err != nil {
			return err
		}
		err = checkLimits(l, d.card.info, func(attribute int) (int, error) {
			value, err := get[int32](d.cu, d.cu.getKernelInfo, uintptr(attribute), kernel)
			return int(value), err
		})
		if err != nil || l.Module.SharedBytes == 0 {
			return err
		}
		return d.call(d.cu.setKernel, kernel, kernelDynamicShared, uintptr(l.Module.SharedBytes))
	})
	return kernel, err
}
