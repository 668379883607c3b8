//go:build cu

package cuda

// This file is the binding on gorgonia.org/cu. That package cannot launch a graph or raise a
// kernel's shared memory, so launches are plain and only the portable kernels are offered. It
// calls cuInit when the program starts, and ends the program if that fails.

import (
	"cmp"
	"reflect"
	"time"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/charrnn/charrnn/backends/internal/gpu"
)

type api struct{}

func start() (binding, error) { return api{}, nil }

// named adds the call to one of cu's errors, which is a CUresult of a type that it keeps private.
func named(call string, err error) error {
	if code := reflect.ValueOf(err); code.CanInt() {
		return callError{call, status(code.Int()), err.Error()}
	}
	return err
}

func (api) version() int       { return cu.Version() }
func (api) raisesShared() bool { return false }

func (api) count() (int, error) {
	count, err := cu.NumDevices()
	return count, named("cuDeviceGetCount", err)
}

func (api) identify(ordinal int) (string, uint64, error) {
	device, err := cu.GetDevice(ordinal)
	name, nameErr := device.Name()
	memory, memoryErr := device.TotalMem()
	err = cmp.Or(named("cuDeviceGet", err), named("cuDeviceGetName", nameErr), named("cuDeviceTotalMem", memoryErr))
	return name, uint64(memory), err
}

func (api) attribute(ordinal, name int) (int, error) {
	device, _ := cu.GetDevice(ordinal) // identify has reported a failure
	value, err := device.Attribute(cu.DeviceAttribute(name))
	return value, named("cuDeviceGetAttribute", err)
}

type (
	contextHandle = cu.CUContext
	moduleHandle  = cu.Module
)

// driver implements gpu.Driver. Launches go to a stream of its own. That is a blocking stream,
// which CUDA orders with plain copies.
type driver struct {
	card    *card
	context contextHandle
	stream  cu.Stream // cu.NoStream once closed
	buffers []cu.DevicePtr
}

func (api) open(c *card) (gpu.Driver, error) {
	context, err := c.context(func() (contextHandle, error) {
		device, _ := cu.GetDevice(c.ordinal) // identify has reported a failure
		context, err := device.RetainPrimaryCtx()
		return context, named("cuDevicePrimaryCtxRetain", err)
	})
	if err != nil {
		return nil, err
	}
	d := &driver{card: c, context: context}
	err = d.do("starting", func() (err error) {
		d.stream, err = cu.MakeStream(cu.DefaultStream)
		return named("cuStreamCreate", err)
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

func (d *driver) enter() error { return named("cuCtxSetCurrent", cu.SetCurrentContext(d.context)) }

func (d *driver) wait() error { return named("cuStreamSynchronize", d.stream.Synchronize()) }

func (d *driver) Alloc(words int) (gpu.Buffer, error) {
	bytes := max(words, 1) * wordBytes
	var buffer cu.DevicePtr
	err := d.do(allocating(bytes), func() (err error) {
		if buffer, err = cu.MemAlloc(int64(bytes)); err == nil {
			d.buffers = append(d.buffers, buffer)
		}
		return named("cuMemAlloc", err)
	})
	return gpu.Buffer(buffer), err
}

func (d *driver) Upload(dst gpu.Buffer, src []uint32) error {
	return d.do("uploading", func() error {
		if len(src) == 0 {
			return nil
		}
		return named("cuMemcpyHtoD",
			cu.MemcpyHtoD(cu.DevicePtr(dst), unsafe.Pointer(&src[0]), int64(len(src))*wordBytes))
	})
}

func (d *driver) Download(dst []uint32, src gpu.Buffer) error {
	return d.do("waiting for results", func() error {
		if len(dst) == 0 {
			return d.wait()
		}
		return named("cuMemcpyDtoH",
			cu.MemcpyDtoH(unsafe.Pointer(&dst[0]), cu.DevicePtr(src), int64(len(dst))*wordBytes))
	})
}

func (d *driver) Close() error {
	if d.stream == cu.NoStream {
		return nil
	}
	err := d.do("closing", func() error {
		err := d.wait()
		for _, buffer := range d.buffers {
			err = cmp.Or(err, named("cuMemFree", cu.MemFree(buffer)))
		}
		return cmp.Or(err, named("cuStreamDestroy", d.stream.Destroy()))
	})
	d.stream, d.buffers = cu.NoStream, nil
	return err
}

// sequence implements gpu.Sequence, with a function for each launch.
type sequence struct {
	driver   *driver
	launches []func() error
}

func (d *driver) Prepare(launches []gpu.Launch) (gpu.Sequence, error) {
	s := &sequence{driver: d}
	for _, l := range launches {
		if err := d.do("preparing "+l.Kernel, func() error { return s.add(l) }); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func loadModule(m *gpu.Module) (module moduleHandle, err error) {
	ptx, err := ptxOf(m)
	if err == nil {
		module, err = cu.LoadData(ptx)
	}
	return module, named("cuModuleLoadData", err)
}

func (s *sequence) add(l gpu.Launch) error {
	module, err := s.driver.card.module(l.Module, loadModule)
	if err != nil {
		return err
	}
	kernel, err := module.Function(l.Kernel)
	if err != nil {
		return named("cuModuleGetFunction", err)
	}
	values := argumentValues(l.Args)
	pointers := make([]unsafe.Pointer, len(values))
	for i := range values {
		pointers[i] = unsafe.Pointer(&values[i])
	}
	s.launches = append(s.launches, func() error {
		err := kernel.Launch(l.Groups[0], l.Groups[1], l.Groups[2],
			l.Module.Group, 1, 1, l.Module.SharedBytes, s.driver.stream, pointers)
		return named("cuLaunchKernel", err)
	})
	return checkLimits(l, s.driver.card.info, func(attribute int) (int, error) {
		value, err := kernel.Attribute(cu.FunctionAttribute(attribute))
		return value, named("cuFuncGetAttribute", err)
	})
}

func (s *sequence) Run() error {
	return s.driver.do("launching kernels", func() (err error) {
		for i := 0; i < len(s.launches) && err == nil; i++ {
			err = s.launches[i]()
		}
		return err
	})
}

// Time waits for each kernel in turn, so its figures include the launch and the wait.
func (s *sequence) Time() ([]time.Duration, error) {
	times := make([]time.Duration, len(s.launches))
	return times, s.driver.do("timing kernels", func() error {
		err := s.driver.wait()
		for i := 0; i < len(s.launches) && err == nil; i++ {
			began := time.Now()
			err = cmp.Or(s.launches[i](), s.driver.wait())
			times[i] = time.Since(began)
		}
		return err
	})
}

func (*sequence) Close() error { return nil }
