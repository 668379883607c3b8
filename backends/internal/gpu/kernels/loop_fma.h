// The persistent kernels' matmul in fp32. Threads multiply chunks and leave their sums in local memory,
// where the thread that owns a unit adds them up. persistent.cl describes the functions.

#define OWNED_UNITS LARGER(1, ROWS * MAX_HIDDEN / GROUP)

DEVICE int owned_row(int i) { return (i * GROUP + THREAD) / MAX_HIDDEN; }
DEVICE int owned_unit(int i) { return (i * GROUP + THREAD) % MAX_HIDDEN; }

// One row's operand is a vector of the padded size, or backward one for each gate.
#define ROW_VECTORS(direction) (((direction) == FORWARD ? 1 : MAX_GATES) * MAX_HIDDEN / 4)
#define LOOP_VECTORS(direction) (ROWS * (MAX_CHUNKS + ROW_VECTORS(direction)))

typedef struct {
    Weights weights;
    LOCAL float4 *partial, *operand;
    int direction, hidden;
} Loop;

DEVICE void start_loop(Loop *loop, Layer l, int direction, GLOBAL const float4 *packed, LOCAL float4 *memory) {
    load_weights(&loop->weights, l, direction, packed);
    loop->partial = memory;
    loop->operand = memory + ROWS * MAX_CHUNKS;
    loop->direction = direction;
    loop->hidden = l.hidden;
}

DEVICE void set_operand(Loop *loop, int gate, int row, int unit, float value) {
    ((LOCAL float *)(loop->operand + row * ROW_VECTORS(loop->direction)))[gate * padded_size(loop->hidden) + unit] = value;
}

DEVICE void multiply_rows(Loop *loop, int stage) {
    multiply_chunks(&loop->weights, stage, loop->operand, ROW_VECTORS(loop->direction), loop->partial);
    BARRIER();
}

DEVICE float gate_sum(const Loop *loop, int gate, int row, int unit) {
    LOCAL const float *slices = (LOCAL const float *)(loop->partial + row * MAX_CHUNKS) + gate * MAX_SLICES * MAX_HIDDEN + unit;
    float sum = slices[0];
    UNROLL for (int slice = 1; slice < MAX_SLICES; slice++) sum += slices[slice * MAX_HIDDEN];
    return sum;
}
