//go:build !cu

package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// oldestVersion is the first with cuGraphInstantiateWithFlags.
const oldestVersion = 11040

// api is the binding that loads the driver at run time.
type api struct {
	init, getVersion, getErrorName                                  dl.Func
	getCount, getDevice, getName, getMemory, getAttribute           dl.Func
	retainContext, setContext                                       dl.Func
	alloc, free, getFreeMemory, allocHost, freeHost, upload, fetch  dl.Func
	loadModule, getKernel, getKernelInfo, setKernel                 dl.Func
	createStream, destroyStream, awaitStream, launchKernel          dl.Func
	beginCapture, endCapture, destroyGraph                          dl.Func
	instantiate, launchGraph, destroyInstance                       dl.Func
	createEvent, destroyEvent, recordEvent, awaitEvent, timeBetween dl.Func
}

// symbols is what cuda.h's macros make of each name. Without _v2, a name is an older function.
func (cu *api) symbols() map[string]*dl.Func {
	return map[string]*dl.Func{
		"cuInit":                      &cu.init,
		"cuDriverGetVersion":          &cu.getVersion,
		"cuGetErrorName":              &cu.getErrorName,
		"cuDeviceGetCount":            &cu.getCount,
		"cuDeviceGet":                 &cu.getDevice,
		"cuDeviceGetName":             &cu.getName,
		"cuDeviceTotalMem_v2":         &cu.getMemory,
		"cuDeviceGetAttribute":        &cu.getAttribute,
		"cuDevicePrimaryCtxRetain":    &cu.retainContext,
		"cuCtxSetCurrent":             &cu.setContext,
		"cuMemAlloc_v2":               &cu.alloc,
		"cuMemFree_v2":                &cu.free,
		"cuMemGetInfo_v2":             &cu.getFreeMemory,
		"cuMemHostAlloc":              &cu.allocHost,
		"cuMemFreeHost":               &cu.freeHost,
		"cuMemcpyHtoDAsync_v2":        &cu.upload,
		"cuMemcpyDtoHAsync_v2":        &cu.fetch,
		"cuModuleLoadDataEx":          &cu.loadModule,
		"cuModuleGetFunction":         &cu.getKernel,
		"cuFuncGetAttribute":          &cu.getKernelInfo,
		"cuFuncSetAttribute":          &cu.setKernel,
		"cuLaunchKernel":              &cu.launchKernel,
		"cuStreamCreate":              &cu.createStream,
		"cuStreamDestroy_v2":          &cu.destroyStream,
		"cuStreamSynchronize":         &cu.awaitStream,
		"cuStreamBeginCapture_v2":     &cu.beginCapture,
		"cuStreamEndCapture":          &cu.endCapture,
		"cuGraphDestroy":              &cu.destroyGraph,
		"cuGraphInstantiateWithFlags": &cu.instantiate,
		"cuGraphLaunch":               &cu.launchGraph,
		"cuGraphExecDestroy":          &cu.destroyInstance,
		"cuEventCreate":               &cu.createEvent,
		"cuEventDestroy_v2":           &cu.destroyEvent,
		"cuEventRecord":               &cu.recordEvent,
		"cuEventSynchronize":          &cu.awaitEvent,
		"cuEventElapsedTime":          &cu.timeBetween,
	}
}

func start() (binding, error) {
	switch runtime.GOOS {
	case "darwin":
		return nil, errors.New("macOS has no CUDA; its GPUs run through -backend opencl")
	case "windows":
		return load("nvcuda.dll")
	}
	// Not libcuda.so, which is often the toolkit's stub.
	return load("libcuda.so.1", wslLibrary)
}

