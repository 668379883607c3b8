// The tensor cores of sm_75 and later. A warp adds the product of 16 lines of each operand, over
// MMA_K k-steps, to a block of 16 x 16 sums. CUDA only.
//
// A fragment is four quarters of 8 lines x one vector of k-steps, with one word of each in each
// thread: word lane % 4 of line lane / 4. Their order is the one in which mma takes them.

#define MMA_K (2 * VECTOR)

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
    UNROLL for (int j = 0; j < 4; j += 2) multiply_fragment(a, b.word[j], b.word[j + 1], sums + j); // eight columns at a time
}
