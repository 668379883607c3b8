// The state of a running kernel. A warp's 32 lanes run each instruction together, under a mask.
#pragma once

#include <cuda.h>

#include <deque>

#include "program.h"

constexpr int warp_size = 32;
using Mask = u32; // a bit for each lane
constexpr Mask all_lanes = ~0u;

// These loops over all lanes are for the compiler to vectorise; the others visit only some.
#define EACH_LANE(lane) for (int lane = 0; lane < warp_size; lane++)
#define EACH_OF(lane, mask) for (Mask left = mask, lane; left && (lane = std::countr_zero(left), true); left &= left - 1)

// Allocations lie far apart, and no address is used twice: the i-th starts at (i + 1) << global_shift.
constexpr int global_shift = 40;

struct Allocation {
    u64 bytes = 0;
    char *data = nullptr;       // null once freed
    uint8_t *written = nullptr; // for each half word
    bool tallied = false;       // and so taken as written
};
using Allocations = std::vector<Allocation>;

using Dimensions = std::array<u32, 3>;

struct Launch {
    std::shared_ptr<const Kernel> kernel;
    Dimensions grid, group;
    u32 dynamic_bytes;
    std::vector<u64> arguments;

    u32 threads() const { return group[0] * group[1] * group[2]; }
};

// Counts are of requests, each of which is one instruction of one warp.
struct Counts {
    u64 shared = 0, conflicts = 0;                          // conflicts are passes beyond the least
    u64 global = 0, uncoalesced = 0, sectors = 0, least = 0; // sectors have 32 bytes

    void add(const Counts &);
    void count_shared(const u64 *addresses, Mask lanes, int bytes);
    void count_global(const u64 *addresses, Mask lanes, int bytes);
};
using CountsByLine = std::map<int, Counts>;

// Work is bytes that threads ask of global memory, whatever a cache would hold, and the
// multiply-adds of fma and mma.
struct Work {
    u64 read = 0, written = 0, multiply_adds = 0;

    void add(const Work &more) {
        read += more.read;
        written += more.written;
        multiply_adds += more.multiply_adds;
    }
    bool operator==(const Work &) const = default;
};

// A stamp says which thread touched a half word of shared memory, and between which barriers.
// Stamps grow with time, so all those below Group::epoch are safely in the past.
constexpr u32 stamps_per_epoch = 2048, several_threads = 1024, never = 0, in_flight = ~0u;

struct alignas(128) Row {
    u32 lanes[warp_size];
};

struct Group;

struct Warp {
    Group *group;
    u32 first_thread;
    Mask present, active;
    Row active_row; // active, as a Predicate for each lane
    std::vector<Row> rows;
    // The lanes of each row that have a value. Compilers move and compute with undefined values
    // freely, so that is an error only once it reaches an address, a store or a branch.
    std::vector<Mask> defined;

    struct Path {
        int pc;
        Mask lanes;
    };
    std::vector<Path> runnable, waiting; // each by falling pc

    struct Copy {
        u32 half, halves, batch;
    };
    std::deque<Copy> copies[warp_size]; // asynchronous, and not yet waited for
    u32 committed[warp_size];           // batches of copies

    template <class T> T *lanes(u32 row) { return reinterpret_cast<T *>(&rows[row]); }

    // set writes the active lanes of a row, of which those in known have a value.
    template <class T> void set(u32 row, const T *values, Mask known) {
        T *__restrict to = lanes<T>(row);
        const u32 *__restrict chosen = active_row.lanes;
        if (active == all_lanes) memcpy(to, values, warp_size * sizeof(T));
        else EACH_LANE(lane) to[lane] = chosen[lane] ? values[lane] : to[lane];
        defined[row] = (defined[row] & ~active) | (known & active);
    }

    Mask true_lanes(u32 row) {
        Mask mask = 0;
        const u32 *predicate = lanes<u32>(row);
        EACH_LANE(lane) mask |= predicate[lane] & 1u << lane;
        return mask;
    }

    void need_defined(const Instruction &in, u32 row, const char *use, Mask unused = 0) const {
        if (Mask lacking = active & ~unused & ~defined[row]) {
            fault(in, std::countr_zero(lacking), format("uninitialised register used as %s", use));
        }
    }

    [[noreturn]] void fault(const Instruction &, int lane, const std::string &what, int code = CUDA_ERROR_LAUNCH_FAILED) const;
};

struct Group {
    const Launch *launch;
    const Allocations *allocations;
    CountsByLine *counts; // null unless a report is wanted
    Work work;            // stays zero except in a tally
    Dimensions index;
    std::vector<Warp> warps;

    struct Extent {
        u32 first_half, bytes, alignment;
    };
    std::vector<Extent> extents;            // of each SharedArray
    std::vector<u16> shared;                // by half words
    std::vector<u32> last_write, last_read; // a stamp for each of those
    u32 first_epoch, epoch = 0;             // stamps below the first are earlier groups'
    u32 copies_in_flight = 0;
};

// execute runs a launch to its end, or throws its first fault. Only one may run at a time.
Work execute(const Launch &, const Allocations &, CountsByLine *counts);

// tally finds a launch's work in a small part of the time, and computes none of its results.
Work tally(Launch, Allocations &);

// report adds a launch's counts to its kernel's, and rewrites the file of all.
void report(const char *path, const Kernel &, const CountsByLine &);
