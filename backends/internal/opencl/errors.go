package opencl

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// status is a cl_int error code, or the state of an event's command.
type status int32

const (
	complete        status = 0     // CL_COMPLETE
	noDevice        status = -1    // CL_DEVICE_NOT_FOUND
	unavailable     status = -2    // CL_DEVICE_NOT_AVAILABLE
	outOfMemory     status = -4    // CL_MEM_OBJECT_ALLOCATION_FAILURE
	outOfResources  status = -5    // CL_OUT_OF_RESOURCES
	outOfHostMemory status = -6    // CL_OUT_OF_HOST_MEMORY
	mapFailed       status = -12   // CL_MAP_FAILURE
	commandFailed   status = -14   // CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
	badContext      status = -34   // CL_INVALID_CONTEXT
	badQueue        status = -36   // CL_INVALID_COMMAND_QUEUE
	badKernel       status = -48   // CL_INVALID_KERNEL
	badGroupSize    status = -54   // CL_INVALID_WORK_GROUP_SIZE
	badItemSize     status = -55   // CL_INVALID_WORK_ITEM_SIZE
	badBufferSize   status = -61   // CL_INVALID_BUFFER_SIZE
	noPlatform      status = -1001 // CL_PLATFORM_NOT_FOUND_KHR
)

var statusNames = map[status]string{
	-1:    "CL_DEVICE_NOT_FOUND",
	-2:    "CL_DEVICE_NOT_AVAILABLE",
	-3:    "CL_COMPILER_NOT_AVAILABLE",
	-4:    "CL_MEM_OBJECT_ALLOCATION_FAILURE",
	-5:    "CL_OUT_OF_RESOURCES",
	-6:    "CL_OUT_OF_HOST_MEMORY",
	-7:    "CL_PROFILING_INFO_NOT_AVAILABLE",
	-8:    "CL_MEM_COPY_OVERLAP",
	-9:    "CL_IMAGE_FORMAT_MISMATCH",
	-10:   "CL_IMAGE_FORMAT_NOT_SUPPORTED",
	-11:   "CL_BUILD_PROGRAM_FAILURE",
	-12:   "CL_MAP_FAILURE",
	-13:   "CL_MISALIGNED_SUB_BUFFER_OFFSET",
	-14:   "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST",
	-15:   "CL_COMPILE_PROGRAM_FAILURE",
	-16:   "CL_LINKER_NOT_AVAILABLE",
	-17:   "CL_LINK_PROGRAM_FAILURE",
	-18:   "CL_DEVICE_PARTITION_FAILED",
	-19:   "CL_KERNEL_ARG_INFO_NOT_AVAILABLE",
	-30:   "CL_INVALID_VALUE",
	-31:   "CL_INVALID_DEVICE_TYPE",
	-32:   "CL_INVALID_PLATFORM",
	-33:   "CL_INVALID_DEVICE",
	-34:   "CL_INVALID_CONTEXT",
	-35:   "CL_INVALID_QUEUE_PROPERTIES",
	-36:   "CL_INVALID_COMMAND_QUEUE",
	-37:   "CL_INVALID_HOST_PTR",
	-38:   "CL_INVALID_MEM_OBJECT",
	-39:   "CL_INVALID_IMAGE_FORMAT_DESCRIPTOR",
	-40:   "CL_INVALID_IMAGE_SIZE",
	-41:   "CL_INVALID_SAMPLER",
	-42:   "CL_INVALID_BINARY",
	-43:   "CL_INVALID_BUILD_OPTIONS",
	-44:   "CL_INVALID_PROGRAM",
	-45:   "CL_INVALID_PROGRAM_EXECUTABLE",
	-46:   "CL_INVALID_KERNEL_NAME",
	-47:   "CL_INVALID_KERNEL_DEFINITION",
	-48:   "CL_INVALID_KERNEL",
	-49:   "CL_INVALID_ARG_INDEX",
	-50:   "CL_INVALID_ARG_VALUE",
	-51:   "CL_INVALID_ARG_SIZE",
	-52:   "CL_INVALID_KERNEL_ARGS",
	-53:   "CL_INVALID_WORK_DIMENSION",
	-54:   "CL_INVALID_WORK_GROUP_SIZE",
	-55:   "CL_INVALID_WORK_ITEM_SIZE",
	-56:   "CL_INVALID_GLOBAL_OFFSET",
	-57:   "CL_INVALID_EVENT_WAIT_LIST",
	-58:   "CL_INVALID_EVENT",
	-59:   "CL_INVALID_OPERATION",
	-60:   "CL_INVALID_GL_OBJECT",
	-61:   "CL_INVALID_BUFFER_SIZE",
	-62:   "CL_INVALID_MIP_LEVEL",
	-63:   "CL_INVALID_GLOBAL_WORK_SIZE",
	-64:   "CL_INVALID_PROPERTY",
	-65:   "CL_INVALID_IMAGE_DESCRIPTOR",
	-66:   "CL_INVALID_COMPILER_OPTIONS",
	-67:   "CL_INVALID_LINKER_OPTIONS",
	-68:   "CL_INVALID_DEVICE_PARTITION_COUNT",
	-69:   "CL_INVALID_PIPE_SIZE",
	-70:   "CL_INVALID_DEVICE_QUEUE",
	-71:   "CL_INVALID_SPEC_ID",
	-72:   "CL_MAX_SIZE_RESTRICTION_EXCEEDED",
	-1001: "CL_PLATFORM_NOT_FOUND_KHR",
}

