// One multiplication on the tensor cores of sm_75 and later. CUDA only.

// A thread's part of 16 lines of an operand, over two vectors of k-steps.
struct Fragment {
    uint word[4];
};

// Adds a times the eight lines in b0 and b1 to a block of 16 x 8 sums. Lane l has columns 2 (l % 4) and the
// next: in sums[0] of row l / 4, and in sums[1] of the row eight below.
DEVICE void multiply_fragment(Fragment a, uint b0, uint b1, float2 *sums) {
    float s0 = sums[0].x, s1 = sums[0].y, s2 = sums[1].x, s3 = sums[1].y;
#if PRECISION == FP16 // sm_75 takes half the k-steps at a time
    UNROLL for (int k = 0; k < 2; k++) {
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                     : "+f"(s0), "+f"(s1), "+f"(s2), "+f"(s3)
                     : "r"(a.word[2 * k]), "r"(a.word[2 * k + 1]), "r"(k == 0 ? b0 : b1));
    }
#else
#if PRECISION == BF16
#define MMA "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
#else
#define MMA "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
#endif
    asm volatile(MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(s0), "+f"(s1), "+f"(s2), "+f"(s3)
                 : "r"(a.word[0]), "r"(a.word[1]), "r"(a.word[2]), "r"(a.word[3]), "r"(b0), "r"(b1));
#endif
    sums[0] = float2{s0, s1};
    sums[1] = float2{s2, s3};
}
