// Conversions between a float's bits and the narrower formats.
#pragma once

#include <cmath>

#include "program.h"

inline bool is_nan(u32 bits) { return (bits & 0x7fffffff) > 0x7f800000; }

// To the nearest, with ties away from zero.
inline u32 to_tf32(u32 bits) { return (is_nan(bits) ? 0x7fffffff : bits + 0x1000) & ~0x1fffu; }

// To the nearest, with ties to even.
inline u32 to_bf16(u32 bits) { return is_nan(bits) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16; }

// To the nearest, with ties to even. From 65520 on, that is infinity.
inline u32 to_f16(u32 bits) {
    u32 sign = bits >> 16 & 0x8000, magnitude = bits & 0x7fffffff;
    float value = std::bit_cast<float>(magnitude);
    if (is_nan(bits)) return 0x7fff;
    if (value >= 65520) return sign | 0x7c00;
    if (value < 0x1p-14f) return sign | u32(std::nearbyint(value * 0x1p24f));
    return sign | (magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
}

// This has no branches, so that loops over it are vectorised.
inline float from_f16(u32 half) {
    u32 exponent = half & 0x7c00, tiny = -u32(exponent == 0);
    u32 normal = (((half & 0x7fff) << 13) + ((127 - 15) << 23)) | (exponent == 0x7c00 ? 0x7f800000 : 0);
    u32 subnormal = std::bit_cast<u32>(s32(half & 0x3ff) * 0x1p-24f);
    return std::bit_cast<float>((half & 0x8000) << 16 | (subnormal & tiny) | (normal & ~tiny));
}
