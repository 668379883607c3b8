package opencl

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends/internal/cache"
	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/testenv"
)

// fake is a fresh copy of testdata/fake.c, behind the real binding.
type fake struct {
	*api
	setFailure, setKernels, setVersion, refuse, kill, report, getCount dl.Func
}

// What fake.count counts.
const (
	liveObjects = iota
	contexts
	livePrograms
	builds
	sourceBuilds
	arguments
	launches
	flushes
	waits
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

// compiles checks some C that may use the OpenCL headers.
func compiles(t *testing.T, source string) error {
	t.Helper()
	path := filepath.Join(t.TempDir(), "check.c")
	must(t, os.WriteFile(path, []byte("#define CL_TARGET_OPENCL_VERSION 220\n#include <CL/cl_ext.h>\n"+source), 0o600))
	if output, err := testenv.CC(t, "-fsyntax-only", path); err != nil {
		return fmt.Errorf("%w:\n%s", err, output)
	}
	return nil
}

func needHeaders(t *testing.T) {
	t.Helper()
	testenv.Need(t, compiles(t, "") == nil, "the OpenCL headers (Debian: ocl-icd-opencl-dev)")
}

func newFake(t *testing.T) *fake {
	t.Helper()
	needHeaders(t)
	t.Setenv(cache.Variable, "off")
	path, f := testenv.BuildLibrary(t, "testdata/fake.c"), new(fake)
	library, err := dl.Open(path)
	must(t, err)
	must(t, library.Bind(map[string]*dl.Func{
		"fake_fail": &f.setFailure, "fake_kernels": &f.setKernels, "fake_version": &f.setVersion,
		"fake_refuse": &f.refuse, "fake_kill": &f.kill, "fake_report": &f.report, "fake_count": &f.getCount,
	}))
	f.api, err = load(path)
	must(t, err)
	return f
}

// cText returns a C string that lasts as long as the test.
func cText(t *testing.T, text string) uintptr {
	pinner := new(runtime.Pinner)
	t.Cleanup(pinner.Unpin)
	return dl.PinText(pinner, text)
}

func (f *fake) fail(prefix string, code status, after int) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	f.setFailure.Call(dl.PinText(&pinner, prefix), uintptr(code), uintptr(after))
}

func (f *fake) count(what uintptr) int { return int(int32(f.getCount.Call(what))) }

// radeon returns the first device, which the library lists after a CPU with a higher limit.
func (f *fake) radeon(t *testing.T) gpu.Device {
	t.Helper()
	devices, err := f.devices()
	if len(devices) == 0 {
		t.Fatal(err)
	}
	return devices[0]
}