func (s status) Error() string {
	if name, ok := statusNames[s]; ok {
		return fmt.Sprintf("%s (%d)", name, int32(s))
	}
	return fmt.Sprintf("a code of the vendor's own (%d)", int32(s))
}

// Is makes a refused group size a gpu.ErrLimit, for drivers that report more than they allow.
func (s status) Is(target error) bool {
	return target == gpu.ErrLimit && (s == badGroupSize || s == badItemSize)
}

func check(f dl.Func, code status) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("%s returned %w", f.Name, code)
}

// advice is what to try after err.
func advice(err error) string {
	if errors.Is(err, gpu.ErrFault) {
		return "the kernel is at fault, or ran too long for the driver: " + gpu.SmallerModel + ", or use -backend cpu"
	}
	var code status
	errors.As(err, &code)
	switch code {
	case outOfMemory, badBufferSize:
		return gpu.OutOfMemory
	case outOfHostMemory, mapFailed:
		return "the computer is out of memory: close other programs, or " + gpu.SmallerModel
	case outOfResources:
		return "the device ran out of memory or was reset: " + gpu.SmallerModel + ", or use -backend cpu"
	case unavailable, commandFailed, badContext, badQueue:
		return "the device is busy, or was reset or removed: try again, " + gpu.OtherDevice
	}
	return gpu.OtherDevice
}

// emptyPlatformAdvice is why a driver that is installed may list no device.
func emptyPlatformAdvice(platform string) string {
	switch {
	case strings.EqualFold(platform, "rusticl"):
		return " until RUSTICL_ENABLE=radeonsi (AMD) or RUSTICL_ENABLE=iris (Intel) is set"
	case runtime.GOOS == "linux":
		return " (if it should, check that you are in the group render)"
	}
	return ""
}

// installAdvice is how to get OpenCL on this system.
func installAdvice() string {
	switch runtime.GOOS {
	case "darwin":
		return "OpenCL comes with macOS, so update the system; a virtual machine may have no device"
	case "windows":
		return "install the graphics driver from NVIDIA, AMD or Intel"
	}
	return "install your GPU's OpenCL driver (Debian and Ubuntu: ocl-icd-libopencl1, and intel-opencl-icd, " +
		"mesa-opencl-icd, nvidia-opencl-icd from non-free, or AMD's ROCm)"
}
