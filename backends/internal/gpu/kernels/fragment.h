// On tensor cores, the persistent kernels keep a layer's recurrent weight in registers, as the first
// operands of mma. Each warp of a group has 16 units, and a fragment for each gate and 16 k-steps. A thread
// holds eight elements of each fragment. Any hidden size is padded with zeros to MAX_HIDDEN.
//
// A layer's packed weights are [direction, gate, GATE_FRAGMENTS, FRAGMENT_THREADS] vectors.

#define FRAGMENT_THREADS (2 * MAX_HIDDEN)
#define GATE_FRAGMENTS (MAX_HIDDEN / 16)

DEVICE int fragment_index(int layer, int direction, int fragment, int thread) {
    return ((layer * 2 + direction) * 4 * GATE_FRAGMENTS + fragment) * FRAGMENT_THREADS + thread;
}

DEVICE int fragment_unit(uint thread, uint element) { return thread / 32 * 16 + thread % 32 / 4 + element / 2 % 2 * 8; }

// The k-steps may be summed in any order. In this one, a single vector holds a thread's part of the other
// operand for two fragments.
DEVICE int fragment_k(uint thread, uint fragment, uint element) {
    return fragment % GATE_FRAGMENTS / 2 * 32 + thread % 4 * 8 + fragment % 2 * 4 + element / 4 * 2 + element % 2;
}
