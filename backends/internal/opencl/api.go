// Package opencl is the gpu.Driver for OpenCL 1.2 and later. It loads the system's library at run
// time, and only lists devices, allocates, copies, builds and launches.
package opencl

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/dl"
)

// Constants of CL/cl.h. A test compares each with the header, by the name in its comment.
const (
	platformVersion = 0x0901 // CL_PLATFORM_VERSION
	platformName    = 0x0902 // CL_PLATFORM_NAME

	typeCPU         = 1 << 1     // CL_DEVICE_TYPE_CPU
	typeGPU         = 1 << 2     // CL_DEVICE_TYPE_GPU
	typeAccelerator = 1 << 3     // CL_DEVICE_TYPE_ACCELERATOR
	typeAll         = 0xFFFFFFFF // CL_DEVICE_TYPE_ALL

	deviceType          = 0x1000 // CL_DEVICE_TYPE
	deviceVendor        = 0x1001 // CL_DEVICE_VENDOR_ID
	deviceUnits         = 0x1002 // CL_DEVICE_MAX_COMPUTE_UNITS
	deviceMaxGroup      = 0x1004 // CL_DEVICE_MAX_WORK_GROUP_SIZE
	deviceMaxItems      = 0x1005 // CL_DEVICE_MAX_WORK_ITEM_SIZES
	deviceMaxBuffer     = 0x1010 // CL_DEVICE_MAX_MEM_ALLOC_SIZE
	deviceMemory        = 0x101F // CL_DEVICE_GLOBAL_MEM_SIZE
	deviceLocalBytes    = 0x1023 // CL_DEVICE_LOCAL_MEM_SIZE
	deviceLittleEndian  = 0x1026 // CL_DEVICE_ENDIAN_LITTLE
	deviceAvailable     = 0x1027 // CL_DEVICE_AVAILABLE
	deviceHasCompiler   = 0x1028 // CL_DEVICE_COMPILER_AVAILABLE
	deviceName          = 0x102B // CL_DEVICE_NAME
	deviceDriverVersion = 0x102D // CL_DRIVER_VERSION
	deviceVersion       = 0x102F // CL_DEVICE_VERSION
	deviceUnifiedMemory = 0x1035 // CL_DEVICE_HOST_UNIFIED_MEMORY
	deviceLanguage      = 0x103D // CL_DEVICE_OPENCL_C_VERSION
	deviceUnitsInCore   = 0x4254 // CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL

	contextPlatform = 0x1084 // CL_CONTEXT_PLATFORM
	queueProfiling  = 1 << 1 // CL_QUEUE_PROFILING_ENABLE
	blocking        = 1      // CL_BLOCKING
	nonBlocking     = 0      // CL_NON_BLOCKING

	memReadWrite = 1 << 0 // CL_MEM_READ_WRITE
	memOnHost    = 1 << 4 // CL_MEM_ALLOC_HOST_PTR
	mapWrite     = 1 << 1 // CL_MAP_WRITE

	programBinarySizes = 0x1165 // CL_PROGRAM_BINARY_SIZES
	programBinaries    = 0x1166 // CL_PROGRAM_BINARIES
	programBuildLog    = 0x1183 // CL_PROGRAM_BUILD_LOG
	kernelMaxGroup     = 0x11B0 // CL_KERNEL_WORK_GROUP_SIZE
	kernelLocalBytes   = 0x11B2 // CL_KERNEL_LOCAL_MEM_SIZE
	eventStatus        = 0x11D3 // CL_EVENT_COMMAND_EXECUTION_STATUS
	profileStart       = 0x1282 // CL_PROFILING_COMMAND_START
	profileEnd         = 0x1283 // CL_PROFILING_COMMAND_END
)

// api is an OpenCL library's functions.
type api struct {
	getPlatformIDs, getPlatformInfo, getDeviceIDs, getDeviceInfo            dl.Func
	createContext, createQueue, releaseQueue, flush, finish                 dl.Func
	createBuffer, releaseBuffer, writeBuffer, readBuffer, mapBuffer, unmap  dl.Func
	createProgram, buildProgram, getBuildInfo, releaseProgram               dl.Func
	createFromBinary, getProgramInfo                                        dl.Func
	createKernel, setKernelArg, getKernelInfo, enqueueKernel, releaseKernel dl.Func
	waitForEvents, getEventInfo, getProfilingInfo, releaseEvent             dl.Func
}

