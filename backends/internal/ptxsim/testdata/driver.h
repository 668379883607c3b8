// The state of the stand-in driver. Work is queued, and runs only when a client waits for it: a
// client that relies on anything finishing sooner sees wrong data, as it sometimes would on a card.
#pragma once

#include <functional>
#include <optional>
#include <thread>
#include <utility>

#include "machine.h"

struct Card {
    const char *name;
    int capability, units, shared_opt_in;
    u64 memory;
    int cache;
};

struct Task {
    std::function<void()> run;
    bool is_kernel = false;
};
using Queue = std::deque<Task>;

struct CUstream_st {
    std::shared_ptr<Queue> queue; // blocking streams share the default stream's

    struct Capture {
        CUstreamCaptureMode mode;
        std::thread::id thread;
        std::vector<Task> tasks = {};
        bool invalidated = false;
    };
    std::optional<Capture> capture = {};
};

struct CUevent_st {
    bool timed, captured = false;
    struct Record {
        std::shared_ptr<Queue> queue;
        std::optional<double> milliseconds = {}; // once it has happened
    };
    std::shared_ptr<Record> record = {};
};

struct CUgraph_st {
    std::vector<Task> tasks;
};
struct CUgraphExec_st : CUgraph_st {};

struct CUfunc_st {
    std::shared_ptr<const Kernel> kernel;
    u32 max_dynamic_bytes;
    CUmodule module;
};

struct CUmod_st {};

// Handles owns objects that clients point to, and refuses any other pointer.
template <class T> struct Handles : std::map<T *, std::shared_ptr<T>> {
    T *add(T object) {
        auto owned = std::make_shared<T>(std::move(object));
        return ((*this)[owned.get()] = owned).get();
    }
    T &get(T *handle) {
        if (!this->contains(handle)) throw Failure{CUDA_ERROR_INVALID_HANDLE};
        return *handle;
    }
    void destroy(T *handle) { this->erase(&get(handle)); }
};

// A device's primary context.
struct CUctx_st {
    const Card *card;
    int retains = 0;
    int fault = 0; // sticky
    u64 allocated = 0;
    Allocations allocations = {};
    std::map<const char *, std::vector<char>> pinned = {};
    CUstream_st default_stream = {std::make_shared<Queue>()};
    Handles<CUstream_st> streams = {};
    Handles<CUevent_st> events = {};
    Handles<CUgraph_st> graphs = {};
    Handles<CUgraphExec_st> executables = {};
    Handles<CUmod_st> modules = {};
    Handles<CUfunc_st> functions = {};

    CUstream_st &stream(CUstream handle);
    void submit(CUstream handle, Task task);
    void run_next(Queue &);
    void finish(Queue &);
    void finish_all();
    // refuse_in_capture spoils any capture that forbids this thread to allocate or wait, and throws.
    void refuse_in_capture();
};

// setting is an environment variable, or null if that is unset or empty.
const char *setting(const char *name);
int driver_version();
// append_line writes to the file that a variable names, and is false if there is none.
bool append_line(const char *variable, const std::string &line);

// tallying says whether launches are now tallied instead of computed.
bool tallying();

inline void require(bool ok, int code = CUDA_ERROR_INVALID_VALUE) {
    if (!ok) throw Failure{code};
}

// Every entry point's body runs in one of these: under the driver's lock, with PTXSIM_FAIL applied
// and any Failure returned. Each requires more than the last: nothing, cuInit, a sound context.
CUresult entry(const char *function, const std::function<void()> &body);
CUresult after_init(const char *function, const std::function<void()> &body);
CUresult in_context(const char *function, const std::function<void(CUctx_st &)> &body);
