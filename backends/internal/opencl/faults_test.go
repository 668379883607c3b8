package opencl

import (
	"cmp"
	"errors"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// wantKind checks that err is a failure, and which of ErrLimit and ErrFault it is, if either.
func wantKind(t *testing.T, err, kind error) {
	t.Helper()
	if err == nil {
		t.Fatal("nothing failed")
	}
	for _, k := range []error{gpu.ErrLimit, gpu.ErrFault} {
		if errors.Is(err, k) != errors.Is(kind, k) {
			t.Errorf("got %q, want an error of the kind %v", err, kind)
		}
	}
}

// prepared is an open driver with a buffer and two launches.
type prepared struct {
	gpu.Driver
	gpu.Sequence
	buffer gpu.Buffer
}

func prepare(t *testing.T, device gpu.Device) prepared {
	t.Helper()
	d, err := device.Open()
	must(t, err)
	t.Cleanup(func() { _ = d.Close() }) // Close repeats any fault.
	buffer, err := d.Alloc(1)
	must(t, err)
	s, err := d.Prepare(twoLaunches(64))
	must(t, err)
	return prepared{d, s, buffer}
}

func (p prepared) step() error { return cmp.Or(p.Upload(p.buffer, []uint32{1}), p.Run()) }
func (p prepared) read() error { return p.Download(make([]uint32, 1), p.buffer) }

func (f *fake) killLaunch(n uintptr, code status) { f.kill.Call(n, uintptr(code)) }

func TestKernelsThatAreTooBig(t *testing.T) {
	f := newFake(t)
	for _, c := range []struct {
		call  string
		code  status
		after int
		kind  error
	}{
		{"clCreateKernel", badKernel, 0, gpu.ErrLimit},
		{"clEnqueueNDRangeKernel", badItemSize, 0, gpu.ErrLimit},
		{"clEnqueueNDRangeKernel", outOfResources, 1, gpu.ErrLimit},
		{"clEnqueueNDRangeKernel", outOfResources, 2, nil}, // both have run by then
		{"clEnqueueNDRangeKernel", badKernel, 0, nil},
		{"clEnqueueReadBuffer", outOfResources, 0, nil},
	} {
		f.fail(c.call, c.code, c.after)
		wantKind(t, exercise(f.radeon(t)), c.kind)
	}
}

func TestAKilledKernelIsSeenInItsEvent(t *testing.T) {
	f := newFake(t)
	device := f.radeon(t)
	for name, use := range map[string]func(prepared) error{
		"read":  func(p prepared) error { return cmp.Or(p.step(), p.read()) },
		"close": func(p prepared) error { return cmp.Or(p.step(), p.Driver.Close()) },
		"time":  func(p prepared) error { _, err := p.Time(); return err },
		"more steps": func(p prepared) (err error) {
			for range stagingSlots + 2 {
				err = cmp.Or(err, p.step())
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			for code, kind := range map[status]error{
				outOfResources: gpu.ErrFault, -9999: gpu.ErrFault, outOfMemory: nil, badGroupSize: gpu.ErrLimit,
			} {
				p := prepare(t, device)
				f.killLaunch(1, code) // The launch after it succeeds.
				err := use(p)
				wantKind(t, err, kind)
				wantError(t, err, "AMD Radeon", "first ended with "+code.Error())
			}
		})
	}
	must(t, exercise(device))
	if live := f.count(liveObjects) - f.count(contexts) - f.count(livePrograms); live != 0 {
		t.Errorf("%d objects leak", live)
	}
}

func TestALaunchRefusedAfterACrashIsNotTooBig(t *testing.T) {
	f := newFake(t)
	p := prepare(t, f.radeon(t))
	next, err := p.Prepare(twoLaunches(64))
	must(t, err)
	f.killLaunch(2, outOfResources)
	must(t, p.Run())
	f.finish.Call(0) // the kernels end while the host does something else
	f.fail("clEnqueue", outOfResources, 0)
	wantKind(t, next.Run(), gpu.ErrFault)
}

func TestAKilledKernelIsSeenInTheCallback(t *testing.T) {
	f := newFake(t)
	device := f.radeon(t)
	p, other := prepare(t, device), prepare(t, device)
	must(t, p.step())
	f.report.Call(cText(t, "Fatal Error : the GPU was reset\nmore"))
	for _, err := range []error{p.read(), p.step(), other.read()} { // the context is in doubt as a whole
		wantKind(t, err, gpu.ErrFault)
		wantError(t, err, "AMD Radeon", `"Fatal Error : the GPU was reset"`, "-backend cpu")
	}
	must(t, exercise(device)) // a later driver may try again
}

func TestOtherReportsAreNotFaults(t *testing.T) {
	f := newFake(t)
	device := f.radeon(t)
	p, other := prepare(t, device), prepare(t, device)
	for _, text := range []string{
		"", "Build Warning : the log has no error", "shader statistics: 40 registers by default",
	} {
		f.report.Call(cText(t, text))
		must(t, cmp.Or(p.step(), p.read()))
	}
	f.fail("clCreateBuffer", outOfMemory, 0)
	_, err := other.Alloc(1)
	wantKind(t, err, nil)
	wantError(t, err, `the driver reports "error executing a call"`)
	must(t, cmp.Or(p.step(), p.read(), other.read()))
}
