// A pipeline with two stages: the group multiplies the k-steps in one while the next are on their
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

typedef struct {
    Operand a, b;
    int depth;
    Copy of_a[COPIES(TILE_M)], of_b[COPIES(TILE_N)];
    float4 held_a[COPIES(TILE_M)], held_b[COPIES(TILE_N)];
} Pipeline;

DEVICE void start_pipeline(Pipeline *p, Operand a, Operand b, int depth, LOCAL float4 *tile) {
    p->a = a;
    p->b = b;
    p->depth = depth;
    plan_copies(a, TILE_M, depth, p->of_a);
    plan_copies(b, TILE_N, depth, p->of_b);
    fetch(b, TILE_N, 0, p->of_b, p->held_b);
    fetch(a, TILE_M, 0, p->of_a, p->held_a);
}

DEVICE void finish_pipeline(Pipeline *p, LOCAL float4 *tile, run_t *sums) {
    LOCAL operand_t *stages = (LOCAL operand_t *)tile;
    UNROLL for (int i = 0; i < RUNS; i++) sums[i] = 0.0f;
    int next_k = 0, stage = 0;
    do {
        stage_held(p->a, TILE_M, p->held_a, stages + stage);
        stage_held(p->b, TILE_N, p->held_b, stages + stage + STAGED_SIZE(TILE_M));
        BARRIER();
        next_k += TILE_K;
        fetch(p->a, TILE_M, next_k, p->of_a, p->held_a);
        fetch(p->b, TILE_N, next_k, p->of_b, p->held_b);
        multiply_stage(p->a, p->b, stages + stage, sums);
        stage = STAGE_SIZE - stage;
    } while (next_k < p->depth);
    BARRIER();
}
