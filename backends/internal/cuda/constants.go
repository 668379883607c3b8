package cuda

// Constants of cuda.h. A test compares each with the header, by the name in its comment.
const (
	deviceMaxGroup      = 1  // CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK
	deviceShared        = 8  // CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK
	deviceUnits         = 16 // CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
	deviceIntegrated    = 18 // CU_DEVICE_ATTRIBUTE_INTEGRATED
	deviceComputeMode   = 20 // CU_DEVICE_ATTRIBUTE_COMPUTE_MODE
	deviceCache         = 38 // CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE
	deviceMajor         = 75 // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
	deviceMinor         = 76 // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
	deviceSharedIfAsked = 97 // CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN

	exclusiveProcess = 3 // CU_COMPUTEMODE_EXCLUSIVE_PROCESS

	kernelMaxGroup      = 0 // CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
	kernelStaticShared  = 1 // CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
	kernelDynamicShared = 8 // CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
)

// status is a CUresult.
type status int32

const (
	outOfMemory      status = 2   // CUDA_ERROR_OUT_OF_MEMORY
	stubLibrary      status = 34  // CUDA_ERROR_STUB_LIBRARY
	unavailable      status = 46  // CUDA_ERROR_DEVICE_UNAVAILABLE
	noDevice         status = 100 // CUDA_ERROR_NO_DEVICE
	invalidDevice    status = 101 // CUDA_ERROR_INVALID_DEVICE
	memoryFault      status = 214 // CUDA_ERROR_ECC_UNCORRECTABLE
	invalidPTX       status = 218 // CUDA_ERROR_INVALID_PTX
	noCompiler       status = 221 // CUDA_ERROR_JIT_COMPILER_NOT_FOUND
	ptxTooNew        status = 222 // CUDA_ERROR_UNSUPPORTED_PTX_VERSION
	compilerDisabled status = 223 // CUDA_ERROR_JIT_COMPILATION_DISABLED
	illegalAddress   status = 700 // CUDA_ERROR_ILLEGAL_ADDRESS
	outOfResources   status = 701 // CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
	watchdog         status = 702 // CUDA_ERROR_LAUNCH_TIMEOUT
	assertion        status = 710 // CUDA_ERROR_ASSERT
	stackFault       status = 714 // CUDA_ERROR_HARDWARE_STACK_ERROR
	illegalOpcode    status = 715 // CUDA_ERROR_ILLEGAL_INSTRUCTION
	misaligned       status = 716 // CUDA_ERROR_MISALIGNED_ADDRESS
	wrongSpace       status = 717 // CUDA_ERROR_INVALID_ADDRESS_SPACE
	invalidPC        status = 718 // CUDA_ERROR_INVALID_PC
	launchFailed     status = 719 // CUDA_ERROR_LAUNCH_FAILED
	notReady         status = 802 // CUDA_ERROR_SYSTEM_NOT_READY
	driverMismatch   status = 803 // CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
	compatMismatch   status = 804 // CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE
	unknownError     status = 999 // CUDA_ERROR_UNKNOWN
)
