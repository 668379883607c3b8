// The tensor cores of sm_75 and later. A warp adds the product of 16 lines of each operand, over
// MMA_K k-steps, to a block of 16 x 16 sums. CUDA only.
//
// A fragment is four quarters of 8 lines x one vector of k-steps, with one word of each in each
// thread: word lane % 4 of line lane / 4. Their order is the one in which mma takes them.

#define MMA_K (2 * VECTOR)

struct Fragment {
    uint word[4];
};

// Where a thread's i-th run of two sums lies in a block.
DEVICE int block_row(int i) { return LANE / 4 + i % 2 * 8; }
DEVICE int block_column(int i) { return LANE % 4 * 2 + i / 2 * 8; }

DEVICE int quarter_line(bool is_b, int quarter) { return 8 * (is_b ? quarter / 2 : quarter % 2); }
DEVICE int quarter_k(bool is_b, int quarter) { return VECTOR * (is_b ? quarter % 2 : quarter / 2); }

#define LDMATRIX(layout, f, from)                                                             \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" layout ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(f.word[0]), "=r"(f.word[1]), "=r"(f.word[2]), "=r"(f.word[3])         \
                 : "r"(shared_address(from))                                                  \
                 : "memory")

// Loads the fragment that starts at first, in an operand of so many staged lines.
DEVICE Fragment load_fragment(Operand o, int lines, bool is_b, const operand_t *first) {
    Fragment f;
    int line = quarter_line(is_b, LANE / 8), k = quarter_k(is_b, LANE / 8); // eight lanes give a quarter's addresses
    if (o.lines_are_rows) {
        LDMATRIX("", f, first + staged_index(o, lines, line + LANE % 8, k));
    } else if (OPERAND_BYTES == 2) {
        LDMATRIX(".trans", f, first + staged_index(o, lines, line, k + LANE % 8));
    } else { // ldmatrix transposes only 16-bit values
        const uint *own = (const uint *)(first + staged_index(o, lines, LANE / 4, LANE % 4));
        UNROLL for (int i = 0; i < 4; i++) f.word[i] = own[staged_index(o, lines, quarter_line(is_b, i), quarter_k(is_b, i))];
    }
    return f;
}

DEVICE void multiply_block(Operand, Operand, Fragment a, Fragment b, float2 *sums) {
    UNROLL for (int j = 0; j < 4; j += 2) { // eight columns at a time
        float s0 = sums[j].x, s1 = sums[j].y, s2 = sums[j + 1].x, s3 = sums[j + 1].y;
#if PRECISION == FP16 // sm_75 takes half the k-steps at a time
        UNROLL for (int k = 0; k < 2; k++) {
            asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                         : "+f"(s0), "+f"(s1), "+f"(s2), "+f"(s3)
                         : "r"(a.word[2 * k]), "r"(a.word[2 * k + 1]), "r"(b.word[j + k]));
        }
#else
#if PRECISION == BF16
#define MMA "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
#else
#define MMA "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
#endif
        asm volatile(MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(s0), "+f"(s1), "+f"(s2), "+f"(s3)
                     : "r"(a.word[0]), "r"(a.word[1]), "r"(a.word[2]), "r"(a.word[3]), "r"(b.word[j]), "r"(b.word[j + 1]));
#endif
        sums[j] = float2{s0, s1};
        sums[j + 1] = float2{s2, s3};
    }
}
