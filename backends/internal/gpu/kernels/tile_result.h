// For kernels whose threads need sums that others hold: the slices' sums take the stages' place in local memory.

#define DECLARE_TILE(name) DECLARE_LOCAL(name, LARGER(PIPELINE_BYTES, 4 * SLICES * TILE_M * TILE_N))

// A warp touches a few columns of several rows, in patterns that no padding suits at once. So a
// row's low bits permute its runs of four, which gives each pattern 32 different banks.
DEVICE int result_index(int m, int n) {
    int bit0 = m & 1, bit1 = m >> 1 & 1, bit2 = m >> 2 & 1;
    int permutation = TILE_N >= 32 ? bit0 * 16 ^ (bit1 ^ bit2) * 8 : TILE_N == 16 ? bit1 * 8 ^ bit2 * 28 : 0;
    return (m * TILE_N + n) ^ permutation;
}

// All threads call this, after which any of them may call tile_result.
DEVICE void finish_and_share(Pipeline *pipeline, LOCAL float4 *tile) {
    run_t sums[RUNS];
    finish_pipeline(pipeline, tile, sums);
    LOCAL float *result = (LOCAL float *)tile + SLICE * TILE_M * TILE_N;
    UNROLL for (int i = 0; i < RUNS; i++) *(LOCAL run_t *)(result + result_index(run_row(i), run_column(i))) = sums[i];
    BARRIER();
}

DEVICE float tile_result(LOCAL const float4 *tile, int m, int n) {
    LOCAL const float *result = (LOCAL const float *)tile + result_index(m, n);
    float sum = result[0];
    UNROLL for (int slice = 1; slice < SLICES; slice++) sum += result[slice * TILE_M * TILE_N];
    return sum;
}
