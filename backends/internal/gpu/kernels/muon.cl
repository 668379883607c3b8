// Muon's matmuls, as engine.Muon describes them, with square tiles. Every buffer holds one padded
// matrix for each hidden weight, and GROUP_Z chooses it.
//
// G, P and Q are polynomials of one symmetric matrix, so their products are symmetric too. GROUP_X
// numbers the tiles on and below the diagonal, and each is also stored in its mirror's place.

typedef struct {
    int row, column;
} Corner;

DEVICE Corner lower_tile(int number) {
    int row = 0;
    while (number > row) number -= ++row;
    Corner c = {row * TILE_M, number * TILE_N};
    return c;
}

DEVICE void multiply_and_share(Operand a, Operand b, int depth, LOCAL float4 *tile) {
    Pipeline pipeline;
    start_pipeline(&pipeline, a, b, depth, tile);
    finish_and_share(&pipeline, tile);
}

// Multiplies the transpose of lefts [depth, hidden] by rights [depth, hidden].
DEVICE void multiply_lower(Corner c, GLOBAL const float *lefts, GLOBAL const float *rights, int depth, int hidden, LOCAL float4 *tile) {
    int first = GROUP_Z * depth * hidden;
    multiply_and_share(columns_of(lefts + first, hidden, c.row, hidden), columns_of(rights + first, hidden, c.column, hidden), depth, tile);
}

// The i-th result that a group stores. The mirror's come second, in an order that keeps their stores together.
typedef struct {
    int m, n, index;
    bool exists, diagonal;
} Entry;

DEVICE int entry_count(Corner c) { return (c.row == c.column ? 1 : 2) * TILE_M * TILE_N; }

DEVICE Entry entry_of(Corner c, int hidden, int i) {
    bool mirrored = i >= TILE_M * TILE_N;
    int across = i % TILE_N, down = i / TILE_N % TILE_M;
    int row = (mirrored ? c.column : c.row) + down, column = (mirrored ? c.row : c.column) + across;
    Entry e = {mirrored ? across : down, mirrored ? down : across, (GROUP_Z * hidden + row) * hidden + column,
               row < hidden && column < hidden, row == column};
    return e;
}

// outs = the transpose of lefts, times rights. Where GROUP_Y is 1, the other two buffers take the first two's place.
KERNEL muon_multiply(GLOBAL float *outs, GLOBAL const float *lefts, GLOBAL float *other_outs, GLOBAL const float *other_lefts,
                     GLOBAL const float *rights, int depth, int hidden) {
    DECLARE_TILE(tile);
    Corner c = lower_tile(GROUP_X);
    GLOBAL float *out = GROUP_Y == 0 ? outs : other_outs;
    multiply_lower(c, GROUP_Y == 0 ? lefts : other_lefts, rights, depth, hidden, tile);
    for (int i = THREAD; i < entry_count(c); i += GROUP) {
        Entry e = entry_of(c, hidden, i);
        if (e.exists) out[e.index] = tile_result(tile, e.m, e.n);
    }
}

// ps = first + second G + third G², where G is gs normalized.
KERNEL muon_polynomial(GLOBAL float *ps, GLOBAL const float *gs, GLOBAL const float *normalizers, int hidden, float first, float second, float third) {
    DECLARE_TILE(tile);
    Corner c = lower_tile(GROUP_X);
    multiply_lower(c, gs, gs, hidden, hidden, tile);
    float scale = normalizers[GROUP_Z] * normalizers[GROUP_Z];
    for (int i = THREAD; i < entry_count(c); i += GROUP) {
        Entry e = entry_of(c, hidden, i);
        if (e.exists) ps[e.index] = (e.diagonal ? first : 0.0f) + scale * (second * gs[e.index] + third * scale * tile_result(tile, e.m, e.n));
    }
}

// Moves the parameters along xs [width, hidden] times qs. GROUP_X and GROUP_Y number a tile's rows and columns.
KERNEL muon_step(GLOBAL float *params, GLOBAL const float *xs, GLOBAL const float *qs, GLOBAL const float *normalizers,
                 GLOBAL const uint *batch, GLOBAL const Matrix *matrices, int units, int hidden, int width, float scale) {
    DECLARE_TILE(tile);
    multiply_and_share(rows_of(xs + GROUP_Z * width * hidden, hidden, GROUP_X * TILE_M, width),
                       columns_of(qs + GROUP_Z * hidden * hidden, hidden, GROUP_Y * TILE_N, hidden), hidden, tile);
    Matrix m = matrices[GROUP_Z];
    float lr = setting(batch, BATCH_LEARNING_RATE) * scale * normalizers[GROUP_Z], keep = setting(batch, BATCH_KEEP);
    for (int i = THREAD; i < TILE_M * TILE_N; i += GROUP) {
        int row = plain_row(m, GROUP_X * TILE_M + i / TILE_N), column = GROUP_Y * TILE_N + i % TILE_N;
        if (row < 0 || column >= units) continue;
        GLOBAL float *param = params + m.weight + row * units + column;
        *param = keep * *param - lr * tile_result(tile, i / TILE_N, i % TILE_N);
    }
}
