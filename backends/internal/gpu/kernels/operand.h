// Whatever a matmul reads is stored as an operand: already rounded to the set's precision, in 16
// bits where that will do, and in rows that are padded with zeros to a multiple of PADDING. So a
// matmul converts nothing, and moves only whole, aligned vectors of 16 bytes.
//
// A module whose PRECISION is ANY_PRECISION only stores operands, and is told the precision at its launch.

#if PRECISION == BF16 || PRECISION == FP16
#define OPERAND_BYTES 2
typedef ushort operand_t;
#else
#define OPERAND_BYTES 4
typedef float operand_t;
#endif

#define VECTOR (16 / OPERAND_BYTES) // operands in a vector

#if PRECISION == FP32

DEVICE void store_operand(int precision, GLOBAL operand_t *operands, int i, float x) { operands[i] = x; }

#else // CUDA only

// Rounds to the nearest value without the lowest bits. A NaN stays one.
DEVICE uint round_bits(float x, int dropped) {
    uint bits = as_uint(x), half_step = 1u << (dropped - 1);
    return x == x ? (bits + half_step - 1 + (bits >> dropped & 1)) >> dropped << dropped : 0x7fc00000u;
}

// Too large a value becomes the largest, so that one exploding gradient is clipped like any other.
DEVICE ushort to_fp16(float x) {
    const float largest = 65504.0f;
    ushort bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x > largest ? largest : x < -largest ? -largest : x));
    return bits;
}

DEVICE ushort to_bf16(float x) {
#if __CUDA_ARCH__ >= 800
    ushort bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
#else
    return round_bits(x, 16) >> 16;
#endif
}

DEVICE void store_operand(int precision, operand_t *operands, int i, float x) {
    if (PRECISION != ANY_PRECISION) precision = PRECISION;
    if (precision == FP32) ((float *)operands)[i] = x;
    else if (precision == TF32) ((uint *)operands)[i] = round_bits(x, 13);
    else ((ushort *)operands)[i] = precision == FP16 ? to_fp16(x) : to_bf16(x);
}

#endif

// Loads four operands, from a multiple of four.
#if OPERAND_BYTES == 4

DEVICE float4 load_quad(GLOBAL const operand_t *from) { return *(GLOBAL const float4 *)from; }

#else

DEVICE float widen(uint bits) {
    if (PRECISION == BF16) return as_float(bits << 16);
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((ushort)bits));
    return x;
}

DEVICE float4 load_quad(const operand_t *from) {
    typedef uint uint2 __attribute__((ext_vector_type(2)));
    uint2 pairs = *(const uint2 *)from;
    return float4{widen(pairs.x), widen(pairs.x >> 16), widen(pairs.y), widen(pairs.y >> 16)};
}

#endif
