// Times CLBlast on only the matmuls of charrnn's default training step.
//
//   matmuls DEVICE_NAME STEPS    prints milliseconds a step, after a warm-up
//
// Only the recurrent matmuls are repeated for each time step. The rest cover the whole sequence
// at once, and the first layer's input, being a table look-up, has none.
#define _POSIX_C_SOURCE 200809L
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROWS = 50, STEPS = 50, HIDDEN = 128, LAYERS = 2, VOCAB = 65, WIDTH = 4 * HIDDEN, POSITIONS = ROWS * STEPS };
enum { WARM_UP = 2, MAX_LISTED = 32 };

static cl_context context;
static cl_command_queue queue;

// A linear map, whose weight is [width, HIDDEN], and its gradient.
typedef struct {
  size_t width;
  cl_mem weight, gradient;
} Linear;

static Linear recurrent[LAYERS], input[LAYERS], decoder;
// The matmuls read the first pair and write the second, so that no value drifts towards a slow denormal.
static cl_mem states, deltas;        // [POSITIONS, HIDDEN] and [POSITIONS, WIDTH]
static cl_mem state_deltas, outputs; // likewise

static void check(int status, const char *call) {
  if (status == 0) return;
  fprintf(stderr, "clblast: %s returned %d\n", call, status);
  exit(1);
}

// Whether two names are the same but for white space, which charrnn tidies.
static int same_name(const char *a, const char *b) {
  for (;; a++, b++) {
    while (isspace((unsigned char)*a)) a++;
    while (isspace((unsigned char)*b)) b++;
    if (*a != *b || !*a) return *a == *b;
  }
}

static cl_device_id find_device(const char *wanted) {
  cl_platform_id platforms[MAX_LISTED];
  cl_uint platform_count;
  check(clGetPlatformIDs(MAX_LISTED, platforms, &platform_count), "clGetPlatformIDs");
  for (cl_uint p = 0; p < platform_count && p < MAX_LISTED; p++) {
    cl_device_id devices[MAX_LISTED];
    cl_uint count;
    if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MAX_LISTED, devices, &count)) continue;
    for (cl_uint d = 0; d < count && d < MAX_LISTED; d++) {
      char name[1024];
      if (!clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof name, name, NULL) && same_name(name, wanted)) return devices[d];
    }
  }
  fprintf(stderr, "clblast: no OpenCL device is named %s\n", wanted);
  exit(1);
}

static cl_mem random_matrix(size_t rows, size_t columns) {
  static float values[POSITIONS * WIDTH]; // the largest
  for (size_t i = 0; i < rows * columns; i++) values[i] = (float)rand() / (float)RAND_MAX - 0.5f;
  cl_int status;
  cl_mem matrix = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, rows * columns * sizeof(float), values, &status);
  check(status, "clCreateBuffer");
  return matrix;
}

static Linear random_linear(size_t width) { return (Linear){width, random_matrix(width, HIDDEN), random_matrix(width, HIDDEN)}; }

// The matmuls of a map. The first two are for count positions from first on.

static void forward(Linear map, size_t first, size_t count) {
  check(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeYes, count, map.width, HIDDEN, 1,
                     states, first * HIDDEN, HIDDEN, map.weight, 0, HIDDEN, 0, outputs, first * map.width, map.width, &queue, NULL),
        "CLBlastSgemm");
}

static void backward(Linear map, size_t first, size_t count) {
  check(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, count, HIDDEN, map.width, 1,
                     deltas, first * map.width, map.width, map.weight, 0, HIDDEN, 0, state_deltas, first * HIDDEN, HIDDEN, &queue, NULL),
        "CLBlastSgemm");
}

static void gradient(Linear map) {
  check(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeYes, CLBlastTransposeNo, map.width, HIDDEN, POSITIONS, 1,
                     deltas, 0, map.width, states, 0, HIDDEN, 0, map.gradient, 0, HIDDEN, &queue, NULL),
        "CLBlastSgemm");
}

static void step(void) {
  for (int layer = 0; layer < LAYERS; layer++) {
    if (layer > 0) forward(input[layer], 0, POSITIONS);
    for (int t = 0; t < STEPS; t++) forward(recurrent[layer], t * ROWS, ROWS);
  }
  forward(decoder, 0, POSITIONS);
  gradient(decoder);
  backward(decoder, 0, POSITIONS);
  for (int layer = LAYERS - 1; layer >= 0; layer--) {
    for (int t = STEPS - 1; t > 0; t--) backward(recurrent[layer], t * ROWS, ROWS);
    gradient(recurrent[layer]);
    if (layer > 0) {
      gradient(input[layer]);
      backward(input[layer], 0, POSITIONS);
    }
  }
}

// Returns the milliseconds that count steps take, with one wait at their end.
static double time_steps(int count) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int i = 0; i < count; i++) step();
  check(clFinish(queue), "clFinish");
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) / 1e6;
}

int main(int argc, char **argv) {
  int count = argc == 3 ? atoi(argv[2]) : 0;
  if (count < 1) {
    fprintf(stderr, "usage: matmuls DEVICE_NAME STEPS\n");
    return 2;
  }
  cl_device_id device = find_device(argv[1]);
  cl_int status;
  context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status, "clCreateContext");
  queue = clCreateCommandQueue(context, device, 0, &status);
  check(status, "clCreateCommandQueue");

  for (int layer = 0; layer < LAYERS; layer++) {
    recurrent[layer] = random_linear(WIDTH);
    if (layer > 0) input[layer] = random_linear(WIDTH);
  }
  decoder = random_linear(VOCAB);
  states = random_matrix(POSITIONS, HIDDEN);
  state_deltas = random_matrix(POSITIONS, HIDDEN);
  deltas = random_matrix(POSITIONS, WIDTH);
  outputs = random_matrix(POSITIONS, WIDTH);

  time_steps(WARM_UP);
  printf("%.3f\n", time_steps(count) / count);
  return 0;
}
