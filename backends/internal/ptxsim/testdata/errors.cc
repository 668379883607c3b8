// The names of results. The descriptions are not the driver's own words.
#include <cuda.h>

namespace {

struct Description {
    CUresult code;
    const char *name, *text;
};

#define DESCRIBE(code, text) {code, #code, text}

const Description descriptions[] = {
    DESCRIBE(CUDA_SUCCESS, "no error"),
    DESCRIBE(CUDA_ERROR_INVALID_VALUE, "an argument is out of range"),
    DESCRIBE(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    DESCRIBE(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded"),
    DESCRIBE(CUDA_ERROR_DEINITIALIZED, "the driver is shutting down"),
    DESCRIBE(CUDA_ERROR_STUB_LIBRARY, "the library is a stub"),
    DESCRIBE(CUDA_ERROR_DEVICE_UNAVAILABLE, "the device is busy"),
    DESCRIBE(CUDA_ERROR_NO_DEVICE, "there is no device"),
    DESCRIBE(CUDA_ERROR_INVALID_DEVICE, "there is no such device"),
    DESCRIBE(CUDA_ERROR_INVALID_IMAGE, "the module is damaged"),
    DESCRIBE(CUDA_ERROR_INVALID_CONTEXT, "this thread has no context"),
    DESCRIBE(CUDA_ERROR_NO_BINARY_FOR_GPU, "the module has no code for the device"),
    DESCRIBE(CUDA_ERROR_INVALID_PTX, "the PTX does not compile"),
    DESCRIBE(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, "the PTX compiler is missing"),
    DESCRIBE(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver"),
    DESCRIBE(CUDA_ERROR_OPERATING_SYSTEM, "a system call failed"),
    DESCRIBE(CUDA_ERROR_INVALID_HANDLE, "there is no such handle"),
    DESCRIBE(CUDA_ERROR_ILLEGAL_STATE, "the call does not suit the state"),
    DESCRIBE(CUDA_ERROR_NOT_FOUND, "there is no such name"),
    DESCRIBE(CUDA_ERROR_NOT_READY, "the work has not finished"),
    DESCRIBE(CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel used an illegal address"),
    DESCRIBE(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "the launch needs too much"),
    DESCRIBE(CUDA_ERROR_LAUNCH_TIMEOUT, "a kernel ran for too long"),
    DESCRIBE(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context has been destroyed"),
    DESCRIBE(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a kernel ran an illegal instruction"),
    DESCRIBE(CUDA_ERROR_MISALIGNED_ADDRESS, "a kernel used a misaligned address"),
    DESCRIBE(CUDA_ERROR_LAUNCH_FAILED, "a kernel failed"),
    DESCRIBE(CUDA_ERROR_NOT_SUPPORTED, "the call is not supported"),
    DESCRIBE(CUDA_ERROR_SYSTEM_NOT_READY, "a service of the driver has not started"),
    DESCRIBE(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "the library does not match the kernel module"),
    DESCRIBE(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, "the device lacks forward compatibility"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the call is not allowed during capture"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error spoilt the capture"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the default stream would depend on a capture"),
    DESCRIBE(CUDA_ERROR_CAPTURED_EVENT, "the event was recorded in a capture"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture"),
    DESCRIBE(CUDA_ERROR_UNKNOWN, "the cause is unknown"),
};

CUresult describe(CUresult code, const char *Description::*field, const char **answer) {
    *answer = nullptr;
    for (const Description &description : descriptions) {
        if (description.code == code) *answer = description.*field;
    }
    return *answer ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

} // namespace

CUresult cuGetErrorName(CUresult code, const char **name) { return describe(code, &Description::name, name); }
CUresult cuGetErrorString(CUresult code, const char **text) { return describe(code, &Description::text, text); }
