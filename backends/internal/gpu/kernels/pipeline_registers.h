// multiply_tile with two stages: the group multiplies the k-steps in one while the next are on their
// way, through registers, to the other.

DEVICE void plan_copies(Operand o, int lines, int depth, Copy *copies) {
    UNROLL for (int i = 0; i < MAX_COPIES; i++) {
        if (i < COPIES(lines)) copies[i] = plan_copy(o, place_of(o, lines, i), depth);
    }
}

DEVICE void fetch(Operand o, int lines, int first_k, Copy *copies, float4 *held) {
    UNROLL for (int i = 0; i < MAX_COPIES; i++) {
        if (i >= COPIES(lines)) continue;
        held[i] = 0.0f;
        if (first_k < copies[i].end_k) held[i] = *(GLOBAL const float4 *)(o.data + copies[i].index);
        copies[i].index += turn_stride(o);
    }
}

DEVICE void stage_held(Operand o, int lines, const float4 *held, LOCAL operand_t *staged) {
    UNROLL for (int i = 0; i < MAX_COPIES; i++) {
        if (i < COPIES(lines)) stage_vector(o, lines, place_of(o, lines, i), held[i], staged);
    }
}

DEVICE void multiply_tile(Operand a, Operand b, int depth, LOCAL float4 *tile, run_t *sums) {
    LOCAL operand_t *stages = (LOCAL operand_t *)tile;
    Copy of_a[COPIES(TILE_M)], of_b[COPIES(TILE_N)];
    float4 held_a[COPIES(TILE_M)], held_b[COPIES(TILE_N)];
    plan_copies(a, TILE_M, depth, of_a);
    plan_copies(b, TILE_N, depth, of_b);
    UNROLL for (int i = 0; i < RUNS; i++) sums[i] = 0.0f;
    fetch(a, TILE_M, 0, of_a, held_a);
    fetch(b, TILE_N, 0, of_b, held_b);

    int next_k = 0, stage = 0;
    do {
        stage_held(a, TILE_M, held_a, stages + stage);
        stage_held(b, TILE_N, held_b, stages + stage + STAGED_SIZE(TILE_M));
        BARRIER();
        next_k += TILE_K;
        fetch(a, TILE_M, next_k, of_a, held_a);
        fetch(b, TILE_N, next_k, of_b, held_b);
        multiply_stage(a, b, stages + stage, sums);
        stage = STAGE_SIZE - stage;
    } while (next_k < depth);
    BARRIER();
}
