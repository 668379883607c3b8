// What all entry points share, and those for start-up, devices and contexts.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "driver.h"

namespace {

const Card cards[] = {
    {"Simulated sm_61 (limits of a GTX 1080)", 61, 20, 48 << 10, u64(8) << 30, 2 << 20},
    {"Simulated sm_70 (limits of a V100)", 70, 80, 96 << 10, u64(16) << 30, 6 << 20},
    {"Simulated sm_75 (limits of a T4)", 75, 40, 64 << 10, u64(16) << 30, 4 << 20},
    {"Simulated sm_86 (limits of an RTX 3060)", 86, 28, 99 << 10, u64(12) << 30, 3 << 20},
    {"Simulated sm_90 (limits of an H100)", 90, 132, 227 << 10, u64(80) << 30, 50 << 20},
};

std::mutex driver_lock;
std::deque<CUctx_st> contexts; // one for each visible device, once cuInit has succeeded
thread_local CUctx_st *current;

std::vector<std::string> split(const char *text, char separator) {
    std::vector<std::string> parts;
    while (text && *text) {
        const char *end = strchrnul(text, separator);
        parts.emplace_back(text, end);
        text = *end ? end + 1 : end;
    }
    return parts;
}

std::vector<const Card *> visible_cards() {
    std::vector<const Card *> installed, visible;
    for (auto &name : split(setting("PTXSIM_DEVICES"), ',')) {
        auto card = std::ranges::find(cards, name, [](auto &c) { return format("sm_%d", c.capability); });
        if (card == std::end(cards)) throw Failure{CUDA_ERROR_INVALID_DEVICE, "PTXSIM_DEVICES has the unknown " + name};
        installed.push_back(card);
    }
    const char *chosen = getenv("CUDA_VISIBLE_DEVICES");
    if (!chosen) return installed;
    // As with the driver, the list ends at its first invalid entry, and may not repeat one.
    for (auto &word : split(chosen, ',')) {
        size_t index = atoi(word.c_str());
        if (!isdigit(word[0]) || index >= installed.size()) break;
        require(installed[index], CUDA_ERROR_INVALID_DEVICE);
        visible.push_back(std::exchange(installed[index], nullptr));
    }
    return visible;
}

CUctx_st &primary(CUdevice device) {
    require(size_t(device) < contexts.size(), CUDA_ERROR_INVALID_DEVICE);
    return contexts[device];
}

void fail_if_asked(const std::string &function) {
    static int calls;
    auto parts = split(setting("PTXSIM_FAIL"), ':');
    if (parts.size() < 2 || (parts[0] != function && parts[0] + "_v2" != function)) return;
    if (++calls >= (parts.size() > 2 ? atoi(parts[2].c_str()) : 1)) throw Failure{atoi(parts[1].c_str())};
}

// The process that has locked the file has the card, until it ends.
void take_card() {
    static int file = open(setting("PTXSIM_EXCLUSIVE"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    require(flock(file, LOCK_EX | LOCK_NB) == 0, CUDA_ERROR_DEVICE_UNAVAILABLE);
}

int attribute(const Card &card, CUdevice_attribute which) {
    switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return card.capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return card.capability % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return card.units;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return card.cache;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return card.shared_opt_in;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return static_shared_limit;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return 65535;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK: return 65536;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return warp_size;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
    case CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT: return 0;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE: return setting("PTXSIM_EXCLUSIVE") ? CU_COMPUTEMODE_EXCLUSIVE_PROCESS : CU_COMPUTEMODE_DEFAULT;
    default: throw Failure{CUDA_ERROR_INVALID_VALUE, format("device attribute %d is not simulated", which)};
    }
}

} // namespace

const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : nullptr;
}

int driver_version() { return setting("PTXSIM_DRIVER") ? atoi(setting("PTXSIM_DRIVER")) : 12090; }

bool append_line(const char *variable, const std::string &line) {
    FILE *file = setting(variable) ? fopen(setting(variable), "a") : nullptr;
    if (!file) return false;
    fprintf(file, "%s\n", line.c_str());
    return fclose(file) == 0;
}

bool tallying() {
    struct stat gate;
    const char *after = setting("PTXSIM_TALLY_AFTER");
    return setting("PTXSIM_TALLY") && (!after || (stat(after, &gate) == 0 && gate.st_size > 0));
}

CUresult entry(const char *function, const std::function<void()> &body) {
    std::lock_guard locked(driver_lock);
    try {
        fail_if_asked(function);
        body();
        return CUDA_SUCCESS;
    } catch (const Failure &failure) {
        if (!failure.reason.empty() && !append_line("PTXSIM_FAULTS", failure.reason)) {
            fprintf(stderr, "ptxsim: %s\n", failure.reason.c_str());
        }
        return CUresult(failure.code);
    }
}

CUresult after_init(const char *function, const std::function<void()> &body) {
    return entry(function, [&] {
        require(!contexts.empty(), CUDA_ERROR_NOT_INITIALIZED);
        body();
    });
}

CUresult in_context(const char *function, const std::function<void(CUctx_st &)> &body) {
    return after_init(function, [&] {
        require(current, CUDA_ERROR_INVALID_CONTEXT);
        require(current->retains > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
        require(!current->fault, current->fault);
        body(*current);
    });
}

CUresult cuInit(unsigned flags) {
    return entry(__func__, [&] {
        require(flags == 0);
        if (setting("PTXSIM_INIT_MS")) usleep(1000 * atoi(setting("PTXSIM_INIT_MS")));
        if (contexts.empty()) {
            for (const Card *card : visible_cards()) contexts.push_back({card});
        }
        require(!contexts.empty(), CUDA_ERROR_NO_DEVICE);
    });
}

CUresult cuDriverGetVersion(int *version) {
    return entry(__func__, [&] { *version = driver_version(); });
}

CUresult cuDeviceGetCount(int *count) {
    return after_init(__func__, [&] { *count = contexts.size(); });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    return after_init(__func__, [&] {
        primary(ordinal);
        *device = ordinal;
    });
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
    return after_init(__func__, [&] { snprintf(name, length, "%s", primary(device).card->name); });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
    return after_init(__func__, [&] { *value = attribute(*primary(device).card, which); });
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    return after_init(__func__, [&] { *bytes = primary(device).card->memory; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    return after_init(__func__, [&] {
        require(!primary(device).fault, primary(device).fault);
        if (setting("PTXSIM_EXCLUSIVE")) take_card();
        *context = &primary(device);
        if ((*context)->retains++ == 0) append_line("PTXSIM_SETUP_LOG", "context");
    });
}

// The last release frees all that the context holds. Its fault stays: cuda.h says that only a new
// process recovers from one.
CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    return after_init(__func__, [&] {
        CUctx_st &context = primary(device);
        require(context.retains > 0, CUDA_ERROR_INVALID_CONTEXT);
        if (--context.retains > 0) return;
        for (Allocation &allocation : context.allocations) free(allocation.data);
        int fault = context.fault;
        context = {context.card};
        context.fault = fault;
    });
}

CUresult cuCtxSetCurrent(CUcontext context) {
    return after_init(__func__, [&] {
        require(!context || std::ranges::any_of(contexts, [&](auto &known) { return &known == context; }), CUDA_ERROR_INVALID_CONTEXT);
        current = context;
    });
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    return after_init(__func__, [&] { *context = current; });
}
