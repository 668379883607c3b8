// Counts bank conflicts and uncoalesced accesses, by the textbook model of a card's memory.
#include <algorithm>
#include <cstdio>

#include "machine.h"

namespace {

using Units = std::array<u64, warp_size>;

// distinct lists the different units of the given size that lanes address, and returns how many.
int distinct(const u64 *addresses, Mask lanes, int bytes, Units &units) {
    auto end = units.begin();
    EACH_OF(lane, lanes) *end++ = addresses[lane] / bytes;
    std::sort(units.begin(), end);
    return std::unique(units.begin(), end) - units.begin();
}

// The line with the most of something, or 0 if none has any.
int worst_line(const CountsByLine &lines, u64 Counts::*field) {
    auto worst = std::ranges::max_element(lines, {}, [&](auto &line) { return line.second.*field; });
    return worst != lines.end() && worst->second.*field ? worst->first : 0;
}

} // namespace

void Counts::add(const Counts &more) {
    for (auto field : {&Counts::shared, &Counts::conflicts, &Counts::global, &Counts::uncoalesced, &Counts::sectors, &Counts::least}) {
        this->*field += more.*field;
    }
}

// The 32 banks serve 32 / words lanes at a time, in a pass for each different word of one bank.
void Counts::count_shared(const u64 *addresses, Mask lanes, int bytes) {
    shared++;
    int words = (bytes + 3) / 4;
    int together = warp_size / words;
    for (int first = 0; first < warp_size; first += together) {
        Units units;
        int count = distinct(addresses, lanes & all_lanes >> (warp_size - together) << first, 4 * words, units);
        int in_bank[warp_size] = {}, passes = 1;
        for (int i = 0; i < count; i++) passes = std::max(passes, ++in_bank[units[i] % together]);
        conflicts += passes - 1;
    }
}

// A request is uncoalesced if it touches more than twice the sectors that its bytes would fill.
void Counts::count_global(const u64 *addresses, Mask lanes, int bytes) {
    Units units;
    int touched = distinct(addresses, lanes, 32, units), filled = (distinct(addresses, lanes, bytes, units) * bytes + 31) / 32;
    global++;
    sectors += touched;
    least += filled;
    uncoalesced += touched > 2 * filled;
}

void report(const char *path, const Kernel &kernel, const CountsByLine &counts) {
    static std::map<std::string, CountsByLine> kernels;
    for (auto &[line, more] : counts) kernels[kernel.name][line].add(more);

    FILE *file = fopen(path, "w");
    if (!file) throw Failure{CUDA_ERROR_OPERATING_SYSTEM, format("cannot write %s", path)};
    fprintf(file, "%-20s %10s %10s %10s %10s %11s %10s %10s %13s\n", "kernel", "shared", "conflicts", "worst_line", "global",
            "uncoalesced", "worst_line", "sectors", "least_sectors");
    for (auto &[name, lines] : kernels) {
        Counts sum;
        for (auto &line : lines) sum.add(line.second);
        fprintf(file, "%-20s %10lu %10lu %10d %10lu %11lu %10d %10lu %13lu\n", name.c_str(), sum.shared, sum.conflicts,
                worst_line(lines, &Counts::conflicts), sum.global, sum.uncoalesced, worst_line(lines, &Counts::uncoalesced),
                sum.sectors, sum.least);
    }
    fclose(file);
}
