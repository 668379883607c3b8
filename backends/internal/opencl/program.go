package opencl

import (
	"cmp"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// Denormals are flushed as in the CPU engine: they are slow on some devices and matter on none.
const buildOptions = "-cl-std=CL1.2 -cl-denorms-are-zero"

// program returns a module's program, which it builds the first time.
func (d *device) program(module *gpu.Module) (uintptr, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if program, ok := d.programs[module.Name]; ok {
		return program, nil
	}
	program, err := d.build(module.Name, module.Source())
	if err == nil {
		d.programs[module.Name] = program
	}
	return program, err
}

func (d *device) build(name, source string) (uintptr, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	doing, text, id := "building "+name, dl.PinText(&pinner, source), d.id
	program, err := create(d.cl.createProgram, d.context, 1, dl.Pin(&pinner, &text), 0)
	if err != nil {
		return 0, d.explain(doing, err)
	}
	if err := call(d.cl.buildProgram, program, 1, dl.Pin(&pinner, &id), dl.PinText(&pinner, buildOptions), 0, 0); err != nil {
		defer d.cl.releaseProgram.Call(program)
		log, _ := d.buildLog(program) // the error stands without it
		return 0, fmt.Errorf("%w%s", d.explain(doing, err), gpu.ShortLog(log))
	}
	return program, nil
}

func (d *device) buildLog(program uintptr) (string, error) {
	return queryText(d.cl.getBuildInfo, program, d.id, programBuildLog)
}

// checkLimits compares a kernel with what the device allows it, which can be less than the
// device allows in general: registers are shared out among a group's threads.
func (d *driver) checkLimits(kernel uintptr, group int) error {
	maxGroup, groupErr := query[uintptr](d.cl.getKernelInfo, kernel, d.id, kernelMaxGroup)
	localBytes, localErr := query[uint64](d.cl.getKernelInfo, kernel, d.id, kernelLocalBytes)
	maxGroup = min(maxGroup, uintptr(d.info.MaxGroup))
	switch err := cmp.Or(groupErr, localErr); {
	case err != nil:
		return err
	case uintptr(group) > maxGroup:
		return fmt.Errorf("%w: it needs groups of %d threads, and %s allows %d", gpu.ErrLimit, group, d.cl.getKernelInfo.Name, maxGroup)
	case localBytes > uint64(d.info.LocalBytes):
		return fmt.Errorf("%w: %s says it needs %d bytes of local memory, of %d", gpu.ErrLimit, d.cl.getKernelInfo.Name, localBytes, d.info.LocalBytes)
	}
	return nil
}

func (d *driver) setArgs(kernel uintptr, args []gpu.Arg) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var buffer uintptr
	var word uint32
	bufferAt, wordAt := dl.Pin(&pinner, &buffer), dl.Pin(&pinner, &word)
	for i, arg := range args {
		buffer, word = uintptr(arg.Buffer), arg.Word
		size, value := unsafe.Sizeof(buffer), bufferAt
		if arg.Buffer == 0 {
			size, value = wordBytes, wordAt
		}
		if err := d.call(d.cl.setKernelArg, kernel, uintptr(i), size, value); err != nil {
			return fmt.Errorf("%w for argument %d", err, i)
		}
	}
	return nil
}
