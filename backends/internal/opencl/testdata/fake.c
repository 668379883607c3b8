// A stand-in OpenCL library. It copies memory but runs no kernels, and fails when told to.
// It is compiled against the real header, so its signatures are the real ones.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_ext.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#pragma GCC diagnostic ignored "-Wunused-value" // GCC sees no effect in an atomic increment before a comma

struct _cl_platform_id { const char *name; cl_int status; };
struct _cl_device_id { int platform; const char *name; cl_device_type type; cl_bool unified; size_t group, item; const char *language; cl_uint vendor, units, units_in_core; };
struct _cl_command_queue { cl_device_id device; cl_command_queue_properties properties; };
struct _cl_event { cl_ulong start; int profiled, launch; }; // launches count from 1; a write has 0
struct _cl_program { int format, from_binary; };

static struct _cl_platform_id platforms[] = {{"Broken", CL_OUT_OF_HOST_MEMORY}, {"Apple", 0}, {"Other", 0}};
static struct _cl_device_id devices[] = {
    {1, "  Intel(R) Core(TM)   i7 ", CL_DEVICE_TYPE_CPU, 1, 1024, 1024, "OpenCL C 1.2", 0x8086, 8},
    {1, "Iris Pro", CL_DEVICE_TYPE_GPU, 1, 512, 512, "OpenCL C 1.2", 0x8086, 40},
    {1, "AMD Radeon", CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT, 0, 256, 256, "OpenCL C 1.2"},
    {1, "Apple M2", CL_DEVICE_TYPE_GPU, 1, 256, 256, "OpenCL C 1.2"},
    {2, "Old card", CL_DEVICE_TYPE_GPU, 0, 256, 256, "OpenCL C 1.1"},
    {2, "Board", CL_DEVICE_TYPE_ACCELERATOR, 0, 64, 64, "OpenCL C 2.0"},
    {2, "Narrow card", CL_DEVICE_TYPE_GPU, 0, 1024, 128, "OpenCL C 1.2"},
    {2, "Arc A770", CL_DEVICE_TYPE_GPU, 0, 1024, 1024, "OpenCL C 1.2", 0x8086, 512, 16},
};
#define LENGTH(array) (sizeof(array) / sizeof *(array))

// What the test sets and reads, through the functions that follow.
static char failing[64], refusing[64], versions[3][64] = {"1.2", "OpenCL 1.2", "OpenCL 1.2"};
static cl_int failure;
static _Atomic int grace, live, contexts, programs, builds, compiles, arguments, launches, flushes, waits;
static int binary_format, killed_launch, killed_status;
static void(CL_CALLBACK *listener)(const char *, const void *, size_t, void *);
static void *listener_data;
static size_t kernel_group = 1024;
static cl_ulong kernel_local;

// Every call whose name starts with prefix fails, after so many more have succeeded.
void fake_fail(const char *prefix, int code, int after) { strcpy(failing, prefix), failure = code, grace = after; }
void fake_kernels(size_t group, size_t local) { kernel_group = group, kernel_local = local; }
int fake_count(int which) { return (int[]){live, contexts, programs, builds, compiles, arguments, launches, flushes, waits}[which]; }

// which is 0 for the driver, 1 for the platform and 2 for the device.
void fake_version(int which, const char *text) { strcpy(versions[which], text); }
// The binaries that were given out so far are refused, by this call.
void fake_refuse(const char *call) { strcpy(refusing, call), binary_format++; }
// The n-th launch from now ends with this status, and no call fails for it.
void fake_kill(int n, int status) { killed_launch = launches + n, killed_status = status; }

static void *report(void *text) {
  if (listener) listener(text, NULL, 0, listener_data);
  return NULL;
}

// The newest context's callback gets the text, on a thread of the library's own.
void fake_report(char *text) {
  pthread_t thread;
  if (!pthread_create(&thread, NULL, report, text)) pthread_join(thread, NULL);
}

// As on NVIDIA's and Apple's drivers, a call that fails also tells the callback.
static cl_int outcome(const char *call) {
  if (!failure || strncmp(call, failing, strlen(failing)) || grace-- > 0) return CL_SUCCESS;
  return report("error executing a call"), failure;
}

static int refused(cl_program program, const char *call) {
  if (!program->from_binary || program->format == binary_format || strcmp(call, refusing)) return 0;
  return report("error: a stale binary"), 1;
}
#define MAY_FAIL if (outcome(__func__)) return failure
#define MAY_FAIL_TO_CREATE if ((*status = outcome(__func__))) return NULL

static void *create(size_t bytes) { return live++, calloc(1, bytes); }
static cl_int release(void *object, const char *call) { return live--, free(object), outcome(call); }

