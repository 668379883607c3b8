// Multiplies a stage in true fp32. Each thread keeps PART_M x PART_N sums in registers.

// An operand is staged as [TILE_K, lines], with padding if that transposes it.
#define STAGED_SIZE(lines) (TILE_K * ((lines) + 4))

DEVICE int staged_stride(Operand o, int lines) { return o.lines_are_rows ? lines + 4 : lines; }

// Neighbouring threads take neighbouring vectors: all along a row of columns, but only two from a
// row of k-steps, which keeps their stores in separate banks.
DEVICE Place place_of(Operand o, uint lines, int i) {
    uint number = (uint)(i * GROUP + THREAD);
    Place in_rows = {(int)(number / 2 % lines), (int)(number % 2 * 4 + number / (2 * lines) * 8)};
    Place in_columns = {(int)(number % (lines / 4) * 4), (int)(number / (lines / 4))};
    if (o.lines_are_rows) return in_rows;
    return in_columns;
}

DEVICE void stage_vector(Operand o, int lines, Place p, float4 vector, LOCAL float *staged) {
    LOCAL float *to = staged + p.k * staged_stride(o, lines) + p.line;
    if (o.lines_are_rows) {
        to[0] = vector.x;
        to[staged_stride(o, lines)] = vector.y;
        to[2 * staged_stride(o, lines)] = vector.z;
        to[3 * staged_stride(o, lines)] = vector.w;
    } else {
        *(LOCAL float4 *)to = vector;
    }
}

typedef float4 run_t;
#define ROW_RUNS (PART_N / 4) // of one thread; they lie far apart, so that neighbouring threads' are neighbours
#define RUNS (PART_M * ROW_RUNS)

DEVICE int run_row(int i) { return THREAD / (TILE_N / PART_N) % (TILE_M / PART_M) * PART_M + i / ROW_RUNS; }
DEVICE int run_column(int i) { return THREAD % (TILE_N / PART_N) * 4 + i % ROW_RUNS * (TILE_N / ROW_RUNS); }

DEVICE void multiply_stage(Operand a, Operand b, LOCAL const float *stage, run_t *sums) {
    LOCAL const float *xs = stage + SLICE * SLICE_K * staged_stride(a, TILE_M) + run_row(0);
    LOCAL const float *ys = stage + STAGED_SIZE(TILE_M) + SLICE * SLICE_K * staged_stride(b, TILE_N) + run_column(0);
    UNROLL for (int k = 0; k < SLICE_K; k++) {
        UNROLL for (int j = 0; j < ROW_RUNS; j++) {
            float4 y = *(LOCAL const float4 *)(ys + k * staged_stride(b, TILE_N) + j * (TILE_N / ROW_RUNS));
            UNROLL for (int i = 0; i < PART_M; i += 4) {
                float4 x = *(LOCAL const float4 *)(xs + k * staged_stride(a, TILE_M) + i);
                sums[i * ROW_RUNS + j] += x.x * y;
                sums[(i + 1) * ROW_RUNS + j] += x.y * y;
                sums[(i + 2) * ROW_RUNS + j] += x.z * y;
                sums[(i + 3) * ROW_RUNS + j] += x.w * y;
            }
        }
    }
}
