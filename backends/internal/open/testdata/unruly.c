// An OpenCL library that passes every call on to the real loader, which it is linked to, and misbehaves as told:
//
//   UNRULY_GPU    if set, every device is a discrete GPU
//   UNRULY_LOG    a file that gets a line for each context, and for each module compiled from source
//   UNRULY_CRASH, UNRULY_HANG
//                 text that is looked for in the source of each module
//
// Installed as a vendor's driver instead, it crashes or hangs when it is asked for "platforms".
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static int named_by(const char *variable, const char *text) { return getenv(variable) && strstr(text, getenv(variable)); }

static void misbehave_at(const char *text) {
  if (named_by("UNRULY_CRASH", text)) *(volatile int *)8 = 0;
  while (named_by("UNRULY_HANG", text)) sleep(1);
}

static void note(const char *what, unsigned hash) {
  FILE *log = getenv("UNRULY_LOG") ? fopen(getenv("UNRULY_LOG"), "a") : NULL;
  if (log) fprintf(log, "%s %x\n", what, hash), fclose(log);
}

void *clGetExtensionFunctionAddress(const char *name) {
  note("platforms", 0);
  misbehave_at("platforms");
  return NULL;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value, size_t *size_out) {
  cl_int status = REAL(clGetDeviceInfo)(device, name, size, value, size_out);
  if (getenv("UNRULY_GPU") && value && name == CL_DEVICE_TYPE) *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
  return status;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count, const cl_device_id *ids,
                           void(CL_CALLBACK *notify)(const char *, const void *, size_t, void *), void *data, cl_int *status) {
  note("context", 0);
  return REAL(clCreateContext)(properties, count, ids, notify, data, status);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts, const size_t *lengths, cl_int *status) {
  unsigned hash = 0;
  for (const char *c = texts[0]; *c; c++) hash = hash * 31 + *c;
  note("module", hash);
  misbehave_at(texts[0]);
  return REAL(clCreateProgramWithSource)(context, count, texts, lengths, status);
}
