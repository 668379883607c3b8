package ptxsim

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/dl"
)

// The results that the tests expect, as numbered in cuda.h.
const (
	invalidValue       = 1
	outOfMemory        = 2
	notInitialized     = 3
	noDevice           = 100
	invalidContext     = 201
	invalidPTX         = 218
	unsupportedVersion = 222
	notReady           = 600
	illegalAddress     = 700
	illegalInstruction = 715
	misaligned         = 716
	launchFailed       = 719
	captureUnsupported = 900
	captureInvalidated = 901
)

// client calls the stand-in directly, from one thread, so that its tests need no binding.
type client struct {
	*testing.T
	library *dl.Library
	pinner  *runtime.Pinner
}

func load(t *testing.T) client {
	t.Helper()
	runtime.LockOSThread()
	library, err := dl.Open(libraryName)
	if err != nil {
		t.Fatal(err)
	}
	c := client{t, library, new(runtime.Pinner)}
	t.Cleanup(c.pinner.Unpin)
	return c
}

// start gives the test a new context on the first device.
func start(t *testing.T) client {
	t.Helper()
	c := load(t)
	c.want(0, "cuInit", 0)
	c.want(0, "cuCtxSetCurrent", c.create("cuDevicePrimaryCtxRetain", 0))
	t.Cleanup(func() { c.want(0, "cuDevicePrimaryCtxRelease_v2", 0) })
	return c
}

func (c client) call(name string, args ...uintptr) int32 {
	var f dl.Func
	if err := c.library.Bind(map[string]*dl.Func{name: &f}); err != nil {
		c.Error(err)
		return -1
	}
	return int32(f.Call(args...))
}

func (c client) want(code int32, name string, args ...uintptr) {
	c.Helper()
	if got := c.call(name, args...); got != code {
		c.Errorf("%s returned %d, want %d", name, got, code)
	}
}

// create calls a function whose first parameter receives a handle.
func (c client) create(name string, args ...uintptr) uintptr {
	c.Helper()
	handle := new(uintptr)
	c.want(0, name, append([]uintptr{pin(c, handle)}, args...)...)
	return *handle
}

func pin[T any](c client, value *T) uintptr {
	c.pinner.Pin(value)
	return uintptr(unsafe.Pointer(value))
}

func (c client) text(s string) uintptr { return pin(c, &[]byte(s + "\x00")[0]) }

// kernelText wraps a body, in which %r0 is the thread, %rd0 a buffer, %rd1 the thread's word of
// that, and %rd2 its word of the shared array tile.
func kernelText(body string) string {
	return fmt.Sprintf(`.version 7.0
.target sm_80
.address_size 64
.visible .entry k(.param .u64 buffer)
.maxntid 64, 1, 1
{
	.reg .pred %%p<4>; .reg .b16 %%rs<4>; .reg .b32 %%r<16>; .reg .b64 %%rd<8>;
	.shared .align 16 .b8 tile[256];
	.shared .align 16 .b8 large[8192];
	mov.u32 %%r0, %%tid.x; ld.param.u64 %%rd0, [buffer];
	mul.wide.u32 %%rd3, %%r0, 4; add.s64 %%rd1, %%rd0, %%rd3;
	mov.u64 %%rd2, tile; add.s64 %%rd2, %%rd2, %%rd3;
	%s
	ret;
}`, body)
}

// kernel loads a body, for the device's own target if that is older than sm_80.
func (c client) kernel(body string) uintptr {
	c.Helper()
	text := strings.Replace(kernelText(body), "sm_80", min("sm_80", os.Getenv("PTXSIM_DEVICES")), 1)
	return c.create("cuModuleGetFunction", c.create("cuModuleLoadData", c.text(text)), c.text("k"))
}

// launch runs one group.
func (c client) launch(kernel, threads, sharedBytes, stream uintptr, buffer *uintptr) int32 {
	argument := pin(c, buffer)
	return c.call("cuLaunchKernel", kernel, 1, 1, 1, threads, 1, 1, sharedBytes, stream, pin(c, &argument), 0)
}

func (c client) firstWord(buffer uintptr) uint32 {
	c.Helper()
	word := new(uint32)
	c.want(0, "cuMemcpyDtoH_v2", pin(c, word), buffer, 4)
	return *word
}

// run runs a body on 64 threads. Its buffer has 1024 words, of which the first 512 are zero and
// the rest uninitialised. Another buffer follows it.
func (c client) run(body string) (buffer uintptr, code int32) {
	c.Helper()
	buffer = c.create("cuMemAlloc_v2", 4096)
	c.create("cuMemAlloc_v2", 4096)
	c.want(0, "cuMemcpyHtoD_v2", buffer, pin(c, new([512]uint32)), 2048)
	if code := c.launch(c.kernel(body), 64, 0, 0, &buffer); code != 0 {
		c.Fatalf("the launch returned %d", code)
	}
	return buffer, c.call("cuCtxSynchronize")
}
