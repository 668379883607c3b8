// Multiplies chunks whose weights come from the cache at every time step.

typedef struct {
    GLOBAL const float4 *packed;
    int hidden, direction;
} Weights;

DEVICE void load_weights(Weights *w, Layer l, int direction, GLOBAL const float4 *packed) {
    w->packed = packed + packed_index(l.index, direction, 0, 0);
    w->hidden = l.hidden;
    w->direction = direction;
}

// Sets each row's partial of each chunk of a stage's gates. The rows' operands lie row_stride apart.
DEVICE void multiply_chunks(const Weights *w, int stage, LOCAL const float4 *operand, int row_stride, LOCAL float4 *partial) {
    int per_gate = chunks_per_gate(w->hidden);
    for (int chunk = first_gate(stage) * per_gate + THREAD; chunk < end_gate(stage) * per_gate; chunk += GROUP) {
        LOCAL const float4 *k_values = operand + chunk_operand(w->hidden, w->direction, chunk);
        GLOBAL const float4 *weights = w->packed + chunk;
        float4 even[ROWS], odd[ROWS];
        UNROLL for (int row = 0; row < ROWS; row++) even[row] = odd[row] = 0.0f;
        UNROLL for (int k = 0; k < CHUNK_DEPTH; k += 4) {
            UNROLL for (int row = 0; row < ROWS; row++) {
                float4 x = k_values[row * row_stride + k / 4];
                even[row] += x.x * weights[k * CHUNK_STRIDE];
                odd[row] += x.y * weights[(k + 1) * CHUNK_STRIDE];
                even[row] += x.z * weights[(k + 2) * CHUNK_STRIDE];
                odd[row] += x.w * weights[(k + 3) * CHUNK_STRIDE];
            }
        }
        UNROLL for (int row = 0; row < ROWS; row++) partial[row * MAX_CHUNKS + chunk_partial(w->hidden, chunk)] = even[row] + odd[row];
    }
}
