// The entry points that allocate and copy.
#include <algorithm>

#include "driver.h"

namespace {

// Span is a range of bytes within one allocation.
struct Span {
    Allocation &allocation;
    u64 offset, bytes;

    void write(const void *from) const {
        memcpy(allocation.data + offset, from, bytes);
        std::fill(allocation.written + offset / 2, allocation.written + (offset + bytes + 1) / 2, 1);
    }

    // The host may read what was never written, and gets NaNs.
    void read(void *to) const {
        for (u64 half = offset / 2; 2 * half < offset + bytes; half++) {
            if (!allocation.written[half]) memset(allocation.data + 2 * half, -1, 2);
        }
        memcpy(to, allocation.data + offset, bytes);
    }
};

Span span(CUctx_st &context, CUdeviceptr address, u64 bytes) {
    u64 number = (address >> global_shift) - 1, offset = address % (u64(1) << global_shift);
    require(number < context.allocations.size());
    Allocation &allocation = context.allocations[number];
    require(allocation.data && offset + bytes <= allocation.bytes);
    return {allocation, offset, bytes};
}

// is_pinned throws for a range that starts in pinned memory and leaves it.
bool is_pinned(CUctx_st &context, const void *host, u64 bytes) {
    auto after = context.pinned.upper_bound(static_cast<const char *>(host));
    if (after == context.pinned.begin()) return false;
    auto &[start, block] = *--after;
    u64 offset = static_cast<const char *>(host) - start;
    require(offset >= block.size() || offset + bytes <= block.size());
    return offset < block.size();
}

// A synchronous copy waits for the default stream, and so not for a non-blocking one.
void await_default_stream(CUctx_st &context) {
    context.refuse_in_capture();
    context.finish(*context.stream(nullptr).queue);
}

} // namespace

CUresult cuMemGetInfo(size_t *available, size_t *total) {
    return in_context(__func__, [&](CUctx_st &context) {
        *total = context.card->memory;
        *available = *total - context.allocated;
    });
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    return in_context(__func__, [&](CUctx_st &context) {
        context.refuse_in_capture();
        require(bytes > 0);
        u64 limit = setting("PTXSIM_MEMORY") ? atoll(setting("PTXSIM_MEMORY")) : context.card->memory, halves = (bytes + 1) / 2;
        require(bytes <= limit - context.allocated, CUDA_ERROR_OUT_OF_MEMORY);
        auto values = static_cast<char *>(calloc(halves, sizeof(u16) + sizeof(uint8_t)));
        require(values, CUDA_ERROR_OUT_OF_MEMORY);
        context.allocations.push_back({bytes, values, reinterpret_cast<uint8_t *>(values + 2 * halves)});
        context.allocated += bytes;
        *address = context.allocations.size() << global_shift;
    });
}

CUresult cuMemFree(CUdeviceptr address) {
    return in_context(__func__, [&](CUctx_st &context) {
        context.finish_all();
        Span freed = span(context, address, 0);
        require(freed.offset == 0);
        context.allocated -= freed.allocation.bytes;
        free(freed.allocation.data);
        freed.allocation = {};
    });
}

CUresult cuMemHostAlloc(void **host, size_t bytes, unsigned flags) {
    return in_context(__func__, [&](CUctx_st &context) {
        context.refuse_in_capture();
        require(bytes > 0 && (flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_WRITECOMBINED)) == 0);
        std::vector<char> block(bytes, -1);
        char *start = block.data();
        context.pinned[start] = std::move(block);
        *host = start;
    });
}

CUresult cuMemFreeHost(void *host) {
    return in_context(__func__, [&](CUctx_st &context) {
        context.finish_all();
        require(context.pinned.erase(static_cast<char *>(host)));
    });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
    return in_context(__func__, [&](CUctx_st &context) {
        await_default_stream(context);
        span(context, to, bytes).write(from);
    });
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
    return in_context(__func__, [&](CUctx_st &context) {
        await_default_stream(context);
        span(context, from, bytes).read(to);
    });
}

// Pinned memory is read as late as it can be. Other memory is staged before the call returns.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    return in_context(__func__, [&](CUctx_st &context) {
        span(context, to, bytes);
        if (is_pinned(context, from, bytes)) {
            context.submit(stream, {[=, &context] { span(context, to, bytes).write(from); }});
            return;
        }
        require(!context.stream(stream).capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        std::string staged(static_cast<const char *>(from), bytes);
        context.submit(stream, {[=, &context] { span(context, to, bytes).write(staged.data()); }});
    });
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return in_context(__func__, [&](CUctx_st &context) {
        span(context, from, bytes);
        bool pinned = is_pinned(context, to, bytes);
        require(pinned || !context.stream(stream).capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        context.submit(stream, {[=, &context] { span(context, from, bytes).read(to); }});
        if (!pinned) context.finish(*context.stream(stream).queue);
    });
}