func (f *fake) openRadeon(t *testing.T) gpu.Driver {
	t.Helper()
	d, err := f.radeon(t).Open()
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

func twoLaunches(group int) []gpu.Launch {
	module, args := &gpu.Module{Name: fmt.Sprint("module", group), Group: group}, []gpu.Arg{{Word: 1}}
	return []gpu.Launch{
		{Module: module, Kernel: "first", Groups: [3]int{1, 1, 1}, Args: args},
		{Module: module, Kernel: "second", Groups: [3]int{3, 1, 1}, Args: args},
	}
}

func TestConstantsMatchTheHeaders(t *testing.T) {
	needHeaders(t)
	var checks strings.Builder
	for _, file := range []string{"api.go", "errors.go"} {
		source, err := os.ReadFile(file)
		must(t, err)
		constants := regexp.MustCompile(`= (.+?) +// (CL_\w+)`).FindAllSubmatch(source, -1)
		if len(constants) == 0 {
			t.Fatalf("found no constants in %s", file)
		}
		for _, c := range constants {
			fmt.Fprintf(&checks, "_Static_assert((%s) == %s, \"\");\n", c[1], c[2])
		}
	}
	for code, name := range statusNames {
		fmt.Fprintf(&checks, "_Static_assert(%d == %s, \"\");\n", int32(code), name)
	}
	must(t, compiles(t, checks.String()))
}

func TestDevicesAreSortedWithTheirOwnLimits(t *testing.T) {
	devices, err := newFake(t).devices()
	wantError(t, err, "left out: ", "Broken: clGetDeviceIDs returned")
	var got []string
	for _, d := range devices {
		got = append(got, fmt.Sprint(d.Name, ", ", d.Type, ", ", d.MaxGroup, ", ", d.Units))
	}
	want := []string{
		"AMD Radeon, discrete, 256, 10", "Narrow card, discrete, 128, 10", "Arc A770, discrete, 1024, 32",
		"Iris Pro, integrated, 512, 5", "Apple M2, integrated, 256, 10",
		"Board, accelerator, 64, 10", "Intel(R) Core(TM) i7, cpu, 1024, 8",
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	radeon := gpu.Info{
		Name: "AMD Radeon", Type: gpu.Discrete, Driver: "Apple 1.2",
		Memory: 8 << 30, MaxBuffer: 2<<30 - 1, LocalBytes: 32 << 10, MaxGroup: 256, Units: 10,
	}
	if devices[0].Info != radeon {
		t.Errorf("got %+v, want %+v", devices[0].Info, radeon)
	}
	if other := devices[1]; other.MaxBuffer != 2<<30 {
		t.Errorf("%s is not Apple's, but its buffers are capped at %d bytes", other.Name, other.MaxBuffer)
	}
	for _, device := range devices { // each opens the device whose limit it shows
		d, err := device.Open()
		must(t, err)
		s, err := d.Prepare(twoLaunches(device.MaxGroup))
		must(t, err)
		must(t, s.Run())
		_, err = d.Prepare(twoLaunches(device.MaxGroup + 1))
		if !errors.Is(err, gpu.ErrLimit) {
			t.Errorf("%s past its limit: %v", device.Name, err)
		}
		must(t, d.Close())
	}
}

func TestNoDeviceSaysWhy(t *testing.T) {
	f, install := newFake(t), installAdvice()
	_, err := load("libNoOpenCL.so.1", "libNoOpenCL.so")
	wantError(t, err, "no OpenCL library (tried libNoOpenCL.so.1, libNoOpenCL.so)", install)
	_, err = load(testenv.BuildLibrary(t, "../dl/testdata/library.c"))
	wantError(t, err, "lacks clBuildProgram", install)
	for _, c := range []struct {
		call string
		code status
		want string
	}{
		{"clGetPlatformIDs", noPlatform, "found no platform"},
		{"clGetPlatformIDs", outOfHostMemory, "clGetPlatformIDs returned CL_OUT_OF_HOST_MEMORY (-6)"},
		{"clGetDeviceIDs", noDevice, "Apple has none"},
		{"clGetDeviceInfo", outOfResources,
			"Broken: clGetDeviceIDs returned CL_OUT_OF_HOST_MEMORY (-6); Apple: clGetDeviceInfo returned"},
	} {
		f.fail(c.call, c.code, 0)
		_, err := f.devices()
		wantError(t, err, c.want, install)
	}
}

func TestKernelLimits(t *testing.T) {
	f := newFake(t)
	d := f.openRadeon(t)
	for _, c := range []struct {
		group, localBytes uintptr
		want              string
	}{{128, 0, "groups of 256 threads"}, {256, 32<<10 + 1, "32769 bytes of local memory"}} {
		f.setKernels.Call(c.group, c.localBytes)
		_, err := d.Prepare(twoLaunches(256))
		wantError(t, err, "AMD Radeon", "first", c.want)
		if !errors.Is(err, gpu.ErrLimit) {
			t.Errorf("%v is not ErrLimit", err)
		}
	}
	f.setKernels.Call(256, 32<<10)
	_, err := d.Prepare(twoLaunches(256))
	must(t, err)
	if f.count(builds) != 1 {
		t.Errorf("one module was built %d times", f.count(builds))
	}
}

func TestDriversShareOneContextAndItsPrograms(t *testing.T) {
	f := newFake(t)
	device := f.radeon(t)
	f.fail("clCreateContext", unavailable, 0)
	wantError(t, exercise(device), "busy")
	f.fail("", 0, 0)
	var drivers sync.WaitGroup
	for range 8 {
		drivers.Go(func() {
			d, err := device.Open()
			if err == nil {
				_, err = d.Prepare(append(twoLaunches(64), twoLaunches(256)...))
				err = cmp.Or(err, d.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	drivers.Wait()
	must(t, exercise(device))
	got, want := []int{f.count(contexts), f.count(builds), f.count(liveObjects)}, []int{1, 2, 3}
	if !slices.Equal(got, want) {
		t.Errorf("contexts, builds and objects left: got %v, want %v", got, want)
	}
}

// exercise uses every method, until one fails. Then it closes the device.
func exercise(device gpu.Device) (err error) {
	d, err := device.Open()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, d.Close()) }()
	words := make([]uint32, 8)
	buffer, err := d.Alloc(len(words))
	if err != nil {
		return err
	}
	s, err := d.Prepare(twoLaunches(256))
	if err != nil {
		return err
	}
	for range stagingSlots + 2 {
		if err := cmp.Or(d.Upload(buffer, words), s.Run()); err != nil {
			return err
		}
	}
	_, err = s.Time()
	return cmp.Or(err, d.Download(words, buffer))
}

func TestFailuresAreExplained(t *testing.T) {
	f := newFake(t)
	for _, c := range []struct {
		call       string
		code       status
		after      int
		name, hint string
	}{
		{"clCreateContext", unavailable, 0, "CL_DEVICE_NOT_AVAILABLE", "busy"},
		{"clCreateBuffer", outOfMemory, 0, "CL_MEM_OBJECT_ALLOCATION_FAILURE", "-batch_size"},
		{"clEnqueueNDRangeKernel", outOfMemory, 1, "CL_MEM_OBJECT_ALLOCATION_FAILURE", "for second"},
		{"clEnqueueNDRangeKernel", badGroupSize, 0, "CL_INVALID_WORK_GROUP_SIZE (-54)", "-backend cpu"},
		{"clWaitForEvents", outOfResources, 1, "CL_OUT_OF_RESOURCES", "reset"},
		{"clEnqueueReadBuffer", -9999, 0, "(-9999)", "update the driver"},
		{"clBuildProgram", -11, 0, "CL_BUILD_PROGRAM_FAILURE", "cell.h:7:3: error: no such builtin\n  and 196 more"},
	} {
		device := f.radeon(t) // a new listing, with nothing built
		f.fail(c.call, c.code, c.after)
		err := exercise(device)
		wantError(t, err, c.call, c.name, c.hint, "AMD Radeon")
		if text := err.Error(); strings.Count(text, "\n") > 5 || strings.Contains(text, "__kernel") {
			t.Errorf("too much detail: %s", text)
		}
	}
}

func TestDeviceLostAtEveryCall(t *testing.T) {
	f := newFake(t)
	for after := 0; ; after++ {
		f.fail("", 0, 0)
		device := f.radeon(t) // a new listing, with nothing built
		f.fail("cl", outOfResources, after)
		err := exercise(device)
		if live := f.count(liveObjects) - f.count(contexts) - f.count(livePrograms); live != 0 {
			t.Fatalf("lost after %d calls: %d objects leak", after, live)
		}
		if err == nil && after > 50 {
			return
		}
		wantError(t, err, "AMD Radeon", "returned CL_OUT_OF_RESOURCES (-5)", "-backend cpu")
	}
}

func TestUploadsArriveWhole(t *testing.T) {
	d := newFake(t).openRadeon(t)
	sizes := []int{
		3, 1, 0, 9, 9, 9, 9, 9, minStagedWords, 5, minStagedWords + 1, 2, maxStagedWords, maxStagedWords + 1, 7,
	}
	buffers := make([]gpu.Buffer, len(sizes))
	for i, size := range sizes {
		var err error
		buffers[i], err = d.Alloc(size)
		must(t, err)
		src := slices.Repeat([]uint32{uint32(i + 1)}, size)
		must(t, d.Upload(buffers[i], src))
		clear(src)
	}
	for i, size := range sizes {
		got := make([]uint32, size)
		must(t, d.Download(got, buffers[i]))
		if !slices.Equal(got, slices.Repeat([]uint32{uint32(i + 1)}, size)) {
			t.Errorf("upload %d, of %d words, was spoilt", i, size)
		}
	}
}

func TestStepsNeitherWaitNorAllocate(t *testing.T) {
	f := newFake(t)
	d, batch := f.openRadeon(t), make([]uint32, 5000)
	buffer, err := d.Alloc(len(batch))
	must(t, err)
	s, err := d.Prepare(twoLaunches(64))
	must(t, err)
	step := func() { must(t, cmp.Or(d.Upload(buffer, batch), s.Run())) }
	for range stagingSlots {
		step()
	}
	got := []int{f.count(arguments), f.count(launches), f.count(flushes), f.count(waits)}
	if want := []int{2, 2 * stagingSlots, stagingSlots, 0}; !slices.Equal(got, want) {
		t.Errorf("arguments set, launches, flushes and waits: got %v, want %v", got, want)
	}
	// The race detector makes sync.Pool, which purego uses, drop a share of what it is given.
	if allocations := testing.AllocsPerRun(100, step); allocations > 0 && !testenv.UnderRace() {
		t.Errorf("a step allocates %v times", allocations)
	}
	if live := f.count(liveObjects); live > 30 {
		t.Errorf("%d objects have piled up", live)
	}
}

func TestTimesAreInNanoseconds(t *testing.T) {
	devices, _ := newFake(t).devices()
	for name, want := range map[string][]time.Duration{"AMD Radeon": {48, 144}, "Apple M2": {2000, 6000}} {
		d, err := devices[slices.IndexFunc(devices, func(d gpu.Device) bool { return d.Name == name })].Open()
		must(t, err)
		s, err := d.Prepare(twoLaunches(48))
		must(t, err)
		times, err := s.Time()
		must(t, cmp.Or(err, d.Close()))
		if !slices.Equal(times, want) {
			t.Errorf("%s: got %v, want %v", name, times, want)
		}
	}
}
