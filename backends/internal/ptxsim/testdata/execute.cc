// Runs a launch: groups on a few host threads, a group's warps in turn from barrier to barrier,
// and within a warp the lanes with the lowest pc first, which makes divergent ones meet again.
#include <algorithm>
#include <atomic>
#include <climits>
#include <optional>
#include <thread>

#include "machine.h"

void Warp::fault(const Instruction &in, int lane, const std::string &what, int code) const {
    auto [x, y, z] = group->index;
    throw Failure{code, format("%s, PTX line %d, group (%u, %u, %u), thread %u: %s", group->launch->kernel->name.c_str(), in.line,
                               x, y, z, first_thread + lane, what.c_str())};
}

namespace {

Dimensions coordinates(u64 index, Dimensions size) {
    return {u32(index % size[0]), u32(index / size[0] % size[1]), u32(index / size[0] / size[1])};
}

// join adds lanes to the path at pc, and returns that.
auto join(std::vector<Warp::Path> &paths, int pc, Mask lanes) {
    auto path = std::ranges::find_if(paths, [&](auto &other) { return other.pc <= pc; });
    if (path == paths.end() || path->pc != pc) path = paths.insert(path, {pc, 0});
    path->lanes |= lanes;
    return path;
}

void activate(Warp &warp, Mask lanes) {
    if (warp.active == lanes) return;
    warp.active = lanes;
    EACH_LANE(lane) warp.active_row.lanes[lane] = -(lanes >> lane & 1);
}

// follow runs the active lanes until they part, wait, end, or reach or pass other lanes at meeting.
void follow(Warp &warp, const Instruction *code, int pc, int meeting) {
    while (pc < meeting) {
        const Instruction &in = code[pc];
        if (in.flow == Flow::next) {
            in.run(warp, in);
            pc++;
        } else if (in.flow == Flow::branch) {
            Mask taken = warp.active;
            if (in.guarded) {
                warp.need_defined(in, in.row[0], "a condition");
                taken &= in.negated ? ~warp.true_lanes(in.row[0]) : warp.true_lanes(in.row[0]);
            }
            if (taken && taken != warp.active) {
                join(warp.runnable, in.number, taken);
                join(warp.runnable, pc + 1, warp.active & ~taken);
                return;
            }
            pc = taken ? in.number : pc + 1;
        } else if (in.flow == Flow::exit) {
            return;
        } else {
            auto arrived = join(warp.waiting, pc, warp.active);
            if (in.flow == Flow::barrier || arrived->lanes != all_lanes) return;
            warp.waiting.erase(arrived);
            activate(warp, all_lanes);
            in.run(warp, in);
            pc++;
        }
    }
    join(warp.runnable, pc, warp.active);
}

void run_to_barrier(Warp &warp, const Instruction *code) {
    while (!warp.runnable.empty()) {
        auto [pc, lanes] = warp.runnable.back();
        warp.runnable.pop_back();
        activate(warp, lanes);
        follow(warp, code, pc, warp.runnable.empty() ? INT_MAX : warp.runnable.back().pc);
    }
    for (auto [pc, lanes] : warp.waiting) {
        if (code[pc].flow == Flow::whole_warp) warp.fault(code[pc], std::countr_zero(~lanes), "divergent mma, shfl or ldmatrix: this thread never arrives");
    }
}

// pass_barrier releases all threads, which must be at the same barrier. It is false if all have ended.
bool pass_barrier(Group &group, const Instruction *code) {
    auto first = std::ranges::find_if(group.warps, [](auto &warp) { return !warp.waiting.empty(); });
    if (first == group.warps.end()) return false;
    int pc = first->waiting[0].pc;
    for (Warp &warp : group.warps) {
        if (Mask absent = warp.present & ~join(warp.waiting, pc, 0)->lanes) {
            warp.fault(code[pc], std::countr_zero(absent), "divergent barrier: this thread never arrives");
        }
        warp.waiting.clear();
        warp.runnable.push_back({pc + 1, warp.present});
    }
    group.epoch += stamps_per_epoch;
    return true;
}

u64 preset_value(const Group &group, const Preset &preset, u32 thread) {
    const Launch &launch = *group.launch;
    switch (preset.kind) {
    case Preset::parameter: return launch.arguments[preset.value];
    case Preset::thread_index: return coordinates(thread, launch.group)[preset.value];
    case Preset::group_index: return group.index[preset.value];
    case Preset::group_size: return launch.group[preset.value];
    case Preset::grid_size: return launch.grid[preset.value];
    default: return preset.value;
    }
}

void fill(Warp &warp, const Preset &preset) {
    u64 value = preset_value(*warp.group, preset, 0);
    if (preset.wide) std::fill_n(warp.lanes<u64>(preset.row), warp_size, value);
    else if (preset.kind != Preset::thread_index) std::fill_n(warp.lanes<u32>(preset.row), warp_size, value);
    else EACH_LANE(lane) warp.lanes<u32>(preset.row)[lane] = preset_value(*warp.group, preset, warp.first_thread + lane);
}

// prepare does what all groups of a launch have in common.
void prepare(Group &group) {
    const Launch &launch = *group.launch;
    u32 halves = 0, first_thread = 0;
    group.extents.clear();
    for (const SharedArray &array : launch.kernel->shared) {
        u32 bytes = array.dynamic ? launch.dynamic_bytes : array.bytes;
        group.extents.push_back({halves, bytes, array.alignment});
        halves += bytes / 2;
    }
    if (group.shared.size() < halves) {
        group.shared.resize(halves);
        group.last_write.resize(halves, never);
        group.last_read.resize(halves, never);
    }
    group.warps.resize((launch.threads() + warp_size - 1) / warp_size);
    for (Warp &warp : group.warps) {
        warp.group = &group;
        warp.first_thread = first_thread;
        warp.present = all_lanes >> (warp_size - std::min<u32>(warp_size, launch.threads() - first_thread));
        if (warp.rows.size() < launch.kernel->rows) warp.rows.resize(launch.kernel->rows);
        for (const Preset &preset : launch.kernel->presets) fill(warp, preset);
        first_thread += warp_size;
    }
}

void run_group(Group &group) {
    const Kernel &kernel = *group.launch->kernel;
    // Stamps go on growing from group to group, which saves clearing them. A group that ended with
    // copies in flight has left stamps that never age.
    if (group.epoch > INT_MAX || group.copies_in_flight) {
        std::ranges::fill(group.last_write, never);
        std::ranges::fill(group.last_read, never);
        group.epoch = group.copies_in_flight = 0;
    }
    group.first_epoch = group.epoch += stamps_per_epoch;
    for (Warp &warp : group.warps) {
        warp.defined.assign(kernel.rows, 0);
        for (const Preset &preset : kernel.presets) {
            if (preset.kind == Preset::group_index) fill(warp, preset);
            warp.defined[preset.row] = all_lanes;
        }
        warp.runnable = {{0, warp.present}};
        warp.waiting.clear();
        EACH_LANE(lane) {
            warp.copies[lane].clear();
            warp.committed[lane] = 0;
        }
    }
    do {
        for (Warp &warp : group.warps) run_to_barrier(warp, kernel.code.data());
    } while (pass_barrier(group, kernel.code.data()));
}

} // namespace

