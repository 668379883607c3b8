// Loads, stores and asynchronous copies, of B bytes for each lane, with all their checks.
// Lanes of one warp race like any other threads: only a barrier orders two threads' accesses.
#include <algorithm>

#include "machine.h"

namespace {

// Request is one instruction's addresses in one state space. Its methods return a lane's bytes.
template <int B> struct Request {
    Warp &warp;
    Group &group;
    const Instruction &in;
    u64 addresses[warp_size];

    Request(Warp &warp, const Instruction &in, u32 row, s64 offset, bool is_short) : warp(warp), group(*warp.group), in(in) {
        if (is_short) EACH_LANE(lane) addresses[lane] = warp.lanes<u32>(row)[lane] + u32(offset);
        else EACH_LANE(lane) addresses[lane] = warp.lanes<u64>(row)[lane] + offset;
    }

    void need_aligned(int lane, bool base_is = true) const {
        if (addresses[lane] % B == 0 && base_is) return;
        warp.fault(in, lane, format("misaligned access of %d bytes at %#lx", B, addresses[lane]), CUDA_ERROR_MISALIGNED_ADDRESS);
    }

    [[noreturn, gnu::cold]] void overrun(int lane, const char *space, int shift, u64 size) const {
        u64 offset = addresses[lane] % (u64(1) << shift);
        std::string where = size ? format("offset %lu of %lu bytes", offset, size) : format("nothing is at %#lx", addresses[lane]);
        warp.fault(in, lane, format("overrun of %s memory: %s", space, where.c_str()), CUDA_ERROR_ILLEGAL_ADDRESS);
    }
};

template <int B> struct Global : Request<B> {
    using Request<B>::warp, Request<B>::group, Request<B>::in, Request<B>::addresses;

    Global(Warp &warp, const Instruction &in, u32 row, s64 offset) : Request<B>(warp, in, row, offset, false) {
        warp.need_defined(in, row, "an address");
    }

    void count(Mask lanes) const {
        if (group.counts && lanes) (*group.counts)[in.line].count_global(addresses, lanes, B);
    }

    std::pair<char *, uint8_t *> locate(int lane, int bytes) const {
        u64 number = (addresses[lane] >> global_shift) - 1, offset = addresses[lane] % (u64(1) << global_shift);
        const Allocations &all = *group.allocations;
        u64 size = number < all.size() ? all[number].bytes : 0;
        if (offset + bytes > size) this->overrun(lane, "global", global_shift, size);
        this->need_aligned(lane);
        return {all[number].data + offset, all[number].written + offset / 2};
    }

    const void *read(int lane, int bytes = B) const {
        auto [values, written] = locate(lane, bytes);
        if (memcmp(written, "\1\1\1\1\1\1\1\1", (bytes + 1) / 2) != 0) {
            warp.fault(in, lane, format("uninitialised global memory read at %#lx", addresses[lane]));
        }
        return values;
    }

    void *write(int lane) const {
        auto [values, written] = locate(lane, B);
        memset(written, 1, B / 2);
        return values;
    }
};

template <int B> struct Shared : Request<B> {
    using Request<B>::warp, Request<B>::group, Request<B>::in, Request<B>::addresses;
    static constexpr int halves = B / 2;
    typedef u32 Stamps __attribute__((vector_size(4 * halves), aligned(4)));

    // Copies of the group's, which the compiler can keep in registers.
    const u32 first_epoch = group.first_epoch, epoch = group.epoch, first_stamp = epoch + this->warp.first_thread;
    u16 *const values = group.shared.data();
    u32 *const last_write = group.last_write.data(), *const last_read = group.last_read.data();
    const Group::Extent *const extents = group.extents.data();
    const u64 extent_count = group.extents.size();

    // unused is the lanes whose addresses do not matter.
    Shared(Warp &warp, const Instruction &in, u32 row, s64 offset, Mask unused = 0) : Request<B>(warp, in, row, offset, in.short_address) {
        warp.need_defined(in, row, "an address", unused);
    }

    void count(Mask lanes) const {
        if (group.counts) (*group.counts)[in.line].count_shared(addresses, lanes, B);
    }

    u32 locate(int lane) const {
        u64 number = (addresses[lane] >> shared_shift) - 1, offset = addresses[lane] % (1 << shared_shift);
        u32 size = number < extent_count ? extents[number].bytes : 0;
        if (offset + B > size) this->overrun(lane, "shared", shared_shift, size);
        this->need_aligned(lane, extents[number].alignment >= B);
        return extents[number].first_half + offset / 2;
    }

    static Stamps &at(u32 *stamps) { return *reinterpret_cast<Stamps *>(stamps); }
    static bool any(auto tests) {
        constexpr decltype(tests) none = {};
        return memcmp(&tests, &none, sizeof none) != 0;
    }

    // Which of some stamps are another thread's since the last barrier, or a copy's in flight.
    auto foreign(Stamps stamps, u32 own) const { return (stamps >= epoch) & (stamps != own); }

    [[noreturn, gnu::cold]] void refuse(int lane, u32 own, u32 first, bool writes) const {
        std::string what = "uninitialised shared memory read";
        auto blame = [&](u32 stamp, const char *did) {
            if (stamp < epoch || stamp == own) return;
            std::string who = stamp == epoch + several_threads ? "other threads" : format("thread %u", stamp - epoch);
            what = stamp == in_flight ? "race in shared memory with a cp.async that has not been waited for"
                                      : format("race in shared memory: %s %s it since the last barrier", who.c_str(), did);
        };
        for (u32 half = first; half < first + halves; half++) {
            if (writes) blame(last_read[half], "read");
            blame(last_write[half], "wrote");
        }
        warp.fault(in, lane, format("%s, at offset %lu", what.c_str(), addresses[lane] % (1 << shared_shift)));
    }

    const u16 *read(int lane) const { return read_as(lane, first_stamp + lane); }

    // read_for_warp reads what one lane addresses and others receive, so even that lane's own write races.
    const u16 *read_for_warp(int lane) const { return read_as(lane, epoch + several_threads); }

    const u16 *read_as(int lane, u32 own) const {
        u32 half = locate(lane);
        Stamps written = at(last_write + half), mine = Stamps{} + own, several = Stamps{} + (epoch + several_threads);
        if (any(foreign(written, own) | (written < first_epoch))) refuse(lane, own, half, false);
        at(last_read + half) = foreign(at(last_read + half), own) ? several : mine;
        return values + half;
    }

    u16 *write(int lane, bool asynchronous = false) const {
        u32 half = locate(lane), own = first_stamp + lane;
        if (any(foreign(at(last_write + half), own) | foreign(at(last_read + half), own))) refuse(lane, own, half, true);
        at(last_write + half) = Stamps{} + (asynchronous ? in_flight : own);
        return values + half;
    }
};

// load and store move N values of type T for each lane. A register of type R may be wider.
template <template <int> class Space, class T, int N, class R> [[gnu::flatten]] void load(Warp &warp, const Instruction &in) {
    const Space<N * sizeof(T)> request(warp, in, in.row[N], in.offset[0]);
    T by_lane[warp_size][N] = {};
    R by_register[N][warp_size];
    EACH_OF(lane, warp.active) memcpy(by_lane[lane], request.read(lane), N * sizeof(T));
    EACH_LANE(lane) {
#pragma GCC unroll 4
        for (int i = 0; i < N; i++) by_register[i][lane] = by_lane[lane][i];
    }
    for (int i = 0; i < N; i++) warp.set(in.row[i], by_register[i], all_lanes);
    request.count(warp.active);
}

template <template <int> class Space, class T, int N, class R> [[gnu::flatten]] void store(Warp &warp, const Instruction &in) {
    const Space<N * sizeof(T)> request(warp, in, in.row[0], in.offset[0]);
    const R *sources[N];
    for (int i = 0; i < N; i++) {
        warp.need_defined(in, in.row[i + 1], "a value to store");
        sources[i] = warp.lanes<R>(in.row[i + 1]);
    }
    EACH_OF(lane, warp.active) {
        T *to = reinterpret_cast<T *>(request.write(lane));
        for (int i = 0; i < N; i++) to[i] = sources[i][lane];
    }
    request.count(warp.active);
}

template <int N> void store_global_floats(Warp &warp, const Instruction &in) {
    store<Global, u32, N, u32>(warp, in);
    if (!warp.group->launch->kernel->corrupt) return;
    const Global<4 * N> request(warp, in, in.row[0], in.offset[0]);
    EACH_OF(lane, warp.active) *static_cast<float *>(request.write(lane)) += 0.5f;
}

// ldmatrix, from the manual's section of that name. Lanes 8 m to 8 m + 7 address the rows of matrix m,
// of eight half words each. Lane l gets elements 2 (l % 4) and the next of row l / 4, or of that column.
template <int N, bool transposed> [[gnu::flatten]] void load_matrices(Warp &warp, const Instruction &in) {
    constexpr Mask addressing = all_lanes >> (warp_size - 8 * N);
    Mask unused = warp.group->launch->kernel->target <= 75 ? 0 : ~addressing; // up to sm_75, every address must be valid
    const Shared<16> request(warp, in, in.row[N], in.offset[0], unused);
    EACH_OF(lane, ~addressing & ~unused) request.locate(lane);
    for (int m = 0; m < N; m++) {
        u16 matrix[8][8];
        for (int row = 0; row < 8; row++) memcpy(matrix[row], request.read_for_warp(8 * m + row), sizeof matrix[row]);
        auto element = [&](int lane, int i) -> u32 { return transposed ? matrix[lane % 4 * 2 + i][lane / 4] : matrix[lane / 4][lane % 4 * 2 + i]; };
        u32 fragments[warp_size];
#pragma GCC unroll 32
        EACH_LANE(lane) fragments[lane] = element(lane, 1) << 16 | element(lane, 0);
        warp.set(in.row[m], fragments, all_lanes);
    }
    request.count(addressing);
}

// The data moves at once, but no thread may touch it until its copier has waited. If sized, an
// operand says how many bytes to read, and zeros follow them.
template <int B> [[gnu::flatten]] void start_copy(Warp &warp, const Instruction &in, bool sized) {
    const Shared<B> to(warp, in, in.row[0], in.offset[0]);
    const Global<B> from(warp, in, in.row[1], in.offset[1]);
    if (sized) warp.need_defined(in, in.row[2], "a copy's size");
    Mask reading = 0;
    EACH_OF(lane, warp.active) {
        u32 bytes = sized ? warp.lanes<u32>(in.row[2])[lane] : B;
        u16 *halves = to.write(lane, true);
        warp.group->copies_in_flight++;
        if (bytes > B) warp.fault(in, lane, format("cp.async of %d bytes with a source of %u", B, bytes));
        from.need_aligned(lane);
        if (bytes == B) {
            memcpy(halves, from.read(lane), B);
        } else {
            memset(halves, 0, B);
            if (bytes) memcpy(halves, from.read(lane, bytes), bytes);
        }
        reading |= Mask(bytes > 0) << lane;
        warp.copies[lane].push_back({u32(halves - to.values), B / 2, warp.committed[lane]});
    }
    to.count(warp.active);
    from.count(reading);
}

template <int least_bytes, bool sized> void copy_async(Warp &warp, const Instruction &in) {
    if (in.number == 16) start_copy<16>(warp, in, sized);
    else if (in.number == 8 && least_bytes <= 8) start_copy<8>(warp, in, sized);
    else if (in.number == 4 && least_bytes <= 4) start_copy<4>(warp, in, sized);
    else warp.fault(in, std::countr_zero(warp.active), "cp.async must copy 16 bytes, or with .ca 4 or 8", CUDA_ERROR_ILLEGAL_INSTRUCTION);
}

void commit_copies(Warp &warp, const Instruction &) { EACH_OF(lane, warp.active) warp.committed[lane]++; }

// Finishes all but the latest in.number committed batches. A finished copy counts as a write that
// its thread makes now, so other threads still need a barrier.
void await_copies(Warp &warp, const Instruction &in) {
    Group &group = *warp.group;
    EACH_OF(lane, warp.active) {
        auto &copies = warp.copies[lane];
        for (; !copies.empty() && copies.front().batch + in.number < warp.committed[lane]; copies.pop_front()) {
            std::fill_n(&group.last_write[copies.front().half], copies.front().halves, group.epoch + warp.first_thread + lane);
            group.copies_in_flight--;
        }
    }
}

void await_all_copies(Warp &warp, const Instruction &in) {
    commit_copies(warp, in);
    await_copies(warp, in);
}

// shfl.sync.idx, from the manual's section on shfl.sync. The third operand holds a mask of the bits that a lane
// keeps of its own number, and the last lane that it may read.
void shuffle(Warp &warp, const Instruction &in) {
    for (int i = 1; i < 5; i++) warp.need_defined(in, in.row[i], "an operand of shfl");
    u32 values[warp_size];
    EACH_LANE(lane) {
        u32 limits = warp.lanes<u32>(in.row[3])[lane], kept = limits >> 8 & 31, first = lane & kept;
        u32 source = first | (warp.lanes<u32>(in.row[2])[lane] & 31 & ~kept), last = first | (limits & 31 & ~kept);
        if (warp.lanes<u32>(in.row[4])[lane] != all_lanes) warp.fault(in, lane, "only shfl by a whole warp is simulated");
        values[lane] = warp.lanes<u32>(in.row[1])[source <= last ? source : lane];
    }
    warp.set(in.row[0], values, all_lanes);
}

// add_moves adds the loads and stores of one type, as in ".v2.u16", with registers of type R.
template <class T, int N, class R> void add_moves(Opcodes &all, const std::string &type) {
    auto list = [](char letter) { return N == 1 ? std::string(1, letter) : '{' + std::string(N, letter) + '}'; };
    std::string to = list(toupper(letter<R>)), from = list(letter<R>), suffix = (N == 1 ? "." : format(".v%d.", N)) + type;
    using Unsigned = std::make_unsigned_t<T>;
    for (std::string stem : {"ld.global", "ld.global.nc"}) add_form(all, stem + suffix, {to + 'a', load<Global, T, N, Stored<R>>});
    add_form(all, "ld.shared" + suffix, {to + 's', load<Shared, T, N, Stored<R>>});
    add_form(all, "st.global" + suffix, {'a' + from, store<Global, Unsigned, N, Stored<R>>});
    add_form(all, "st.shared" + suffix, {'s' + from, store<Shared, Unsigned, N, Stored<R>>});
}

template <int N> void add_width(Opcodes &all) {
    for (std::string type : {"b16", "u16", "s16"}) add_moves<u16, N, u16>(all, type);
    for (std::string type : {"b16", "u16"}) add_moves<u16, N, u32>(all, type);
    for (std::string type : {"b32", "u32", "s32", "f32"}) add_moves<u32, N, u32>(all, type);
    if constexpr (N < 4) {
        for (std::string type : {"b64", "u64", "s64"}) add_moves<u64, N, u64>(all, type);
    }
    all[N == 1 ? "st.global.f32" : format("st.global.v%d.f32", N)].run = store_global_floats<N>;

    std::string stem = format("ldmatrix.sync.aligned.m8n8.x%d", N), operands = '{' + std::string(N, 'R') + "}s";
    all[stem + ".shared.b16"] = {operands, load_matrices<N, false>, Flow::whole_warp, 75, 65};
    all[stem + ".trans.shared.b16"] = {operands, load_matrices<N, true>, Flow::whole_warp, 75, 65};
}

template <int least_bytes> void add_copy(Opcodes &all, const std::string &name) {
    add_form(all, name, {"sai", copy_async<least_bytes, false>, Flow::next, 80, 70});
    add_form(all, name, {"sair", copy_async<least_bytes, true>, Flow::next, 80, 70});
}

} // namespace

void add_accesses(Opcodes &all) {
    add_width<1>(all);
    add_width<2>(all);
    add_width<4>(all);
    add_moves<s16, 1, u32>(all, "s16");
    add_moves<u32, 1, u64>(all, "u32");
    add_moves<s32, 1, u64>(all, "s32");
    add_copy<4>(all, "cp.async.ca.shared.global");
    add_copy<16>(all, "cp.async.cg.shared.global");
    all["cp.async.commit_group"] = {"", commit_copies, Flow::next, 80, 70};
    all["cp.async.wait_group"] = {"i", await_copies, Flow::next, 80, 70};
    all["cp.async.wait_all"] = {"", await_all_copies, Flow::next, 80, 70};
    all["shfl.sync.idx.b32"] = {"Rrrrr", shuffle, Flow::whole_warp, 30, 60};
}
