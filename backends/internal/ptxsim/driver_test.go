package ptxsim

import (
	"testing"
	"unsafe"
)

const increment = "ld.global.u32 %r1, [%rd1]; add.s32 %r1, %r1, 1; st.global.u32 [%rd1], %r1;"

func TestHiddenDevices(t *testing.T) {
	if On(t, "sm_86,sm_61", "CUDA_VISIBLE_DEVICES=2,0") { // the list ends at an invalid entry
		load(t).want(noDevice, "cuInit", 0)
	}
}

func TestNeedsInitAndAContextOnEachThread(t *testing.T) {
	if !On(t, "sm_86") {
		return
	}
	c := load(t)
	c.want(notInitialized, "cuDeviceGetCount", pin(c, new(int32)))
	c.want(0, "cuInit", 0)
	c.want(invalidContext, "cuCtxSynchronize")
	start(t).want(0, "cuCtxSynchronize")
	elsewhere := make(chan int32)
	go func() { elsewhere <- c.call("cuCtxSynchronize") }()
	if code := <-elsewhere; code != invalidContext {
		t.Errorf("another thread got %d", code)
	}
}

func TestLimits(t *testing.T) {
	if !On(t, "sm_86", "PTXSIM_MEMORY=1000", "PTXSIM_FAIL=cuCtxSynchronize:999:2") {
		return
	}
	c := start(t)
	kernel, buffer := c.kernel(""), c.create("cuMemAlloc_v2", 600)
	c.want(outOfMemory, "cuMemAlloc_v2", pin(c, new(uintptr)), 401)
	c.want(invalidValue, "cuMemcpyHtoD_v2", buffer, pin(c, new([601]byte)), 601)
	argument := pin(c, &buffer)
	c.want(invalidValue, "cuLaunchKernel", kernel, 1, 65536, 1, 1, 1, 1, 0, 0, pin(c, &argument), 0)

	launch := func(want int32, threads, sharedBytes uintptr) {
		t.Helper()
		if got := c.launch(kernel, threads, sharedBytes, 0, &buffer); got != want {
			t.Errorf("%d threads with %d bytes: got %d, want %d", threads, sharedBytes, got, want)
		}
	}
	const static, maxDynamicShared = 256 + 8192, 8
	launch(invalidValue, 0, 0)
	launch(invalidValue, 65, 0)
	launch(0, 64, 48<<10-static)
	launch(invalidValue, 64, 48<<10-static+1)
	c.want(invalidValue, "cuFuncSetAttribute", kernel, maxDynamicShared, 99<<10-static+1)
	c.want(0, "cuFuncSetAttribute", kernel, maxDynamicShared, 99<<10-static)
	launch(0, 64, 99<<10-static)

	c.want(0, "cuCtxSynchronize")
	c.want(999, "cuCtxSynchronize")
}

func TestCapture(t *testing.T) {
	if !On(t, "sm_86", File(t, "PTXSIM_LOG")) {
		return
	}
	c := start(t)
	buffer, _ := c.run("")
	kernel, stream, graph := c.kernel(increment), c.create("cuStreamCreate", 0), new(uintptr)
	for name, args := range map[string][]uintptr{
		"cuMemAlloc_v2": {pin(c, new(uintptr)), 4}, "cuStreamSynchronize": {stream}, "cuCtxSynchronize": nil,
	} {
		c.want(0, "cuStreamBeginCapture_v2", stream, 0)
		c.want(captureUnsupported, name, args...)
		c.want(captureInvalidated, "cuStreamEndCapture", stream, pin(c, graph))
	}

	argument := buffer
	c.want(0, "cuStreamBeginCapture_v2", stream, 0)
	c.launch(kernel, 1, 0, stream, &argument)
	c.want(0, "cuStreamEndCapture", stream, pin(c, graph))
	argument = 0 // too late to matter
	executable := c.create("cuGraphInstantiateWithFlags", *graph, 0)
	c.want(0, "cuGraphLaunch", executable, stream)
	c.want(0, "cuGraphLaunch", executable, stream)
	if got, log := c.firstWord(buffer), Take(t, "PTXSIM_LOG"); got != 2 || log != "launch k\ngraph 1\ngraph 1\n" {
		t.Errorf("the kernel ran %d times, and the log is %q", got, log)
	}
}

func TestWorkRunsOnlyWhenWaitedFor(t *testing.T) {
	if !On(t, "sm_86") {
		return
	}
	c := start(t)
	const nonBlocking = 1
	buffer, stream, event := c.create("cuMemAlloc_v2",
		4), c.create("cuStreamCreate", nonBlocking), c.create("cuEventCreate", 0)
	pinned := new(*uint32)
	c.want(0, "cuMemHostAlloc", pin(c, pinned), 4, 0)
	upload := func(value uint32) {
		**pinned = value
		c.want(0, "cuMemcpyHtoDAsync_v2", buffer, uintptr(unsafe.Pointer(*pinned)), 4, stream)
	}
	expect := func(when string, want uint32) {
		t.Helper()
		if got := c.firstWord(buffer); got != want {
			t.Errorf("%s: got %#x, want %#x", when, got, want)
		}
	}

	upload(1)
	c.want(0, "cuEventRecord", event, stream)
	upload(2)
	expect("before any wait", 0xFFFFFFFF)
	c.want(notReady, "cuEventElapsedTime", pin(c, new(float32)), event, event)
	c.want(0, "cuEventSynchronize", event)
	expect("with the source reused too early", 2)
	**pinned = 3
	c.want(0, "cuStreamSynchronize", stream)
	expect("after the copy beyond the event", 3)
}
