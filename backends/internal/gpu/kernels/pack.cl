// Refreshes the engine's copies of the parameters. Their padding is never written, and stays zero.

// Copies band number of the matrices to weights. An input matrix's two biases are added up in
// biases [layers + 1, width], whose last row is the decoder's.
DEVICE void pack_band(GLOBAL operand_t *weights, GLOBAL float *biases, GLOBAL const float *params, Band band, int number,
                      int units, int hidden, int width) {
    Matrix m = band.m;
    for (int column = THREAD; column < units; column += GROUP) {
        float values[PADDING];
        UNROLL for (int i = 0; i < PADDING; i++) values[i] = params[m.weight + (band.first_row + min(i, band.rows - 1)) * units + column];
        UNROLL for (int i = 0; i < PADDING; i++) {
            if (i < band.rows) store_operand(PRECISION, weights, (number * PADDING + i) * hidden + column, values[i]);
        }
    }
    for (int i = THREAD; i < band.rows && band.matrix % 2 == 1; i += GROUP) {
        int row = band.first_row + i;
        float other = m.other_bias == NO_BIAS ? 0.0f : params[m.other_bias + row];
        biases[(band.matrix + 1) / 2 * width + padded_row(m, row)] = params[m.bias + row] + other;
    }
}

// table [vocab, width] is the transpose of the first layer's input weights, which start the flat buffer, plus its biases.
// A thread takes PADDING symbols of one row, which lie side by side there.
DEVICE void pack_symbols(GLOBAL float *table, GLOBAL const float *params, Matrix m, int first_symbol, int row, int width, int vocab) {
    if (row >= m.gates * m.gate_rows) return;
    float values[PADDING], bias = params[m.bias + row] + params[m.other_bias + row];
    UNROLL for (int i = 0; i < PADDING; i++) values[i] = params[row * vocab + min(first_symbol + i, vocab - 1)];
    UNROLL for (int i = 0; i < PADDING; i++) {
        if (first_symbol + i < vocab) table[(first_symbol + i) * width + padded_row(m, row)] = values[i] + bias;
    }
}

// Packs float number of a layer's chunks, in both directions; see chunk.h. weight is [gates, units, units].
DEVICE void pack_chunk(GLOBAL float *packed, GLOBAL const float *weight, int layer, int gates, int units, int number) {
    int per_step = 4 * gates * chunks_per_gate(units), step = number / per_step, in_step = number % per_step;
    if (step >= CHUNK_DEPTH) return;
    int chunk = in_step / 4, slice = chunk_slice(units, chunk), gate = slice / slice_count(units);
    int unit = in_step % padded_size(units), k = slice % slice_count(units) * CHUNK_DEPTH + step;
    bool exists = unit < units && k < units;
    float forward = exists ? weight[(gate * units + unit) * units + k] : 0.0f;
    float backward = exists ? weight[(gate * units + k) * units + unit] : 0.0f;
    packed[4 * packed_index(layer, FORWARD, step, chunk) + in_step % 4] = forward;
    packed[4 * packed_index(layer, BACKWARD, step, chunk) + in_step % 4] = backward;
}

// Packs operand number of a layer's fragments, in both directions; see fragment.h.
DEVICE void pack_fragment(GLOBAL operand_t *packed, GLOBAL const float *weight, int layer, int units, uint number) {
    uint element = number % 8, thread = number / 8 % FRAGMENT_THREADS, fragment = number / (8 * FRAGMENT_THREADS);
    int gate = fragment / GATE_FRAGMENTS, unit = fragment_unit(thread, element), k = fragment_k(thread, fragment, element);
    bool exists = unit < units && k < units;
    float forward = exists ? weight[(gate * units + unit) * units + k] : 0.0f;
    float backward = exists ? weight[(gate * units + k) * units + unit] : 0.0f;
    store_operand(PRECISION, packed, 8 * fragment_index(layer, FORWARD, fragment, thread) + element, forward);
    store_operand(PRECISION, packed, 8 * fragment_index(layer, BACKWARD, fragment, thread) + element, backward);
}

// The first groups take the bands, and the next the table. If the time loop is persistent, loop_groups
// more take each layer's recurrent weight, as fragments or else as chunks.
KERNEL pack_weights(GLOBAL operand_t *weights, GLOBAL float *biases, GLOBAL float *table, GLOBAL float *packed, GLOBAL const float *params,
                    GLOBAL const Matrix *matrices, int layers, int units, int hidden, int width, int vocab, int padded_vocab,
                    int loop_groups, int as_fragments) {
    int decoder = 2 * layers - 1, row_groups = (width + GROUP - 1) / GROUP;
    int of_table = GROUP_X - (decoder * width + padded_vocab) / PADDING, of_loop = of_table - padded_vocab / PADDING * row_groups;
    if (of_table < 0) {
        pack_band(weights, biases, params, band_of(matrices, decoder, width, GROUP_X), GROUP_X, units, hidden, width);
    } else if (of_loop < 0) {
        pack_symbols(table, params, matrices[0], of_table / row_groups * PADDING, of_table % row_groups * GROUP + THREAD, width, vocab);
    } else {
        int layer = of_loop / loop_groups, number = of_loop % loop_groups * GROUP + THREAD;
        Matrix m = matrices[2 * layer];
        if (OPERAND_BYTES == 2 && as_fragments) pack_fragment((GLOBAL operand_t *)packed, params + m.weight, layer, units, number);
        else pack_chunk(packed, params + m.weight, layer, m.gates, units, number);
    }
}