#define QUERY size_t size, void *value, size_t *size_out
static cl_int answer(const void *from, size_t bytes, QUERY) {
  if (value && size < bytes) return CL_INVALID_VALUE;
  if (value) memcpy(value, from, bytes);
  if (size_out) *size_out = bytes;
  return CL_SUCCESS;
}
#define ANSWER(type, ...) return answer((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), size, value, size_out)
#define ANSWER_TEXT(text) return answer(text, strlen(text) + 1, size, value, size_out)

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *ids, cl_uint *count) {
  MAY_FAIL;
  for (cl_uint i = 0; i < room; i++) ids[i] = &platforms[i];
  if (count) *count = LENGTH(platforms);
  return CL_SUCCESS;
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, QUERY) {
  ANSWER_TEXT(name == CL_PLATFORM_VERSION ? versions[1] : platform->name);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *ids, cl_uint *count) {
  MAY_FAIL;
  cl_uint found = 0;
  for (size_t i = 0; i < LENGTH(devices); i++)
    if (&platforms[devices[i].platform] == platform && (devices[i].type & type) && found++ < room) ids[found - 1] = &devices[i];
  if (count) *count = found;
  return platform->status;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, QUERY) {
  MAY_FAIL;
  switch (name) {
  case CL_DEVICE_NAME: ANSWER_TEXT(device->name);
  case CL_DRIVER_VERSION: ANSWER_TEXT(versions[0]);
  case CL_DEVICE_VERSION: ANSWER_TEXT(versions[2]);
  case CL_DEVICE_OPENCL_C_VERSION: ANSWER_TEXT(device->language);
  case CL_DEVICE_TYPE: ANSWER(cl_device_type, device->type);
  case CL_DEVICE_HOST_UNIFIED_MEMORY: ANSWER(cl_bool, device->unified);
  case CL_DEVICE_MAX_WORK_GROUP_SIZE: ANSWER(size_t, device->group);
  case CL_DEVICE_MAX_WORK_ITEM_SIZES: ANSWER(size_t, device->item, 1, 1);
  case CL_DEVICE_GLOBAL_MEM_SIZE: ANSWER(cl_ulong, 8ull << 30);
  case CL_DEVICE_MAX_MEM_ALLOC_SIZE: ANSWER(cl_ulong, 2ull << 30);
  case CL_DEVICE_LOCAL_MEM_SIZE: ANSWER(cl_ulong, 32 << 10);
  case CL_DEVICE_MAX_COMPUTE_UNITS: ANSWER(cl_uint, device->units ? device->units : 10);
  case CL_DEVICE_VENDOR_ID: ANSWER(cl_uint, device->vendor);
  case CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL:
    if (!device->units_in_core) break;
    ANSWER(cl_uint, device->units_in_core);
  case CL_DEVICE_AVAILABLE:
  case CL_DEVICE_COMPILER_AVAILABLE:
  case CL_DEVICE_ENDIAN_LITTLE: ANSWER(cl_bool, CL_TRUE);
  }
  return CL_INVALID_VALUE;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count, const cl_device_id *ids,
                           void(CL_CALLBACK *notify)(const char *, const void *, size_t, void *), void *data, cl_int *status) {
  MAY_FAIL_TO_CREATE;
  if (properties[1] != (cl_context_properties)&platforms[ids[0]->platform]) return *status = CL_INVALID_PLATFORM, NULL;
  listener = notify, listener_data = data;
  return contexts++, create(1);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device, cl_command_queue_properties properties, cl_int *status) {
  MAY_FAIL_TO_CREATE;
  cl_command_queue queue = create(sizeof *queue);
  queue->device = device, queue->properties = properties;
  return queue;
}

// Writes that do not block are put off for as long as the rules allow, which shows up a host
// that reuses their memory too soon.
static struct { void *to; const void *from; size_t bytes; cl_event event; int launches; } writes[64];
static size_t written, enqueued;
static _Atomic int launches_ended;

static void complete(cl_event last) {
  while (written < enqueued) {
    size_t i = written++ % LENGTH(writes);
    memcpy(writes[i].to, writes[i].from, writes[i].bytes);
    launches_ended = writes[i].launches;
    if (last && writes[i].event == last) return;
  }
  if (!last) launches_ended = launches;
}

cl_int clFlush(cl_command_queue queue) { return flushes++, outcome(__func__); }
cl_int clFinish(cl_command_queue queue) { return waits++, complete(NULL), outcome(__func__); }
cl_int clWaitForEvents(cl_uint count, const cl_event *events) {
  waits++, complete(events[0]);
  return outcome(__func__) ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_SUCCESS;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host, cl_int *status) {
  MAY_FAIL_TO_CREATE;
  return create(bytes);
}

