// The persistent kernels' unit of work in a matrix-vector product is a chunk: CHUNK_DEPTH k-steps of four
// neighbouring sums. With the hidden size padded to whole slices of CHUNK_DEPTH, each gate's
// square of recurrent weights is cut into chunks, numbered by [gate, slice, unit / 4].
//
// A layer's packed weights are [direction, CHUNK_DEPTH, CHUNK_STRIDE] float4s, so that
// neighbouring threads read neighbouring words. Their padding is zero.

#define FORWARD 0  // sums over a weight's columns
#define BACKWARD 1 // sums over its rows

DEVICE int slice_count(int hidden) { return (hidden + CHUNK_DEPTH - 1) / CHUNK_DEPTH; }
DEVICE int padded_size(int hidden) { return slice_count(hidden) * CHUNK_DEPTH; }
DEVICE int chunks_per_gate(int hidden) { return slice_count(hidden) * padded_size(hidden) / 4; }

// Which [gate, slice] a chunk belongs to, as one number.
DEVICE int chunk_slice(int hidden, int chunk) { return chunk / (padded_size(hidden) / 4); }

// Where a chunk's sums go among the partials, which are [gate, MAX_SLICES, MAX_HIDDEN / 4] float4s
// at any hidden size, so that adding them up takes constant offsets.
#define MAX_SLICES (MAX_HIDDEN / CHUNK_DEPTH)

DEVICE int chunk_partial(int hidden, int chunk) {
    int slice = chunk_slice(hidden, chunk), slices = slice_count(hidden);
    return (slice / slices * MAX_SLICES + slice % slices) * (MAX_HIDDEN / 4) + chunk % (padded_size(hidden) / 4);
}

DEVICE int packed_index(int layer, int direction, int k, int chunk) {
    return ((layer * 2 + direction) * CHUNK_DEPTH + k) * CHUNK_STRIDE + chunk;
}

// Where a chunk's k-steps start in the operand, in float4s. Forward, all gates multiply the same
// [padded] vector; backward, each has its own.
DEVICE int chunk_operand(int hidden, int direction, int chunk) {
    int slice = chunk_slice(hidden, chunk);
    return (direction == FORWARD ? slice % slice_count(hidden) : slice) * (CHUNK_DEPTH / 4);
}