// libraryNames is where this system keeps OpenCL.
func libraryNames() []string {
	switch runtime.GOOS {
	case "darwin":
		return []string{"/System/Library/Frameworks/OpenCL.framework/OpenCL"}
	case "windows":
		return []string{"OpenCL.dll"}
	}
	return []string{"libOpenCL.so.1", "libOpenCL.so"}
}

func load(names ...string) (*api, error) {
	library, err := dl.Open(names...)
	if errors.Is(err, dl.ErrUnsupported) {
		return nil, fmt.Errorf("%w; OpenCL needs a build for amd64 or arm64 Linux, macOS or Windows, "+
			"without -tags static", err)
	}
	if err != nil {
		return nil, fmt.Errorf("no OpenCL library (%w); %s", err, installAdvice())
	}
	cl := new(api)
	err = library.Bind(map[string]*dl.Func{
		"clGetPlatformIDs": &cl.getPlatformIDs, "clGetPlatformInfo": &cl.getPlatformInfo,
		"clGetDeviceIDs": &cl.getDeviceIDs, "clGetDeviceInfo": &cl.getDeviceInfo,
		"clCreateContext":      &cl.createContext,
		"clCreateCommandQueue": &cl.createQueue, "clReleaseCommandQueue": &cl.releaseQueue,
		"clFlush": &cl.flush, "clFinish": &cl.finish,
		"clCreateBuffer": &cl.createBuffer, "clReleaseMemObject": &cl.releaseBuffer,
		"clEnqueueWriteBuffer": &cl.writeBuffer, "clEnqueueReadBuffer": &cl.readBuffer,
		"clEnqueueMapBuffer": &cl.mapBuffer, "clEnqueueUnmapMemObject": &cl.unmap,
		"clCreateProgramWithSource": &cl.createProgram, "clBuildProgram": &cl.buildProgram,
		"clGetProgramBuildInfo": &cl.getBuildInfo, "clReleaseProgram": &cl.releaseProgram,
		"clCreateProgramWithBinary": &cl.createFromBinary, "clGetProgramInfo": &cl.getProgramInfo,
		"clCreateKernel": &cl.createKernel, "clSetKernelArg": &cl.setKernelArg,
		"clGetKernelWorkGroupInfo": &cl.getKernelInfo, "clEnqueueNDRangeKernel": &cl.enqueueKernel,
		"clReleaseKernel": &cl.releaseKernel, "clWaitForEvents": &cl.waitForEvents,
		"clGetEventInfo": &cl.getEventInfo, "clGetEventProfilingInfo": &cl.getProfilingInfo,
		"clReleaseEvent": &cl.releaseEvent,
	})
	if err != nil {
		return nil, fmt.Errorf("the OpenCL library is unusable (%w); %s", err, installAdvice())
	}
	return cl, nil
}

// call calls a function that returns a status.
func call(f dl.Func, args ...uintptr) error { return check(f, status(f.Call(args...))) }

// create calls a function that returns a handle, and a status through one more parameter.
func create(f dl.Func, args ...uintptr) (uintptr, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var code status
	handle := f.Call(append(args, dl.Pin(&pinner, &code))...)
	return handle, check(f, code)
}

// query calls one of the clGet...Info functions for a value of fixed size. The keys are its
// arguments up to the name of the value.
func query[T any](f dl.Func, keys ...uintptr) (T, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var value T
	err := call(f, append(keys, unsafe.Sizeof(value), dl.Pin(&pinner, &value), 0)...)
	return value, err
}

// queryList is query for an array. It also serves clGet...IDs, which count elements, not bytes:
// the unit is an element's size as f counts it, and N is the type of f's counts.
func queryList[T any, N uint32 | uintptr](f dl.Func, unit N, keys ...uintptr) ([]T, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var size N
	if err := call(f, append(keys, 0, 0, dl.Pin(&pinner, &size))...); err != nil || size < unit {
		return nil, err
	}
	list := make([]T, (size+unit-1)/unit)
	return list, call(f, append(keys, uintptr(size), dl.Pin(&pinner, &list[0]), 0)...)
}

func queryHandles(f dl.Func, keys ...uintptr) ([]uintptr, error) {
	return queryList[uintptr](f, uint32(1), keys...)
}

func queryText(f dl.Func, keys ...uintptr) (string, error) {
	bytes, err := queryList[byte](f, uintptr(1), keys...)
	text, _, _ := strings.Cut(string(bytes), "\x00")
	return strings.TrimSpace(text), err
}
