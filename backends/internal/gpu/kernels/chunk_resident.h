// Multiplies chunks whose weights never leave the multiprocessor during the time loop. A thread
// keeps the first k-steps of its chunks in registers, and the rest in shared memory. CUDA only.

#define OWNED (MAX_CHUNKS / GROUP) // chunks for each thread
// A cell with fewer gates has fewer chunks, so more of each fits. Nine k-steps leave any cell enough registers.
#define SHARED_CHUNKS (GATES == MAX_GATES ? MAX_CHUNKS : MAX_CHUNKS / MAX_GATES * 3)
#define SHARED_DEPTH SMALLER(SHARED_BYTES / (SHARED_CHUNKS * 16), 9)
#define REGISTER_DEPTH (CHUNK_DEPTH - SHARED_DEPTH)

typedef struct {
    float4 held[OWNED][REGISTER_DEPTH];
    int gate[OWNED], operand[OWNED], partial[OWNED];
} Weights;

DEVICE float4 *shared_weight(int chunk, int k) { return dynamic_shared + (k - REGISTER_DEPTH) * SHARED_CHUNKS + chunk; }

DEVICE void load_weights(Weights *w, Layer l, int direction, const float4 *packed) {
    const float4 *from[OWNED];
    UNROLL for (int i = 0; i < OWNED; i++) {
        int chunk = i * GROUP + THREAD;
        w->gate[i] = chunk / chunks_per_gate(l.hidden);
        w->operand[i] = chunk_operand(l.hidden, direction, chunk);
        w->partial[i] = chunk_partial(l.hidden, chunk);
        // A chunk that the layer lacks is never multiplied, so any weights will do.
        from[i] = packed + packed_index(l.index, direction, 0, w->gate[i] < end_gate(LAST_STAGE) ? chunk : 0);
        if (chunk >= SHARED_CHUNKS) continue;
        UNROLL for (int k = REGISTER_DEPTH; k < CHUNK_DEPTH; k++) *shared_weight(chunk, k) = from[i][k * CHUNK_STRIDE];
    }
    // This sum serves only to wait for the loads here. Otherwise the time loop's first multiplication
    // does so, on a scoreboard that it shares with the loads that are meant to run ahead.
    float sum = 0.0f;
    UNROLL for (int i = 0; i < OWNED; i++) {
        UNROLL for (int k = 0; k < REGISTER_DEPTH; k++) {
            w->held[i][k] = from[i][k * CHUNK_STRIDE];
            sum += w->held[i][k].x;
        }
    }
    ((float *)shared_weight(0, CHUNK_DEPTH))[THREAD] = sum; // after the weights, a float for each thread is spare
}

// Sets each row's partial of each chunk of a stage's gates. The rows' operands lie row_stride apart.
DEVICE void multiply_chunks(const Weights *w, int stage, const float4 *operand, int row_stride, float4 *partial) {
    UNROLL for (int i = 0; i < OWNED; i++) {
        if (w->gate[i] < first_gate(stage) || w->gate[i] >= end_gate(stage)) continue;
        float4 sum[ROWS] = {};
        UNROLL for (int k = 0; k < CHUNK_DEPTH; k++) {
            float4 weight = k < REGISTER_DEPTH ? w->held[i][k] : *shared_weight(i * GROUP + THREAD, k);
            UNROLL for (int row = 0; row < ROWS; row++) {
                float4 k_values = operand[row * row_stride + w->operand[i] + k / 4];
                sum[row] += k_values[k % 4] * weight;
            }
        }
        UNROLL for (int row = 0; row < ROWS; row++) partial[row * MAX_CHUNKS + w->partial[i]] = sum[row];
    }
}
