package opencl

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// sequence implements gpu.Sequence.
type sequence struct {
	driver   *driver
	launches []launch
	fits     bool // all its launches have been accepted once
}

// launch has a cl_kernel of its own, so that its arguments are set only once.
type launch struct {
	name          string
	kernel        uintptr
	global, local [3]uintptr
}

func (d *driver) Prepare(launches []gpu.Launch) (gpu.Sequence, error) {
	defer dl.KeepSignals()
	d.compiling = true
	s := &sequence{driver: d}
	for _, l := range launches {
		// A compiler's reports are not faults, even if a refused binary is then built from source.
		err := d.notifications.during(func() error {
			err := s.add(l)
			if err != nil {
				_ = s.release() // the first failure is the one to report
			}
			return err
		}, true)
		if err != nil {
			return nil, d.outcome("preparing "+l.Kernel, err)
		}
	}
	// Each run follows an upload, so the staging ring bounds how many are in flight.
	d.inFlight = slices.Grow(d.inFlight, (stagingSlots+2)*len(launches))
	d.sequences[s] = struct{}{}
	return s, nil
}

func (s *sequence) add(l gpu.Launch) error {
	d, group := s.driver, l.Module.Group
	kernel, err := d.kernel(l.Module, l.Kernel)
	if err != nil {
		return err
	}
	s.launches = append(s.launches, launch{
		name: l.Kernel, kernel: kernel,
		global: [3]uintptr{uintptr(l.Groups[0] * group), uintptr(l.Groups[1]), uintptr(l.Groups[2])},
		local:  [3]uintptr{uintptr(group), 1, 1},
	})
	return cmp.Or(d.checkLimits(kernel, group), d.setArgs(kernel, l.Args))
}

func (s *sequence) Run() error {
	return s.driver.do("launching kernels", func() error { return s.enqueue(s.driver.queue) })
}

// enqueue enqueues the launches, adds each to those in flight, and flushes the queue.
func (s *sequence) enqueue(queue uintptr) error {
	d := s.driver
	var pinner runtime.Pinner
	defer pinner.Unpin()
	if len(s.launches) > 0 {
		pinner.Pin(&s.launches[0]) // This pins the whole array.
	}
	event := dl.Pin(&pinner, &d.event)
	for i := range s.launches {
		l := &s.launches[i]
		global, local := uintptr(unsafe.Pointer(&l.global)), uintptr(unsafe.Pointer(&l.local))
		err := d.call(d.cl.enqueueKernel, queue, l.kernel, uintptr(len(l.global)), 0, global, local, 0, 0, event)
		if err != nil {
			// The code also stands for a lost device, but a kernel that once ran is not too big.
			if errors.Is(err, outOfResources) && !s.fits {
				err = fmt.Errorf("%w: %w", gpu.ErrLimit, err)
			}
			return fmt.Errorf("%w for %s", err, l.name)
		}
		d.inFlight = append(d.inFlight, inFlight{l.name, d.event})
	}
	s.fits = true
	return d.call(d.cl.flush, queue)
}

// Time uses a queue of its own, because profiling slows every launch on some drivers.
func (s *sequence) Time() ([]time.Duration, error) {
	d, times := s.driver, make([]time.Duration, len(s.launches))
	err := d.do("timing kernels", func() error {
		if err := d.call(d.cl.finish, d.queue); err != nil {
			return err
		}
		queue, err := create(d.cl.createQueue, d.context, d.id, queueProfiling)
		if err != nil {
			return err
		}
		defer d.cl.releaseQueue.Call(queue)
		defer d.waited()
		first := len(d.inFlight)
		err = cmp.Or(s.enqueue(queue), d.call(d.cl.finish, queue))
		for i, r := range d.inFlight[first:] {
			start, startErr := query[uint64](d.cl.getProfilingInfo, r.event, profileStart)
			end, endErr := query[uint64](d.cl.getProfilingInfo, r.event, profileEnd)
			times[i], err = duration(d.info, max(start, end)-start), cmp.Or(err, startErr, endErr)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return times, nil
}

// duration converts a difference of profiling times. They should be nanoseconds, but Apple's driver
// gives Mach ticks for Apple's own GPUs.
func duration(info gpu.Info, ticks uint64) time.Duration {
	if strings.HasPrefix(info.Driver, "Apple ") && strings.HasPrefix(info.Name, "Apple ") && info.Type != gpu.CPU {
		return time.Duration(ticks * 125 / 3)
	}
	return time.Duration(ticks)
}

func (s *sequence) Close() error { return s.driver.do("freeing kernels", s.release) }

// release need not wait: OpenCL keeps a kernel until the launches that use it have run.
func (s *sequence) release() (err error) {
	for _, l := range s.launches {
		err = cmp.Or(err, s.driver.call(s.driver.cl.releaseKernel, l.kernel))
	}
	s.launches = nil
	delete(s.driver.sequences, s)
	return err
}
