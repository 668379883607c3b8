//go:build !cu

package cuda

import (
	"cmp"
	"fmt"
	"runtime"
	"time"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// sequence implements gpu.Sequence as one graph, so that a run is one call however many kernels
// it has. The graph has its own copy of their arguments.
type sequence struct {
	driver   *driver
	launches []launch
	graph    uintptr // a CUgraphExec
}

type launch struct {
	gpu.Launch
	kernel uintptr
}

func (d *driver) Prepare(launches []gpu.Launch) (gpu.Sequence, error) {
	defer dl.KeepSignals()
	s := &sequence{driver: d}
	for _, l := range launches { // first, since nothing may be loaded during a capture
		kernel, err := d.kernel(l)
		if err != nil {
			return nil, err
		}
		s.launches = append(s.launches, launch{l, kernel})
	}
	if err := d.do("capturing a graph", s.capture); err != nil {
		return nil, err
	}
	d.sequences[s] = struct{}{}
	return s, nil
}

// capture leaves other threads free to allocate meanwhile, which the default mode forbids.
func (s *sequence) capture() error {
	d := s.driver
	err := d.call(d.cu.beginCapture, d.stream, captureThisThread)
	if err != nil {
		return err
	}
	for i := 0; i < len(s.launches) && err == nil; i++ {
		err = d.enqueue(s.launches[i])
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var captured uintptr
	// Even a capture that failed must end, or the stream is of no more use.
	if err = cmp.Or(err, d.call(d.cu.endCapture, d.stream, dl.Pin(&pinner, &captured))); err == nil {
		s.graph, err = get[uintptr](d.cu, d.cu.instantiate, captured, 0)
	}
	if err = cmp.Or(err, d.release(d.cu.destroyGraph, captured)); err != nil {
		_ = s.release() // the first failure is the one to report
	}
	return err
}

// enqueue launches one kernel. The driver copies its arguments before it returns.
func (d *driver) enqueue(l launch) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	values := argumentValues(l.Args)
	pointers := make([]uintptr, len(values)+1) // never empty, so that it has an address
	for i := range values {
		pointers[i] = dl.Pin(&pinner, &values[i])
	}
	err := d.call(d.cu.launchKernel, l.kernel, uintptr(l.Groups[0]), uintptr(l.Groups[1]), uintptr(l.Groups[2]),
		uintptr(l.Module.Group), 1, 1, uintptr(l.Module.SharedBytes), d.stream, dl.Pin(&pinner, &pointers[0]), 0)
	if err != nil {
		return fmt.Errorf("%w for %s", err, l.Kernel)
	}
	return nil
}

func (s *sequence) Run() error {
	d := s.driver
	return d.do("launching kernels", func() error { return d.call(d.cu.launchGraph, s.graph, d.stream) })
}

// Time launches the kernels singly, between events. A kernel that is shorter than the host's
// launch of the next is charged for the gap, which the graph does not have.
func (s *sequence) Time() ([]time.Duration, error) {
	d := s.driver
	times, events := make([]time.Duration, len(s.launches)), make([]uintptr, len(s.launches)+1)
	err := d.do("timing kernels", func() (err error) {
		defer func() { err = cmp.Or(err, d.release(d.cu.destroyEvent, events...)) }()
		for i := 0; i < len(events) && err == nil; i++ {
			events[i], err = get[uintptr](d.cu, d.cu.createEvent, eventTimed)
		}
		if err != nil {
			return err
		}
		err = d.call(d.cu.recordEvent, events[0], d.stream)
		for i := 0; i < len(times) && err == nil; i++ {
			err = cmp.Or(d.enqueue(s.launches[i]), d.call(d.cu.recordEvent, events[i+1], d.stream))
		}
		err = cmp.Or(err, d.call(d.cu.awaitStream, d.stream))
		for i := 0; i < len(times) && err == nil; i++ {
			var milliseconds float32
			milliseconds, err = get[float32](d.cu, d.cu.timeBetween, events[i], events[i+1])
			times[i] = time.Duration(float64(milliseconds) * float64(time.Millisecond))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return times, nil
}

func (s *sequence) Close() error {
	if s.graph == 0 {
		return nil
	}
	return s.driver.do("freeing a graph", s.release)
}

// release need not wait: CUDA frees a graph that is running when it ends.
func (s *sequence) release() error {
	err := s.driver.release(s.driver.cu.destroyInstance, s.graph)
	s.graph = 0
	delete(s.driver.sequences, s)
	return err
}
