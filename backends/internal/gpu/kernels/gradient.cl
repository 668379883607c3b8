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

// The gradient of the first layer's input weights, which start the flat buffer. Symbol GROUP_X's
// column is the sum of that layer's dgates where the symbol was read.
KERNEL embedding_gradient(GLOBAL float *grads, GLOBAL const operand_t *dgates, GLOBAL const uint *batch, GLOBAL const Matrix *matrices,
                          int positions, int width, int vocab, float scale) {
    SHARED float4 sums[GROUP];
    int symbol = GROUP_X, first_column = GROUP_Y * SUM_COLUMNS;
    sum_rows(sums, dgates, width, first_column, batch, positions, true, batch_start(batch, positions, symbol), batch_start(batch, positions, symbol + 1));
    for (int i = THREAD; i < SUM_COLUMNS; i += GROUP) {
        int row = plain_row(matrices[0], first_column + i);
        if (row >= 0) grads[row * vocab + symbol] = scale * column_sum(sums, i);
    }
}

// The gradients of layer GROUP_Y's biases. The decoder counts as the layer after the last.
KERNEL bias_gradient(GLOBAL float *grads, GLOBAL const operand_t *dgates, GLOBAL const operand_t *dlogits, GLOBAL const uint *batch,
                     GLOBAL const Matrix *matrices, int positions, int layers, float scale) {
    SHARED float4 sums[GROUP];
    Matrix m = matrices[min(2 * GROUP_Y, 2 * layers - 1)];
    int width = m.gates * m.padded_gate_rows, first_column = GROUP_X * SUM_COLUMNS;
    sum_rows(sums, GROUP_Y == layers ? dlogits : dgates + GROUP_Y * positions * width, width, first_column, batch, positions, false, 0, positions);
    for (int i = THREAD; i < SUM_COLUMNS; i += GROUP) {
        int row = plain_row(m, first_column + i);
        if (row < 0) continue;
        float sum = grads[m.bias + row] = scale * column_sum(sums, i);
        if (m.other_bias != NO_BIAS) grads[m.other_bias + row] = sum;
    }
}

// Adds up, in order, the partial sums of row GROUP_X of matrix GROUP_Y's gradient.
KERNEL sum_splits(GLOBAL float *grads, GLOBAL const float *partials, GLOBAL const Matrix *matrices, int units, int hidden, float scale) {
    Matrix m = matrices[GROUP_Y];
    int row = GROUP_X, columns = row < m.gates * m.gate_rows ? units : 0, split_size = m.gates * m.padded_gate_rows * hidden;
    for (int column = THREAD; column < columns; column += GROUP) {
        GLOBAL const float *k_values = partials + m.partials + padded_row(m, row) * hidden + column;
        float sum = 0.0f;
        for (int split = 0; split < m.splits; split++) sum += k_values[split * split_size];
        grads[m.weight + row * units + column] = scale * sum;
    }
}
