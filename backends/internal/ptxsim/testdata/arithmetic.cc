// The instructions that compute each lane's result from that lane's operands. A new one is usually
// one line, which gives its name a formula.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "float16.h"
#include "machine.h"

namespace {

template <class Formula, class Result, class... Source> void apply(Warp &warp, const Instruction &in) {
    [&]<size_t... i>(std::index_sequence<i...>) {
        Stored<Result> results[warp_size];
        EACH_LANE(lane) results[lane] = Formula()(Source(warp.lanes<Stored<Source>>(in.row[i + 1])[lane])...);
        warp.set(in.row[0], results, (warp.defined[in.row[i + 1]] & ...));
    }(std::index_sequence_for<Source...>());
}

template <class Formula, class Result, class... Source> Opcode opcode_of(Result (Formula::*)(Source...) const) {
    return {{char(toupper(letter<Result>)), letter<Source>...}, apply<Formula, Result, Source...>};
}

// formula makes an Opcode from a lambda, whose types give the signature. It runs on inactive lanes
// too, so it must take any operands.
template <class Formula> Opcode formula(Formula) { return opcode_of(&Formula::operator()); }

void name_each(Opcodes &all, const std::string &stem, std::initializer_list<const char *> types, const Opcode &opcode) {
    for (const char *type : types) all[stem + "." + type] = opcode;
}

Predicate truth(bool b) { return Predicate(-u32(b)); }

// An approximate instruction errs by as much as the PTX manual allows, up or down according to its
// operand, so that no tolerance relies on more than a card promises.
int error_sign(float operand) { return std::bit_cast<u32>(operand) * 0x9E3779B1u >> 31 ? 1 : -1; }

float blurred(float exact, float operand, int ulps) {
    if (!std::isnormal(exact) || !std::isnormal(operand)) return exact;
    return std::bit_cast<float>(std::bit_cast<u32>(exact) + ulps * error_sign(operand));
}

float blurred_log2(float a) {
    float exact = std::log2(a);
    return std::isfinite(exact) ? exact + error_sign(a) * 0x1p-22f * std::max(1.0f, std::fabs(exact)) : exact;
}

// Only the chosen operand has to be defined.
template <class T> void choose(Warp &warp, const Instruction &in) {
    T results[warp_size], *a = warp.lanes<T>(in.row[1]), *b = warp.lanes<T>(in.row[2]);
    const u32 *predicate = warp.lanes<u32>(in.row[3]);
    EACH_LANE(lane) {
        T if_true = a[lane], if_false = b[lane];
        results[lane] = predicate[lane] ? if_true : if_false;
    }
    Mask took_a = warp.true_lanes(in.row[3]);
    warp.set(in.row[0], results, warp.defined[in.row[3]] & ((took_a & warp.defined[in.row[1]]) | (~took_a & warp.defined[in.row[2]])));
}

template <class T> void add_comparisons(Opcodes &all, const std::string &type) {
    all["setp.eq." + type] = formula([](T a, T b) { return truth(a == b); });
    all["setp.ne." + type] = formula([](T a, T b) { return truth((a < b) | (a > b)); }); // false for NaN
    all["setp.lt." + type] = formula([](T a, T b) { return truth(a < b); });
    all["setp.le." + type] = formula([](T a, T b) { return truth(a <= b); });
    all["setp.gt." + type] = formula([](T a, T b) { return truth(a > b); });
    all["setp.ge." + type] = formula([](T a, T b) { return truth(a >= b); });
}

// split is mov from one register to its lower and upper halves.
template <class Whole> void split(Warp &warp, const Instruction &in) {
    u32 lower[warp_size], upper[warp_size];
    EACH_LANE(lane) {
        Whole whole = warp.lanes<Whole>(in.row[2])[lane];
        lower[lane] = whole;
        upper[lane] = whole >> 4 * sizeof(Whole);
    }
    Mask known = warp.defined[in.row[2]];
    warp.set(in.row[0], lower, known);
    warp.set(in.row[1], upper, known);
}

template <class T> void add_ordered(Opcodes &all, const std::string &type) {
    add_comparisons<T>(all, type);
    all["min." + type] = formula([](T a, T b) { return a < b ? a : b; });
    all["max." + type] = formula([](T a, T b) { return a > b ? a : b; });
    // Division by zero does not trap on a card, and its result is unspecified. Nor does the least integer over -1.
    constexpr bool is_signed = std::is_signed_v<T>;
    all["div." + type] = formula([](T a, T b) { return T(b == 0 ? -1 : is_signed && b == T(-1) ? -u64(a) : a / b); });
    all["rem." + type] = formula([](T a, T b) { return T(b == 0 ? -1 : is_signed && b == T(-1) ? 0 : a % b); });
}

// U and S are the unsigned and signed integers of one size.
template <class U, class S> void add_integers(Opcodes &all, const char *b, const char *u, const char *s) {
    constexpr u32 bits = 8 * sizeof(U);
    char size = letter<U>, result = toupper(size);
    name_each(all, "mov", {b, u, s}, formula([](U a) { return a; }));
    if (bits > 16) name_each(all, "ld.param", {b, u, s}, {{result, size == 'd' ? 'n' : 'm'}, all[std::string("mov.") + b].run});
    name_each(all, "selp", {b, u, s}, {{result, size, size, 'p'}, choose<Stored<U>>});
    name_each(all, "add", {u, s}, formula([](U x, U y) { return U(x + y); }));
    name_each(all, "sub", {u, s}, formula([](U x, U y) { return U(x - y); }));
    name_each(all, "mul.lo", {u, s}, formula([](U x, U y) { return U(Stored<U>(x) * y); }));
    name_each(all, "mad.lo", {u, s}, formula([](U x, U y, U z) { return U(Stored<U>(x) * y + z); }));
    name_each(all, "neg", {s}, formula([](U x) { return U(-x); }));
    name_each(all, "abs", {s}, formula([](U x) { return U(S(x) < 0 ? -x : x); }));
    name_each(all, "not", {b}, formula([](U x) { return U(~x); }));
    name_each(all, "and", {b}, formula([](U x, U y) { return U(x & y); }));
    name_each(all, "or", {b}, formula([](U x, U y) { return U(x | y); }));
    name_each(all, "xor", {b}, formula([](U x, U y) { return U(x ^ y); }));
    name_each(all, "shl", {b}, formula([](U x, u32 n) { return U((x << n % bits) & -U(n < bits)); }));
    name_each(all, "shr", {b, u}, formula([](U x, u32 n) { return U((x >> n % bits) & -U(n < bits)); }));
    name_each(all, "shr", {s}, formula([](S x, u32 n) { return S(x >> (n < bits ? n : bits - 1)); }));
    add_ordered<U>(all, u);
    add_ordered<S>(all, s);
    for (std::string stem : {"setp.eq.", "setp.ne."}) all[stem + b] = all[stem + u];
}

// Wide has twice T's bits, and the same signedness.
template <class T, class Wide> void add_widening(Opcodes &all, const std::string &type, const std::string &wide) {
    using Bits = std::make_unsigned_t<Wide>;
    all["mul.wide." + type] = formula([](T a, T b) { return Wide(a) * b; });
    all["mad.wide." + type] = formula([](T a, T b, Bits c) { return Bits(Wide(a) * b) + c; });
    all["mul.hi." + type] = formula([](T a, T b) { return T(Wide(a) * b >> 8 * sizeof(T)); });
    all["cvt." + wide + "." + type] = formula([](T a) { return Wide(a); });
    add_form(all, "cvt." + wide + "." + type, formula([](Bits a) { return Wide(T(a)); })); // of a register's lower half
    all["cvt." + type + "." + wide] = formula([](Wide a) { return T(a); });
}

// Each of selector's four nibbles picks one of the eight bytes, and with its top bit only that byte's sign.
u32 permute(u32 a, u32 b, u32 selector) {
    u32 result = 0;
    for (int i = 0; i < 4; i++, selector >>= 4) {
        u32 byte = (u64(b) << 32 | a) >> 8 * (selector & 7) & 255;
        result |= (selector & 8 ? (byte >> 7) * 255 : byte) << 8 * i;
    }
    return result;
}

u32 low_bits(u32 count) { return (u64(1) << std::min(count & 255, 32u)) - 1; }

void add_bit_fields(Opcodes &all) {
    all["bfe.u32"] = formula([](u32 a, u32 first, u32 count) { return u32(u64(a) >> std::min(first & 255, 32u)) & low_bits(count); });
    all["bfe.s32"] = formula([](s32 a, u32 first, u32 count) {
        u32 field = a >> std::min(first & 255, 31u), mask = low_bits(count);
        return field & mask & ~(mask >> 1) ? field | ~mask : field & mask;
    });
    all["bfi.b32"] = formula([](u32 a, u32 b, u32 first, u32 count) {
        u32 shift = std::min(first & 255, 32u), mask = u64(low_bits(count)) << shift;
        return (u32(u64(a) << shift) & mask) | (b & ~mask);
    });
    all["prmt.b32"] = formula([](u32 a, u32 b, u32 selector) { return permute(a, b, selector); });
    all["shf.l.wrap.b32"] = formula([](u32 low, u32 high, u32 n) { return u32((u64(high) << 32 | low) << n % 32 >> 32); });
    all["shf.r.wrap.b32"] = formula([](u32 low, u32 high, u32 n) { return u32((u64(high) << 32 | low) >> n % 32); });
    all["shf.l.clamp.b32"] = formula([](u32 low, u32 high, u32 n) { return u32((u64(high) << 32 | low) << std::min(n, 32u) >> 32); });
    all["shf.r.clamp.b32"] = formula([](u32 low, u32 high, u32 n) { return u32((u64(high) << 32 | low) >> std::min(n, 32u)); });
    add_form(all, "mov.b32", {"R{hh}", formula([](u16 low, u16 high) { return u32(high) << 16 | low; }).run});
    add_form(all, "mov.b64", {"D{rr}", formula([](u32 low, u32 high) { return u64(high) << 32 | low; }).run});
    add_form(all, "mov.b32", {"{HH}r", split<u32>});
    add_form(all, "mov.b64", {"{RR}d", split<u64>});
}

float flushed(float x) { return std::fabs(x) < FLT_MIN ? std::copysign(0.0f, x) : x; }

void add_floats(Opcodes &all) {
    for (std::string stem : {"mov", "selp", "ld.param"}) all[stem + ".f32"] = all[stem + ".b32"];
    name_each(all, "add", {"f32", "rn.f32"}, formula([](float a, float b) { return a + b; }));
    name_each(all, "sub", {"f32", "rn.f32"}, formula([](float a, float b) { return a - b; }));
    name_each(all, "mul", {"f32", "rn.f32"}, formula([](float a, float b) { return a * b; }));
    all["fma.rn.f32"] = formula([](float a, float b, float c) { return std::fma(a, b, c); });
    all["div.rn.f32"] = formula([](float a, float b) { return a / b; });
    all["sqrt.rn.f32"] = formula([](float a) { return std::sqrt(a); });
    all["rcp.rn.f32"] = formula([](float a) { return 1 / a; });
    all["neg.f32"] = formula([](float a) { return -a; });
    all["abs.f32"] = formula([](float a) { return std::fabs(a); });
    all["min.f32"] = formula([](float a, float b) { return std::fmin(a, b); });
    all["max.f32"] = formula([](float a, float b) { return std::fmax(a, b); });
    all["rcp.approx.ftz.f32"] = formula([](float a) { return flushed(blurred(1 / flushed(a), a, 1)); });
    all["ex2.approx.ftz.f32"] = formula([](float a) { return flushed(blurred(std::exp2(a), a, 2)); });
    all["lg2.approx.ftz.f32"] = formula([](float a) { return blurred_log2(flushed(a)); });
    all["cvt.rn.f32.s32"] = formula([](s32 a) { return float(a); });
    all["cvt.rn.f32.u32"] = formula([](u32 a) { return float(a); });
    add_comparisons<float>(all, "f32");
    all["setp.nan.f32"] = formula([](float a, float b) { return truth(std::isunordered(a, b)); });
    all["setp.num.f32"] = formula([](float a, float b) { return truth(!std::isunordered(a, b)); });
    all["setp.equ.f32"] = formula([](float a, float b) { return truth(!((a < b) | (a > b))); });
    all["setp.neu.f32"] = formula([](float a, float b) { return truth(a != b); });
    all["setp.ltu.f32"] = formula([](float a, float b) { return truth(!(a >= b)); });
    all["setp.leu.f32"] = formula([](float a, float b) { return truth(!(a > b)); });
    all["setp.gtu.f32"] = formula([](float a, float b) { return truth(!(a <= b)); });
    all["setp.geu.f32"] = formula([](float a, float b) { return truth(!(a < b)); });
}

void add_narrow_floats(Opcodes &all) {
    all["cvt.rn.f16.f32"] = formula([](u32 a) { return u16(to_f16(a)); });
    all["cvt.f32.f16"] = formula([](u16 a) { return from_f16(a); });
    Opcodes ampere = {
        {"cvt.rn.f16x2.f32", formula([](u32 upper, u32 lower) { return to_f16(upper) << 16 | to_f16(lower); })},
        {"cvt.rn.bf16x2.f32", formula([](u32 upper, u32 lower) { return to_bf16(upper) << 16 | to_bf16(lower); })},
        {"cvt.rn.bf16.f32", formula([](u32 a) { return u16(to_bf16(a)); })},
        {"cvt.rna.tf32.f32", formula([](u32 a) { return to_tf32(a); })},
    };
    for (auto &[name, opcode] : ampere) all[name] = {opcode.signature, opcode.run, Flow::next, 80, 70};
}

// Where shared memory lies among generic addresses. Neither such an address nor its lower half is a valid shared one.
constexpr u64 shared_window = 0x7f00'0000'8000'0000;

} // namespace