Work execute(const Launch &launch, const Allocations &allocations, CountsByLine *counts) {
    constexpr u64 max_workers = 4;
    static Group groups[max_workers]; // kept for their memory
    u64 total = u64(launch.grid[0]) * launch.grid[1] * launch.grid[2];
    u64 workers = counts ? 1 : std::min<u64>({max_workers, total, std::max(1u, std::thread::hardware_concurrency())});

    std::atomic<u64> next = 0;
    std::optional<Failure> faults[max_workers];
    auto work = [&](u64 worker) {
        Group &group = groups[worker];
        group.launch = &launch;
        group.allocations = &allocations;
        group.counts = counts;
        group.work = {};
        prepare(group);
        try {
            for (u64 index; (index = next++) < total;) {
                group.index = coordinates(index, launch.grid);
                run_group(group);
            }
        } catch (const Failure &fault) {
            faults[worker] = fault;
            next = total;
        }
    };
    std::vector<std::thread> others;
    for (u64 worker = 1; worker < workers; worker++) others.emplace_back(work, worker);
    work(0);
    for (auto &other : others) other.join();
    for (auto &fault : faults) {
        if (fault) throw *fault;
    }
    Work sum;
    for (u64 worker = 0; worker < workers; worker++) sum.add(groups[worker].work);
    return sum;
}
