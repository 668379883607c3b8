package opencl

import (
	"cmp"
	"runtime"
	"time"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// sequence implements gpu.Sequence.
type sequence struct {
	driver   *driver
	launches []launch
}

// launch has a cl_kernel of its own, so that its arguments are set only once.
type launch struct {
	name          string
	kernel        uintptr
	global, local [3]uintptr
	event         uintptr // while it is being timed
}

func (d *driver) Prepare(launches []gpu.Launch) (gpu.Sequence, error) {
	defer dl.KeepSignals()
	d.compiling = true
	s := &sequence{driver: d}
	for _, l := range launches {
		if err := s.add(l); err != nil {
			_ = s.release() // the first failure is the one to report
			return nil, err
		}
	}
	d.sequences[s] = struct{}{}
	return s, nil
}

func (s *sequence) add(l gpu.Launch) error {
	d, group := s.driver, l.Module.Group
	program, err := d.program(l.Module)
	if err != nil {
		return err
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	kernel, err := create(d.cl.createKernel, program, dl.PinText(&pinner, l.Kernel))
	if err == nil {
		s.launches = append(s.launches, launch{
			name: l.Kernel, kernel: kernel,
			global: [3]uintptr{uintptr(l.Groups[0] * group), uintptr(l.Groups[1]), uintptr(l.Groups[2])},
			local:  [3]uintptr{uintptr(group), 1, 1},
		})
		err = cmp.Or(d.checkLimits(kernel, group), d.setArgs(kernel, l.Args))
	}
	return d.explain("preparing "+l.Kernel, err)
}

func (s *sequence) Run() error { return s.enqueue(s.driver.queue, false) }

// enqueue sends the launches on their way, with an event for each if they are timed.
func (s *sequence) enqueue(queue uintptr, timed bool) error {
	d := s.driver
	var pinner runtime.Pinner
	defer pinner.Unpin()
	if len(s.launches) > 0 {
		pinner.Pin(&s.launches[0]) // and with it the whole array
	}
	for i := range s.launches {
		l := &s.launches[i]
		var event uintptr
		if timed {
			event = uintptr(unsafe.Pointer(&l.event))
		}
		global, local := uintptr(unsafe.Pointer(&l.global)), uintptr(unsafe.Pointer(&l.local))
		if err := d.call(d.cl.enqueueKernel, queue, l.kernel, uintptr(len(l.global)), 0, global, local, 0, 0, event); err != nil {
			return d.explain("launching "+l.name, err)
		}
	}
	return d.explain("launching kernels", d.call(d.cl.flush, queue))
}

// Time uses a queue of its own, because profiling slows every launch on some drivers.
func (s *sequence) Time() ([]time.Duration, error) {
	d := s.driver
	if err := d.call(d.cl.finish, d.queue); err != nil {
		return nil, d.explain("timing kernels", err)
	}
	queue, err := create(d.cl.createQueue, d.context, d.id, queueProfiling)
	if err != nil {
		return nil, d.explain("timing kernels", err)
	}
	defer d.cl.releaseQueue.Call(queue)
	defer d.waited()
	err = cmp.Or(s.enqueue(queue, true), d.explain("timing kernels", d.call(d.cl.finish, queue)))
	times := make([]time.Duration, len(s.launches))
	for i := range s.launches {
		if l := &s.launches[i]; l.event != 0 {
			start, startErr := query[uint64](d.cl.getProfilingInfo, l.event, profileStart)
			end, endErr := query[uint64](d.cl.getProfilingInfo, l.event, profileEnd)
			times[i] = time.Duration(max(start, end) - start)
			err = cmp.Or(err, d.explain("timing "+l.name, cmp.Or(d.retire(&l.event), startErr, endErr)))
		}
	}
	if err != nil {
		return nil, err
	}
	return times, nil
}

func (s *sequence) Close() error { return s.driver.explain("freeing kernels", s.release()) }

// release need not wait: OpenCL keeps a kernel until the launches that use it have run.
func (s *sequence) release() (err error) {
	for _, l := range s.launches {
		err = cmp.Or(err, s.driver.call(s.driver.cl.releaseKernel, l.kernel))
	}
	s.launches = nil
	delete(s.driver.sequences, s)
	return err
}
