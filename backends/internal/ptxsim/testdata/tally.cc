// Tallies a launch's work without computing its results. Every thread of every group takes its own
// branches, but runs only the instructions that those depend on. Nothing is stored to global memory,
// so a branch on an earlier kernel's result sees what was there before, or zeros.
#include <algorithm>
#include <cstdio>
#include <string_view>
#include <utility>

#include "machine.h"

namespace {

bool is(const Instruction &in, const char *stem) { return std::string_view(in.name).starts_with(stem); }
bool is_copy(const Instruction &in) { return is(in, "cp.async.ca") || is(in, "cp.async.cg"); }
bool is_sized_copy(const Instruction &in) { return is_copy(in) && in.operands == 3; }

// The bytes that a lane moves, for a name such as ld.global.v4.f32.
int bytes_moved(const char *name) {
    const char *vector = strstr(name, ".v");
    return (vector ? atoi(vector + 2) : 1) * atoi(strrchr(name, '.') + 2) / 8;
}

// What one lane does in an instruction, but for a sized copy, which only its operand tells.
Work work_of(const Instruction &in) {
    Work work;
    if (is(in, "ld.global")) work.read = bytes_moved(in.name);
    if (is(in, "st.global")) work.written = bytes_moved(in.name);
    if (is_copy(in) && !is_sized_copy(in)) work.read = in.number;
    if (is(in, "fma.")) work.multiply_adds = 1;
    if (int m, n, k; sscanf(in.name, "mma.sync.aligned.m%dn%dk%d", &m, &n, &k) == 3) {
        work.multiply_adds = (m == 8 ? 4 : 1) * m * n * k / warp_size; // m8n8k4 is four matmuls
    }
    return work;
}

// The operands of this one are the literals of a Work for each lane.
void add_work(Warp &warp, const Instruction &in) {
    u64 lanes = std::popcount(warp.active);
    warp.group->work.add({lanes * in.row[0], lanes * in.row[1], lanes * in.row[2]});
}

void add_copy_size(Warp &warp, const Instruction &in) {
    u32 bytes = 0;
    EACH_LANE(lane) bytes += warp.lanes<u32>(in.row[2])[lane] & warp.active_row.lanes[lane];
    warp.group->work.read += bytes;
}

// needed_code marks the branches and all that they, or a copy's size, may depend on.
std::vector<bool> needed_code(const Kernel &kernel) {
    std::vector<bool> needed(kernel.code.size()), rows(kernel.rows);
    for (const Instruction &in : kernel.code) {
        if (in.guarded) rows[in.row[0]] = true;
        if (is_sized_copy(in)) rows[in.row[2]] = true;
    }
    bool reads_shared = false;
    for (bool grew = true; std::exchange(grew, false);) {
        for (size_t pc = kernel.code.size(); pc-- > 0;) {
            const Instruction &in = kernel.code[pc];
            bool control = in.flow == Flow::branch || in.flow == Flow::exit;
            bool fills_shared = is(in, "st.shared") || is(in, "cp.async") || in.flow == Flow::barrier;
            bool wanted = std::any_of(in.row, in.row + in.destinations, [&](u32 row) { return bool(rows[row]); });
            if (needed[pc] || !(control || wanted || (fills_shared && reads_shared))) continue;
            needed[pc] = grew = true;
            for (int i = in.destinations; i < in.operands; i++) rows[in.row[i]] = true;
            reads_shared |= is(in, "ld.shared") || is(in, "ldmatrix");
        }
    }
    return needed;
}

// outline keeps the needed code, and adds the work of each stretch without branches at its end.
Kernel outline(const Kernel &kernel) {
    std::vector<bool> needed = needed_code(kernel), is_target(kernel.code.size());
    for (const Instruction &in : kernel.code) {
        if (in.flow == Flow::branch) is_target[in.number] = true;
    }
    Kernel result = kernel;
    result.code.clear();
    std::vector<int> new_pc;
    Work pending;
    for (size_t pc = 0; pc < kernel.code.size(); pc++) {
        const Instruction &in = kernel.code[pc];
        if ((is_target[pc] || in.flow == Flow::branch || in.flow == Flow::exit) && pending != Work{}) {
            result.code.push_back({.run = add_work, .row = {u32(pending.read), u32(pending.written), u32(pending.multiply_adds)}});
            pending = {};
        }
        new_pc.push_back(result.code.size());
        pending.add(work_of(in));
        if (is_sized_copy(in)) result.code.emplace_back(in).run = add_copy_size;
        if (needed[pc]) result.code.push_back(in);
    }
    for (Instruction &in : result.code) {
        if (in.flow == Flow::branch) in.number = new_pc[in.number];
    }
    return result;
}

} // namespace

Work tally(Launch launch, Allocations &allocations) {
    static std::map<std::shared_ptr<const Kernel>, std::shared_ptr<const Kernel>> outlines;
    auto &kernel = outlines[launch.kernel];
    if (!kernel) kernel = std::make_shared<Kernel>(outline(*launch.kernel));
    launch.kernel = kernel;
    for (Allocation &allocation : allocations) {
        if (allocation.data && !std::exchange(allocation.tallied, true)) memset(allocation.written, 1, (allocation.bytes + 1) / 2);
    }
    return execute(launch, allocations, nullptr);
}
