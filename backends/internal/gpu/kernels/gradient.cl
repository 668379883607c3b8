// Completes the flat gradient. scale undoes the factor that keeps fp16 gradients in range.

// A group sums SUM_COLUMNS columns of an operand. Its threads take four columns each, and share the rows.
#define SUM_QUADS (SUM_COLUMNS / 4)
#define ROW_LANES (GROUP / SUM_QUADS)
#define ROWS_IN_FLIGHT 8

// Sums rows begin up to end of matrix [positions, width], which are taken in the order of their
// symbols if sorted. Afterwards column_sum has the columns from first_column on.
DEVICE void sum_rows(LOCAL float4 *sums, GLOBAL const operand_t *matrix, int width, int first_column, GLOBAL const uint *batch,
                     int positions, bool sorted, int begin, int end) {
    int column = first_column + THREAD % SUM_QUADS * 4;
    float4 sum = 0.0f;
    for (int first = begin + THREAD / SUM_QUADS; first < end && column < width; first += ROWS_IN_FLIGHT * ROW_LANES) {
        float4 k_values[ROWS_IN_FLIGHT];
        UNROLL for (int i = 0; i < ROWS_IN_FLIGHT; i++) {
            int row = min(first + i * ROW_LANES, end - 1); // so that no load waits for a branch
            k_values[i] = load_quad(matrix + (sorted ? batch_sorted(batch, positions, row) : row) * width + column);
        }
        UNROLL for (int i = 0; i < ROWS_IN_FLIGHT; i++) {
            if (first + i * ROW_LANES < end) sum += k_values[i];
        }
    }
    sums[THREAD] = sum;
    BARRIER();
}

DEVICE float column_sum(LOCAL const float4 *sums, int column) {
    float sum = 0.0f;
    for (int lane = 0; lane < ROW_LANES; lane++) sum += ((LOCAL const float *)sums)[lane * SUM_COLUMNS + column];
    return sum;
}

// Adds up, in order, a band's partial sums. Each of the splits has split_size floats.
DEVICE void sum_splits(GLOBAL float *grads, GLOBAL const float *partials, Band band, int splits, int split_size, int units, int hidden,
                       float scale) {
    for (int column = THREAD; column < units; column += GROUP) {
        float sums[PADDING];
        UNROLL for (int i = 0; i < PADDING; i++) sums[i] = 0.0f;
        for (int split = 0; split < splits; split++) {
            UNROLL for (int i = 0; i < PADDING; i++) sums[i] += partials[split * split_size + i * hidden + column];
        }
        UNROLL for (int i = 0; i < PADDING; i++) {
            if (i < band.rows) grads[band.m.weight + (band.first_row + i) * units + column] = scale * sums[i];
        }
    }
}

// The groups have three jobs, the longest first:
//
//   - A bias's gradient is the sum of its layer's dgates. The decoder counts as the layer after the last.
//   - The first layer's input weights start the flat buffer. A symbol's column of their gradient is
//     the sum of that layer's dgates where the symbol was read.
//   - A band of any other weight's gradient is the sum of its partials.
KERNEL sum_gradients(GLOBAL float *grads, GLOBAL const float *partials, GLOBAL const operand_t *dgates, GLOBAL const operand_t *dlogits,
                     GLOBAL const uint *batch, GLOBAL const Matrix *matrices, int layers, int positions, int units, int hidden,
                     int width, int vocab, int padded_vocab, int splits, float scale) {
    SHARED float4 sums[GROUP];
    int decoder = 2 * layers - 1, row_groups = (width + SUM_COLUMNS - 1) / SUM_COLUMNS;
    int bias_groups = layers * row_groups + (padded_vocab + SUM_COLUMNS - 1) / SUM_COLUMNS;
    int band = GROUP_X - bias_groups - vocab * row_groups;
    bool of_bias = GROUP_X < bias_groups, of_symbol = !of_bias && band < 0;

    int layer = of_bias ? min(GROUP_X / row_groups, layers) : 0, symbol = of_symbol ? (GROUP_X - bias_groups) / row_groups : 0;
    int first_column = (of_bias ? GROUP_X - layer * row_groups : (GROUP_X - bias_groups) % row_groups) * SUM_COLUMNS;
    int begin = of_symbol ? batch_start(batch, positions, symbol) : 0;
    int end = of_symbol ? batch_start(batch, positions, symbol + 1) : of_bias ? positions : 0;
    Matrix m = matrices[min(2 * layer, decoder)];
    // A band's group sums no rows, but some compilers mishandle a barrier in a branch.
    sum_rows(sums, layer == layers ? dlogits : dgates + layer * positions * width, layer == layers ? padded_vocab : width,
             first_column, batch, positions, of_symbol, begin, end);
    for (int i = THREAD; i < SUM_COLUMNS && band < 0; i += GROUP) {
        int row = plain_row(m, first_column + i);
        if (row < 0) continue;
        float sum = scale * column_sum(sums, i);
        grads[of_symbol ? row * vocab + symbol : m.bias + row] = sum;
        if (of_bias && m.other_bias != NO_BIAS) grads[m.other_bias + row] = sum;
    }
    if (band >= 0) {
        sum_splits(grads, partials + band * PADDING * hidden, band_of(matrices, decoder, width, band), splits,
                   (decoder * width + padded_vocab) * hidden, units, hidden, scale);
    }
}
