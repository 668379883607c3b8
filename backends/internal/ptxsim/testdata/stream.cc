// The entry points for streams, graphs and events.
#include <algorithm>
#include <chrono>

#include "driver.h"

namespace {

[[noreturn]] void invalidate(CUstream_st &stream, int code = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) {
    stream.capture->invalidated = true;
    throw Failure{code};
}

double now_in_milliseconds() {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

} // namespace

CUstream_st &CUctx_st::stream(CUstream handle) {
    if (handle && handle != CU_STREAM_LEGACY) return streams.get(handle);
    for (auto &[_, other] : streams) {
        if (other->capture && other->queue == default_stream.queue) invalidate(*other, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    }
    return default_stream;
}

void CUctx_st::submit(CUstream handle, Task task) {
    CUstream_st &to = stream(handle);
    require(!to.capture || !to.capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    if (to.capture) to.capture->tasks.push_back(std::move(task));
    else to.queue->push_back(std::move(task));
}

void CUctx_st::run_next(Queue &queue) {
    Task task = std::move(queue.front());
    queue.pop_front();
    try {
        task.run();
    } catch (const Failure &failure) {
        fault = failure.code;
        throw;
    }
}

void CUctx_st::finish(Queue &queue) {
    while (!queue.empty()) run_next(queue);
}

void CUctx_st::finish_all() {
    refuse_in_capture();
    finish(*default_stream.queue);
    for (auto &[_, other] : streams) finish(*other->queue);
}

void CUctx_st::refuse_in_capture() {
    for (auto &[_, other] : streams) {
        if (!other->capture || other->capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
        if (other->capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL || other->capture->thread == std::this_thread::get_id()) invalidate(*other);
    }
}

CUresult cuCtxSynchronize() {
    return in_context(__func__, [&](CUctx_st &context) {
        for (auto &[_, stream] : context.streams) {
            if (stream->capture) invalidate(*stream); // in any mode, and on any thread
        }
        context.finish_all();
    });
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    return in_context(__func__, [&](CUctx_st &context) {
        require(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING);
        *stream = context.streams.add({flags == CU_STREAM_DEFAULT ? context.default_stream.queue : std::make_shared<Queue>()});
    });
}

CUresult cuStreamDestroy(CUstream stream) {
    return in_context(__func__, [&](CUctx_st &context) {
        context.finish(*context.streams.get(stream).queue);
        context.streams.destroy(stream);
    });
}

CUresult cuStreamSynchronize(CUstream handle) {
    return in_context(__func__, [&](CUctx_st &context) {
        CUstream_st &stream = context.stream(handle);
        if (stream.capture) invalidate(stream);
        context.refuse_in_capture();
        context.finish(*stream.queue);
    });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
    return in_context(__func__, [&](CUctx_st &context) {
        CUstream_st &stream = context.stream(handle);
        require(unsigned(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED);
        require(&stream != &context.default_stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE);
        stream.capture = {mode, std::this_thread::get_id()};
    });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
    return in_context(__func__, [&](CUctx_st &context) {
        *graph = nullptr;
        auto capture = std::exchange(context.stream(handle).capture, std::nullopt);
        require(capture.has_value(), CUDA_ERROR_ILLEGAL_STATE);
        require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == std::this_thread::get_id(),
                CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
        require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        *graph = context.graphs.add({std::move(capture->tasks)});
    });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
    return in_context(__func__, [&](CUctx_st &context) {
        require(flags == 0);
        *executable = context.executables.add({context.graphs.get(graph)});
    });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    return in_context(__func__, [&](CUctx_st &context) {
        auto &tasks = context.executables.get(executable).tasks;
        if (context.stream(stream).capture) invalidate(*stream);
        if (tallying()) context.submit(stream, {[units = context.card->units] { append_line("PTXSIM_TALLY", format("graph %d", units)); }});
        for (const Task &task : tasks) context.submit(stream, task);
        append_line("PTXSIM_LOG", format("graph %td", std::ranges::count(tasks, true, &Task::is_kernel)));
    });
}

CUresult cuGraphDestroy(CUgraph graph) {
    return in_context(__func__, [&](CUctx_st &context) { context.graphs.destroy(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    return in_context(__func__, [&](CUctx_st &context) { context.executables.destroy(executable); });
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    return in_context(__func__, [&](CUctx_st &context) {
        require((flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) == 0);
        *event = context.events.add({.timed = !(flags & CU_EVENT_DISABLE_TIMING)});
    });
}

CUresult cuEventRecord(CUevent handle, CUstream stream) {
    return in_context(__func__, [&](CUctx_st &context) {
        CUevent_st &event = context.events.get(handle);
        event.captured = context.stream(stream).capture.has_value();
        if (event.captured) return;
        auto record = event.record = std::make_shared<CUevent_st::Record>(context.stream(stream).queue);
        context.submit(stream, {[=] { record->milliseconds = now_in_milliseconds(); }});
    });
}

// This runs the event's stream up to the event, and no further.
CUresult cuEventSynchronize(CUevent handle) {
    return in_context(__func__, [&](CUctx_st &context) {
        CUevent_st &event = context.events.get(handle);
        require(!event.captured, CUDA_ERROR_CAPTURED_EVENT);
        context.refuse_in_capture();
        while (event.record && !event.record->milliseconds) context.run_next(*event.record->queue);
    });
}

// The time is the interpreter's, and says nothing of a card.
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    return in_context(__func__, [&](CUctx_st &context) {
        for (CUevent handle : {start, end}) {
            CUevent_st &event = context.events.get(handle);
            require(!event.captured, CUDA_ERROR_CAPTURED_EVENT);
            require(event.timed && event.record, CUDA_ERROR_INVALID_HANDLE);
            require(event.record->milliseconds.has_value(), CUDA_ERROR_NOT_READY);
        }
        *milliseconds = *end->record->milliseconds - *start->record->milliseconds;
    });
}

CUresult cuEventDestroy(CUevent event) {
    return in_context(__func__, [&](CUctx_st &context) { context.events.destroy(event); });
}
