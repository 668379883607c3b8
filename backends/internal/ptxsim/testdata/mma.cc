// mma.sync, with the layouts of the PTX ISA manual's sections "Matrix Fragments for" mma.m8n8k4,
// mma.m16n8k8 and mma.m16n8k16. They must never be derived from our kernels.
// The manual leaves the order and rounding of the sums open; here they round to nearest, in order of k.
#include <cmath>

#include "float16.h"
#include "machine.h"

namespace {

struct Place {
    int row, column;
};

// A format's element is the i-th in a fragment, given the register that holds it.
struct TF32 {
    static constexpr int per_register = 1;
    static float element(u32 bits, int) { return std::bit_cast<float>(bits & ~0x1fffu); }
};

struct BF16 {
    static constexpr int per_register = 2;
    static float element(u32 bits, int i) { return std::bit_cast<float>(i % 2 ? bits & 0xffff0000 : bits << 16); }
};

struct F16 {
    static constexpr int per_register = 2;
    static float element(u32 bits, int i) { return from_f16(i % 2 ? bits >> 16 : bits); }
};

// A shape has a warp compute some separate matmuls, each of rows x 8 x depth. Its functions say
// which one a lane takes part in, and place the i-th element of that lane's fragments.
template <int k> struct M16N8 {
    static constexpr int matmuls = 1, rows = 16, depth = k;
    static constexpr int matmul(int) { return 0; }
    static constexpr Place c(int lane, int i) { return {lane / 4 + (i < 2 ? 0 : 8), lane % 4 * 2 + (i & 1)}; }
};

struct M16N8K8Words : M16N8<8> {
    static constexpr Place a(int lane, int i) { return {lane / 4 + (i == 0 || i == 2 ? 0 : 8), lane % 4 + (i < 2 ? 0 : 4)}; }
    static constexpr Place b(int lane, int i) { return {lane % 4 + (i == 0 ? 0 : 4), lane / 4}; }
};

struct M16N8K8Halves : M16N8<8> {
    static constexpr Place a(int lane, int i) { return {lane / 4 + (i < 2 ? 0 : 8), lane % 4 * 2 + (i & 1)}; }
    static constexpr Place b(int lane, int i) { return {lane % 4 * 2 + i, lane / 4}; }
};

struct M16N8K16 : M16N8<16> {
    static constexpr Place a(int lane, int i) {
        return {lane / 4 + (i < 2 || (i >= 4 && i < 6) ? 0 : 8), lane % 4 * 2 + (i & 1) + (i < 4 ? 0 : 8)};
    }
    static constexpr Place b(int lane, int i) { return {lane % 4 * 2 + (i & 1) + (i < 2 ? 0 : 8), lane / 4}; }
};

enum class Major { row, column };

// Each matmul belongs to four lanes of the warp's lower half, and the same four of its upper half.
template <Major a_major, Major b_major> struct M8N8K4 {
    static constexpr int matmuls = 4, rows = 8, depth = 4;
    static constexpr int matmul(int lane) { return lane % 16 / 4; }
    static constexpr int upper(int lane) { return lane < 16 ? 0 : 4; }
    static constexpr Place a(int lane, int i) {
        return a_major == Major::row ? Place{lane % 4 + upper(lane), i} : Place{i + upper(lane), lane % 4};
    }
    static constexpr Place b(int lane, int i) {
        return b_major == Major::row ? Place{lane % 4, i + upper(lane)} : Place{i, lane % 4 + upper(lane)};
    }
    static constexpr Place c(int lane, int i) { return {(lane & 1) + (i & 2) + upper(lane), (i & 4) + (lane & 2) + (i & 1)}; }
};

// The elements of each operand that one lane holds.
template <class Shape> struct Fragments {
    static constexpr int a = Shape::matmuls * Shape::rows * Shape::depth / warp_size;
    static constexpr int b = Shape::matmuls * Shape::depth * 8 / warp_size;
    static constexpr int c = Shape::matmuls * Shape::rows * 8 / warp_size;
};

// each_element unrolls fully, so that every place is a constant.
template <int count> void each_element(auto visit) {
#pragma GCC unroll 8
    for (int i = 0; i < count; i++) {
#pragma GCC unroll 32
        EACH_LANE(lane) visit(lane, i);
    }
}

template <class Shape, class Format> [[gnu::flatten]] void multiply_accumulate(Warp &warp, const Instruction &in) {
    using Size = Fragments<Shape>;
    const u32 *d_rows = in.row, *a_rows = d_rows + Size::c, *b_rows = a_rows + Size::a / Format::per_register;
    const u32 *c_rows = b_rows + Size::b / Format::per_register;
    for (const u32 *row = a_rows; row < c_rows + Size::c; row++) warp.need_defined(in, *row, "an operand of mma");

    float held[8][warp_size]; // one operand's fragments
    auto unpack = [&](const u32 *rows, int count) {
#pragma GCC unroll 8
        for (int i = 0; i < count; i++) {
            const u32 *bits = warp.lanes<u32>(rows[i / Format::per_register]);
            EACH_LANE(lane) held[i][lane] = Format::element(bits[lane], i);
        }
    };
    float a[Shape::matmuls][Shape::rows][Shape::depth];
    typedef float Eight __attribute__((vector_size(32)));
    Eight b[Shape::matmuls][Shape::depth], sums[Shape::matmuls][Shape::rows];
    auto at = [](auto &matrices, int lane, Place p) -> float & { return reinterpret_cast<float *>(&matrices[Shape::matmul(lane)][p.row])[p.column]; };
    unpack(a_rows, Size::a);
    each_element<Size::a>([&](int lane, int i) { at(a, lane, Shape::a(lane, i)) = held[i][lane]; });
    unpack(b_rows, Size::b);
    each_element<Size::b>([&](int lane, int i) { at(b, lane, Shape::b(lane, i)) = held[i][lane]; });
    for (int i = 0; i < Size::c; i++) memcpy(held[i], warp.lanes<float>(c_rows[i]), sizeof held[i]);
    each_element<Size::c>([&](int lane, int i) { at(sums, lane, Shape::c(lane, i)) = held[i][lane]; });

    // Two operands of at most 11 bits have an exact product, so only the sums round.
    for (int m = 0; m < Shape::matmuls; m++) {
        for (int row = 0; row < Shape::rows; row++) {
#pragma GCC unroll 16
            for (int k = 0; k < Shape::depth; k++) sums[m][row] += a[m][row][k] * b[m][k];
        }
    }
    each_element<Size::c>([&](int lane, int i) { held[i][lane] = at(sums, lane, Shape::c(lane, i)); });
    for (int i = 0; i < Size::c; i++) warp.set(d_rows[i], held[i], all_lanes);
}

template <class Shape, class Format> Opcode mma(int least_target, int least_version) {
    using Size = Fragments<Shape>;
    auto list = [](int count, char letter) { return '{' + std::string(count, letter) + '}'; };
    std::string operands = list(Size::c, 'R') + list(Size::a / Format::per_register, 'r') + list(Size::b / Format::per_register, 'r') + list(Size::c, 'r');
    return {operands, multiply_accumulate<Shape, Format>, Flow::whole_warp, least_target, least_version};
}

} // namespace

void add_tensor_cores(Opcodes &all) {
    using enum Major;
    all["mma.sync.aligned.m8n8k4.row.row.f32.f16.f16.f32"] = mma<M8N8K4<row, row>, F16>(70, 64);
    all["mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32"] = mma<M8N8K4<row, column>, F16>(70, 64);
    all["mma.sync.aligned.m8n8k4.col.row.f32.f16.f16.f32"] = mma<M8N8K4<column, row>, F16>(70, 64);
    all["mma.sync.aligned.m8n8k4.col.col.f32.f16.f16.f32"] = mma<M8N8K4<column, column>, F16>(70, 64);
    all["mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"] = mma<M16N8K8Halves, F16>(75, 65);
    all["mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"] = mma<M16N8K8Words, TF32>(80, 70);
    all["mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"] = mma<M16N8K16, F16>(80, 70);
    all["mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"] = mma<M16N8K16, BF16>(80, 70);
}
