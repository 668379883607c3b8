//go:build !cu

package cuda

// Those of cuda.h's constants that only the run-time binding needs; see constants.go.
const (
	jitLog      = 5 // CU_JIT_ERROR_LOG_BUFFER
	jitLogBytes = 6 // CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES

	streamNonBlocking = 1 // CU_STREAM_NON_BLOCKING
	captureThisThread = 1 // CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
	eventTimed        = 0 // CU_EVENT_DEFAULT
	eventSleeps       = 1 // CU_EVENT_BLOCKING_SYNC
	eventUntimed      = 2 // CU_EVENT_DISABLE_TIMING
)
