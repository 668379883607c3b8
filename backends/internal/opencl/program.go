package opencl

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// Denormals are flushed as in the CPU engine: they are slow on some devices and matter on none.
const buildOptions = "-cl-std=CL1.2 -cl-denorms-are-zero"

// program is a module as it was built for a device.
type program struct {
	handle uintptr
	cached bool // It came from a binary, which the driver may still refuse.
}

// kernel creates a cl_kernel. It builds the module at its first use, from the cached binary if
// the driver takes that, and else from source.
func (d *device) kernel(module *gpu.Module, name string) (uintptr, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p, ok := d.programs[module.Name]
	if !ok {
		p = program{handle: d.loadBinary(module.Source()), cached: true}
	}
	if p.handle != 0 {
		d.programs[module.Name] = p
		kernel, err := d.createKernel(p.handle, name)
		if err == nil || !p.cached {
			return kernel, err
		}
		d.cl.releaseProgram.Call(p.handle) // kernels that were made from it keep it alive
		delete(d.programs, module.Name)
	}
	handle, err := d.compile(module.Source())
	if err != nil {
		return 0, fmt.Errorf("%s does not build: %w", module.Name, err)
	}
	d.programs[module.Name] = program{handle: handle}
	d.storeBinary(module.Source(), handle)
	return d.createKernel(handle, name)
}

func (d *device) createKernel(program uintptr, name string) (uintptr, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	kernel, err := create(d.cl.createKernel, program, dl.PinText(&pinner, name))
	if errors.Is(err, badKernel) { // Apple silicon's answer to a kernel that is too big
		err = fmt.Errorf("%w: %w", gpu.ErrLimit, err)
	}
	return kernel, err
}

// compile builds a program from source.
func (d *device) compile(source string) (uintptr, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	text := dl.PinText(&pinner, source)
	program, err := create(d.cl.createProgram, d.context, 1, dl.Pin(&pinner, &text), 0)
	if err != nil {
		return 0, err
	}
	return program, d.build(program)
}

// buildError is a build that failed, with its log.
type buildError struct {
	error
	log string
}

func (e buildError) Unwrap() error { return e.error }

// build builds a new program, and frees it if that fails.
func (d *device) build(program uintptr) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	id := d.id
	err := call(d.cl.buildProgram, program, 1, dl.Pin(&pinner, &id), dl.PinText(&pinner, buildOptions), 0, 0)
	if err == nil {
		return nil
	}
	defer d.cl.releaseProgram.Call(program)
	log, _ := d.buildLog(program) // the error stands without it
	return buildError{err, log}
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
		return fmt.Errorf("%w: it needs groups of %d threads, and %s allows %d",
			gpu.ErrLimit, group, d.cl.getKernelInfo.Name, maxGroup)
	case localBytes > uint64(d.info.LocalBytes):
		return fmt.Errorf("%w: %s says it needs %d bytes of local memory, of %d",
			gpu.ErrLimit, d.cl.getKernelInfo.Name, localBytes, d.info.LocalBytes)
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
