// mma.h for sm_70, in fp16. Its mma is four separate matmuls of 8 x 8 x 4, each by four lanes of
// the warp's lower half and the same four of its upper half. Here each half of a matmul takes
// four neighbouring lines, eight from the other's, so that the loads have no bank conflicts.

#define MMA_K 16

struct Fragment {
    uint word[MMA_K / 4][2];
};

// The first of the four lines of a, or of b, that this thread's four lanes supply.
DEVICE int first_line(bool is_b) { return LANE / 16 * 8 + (is_b ? LANE / 8 % 2 : LANE / 4 % 2) * 4; }

DEVICE int block_row(int i) { return first_line(false) + LANE % 2 + i % 2 * 2; }
DEVICE int block_column(int i) { return first_line(true) % 8 + LANE / 2 % 2 * 2 + i / 2 * 8; }

// A lane gives four k-steps of one line, or one k-step of four lines: whichever lie side by side.
DEVICE Fragment load_fragment(Operand o, int lines, bool is_b, const operand_t *first) {
    if (o.lines_are_rows) {
        const float4 *own = (const float4 *)(first + staged_index(o, lines, first_line(is_b) + LANE % 4, 0));
        struct { float4 low, high; } vectors = {own[0], own[1]};
        return __builtin_bit_cast(Fragment, vectors);
    }
    Fragment f;
    const operand_t *own = first + staged_index(o, lines, first_line(is_b), LANE % 4);
    UNROLL for (int i = 0; i < MMA_K / 4; i++) {
        float2 four = *(const float2 *)(own + staged_index(o, lines, 0, 4 * i));
        f.word[i][0] = as_uint(four.x);
        f.word[i][1] = as_uint(four.y);
    }
    return f;
}

#define MMA(layouts)                                                                                                    \
    asm volatile("mma.sync.aligned.m8n8k4" layouts ".f32.f16.f16.f32 {%0, %1, %2, %3, %4, %5, %6, %7}, "                \
                 "{%8, %9}, {%10, %11}, {%0, %1, %2, %3, %4, %5, %6, %7};"                                              \
                 : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3]), "+f"(s[4]), "+f"(s[5]), "+f"(s[6]), "+f"(s[7])       \
                 : "r"(a.word[i][0]), "r"(a.word[i][1]), "r"(b.word[i][0]), "r"(b.word[i][1]))

DEVICE void multiply_block(Operand of_a, Operand of_b, Fragment a, Fragment b, float2 *sums) {
    float s[8];
    UNROLL for (int i = 0; i < 8; i++) s[i] = sums[i / 2][i % 2];
    UNROLL for (int i = 0; i < MMA_K / 4; i++) {
        if (of_a.lines_are_rows && of_b.lines_are_rows) MMA(".row.col");
        else if (of_a.lines_are_rows) MMA(".row.row");
        else if (of_b.lines_are_rows) MMA(".col.col");
        else MMA(".col.row");
    }
    UNROLL for (int i = 0; i < 8; i++) sums[i / 2][i % 2] = s[i];
}