func load(names ...string) (binding, error) {
	defer dl.KeepSignals()
	library, err := dl.Open(names...)
	if errors.Is(err, dl.ErrUnsupported) {
		return nil, fmt.Errorf("%w; CUDA needs a build for amd64 or arm64 Linux or Windows, without -tags static", err)
	}
	if err != nil {
		return nil, fmt.Errorf("no CUDA driver (%w); %s", err, installAdvice())
	}
	cu := new(api)
	oldest := map[string]*dl.Func{"cuDriverGetVersion": &cu.getVersion, "cuGetErrorName": &cu.getErrorName}
	if err := library.Bind(oldest); err != nil {
		return nil, fmt.Errorf("the CUDA driver is unusable (%w); %s", err, installAdvice())
	}
	version := cu.version()
	if err := library.Bind(cu.symbols()); err != nil {
		return nil, gpu.Unavailable(fmt.Errorf("the driver for %s is too old (%w); %s",
			versionName(version), err, updateDriver))
	}
	if version > 0 && version < oldestVersion {
		return nil, gpu.Unavailable(fmt.Errorf("the driver for %s is too old (cuDriverGetVersion gives %d); %s",
			versionName(version), version, updateDriver))
	}
	if err := cu.call(cu.init, 0); err != nil {
		return nil, startError(fmt.Sprintf("%s (%s)", versionName(version), library.Name), err)
	}
	return cu, nil
}

// installAdvice is how to get CUDA on this system.
func installAdvice() string {
	if runtime.GOOS == "windows" {
		return "for an NVIDIA card, install its graphics driver; no toolkit is needed"
	}
	if onJetson() {
		return "on a Jetson the driver comes with JetPack; start a container with --runtime nvidia"
	}
	return "for an NVIDIA card, install its driver (under WSL2, in Windows; " +
		"start a container with --gpus all); no toolkit is needed"
}

// call calls one of the functions, all of which return a status.
func (cu *api) call(f dl.Func, args ...uintptr) error {
	if code := status(f.Call(args...)); code != 0 {
		return callError{f.Name, code, cu.nameOf(code)}
	}
	return nil
}

// get calls a function whose first parameter receives its result.
func get[T int32 | float32 | uintptr | *uint32](cu *api, f dl.Func, args ...uintptr) (T, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var result, none T
	if err := cu.call(f, append([]uintptr{dl.Pin(&pinner, &result)}, args...)...); err != nil {
		return none, err
	}
	return result, nil
}

// nameOf returns a code's name, which a stub lacks for all codes and a driver for unknown ones.
func (cu *api) nameOf(code status) string {
	var name *byte
	cu.getErrorName.Call(uintptr(code), uintptr(unsafe.Pointer(&name)))
	return dl.Text(name)
}

// textOf returns the C string in a buffer.
func textOf(buffer []byte) string {
	text, _, _ := strings.Cut(string(buffer), "\x00")
	return strings.TrimSpace(text)
}

func (cu *api) version() int {
	version, _ := get[int32](cu, cu.getVersion) // cuInit will say what is wrong
	return int(version)
}

func (cu *api) count() (int, error) {
	count, err := get[int32](cu, cu.getCount)
	return int(count), err
}

// device returns a CUdevice, as an argument.
func (cu *api) device(ordinal int) (uintptr, error) {
	device, err := get[int32](cu, cu.getDevice, uintptr(ordinal))
	return uintptr(device), err
}

func (cu *api) identify(ordinal int) (string, uint64, error) {
	device, err := cu.device(ordinal)
	if err != nil {
		return "", 0, err
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	name := make([]byte, 256)
	nameErr := cu.call(cu.getName, dl.Pin(&pinner, &name[0]), uintptr(len(name)), device)
	memory, err := get[uintptr](cu, cu.getMemory, device)
	return textOf(name), uint64(memory), cmp.Or(nameErr, err)
}

func (cu *api) attribute(ordinal, name int) (int, error) {
	device, err := cu.device(ordinal)
	if err != nil {
		return 0, err
	}
	value, err := get[int32](cu, cu.getAttribute, uintptr(name), device)
	return int(value), err
}

func (*api) raisesShared() bool { return true }