void add_arithmetic(Opcodes &all) {
    add_integers<u16, s16>(all, "b16", "u16", "s16");
    add_integers<u32, s32>(all, "b32", "u32", "s32");
    add_integers<u64, s64>(all, "b64", "u64", "s64");
    add_widening<u16, u32>(all, "u16", "u32");
    add_widening<s16, s32>(all, "s16", "s32");
    add_widening<u32, u64>(all, "u32", "u64");
    add_widening<s32, s64>(all, "s32", "s64");
    all["cvt.u64.u16"] = formula([](u16 a) { return u64(a); });
    all["cvt.u16.u64"] = formula([](u64 a) { return u16(a); });
    add_bit_fields(all);
    add_floats(all);
    add_narrow_floats(all);
    all["cvta.global.u64"] = all["cvta.to.global.u64"] = all["mov.u64"];
    all["cvta.shared.u64"] = formula([](u64 a) { return a + shared_window; });
    all["cvta.to.shared.u64"] = formula([](u64 a) { return a - shared_window; });
    for (std::string stem : {"mov", "not"}) all[stem + ".pred"] = {"Pp", all[stem + ".b32"].run};
    for (std::string stem : {"and", "or", "xor"}) all[stem + ".pred"] = {"Ppp", all[stem + ".b32"].run};
}
