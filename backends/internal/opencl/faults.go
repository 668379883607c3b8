package opencl

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// A driver that kills a kernel need not fail any later call. It may only set the status of that
// launch's event, or call the context's callback. This file watches both, and waits for neither.

// do runs work and explains its failure.
func (d *driver) do(doing string, work func() error) error {
	return d.outcome(doing, d.notifications.during(work, false))
}

// outcome returns the error to show. A kernel fault takes precedence over err, since it is the likely
// cause.
func (d *driver) outcome(doing string, err error) error {
	d.fault = cmp.Or(d.fault, d.reap())
	if report := d.notifications.fault(); d.fault == nil && report != d.faultAtOpen {
		d.fault = fmt.Errorf("%w: the driver reports %q", gpu.ErrFault, *report)
	}
	return d.explain(doing, cmp.Or(d.fault, err))
}

// inFlight is a launch whose end has not been seen.
type inFlight struct {
	kernel string
	event  uintptr
}

// reap frees the events of the launches that have ended, and returns the first failure among them.
func (d *driver) reap() (err error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	statusAt, ended := dl.Pin(&pinner, &d.status), 0
	for _, r := range d.inFlight {
		failure := d.call(d.cl.getEventInfo, r.event, eventStatus, unsafe.Sizeof(d.status), statusAt, 0)
		if failure == nil && d.status > complete {
			break // The queue is in order, so the rest have not ended either.
		}
		if failure == nil && d.status < complete {
			failure = launchError(r.kernel, d.status)
		}
		err = cmp.Or(err, failure, d.call(d.cl.releaseEvent, r.event))
		ended++
	}
	d.inFlight = slices.Delete(d.inFlight, 0, ended)
	return err
}

// launchError is the error for a launch whose event has a negative status.
func launchError(kernel string, code status) error {
	switch code {
	case outOfMemory, outOfHostMemory, badGroupSize, badItemSize: // found late, but it never ran
		return fmt.Errorf("the launch of %s ended with %w", kernel, code)
	}
	return fmt.Errorf("%w: %s ended with %w", gpu.ErrFault, kernel, code)
}

// notifications holds the errors that the driver reports to a context's pfn_notify callback. Drivers also
// report the calls and builds that they refuse, so a report is a kernel fault only if no such call claims
// it.
type notifications struct {
	calls     sync.RWMutex // held for reading until a call has claimed its report
	unclaimed atomic.Pointer[string]
	lastFault atomic.Pointer[string]
}

// during runs work, and claims any report that comes meanwhile if work fails or always is set.
func (n *notifications) during(work func() error, always bool) error {
	n.fault() // an earlier report is not this call's
	n.calls.RLock()
	defer n.calls.RUnlock()
	err := work()
	if err == nil && !always {
		return nil
	}
	if report := n.unclaimed.Swap(nil); report != nil && err != nil {
		return fmt.Errorf("%w (the driver reports %q)", err, *report)
	}
	return err
}

// fault returns the last report that no call claimed, or nil.
func (n *notifications) fault() *string {
	if n.unclaimed.Load() != nil {
		n.calls.Lock()
		defer n.calls.Unlock()
		if report := n.unclaimed.Swap(nil); report != nil {
			n.lastFault.Store(report)
		}
	}
	return n.lastFault.Load()
}

// A report is free text, and some drivers send hints and warnings the same way.
var (
	errorWords  = regexp.MustCompile(`(?i)\b(error|fatal|fault|hang|reset|lost|killed|aborted|terminated|timeout)\b`)
	warningWord = regexp.MustCompile(`(?i)\b(warning|hint)\b`)
)

// listeners has each context's reports, under the number that its callback is given.
var (
	listeners    sync.Map
	lastListener atomic.Uintptr
)

// callback is the one C function for all contexts. It may be called on any thread.
var callback = sync.OnceValue(func() uintptr {
	return dl.Callback(func(text *byte, _, _, listener uintptr) uintptr {
		line, _, _ := strings.Cut(strings.TrimSpace(dl.Text(text)), "\n")
		if r, ok := listeners.Load(listener); ok && errorWords.MatchString(line) && !warningWord.MatchString(line) {
			r.(*notifications).unclaimed.CompareAndSwap(nil, &line)
		}
		return 0
	})
})

// listen returns the last two arguments with which clCreateContext sends its reports to n.
func (n *notifications) listen() (function, data uintptr) {
	data = lastListener.Add(1)
	listeners.Store(data, n)
	return callback(), data
}