#define EVENTS cl_uint wait_count, const cl_event *wait_list, cl_event *event
cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool block, size_t offset, size_t bytes, const void *host, EVENTS) {
  MAY_FAIL;
  size_t i = enqueued++ % LENGTH(writes);
  writes[i].to = (char *)buffer + offset, writes[i].from = host, writes[i].bytes = bytes, writes[i].launches = launches;
  writes[i].event = event ? *event = create(sizeof **event) : NULL;
  if (block) waits++, complete(NULL);
  return CL_SUCCESS;
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool block, size_t offset, size_t bytes, void *host, EVENTS) {
  MAY_FAIL;
  waits++, complete(NULL);
  memcpy(host, (char *)buffer + offset, bytes);
  return block ? CL_SUCCESS : CL_INVALID_VALUE;
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool block, cl_map_flags flags, size_t offset, size_t bytes, EVENTS, cl_int *status) {
  MAY_FAIL_TO_CREATE;
  return (char *)buffer + offset;
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem buffer, void *host, EVENTS) {
  return host == buffer ? outcome(__func__) : CL_INVALID_VALUE;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts, const size_t *lengths, cl_int *status) {
  MAY_FAIL_TO_CREATE;
  cl_program program = create(sizeof *program);
  program->format = binary_format;
  return programs++, program;
}

// A binary is the number of its format.
cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *ids, const size_t *lengths,
                                     const unsigned char **binaries, cl_int *statuses, cl_int *status) {
  MAY_FAIL_TO_CREATE;
  struct _cl_program loaded = {.from_binary = 1};
  if (lengths[0] != sizeof loaded.format) return *status = CL_INVALID_BINARY, NULL;
  memcpy(&loaded.format, binaries[0], lengths[0]);
  if (refused(&loaded, __func__)) return *status = CL_INVALID_BINARY, NULL;
  return programs++, memcpy(create(sizeof loaded), &loaded, sizeof loaded);
}

cl_int clGetProgramInfo(cl_program program, cl_program_info name, QUERY) {
  MAY_FAIL;
  if (name == CL_PROGRAM_BINARY_SIZES) ANSWER(size_t, sizeof program->format);
  if (name != CL_PROGRAM_BINARIES || size != sizeof(void *)) return CL_INVALID_VALUE;
  return memcpy(*(void **)value, &program->format, sizeof program->format), CL_SUCCESS;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *ids, const char *options,
                      void(CL_CALLBACK *notify)(cl_program, void *), void *data) {
  builds++, compiles += !program->from_binary;
  return refused(program, __func__) ? CL_BUILD_PROGRAM_FAILURE : outcome(__func__);
}

cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device, cl_program_build_info name, QUERY) {
  static char log[20000];
  log[0] = 0;
  for (int i = 0; i < 200; i++) strcat(log, "cell.h:7:3: error: no such builtin\n  __kernel void source(void) {\n  ^\n");
  ANSWER_TEXT(log);
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *status) {
  MAY_FAIL_TO_CREATE;
  if (refused(program, __func__)) return *status = CL_INVALID_KERNEL_NAME, NULL;
  return create(1);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void *value) { return arguments++, outcome(__func__); }

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name, QUERY) {
  MAY_FAIL;
  if (name == CL_KERNEL_LOCAL_MEM_SIZE) ANSWER(cl_ulong, kernel_local);
  ANSWER(size_t, kernel_group < device->group ? kernel_group : device->group);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                              const size_t *global, const size_t *local, EVENTS) {
  MAY_FAIL;
  if (local[0] > queue->device->group || global[0] % local[0]) return CL_INVALID_WORK_GROUP_SIZE;
  launches++;
  if (event) {
    *event = create(sizeof **event);
    (*event)->launch = launches, (*event)->start = global[0], (*event)->profiled = queue->properties & CL_QUEUE_PROFILING_ENABLE;
  }
  return CL_SUCCESS;
}

cl_int clGetEventInfo(cl_event event, cl_event_info name, QUERY) {
  if (!event->launch) ANSWER(cl_int, failure);
  MAY_FAIL;
  ANSWER(cl_int, event->launch > launches_ended ? CL_QUEUED : event->launch == killed_launch ? killed_status : CL_COMPLETE);
}

// A launch takes a tick for each thread.
cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, QUERY) {
  MAY_FAIL;
  if (!event->profiled) return CL_PROFILING_INFO_NOT_AVAILABLE;
  ANSWER(cl_ulong, event->start * (name == CL_PROFILING_COMMAND_END ? 2 : 1));
}

cl_int clReleaseCommandQueue(cl_command_queue queue) { return release(queue, __func__); }
cl_int clReleaseMemObject(cl_mem buffer) { return release(buffer, __func__); }
cl_int clReleaseProgram(cl_program program) { return programs--, release(program, __func__); }
cl_int clReleaseKernel(cl_kernel kernel) { return release(kernel, __func__); }
cl_int clReleaseEvent(cl_event event) { return release(event, __func__); }
