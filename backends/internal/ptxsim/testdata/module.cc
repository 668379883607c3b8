// The entry points that load and launch kernels.
#include <algorithm>
#include <fstream>

#include "driver.h"

namespace {

// The newest PTX that the driver knows, as in 88 for 8.8.
int max_ptx_version() {
    int major = driver_version() / 1000, minor = driver_version() % 1000 / 10;
    if (major < 10) return 10 * (major - 3) + minor;
    if (major == 10) return 63 + minor;
    return 10 * (major - 4) + minor - (major == 12 && minor > 5);
}

std::string edited(std::string text) {
    const char *edit = setting("PTXSIM_EDIT"), *arrow = edit ? strstr(edit, "=>") : nullptr;
    size_t at = arrow ? text.find(std::string(edit, arrow)) : text.npos;
    return at == text.npos ? text : text.replace(at, arrow - edit, arrow + 2);
}

std::string module_path(size_t hash) { return format("%s.%zx.ptx", setting("PTXSIM_TALLY"), hash); }

void save_module(size_t hash, const std::string &text) {
    std::ofstream file(module_path(hash));
    if (!(file << text << std::flush)) throw Failure{CUDA_ERROR_OPERATING_SYSTEM, "cannot write " + module_path(hash)};
}

CUmodule load_module(CUctx_st &context, const void *image) {
    // Tests load the same few modules hundreds of times.
    static std::map<std::pair<int, std::string>, std::vector<std::shared_ptr<const Kernel>>> decoded;
    require(image);
    std::string text = static_cast<const char *>(image);
    auto &kernels = decoded[{context.card->capability, text}];
    if (kernels.empty()) {
        size_t hash = std::hash<std::string>()(text);
        if (setting("PTXSIM_TALLY")) save_module(hash, text);
        for (Kernel &kernel : parse(edited(text), context.card->capability, max_ptx_version())) {
            kernel.corrupt = setting("PTXSIM_CORRUPT") && text.find(setting("PTXSIM_CORRUPT")) != text.npos;
            kernel.module = hash;
            kernels.push_back(std::make_shared<Kernel>(std::move(kernel)));
        }
    }
    CUmodule module = context.modules.add({});
    for (auto &kernel : kernels) context.functions.add({kernel, static_shared_limit - kernel->static_bytes, module});
    append_line("PTXSIM_SETUP_LOG", "module");
    return module;
}

bool within(Dimensions size, Dimensions limit) {
    return std::ranges::equal(size, limit, [](u32 length, u32 most) { return length > 0 && length <= most; });
}

void tally_launch(CUctx_st &context, const Launch &launch) {
    const Kernel &kernel = *launch.kernel;
    Work work = tally(launch, context.allocations);
    append_line("PTXSIM_TALLY", format("launch %s %zx %u %u %u %u %u %lu %lu %lu", kernel.name.c_str(), kernel.module, launch.grid[0],
                                       launch.grid[1], launch.grid[2], launch.threads(), kernel.static_bytes + launch.dynamic_bytes,
                                       work.read, work.written, work.multiply_adds));
}

void run_launch(CUctx_st &context, const Launch &launch) {
    if (tallying()) return tally_launch(context, launch);
    const char *path = setting("PTXSIM_REPORT");
    CountsByLine counts;
    execute(launch, context.allocations, path ? &counts : nullptr);
    if (path) report(path, *launch.kernel, counts);
}

} // namespace

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    return in_context(__func__, [&](CUctx_st &context) { *module = load_module(context, image); });
}

// The reason for a rejection goes to the error log if there is one, and else to stderr.
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
    return in_context(__func__, [&](CUctx_st &context) {
        char *log = nullptr;
        void **size = nullptr;
        for (unsigned i = 0; i < count; i++) {
            if (options[i] == CU_JIT_ERROR_LOG_BUFFER) log = static_cast<char *>(values[i]);
            else if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) size = &values[i];
            else throw Failure{CUDA_ERROR_INVALID_VALUE, format("JIT option %d is not simulated", options[i])};
        }
        size_t room = size ? u32(uintptr_t(std::exchange(*size, nullptr))) : 0;
        try {
            *module = load_module(context, image);
        } catch (const Failure &failure) {
            if (!log || !room) throw;
            snprintf(log, room, "%s", failure.reason.c_str());
            *size = reinterpret_cast<void *>(strlen(log));
            throw Failure{failure.code};
        }
    });
}

CUresult cuModuleUnload(CUmodule module) {
    return in_context(__func__, [&](CUctx_st &context) {
        context.finish_all();
        context.modules.destroy(module);
        std::erase_if(context.functions, [&](auto &function) { return function.second->module == module; });
    });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    return in_context(__func__, [&](CUctx_st &context) {
        context.modules.get(module);
        auto found = std::ranges::find_if(context.functions, [&](auto &f) { return f.second->module == module && f.second->kernel->name == name; });
        require(found != context.functions.end(), CUDA_ERROR_NOT_FOUND);
        *function = found->first;
    });
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute which, CUfunction handle) {
    return in_context(__func__, [&](CUctx_st &context) {
        CUfunc_st &function = context.functions.get(handle);
        if (which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) *value = function.kernel->max_threads;
        else if (which == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) *value = function.kernel->static_bytes;
        else if (which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) *value = function.max_dynamic_bytes;
        else throw Failure{CUDA_ERROR_INVALID_VALUE, format("function attribute %d is not simulated", which)};
    });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute which, int value) {
    return in_context(__func__, [&](CUctx_st &context) {
        CUfunc_st &function = context.functions.get(handle);
        require(which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
        require(value >= 0 && value <= context.card->shared_opt_in - int(function.kernel->static_bytes));
        function.max_dynamic_bytes = value;
    });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned group_x, unsigned group_y,
                        unsigned group_z, unsigned dynamic_bytes, CUstream stream, void **arguments, void **extra) {
    return in_context(__func__, [&](CUctx_st &context) {
        CUfunc_st &function = context.functions.get(handle);
        Launch launch = {function.kernel, {grid_x, grid_y, grid_z}, {group_x, group_y, group_z}, dynamic_bytes, {}};
        require(within(launch.grid, {INT32_MAX, 65535, 65535}) && within(launch.group, {1024, 1024, 64}));
        require(launch.threads() <= function.kernel->max_threads && dynamic_bytes <= function.max_dynamic_bytes);
        require(!extra || !*extra, CUDA_ERROR_NOT_SUPPORTED);
        for (int bytes : function.kernel->parameter_bytes) {
            require(arguments && *arguments);
            memcpy(&launch.arguments.emplace_back(), *arguments++, bytes);
        }
        std::weak_ptr<CUfunc_st> loaded = context.functions[handle];
        auto run = [=, &context] {
            if (loaded.expired()) throw Failure{CUDA_ERROR_LAUNCH_FAILED, launch.kernel->name + " ran after its module was unloaded"};
            run_launch(context, launch);
        };
        context.submit(stream, {run, true});
        if (!context.stream(stream).capture) append_line("PTXSIM_LOG", "launch " + function.kernel->name);
    });
}
