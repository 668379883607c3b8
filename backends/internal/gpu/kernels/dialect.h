// All that differs between OpenCL C 1.2 and CUDA. Every kernel runs in groups of GROUP threads.

#define UNROLL _Pragma("unroll")

#ifndef __CUDA__ // OpenCL C

#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define DEVICE static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local  // qualifies a pointer
#define SHARED __local // declares a group's array
#define THREAD ((int)get_local_id(0))
#define GROUP_X ((int)get_group_id(0))
#define GROUP_Y ((int)get_group_id(1))
#define GROUP_Z ((int)get_group_id(2))
// A thread's number along the launch's first dimension. Intel's CPU runtime miscompiles an early
// return that tests GROUP_X * GROUP + THREAD instead.
#define GLOBAL_THREAD ((int)get_global_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define SETTLE(x) (void)(x)

DEVICE float reciprocal(float x) { return 1.0f / x; }

#else // CUDA, for a clang without NVIDIA's headers or math library

typedef unsigned uint;
typedef unsigned short ushort;
typedef __SIZE_TYPE__ size_t;
typedef float float2 __attribute__((ext_vector_type(2)));
typedef float float4 __attribute__((ext_vector_type(4)));

#define KERNEL extern "C" __attribute__((global, launch_bounds(GROUP, MIN_GROUPS))) void
#define DEVICE static inline __attribute__((device, always_inline))
#define GLOBAL
#define LOCAL
#define SHARED __attribute__((shared))
#define THREAD thread_index()
#define GROUP_X __nvvm_read_ptx_sreg_ctaid_x()
#define GROUP_Y __nvvm_read_ptx_sreg_ctaid_y()
#define GROUP_Z __nvvm_read_ptx_sreg_ctaid_z()
#define GLOBAL_THREAD (GROUP_X * GROUP + THREAD)
#define BARRIER() __syncthreads()
// Has a float computed here, where the compiler would move that work to its first use.
#define SETTLE(x) asm volatile("" : "+f"(x))
#define FLT_MAX __FLT_MAX__

// The SHARED_BYTES that a launch asks for. Only this kind of shared memory can exceed 48 KiB.
extern SHARED float4 dynamic_shared[];

DEVICE int thread_index() {
    int thread = __nvvm_read_ptx_sreg_tid_x();
    __builtin_assume((uint)thread < GROUP); // so that dividing it needs no sign correction
    return thread;
}

DEVICE float exp(float x) { return __nvvm_ex2_approx_ftz_f(x * 1.44269504f); }
// lg2.approx need not give 0 for 1, but a prediction that is certain and right must have no gradient.
DEVICE float log(float x) { return x == 1.0f ? 0.0f : __nvvm_lg2_approx_ftz_f(x) * 0.693147181f; }
DEVICE float sqrt(float x) { return __nvvm_sqrt_rn_f(x); }
DEVICE float reciprocal(float x) { return __nvvm_rcp_approx_ftz_f(x); }
DEVICE float fmax(float a, float b) { return __nvvm_fmax_f(a, b); }
DEVICE float as_float(uint bits) { return __builtin_bit_cast(float, bits); }
DEVICE uint as_uint(float x) { return __builtin_bit_cast(uint, x); }
DEVICE int min(int a, int b) { return a < b ? a : b; }
DEVICE int max(int a, int b) { return a > b ? a : b; }

#endif

// For constants.
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
