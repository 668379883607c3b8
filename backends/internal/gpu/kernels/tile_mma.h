// Multiplies a stage on the tensor cores, with fp32 sums. Each warp keeps PART_M x PART_N of them,
// in blocks of 16 x 16. CUDA only.

typedef float2 run_t;
#define BLOCKS_M (PART_M / 16)
#define BLOCKS_N (PART_N / 16)
#define RUNS (BLOCKS_M * BLOCKS_N * 4)

DEVICE int warp_row() { return THREAD / WARP / (TILE_N / PART_N) % (TILE_M / PART_M) * PART_M; }
DEVICE int warp_column() { return THREAD / WARP % (TILE_N / PART_N) * PART_N; }

DEVICE int run_row(int i) { return warp_row() + i / 4 / BLOCKS_N * 16 + block_row(i % 4); }
DEVICE int run_column(int i) { return warp_column() + i / 4 % BLOCKS_N * 16 + block_column(i % 4); }

DEVICE void multiply_stage(Operand a, Operand b, const operand_t *stage, run_t *sums) {
    const operand_t *as = stage + staged_index(a, TILE_M, warp_row(), SLICE * SLICE_K);
    const operand_t *bs = stage + STAGED_SIZE(TILE_M) + staged_index(b, TILE_N, warp_column(), SLICE * SLICE_K);
    UNROLL for (int k = 0; k < SLICE_K; k += MMA_K) {
        Fragment of_b[BLOCKS_N];
        UNROLL for (int j = 0; j < BLOCKS_N; j++) of_b[j] = load_fragment(b, TILE_N, true, bs + staged_index(b, TILE_N, 16 * j, k));
        UNROLL for (int i = 0; i < BLOCKS_M; i++) {
            Fragment of_a = load_fragment(a, TILE_M, false, as + staged_index(a, TILE_M, 16 * i, k));
            UNROLL for (int j = 0; j < BLOCKS_N; j++) multiply_block(a, b, of_a, of_b[j], sums + (i * BLOCKS_N + j) * 4);
        }
    }
}
