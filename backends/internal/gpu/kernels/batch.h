// The batch buffer holds all that changes from step to step: BATCH_HEADER words, indexed by the
// other BATCH_ constants, and then the arrays below. A position is time * rows + row.

DEVICE int batch_input(GLOBAL const uint *batch, int position) {
    return (int)batch[BATCH_HEADER + position];
}

// A negative target does not count.
DEVICE int batch_target(GLOBAL const uint *batch, int positions, int position) {
    return (int)batch[BATCH_HEADER + positions + position];
}

// No bits where the row's state is reset before the input, else all. A flag would be compared as
// soon as it was loaded, which stalls.
DEVICE uint batch_state_mask(GLOBAL const uint *batch, int positions, int position) {
    return batch[BATCH_HEADER + 2 * positions + position];
}

// The positions, sorted by input symbol.
DEVICE int batch_sorted(GLOBAL const uint *batch, int positions, int i) {
    return (int)batch[BATCH_HEADER + 3 * positions + i];
}

// Where a symbol's positions start among the sorted ones. They end where the next symbol's start.
DEVICE int batch_start(GLOBAL const uint *batch, int positions, int symbol) {
    return (int)batch[BATCH_HEADER + 4 * positions + symbol];
}

DEVICE float setting(GLOBAL const uint *batch, int word) { return as_float(batch[word]); }
