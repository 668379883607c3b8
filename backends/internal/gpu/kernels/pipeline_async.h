// A pipeline with STAGES stages, all but one of which are being filled by asynchronous copies.
// For sm_80 and later.

// An operand's copies into a stage.
template <int LINES> struct Copier {
    Operand operand;
    Copy copies[COPIES(LINES)];
};

template <int LINES> DEVICE Copier<LINES> plan_copies(Operand o, int depth) {
    Copier<LINES> c = {o};
    UNROLL for (int i = 0; i < COPIES(LINES); i++) c.copies[i] = plan_copy(o, place_of(o, LINES, i), depth);
    return c;
}

// A copy of no bytes reads nothing, and writes zeros.
template <int LINES> DEVICE void start_copies(Copier<LINES> *c, int first_k, operand_t *staged) {
    UNROLL for (int i = 0; i < COPIES(LINES); i++) {
        Place p = place_of(c->operand, LINES, i);
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     :
                     : "r"(shared_address(staged + staged_index(c->operand, LINES, p.line, p.k))),
                       "l"((__attribute__((address_space(1))) const void *)(c->operand.data + c->copies[i].index)),
                       "r"(first_k < c->copies[i].end_k ? 16 : 0)
                     : "memory");
        c->copies[i].index += turn_stride(c->operand);
    }
}

DEVICE void commit_stage() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most PENDING of this thread's stages are unfinished.
template <int PENDING> DEVICE void await_stages() { asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory"); }

struct Pipeline {
    Copier<TILE_M> a;
    Copier<TILE_N> b;
    int depth;
};

DEVICE void start_pipeline(Pipeline *p, Operand a, Operand b, int depth, float4 *tile) {
    operand_t *stages = (operand_t *)tile;
    *p = {plan_copies<TILE_M>(a, depth), plan_copies<TILE_N>(b, depth), depth};
    UNROLL for (int i = 0; i < STAGES - 1; i++) {
        start_copies(&p->a, i * TILE_K, stages + i * STAGE_SIZE);
        start_copies(&p->b, i * TILE_K, stages + i * STAGE_SIZE + STAGED_SIZE(TILE_M));
        commit_stage();
    }
}

DEVICE void finish_pipeline(Pipeline *p, float4 *tile, run_t *sums) {
    operand_t *stages = (operand_t *)tile;
    UNROLL for (int i = 0; i < RUNS; i++) sums[i] = 0.0f;

    // Unrolled over the stages, so that every address in shared memory is a constant offset.
    _Pragma("nounroll") for (int first_k = 0; first_k < p->depth; first_k += STAGES * TILE_K) {
        UNROLL for (int stage = 0; stage < STAGES; stage++) {
            if (stage > 0 && first_k + stage * TILE_K >= p->depth) continue;
            await_stages<STAGES - 2>();
            BARRIER(); // this stage has arrived, and the one before it is free
            int next_k = first_k + (stage + STAGES - 1) * TILE_K;
            operand_t *free_stage = stages + (stage + STAGES - 1) % STAGES * STAGE_SIZE;
            if (next_k < p->depth) {
                start_copies(&p->a, next_k, free_stage);
                start_copies(&p->b, next_k, free_stage + STAGED_SIZE(TILE_M));
            }
            commit_stage();
            multiply_stage(p->a.operand, p->b.operand, stages + stage * STAGE_SIZE, sums);
        }
    }
    await_stages<0>();
    BARRIER();
}
