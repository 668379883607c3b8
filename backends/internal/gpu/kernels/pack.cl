// Refreshes the engine's copies of the parameters. Their padding is never written, and stays zero.

// Copies a row of a matrix to weights. An input matrix's two biases are added up in
// biases [layers + 1, width], whose last row is the decoder's.
DEVICE void pack_row(GLOBAL operand_t *weights, GLOBAL float *biases, GLOBAL const float *params, Matrix m, int matrix, int row,
                     int units, int hidden, int width) {
    int padded = padded_row(m, row);
    for (int column = THREAD; column < units; column += GROUP) {
        store_operand(PRECISION, weights, (matrix * width + padded) * hidden + column, params[m.weight + row * units + column]);
    }
    if (THREAD == 0 && matrix % 2 == 1) {
        biases[(matrix + 1) / 2 * width + padded] = params[m.bias + row] + (m.other_bias == NO_BIAS ? 0.0f : params[m.other_bias + row]);
    }
}

// table [vocab, width] is the transpose of the first layer's input weights, which start the flat buffer, plus its biases.
DEVICE void pack_symbol(GLOBAL float *table, GLOBAL const float *params, Matrix m, int symbol, int width, int vocab) {
    for (int row = THREAD; row < m.gates * m.gate_rows; row += GROUP) {
        table[symbol * width + padded_row(m, row)] = params[row * vocab + symbol] + (params[m.bias + row] + params[m.other_bias + row]);
    }
}

// GROUP_X is a row of matrix GROUP_Y. The table counts as the matrix after the last.
KERNEL pack_weights(GLOBAL operand_t *weights, GLOBAL float *biases, GLOBAL const float *params, GLOBAL float *table,
                    GLOBAL const Matrix *matrices, int matrix_count, int units, int hidden, int width, int vocab) {
    bool is_table = GROUP_Y == matrix_count;
    Matrix m = matrices[is_table ? 0 : GROUP_Y];
    if (is_table && GROUP_X < vocab) pack_symbol(table, params, m, GROUP_X, width, vocab);
    if (!is_table && GROUP_X < m.gates * m.gate_rows) pack_row(weights, biases, params, m, GROUP_Y, GROUP_X, units, hidden, width);
}

// Packs k-step GROUP_Y of every chunk of layer GROUP_Z, a float for each thread.
KERNEL pack_recurrent(GLOBAL float *packed, GLOBAL const float *params, GLOBAL const Matrix *matrices, int gates, int hidden) {
    int chunk = GLOBAL_THREAD / 4, layer = GROUP_Z;
    if (chunk >= gates * chunks_per_gate(hidden)) return;
    int slice = chunk_slice(hidden, chunk), gate = slice / slice_count(hidden);
    int unit = GLOBAL_THREAD % padded_size(hidden), k = slice % slice_count(hidden) * CHUNK_DEPTH + GROUP_Y;
    bool exists = unit < hidden && k < hidden;
    params += matrices[2 * layer].weight + gate * hidden * hidden;
    packed += GLOBAL_THREAD % 4;
    packed[4 * packed_index(layer, FORWARD, GROUP_Y, chunk)] = exists ? params[unit * hidden + k] : 0.0f;
    packed[4 * packed_index(layer, BACKWARD, GROUP_Y, chunk)] = exists ? params[k * hidden + unit] : 0.0f;
}
