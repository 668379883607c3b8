// PTX, decoded for the interpreter.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using s16 = int16_t;
using s32 = int32_t;
using s64 = int64_t;

// Failure is thrown with a CUresult and, if a client could not guess it, the reason.
struct Failure {
    int code;
    std::string reason = "";
};

[[gnu::format(printf, 1, 2)]] std::string format(const char *pattern, ...);

struct Warp;
struct Instruction;
using Handler = void (*)(Warp &, const Instruction &);

enum class Flow { next, branch, barrier, whole_warp, exit };

// An Opcode's signature has a letter for each operand, in upper case for a destination:
//
//   h, r, d, p  a 16-bit, 32-bit, 64-bit or predicate register; as a source, also a constant
//   m, n        a 32-bit or 64-bit parameter
//   a, s        a global address; a shared one, which may have 32 bits
//   l, i        a label, a literal number
struct Opcode {
    std::string signature;
    Handler run = nullptr;
    Flow flow = Flow::next;
    int least_target = 0, least_version = 0;
};
using Opcodes = std::map<std::string, Opcode>;

// add_form gives an instruction one more list of operands, under its name and some spaces. The
// parser takes the first that fits.
inline void add_form(Opcodes &all, const std::string &name, const Opcode &opcode) {
    std::string key = name;
    while (all.contains(key)) key += ' ';
    all[key] = opcode;
}

enum Predicate : u32 { no = 0, yes = ~0u };

template <class T> constexpr char letter = std::is_same_v<T, Predicate> ? 'p' : sizeof(T) == 8 ? 'd' : sizeof(T) == 4 ? 'r' : 'h';

// A 16-bit register is the lower half of a 32-bit lane, whose upper half means nothing.
template <class T> using Stored = std::conditional_t<sizeof(T) == 2, u32, T>;

void add_arithmetic(Opcodes &), add_accesses(Opcodes &), add_tensor_cores(Opcodes &);

// Every operand is a row of the warp's register file. A 64-bit one takes two rows.
struct Instruction {
    Handler run = nullptr;
    Flow flow = Flow::next;
    bool guarded = false, negated = false; // of a branch, whose predicate is row[0]
    bool short_address = false;            // the shared address has 32 bits
    int line = 0;
    int number = 0; // a branch's destination, or the literal
    s32 offset[2] = {}; // of each address
    u32 row[20] = {};
    uint8_t destinations = 0, operands = 0; // how many rows are written, which come first, and how many are named
    const char *name = "";
};

// A Preset is a row that has its value before the kernel starts.
struct Preset {
    enum Kind { constant, parameter, thread_index, group_index, group_size, grid_size } kind;
    u64 value; // the constant, the parameter's number, or the axis
    bool wide;
    u32 row;
};

// Shared arrays lie far apart, so that an overrun of one cannot land in the next.
constexpr int shared_shift = 24;
constexpr u32 static_shared_limit = 48 << 10;

struct SharedArray {
    std::string name;
    u32 bytes, alignment;
    bool dynamic;
};

struct Kernel {
    std::string name;
    std::vector<int> parameter_bytes;
    std::vector<SharedArray> shared; // the i-th has the address (i + 1) << shared_shift
    std::vector<Preset> presets;
    std::vector<Instruction> code;
    u32 rows = 0, static_bytes = 0, max_threads = 1024;
    int target = 0;
    size_t module = 0; // a hash of its text
    bool corrupt = false;
};

// parse throws unless it knows all of text. Both limits are two digits, as in sm_86 and PTX 7.0.
std::vector<Kernel> parse(const std::string &text, int max_target, int max_version);
