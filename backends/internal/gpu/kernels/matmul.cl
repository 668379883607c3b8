// The matmuls that lie outside the time loop. GROUP_X and GROUP_Y number a tile's rows and columns.
// Tiles have one slice, so sums go straight from registers to memory. All sizes but positions are padded.

#define DECLARE_STAGES(name) SHARED float4 name[PIPELINE_BYTES / 16]

// Stores this group's tile in out [rows, columns].
DEVICE void store_tile(const run_t *sums, GLOBAL float *out, int rows, int columns) {
    UNROLL for (int i = 0; i < RUNS; i++) {
        int row = GROUP_X * TILE_M + run_row(i), column = GROUP_Y * TILE_N + run_column(i);
        if (row < rows && column < columns) *(GLOBAL run_t *)(out + row * columns + column) = sums[i];
    }
}

// The next two kernels apply a layer's input weight [width, hidden], or the decoder's, to a span
// of positions. GROUP_Z counts layers, and each takes the span before that of the layer below.
// The first of them has its inputs in layer below of their array, and its results in layer own.
#define LINEAR_PARAMETERS \
    GLOBAL const operand_t *weights, int matrix_size, int positions, int width, int hidden, int below, int own, int first_position, int span

DEVICE GLOBAL const operand_t *input_weight(GLOBAL const operand_t *weights, int matrix_size, int below) {
    return weights + (2 * (below + GROUP_Z) + 1) * matrix_size;
}

// values [layers, positions, width] = inputs [layers, positions, hidden] times the transposed weight, plus biases.
KERNEL linear(GLOBAL float *values, GLOBAL const operand_t *inputs, LINEAR_PARAMETERS, GLOBAL const float *biases, int bias_stride) {
    DECLARE_STAGES(stages);
    int first = first_position - GROUP_Z * span, count = min(span, positions - first);
    run_t sums[RUNS];
    multiply_tile(rows_of(inputs + ((below + GROUP_Z) * positions + first) * hidden, hidden, GROUP_X * TILE_M, count),
                  rows_of(input_weight(weights, matrix_size, below), hidden, GROUP_Y * TILE_N, width), hidden, stages, sums);
    biases += (below + GROUP_Z + 1) * bias_stride;
    UNROLL for (int i = 0; i < RUNS; i++) {
        int column = GROUP_Y * TILE_N + run_column(i);
        sums[i] += *(GLOBAL const run_t *)(biases + (column < width ? column : 0));
    }
    store_tile(sums, values + ((own + GROUP_Z) * positions + first) * width, count, width);
}

// dinputs [layers, positions, hidden] = dvalues [layers, positions, width] times the weight.
KERNEL input_gradient(GLOBAL float *dinputs, GLOBAL const operand_t *dvalues, LINEAR_PARAMETERS) {
    DECLARE_STAGES(stages);
    int first = first_position - GROUP_Z * span, count = min(span, positions - first);
    run_t sums[RUNS];
    multiply_tile(rows_of(dvalues + ((own + GROUP_Z) * positions + first) * width, width, GROUP_X * TILE_M, count),
                  columns_of(input_weight(weights, matrix_size, below), hidden, GROUP_Y * TILE_N, hidden), width, stages, sums);
    store_tile(sums, dinputs + ((below + GROUP_Z) * positions + first) * hidden, count, hidden);
}

// Sums some rows of the gradients of like matrices, each in splits runs of split_depth positions.
// GROUP_Z is matrix * splits + split, and partials is [matrices, splits, width, hidden] from
// first_partial on. The first matrix has its dvalues and its inputs in the given layers.
KERNEL weight_gradient(GLOBAL float *partials, GLOBAL const operand_t *dvalues, GLOBAL const operand_t *inputs, int positions,
                       int width, int hidden, int dvalues_layer, int inputs_layer, int first_row, int rows, int splits,
                       int split_depth, int first_partial) {
    DECLARE_STAGES(stages);
    int matrix = GROUP_Z / splits, first = min(GROUP_Z % splits * split_depth, positions);
    dvalues += ((dvalues_layer + matrix) * positions + first) * width + first_row;
    inputs += ((inputs_layer + matrix) * positions + first) * hidden;
    run_t sums[RUNS];
    multiply_tile(columns_of(dvalues, width, GROUP_X * TILE_M, rows), columns_of(inputs, hidden, GROUP_Y * TILE_N, hidden),
                  min(split_depth, positions - first), stages, sums);
    store_tile(sums, partials + first_partial + (GROUP_Z * width + first_row) * hidden, rows, hidden);
}
