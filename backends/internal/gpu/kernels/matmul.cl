// The matmuls that lie outside the time loop. GROUP_X and GROUP_Y number a tile's rows and columns.
// Tiles have one slice, so sums go straight from registers to memory. All sizes but positions are padded.

#define DECLARE_STAGES(name) DECLARE_LOCAL(name, PIPELINE_BYTES)

DEVICE void multiply_tile(Operand a, Operand b, int depth, LOCAL float4 *stages, run_t *sums) {
    Pipeline pipeline;
    start_pipeline(&pipeline, a, b, depth, stages);
    finish_pipeline(&pipeline, stages, sums);
}

// Stores this group's tile in out [rows, columns].
DEVICE void store_tile(const run_t *sums, GLOBAL float *out, int first_row, int rows, int columns) {
    UNROLL for (int i = 0; i < RUNS; i++) {
        int row = first_row + run_row(i), column = GROUP_Y * TILE_N + run_column(i);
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
    store_tile(sums, values + ((own + GROUP_Z) * positions + first) * width, GROUP_X * TILE_M, count, width);
}

// dinputs [layers, positions, hidden] = dvalues [layers, positions, width] times the weight.
KERNEL input_gradient(GLOBAL float *dinputs, GLOBAL const operand_t *dvalues, LINEAR_PARAMETERS) {
    DECLARE_STAGES(stages);
    int first = first_position - GROUP_Z * span, count = min(span, positions - first);
    run_t sums[RUNS];
    multiply_tile(rows_of(dvalues + ((own + GROUP_Z) * positions + first) * width, width, GROUP_X * TILE_M, count),
                  columns_of(input_weight(weights, matrix_size, below), hidden, GROUP_Y * TILE_N, hidden), width, stages, sums);
    store_tile(sums, dinputs + ((below + GROUP_Z) * positions + first) * hidden, GROUP_X * TILE_M, count, hidden);
}

// Sums the gradients of all matrices, as matrix.h numbers them, over run GROUP_Z of split_depth positions.
// partials holds an array like the weights for each run.
//
// GROUP_X counts the tiles of one matrix after another. The rows of a cell's second stage, from stage_rows
// on, multiply gated_h, so they have tiles of their own.
KERNEL weight_gradient(GLOBAL float *partials, GLOBAL const operand_t *dgates, GLOBAL const operand_t *dlogits,
                       GLOBAL const operand_t *h, GLOBAL const operand_t *gated_h, GLOBAL const operand_t *output,
                       int decoder, int positions, int width, int hidden, int padded_vocab, int stage_rows, int split_depth) {
    DECLARE_STAGES(stages);
    int stage_tiles = (stage_rows + TILE_M - 1) / TILE_M, matrix_tiles = stage_tiles + (width - stage_rows + TILE_M - 1) / TILE_M;
    int matrix = min(GROUP_X / matrix_tiles, decoder), number = GROUP_X - matrix * matrix_tiles;
    bool second_stage = matrix < decoder && number >= stage_tiles;
    int first_row = second_stage ? stage_rows + (number - stage_tiles) * TILE_M : number * TILE_M;
    int stride = matrix < decoder ? width : padded_vocab, end_row = matrix < decoder && !second_stage ? stage_rows : stride;

    int first = min(GROUP_Z * split_depth, positions);
    GLOBAL const operand_t *dvalues = matrix < decoder ? dgates + (matrix + 1) / 2 * positions * width : dlogits;
    GLOBAL const operand_t *inputs = matrix % 2 == 1 ? output : second_stage ? gated_h : h;
    run_t sums[RUNS];
    multiply_tile(columns_of(dvalues + first * stride, stride, first_row, end_row),
                  columns_of(inputs + (matrix / 2 * positions + first) * hidden, hidden, GROUP_Y * TILE_N, hidden),
                  min(split_depth, positions - first), stages, sums);
    store_tile(sums, partials + (GROUP_Z * (decoder * width + padded_vocab) + matrix * width) * hidden, first_row, end_row, hidden);
}
