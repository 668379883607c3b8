package opencl

import (
	"cmp"
	"runtime"

	"github.com/dustin/go-humanize"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

const wordBytes = 4

// driver implements gpu.Driver. A gpu.Buffer is a cl_mem.
type driver struct {
	*device
	queue uintptr // 0 once closed

	buffers   []uintptr
	sequences map[*sequence]struct{}
	staging   staging

	inFlight    []inFlight // oldest first
	faultAtOpen *string    // the context's last fault before this driver, which is not its concern
	fault       error      // the first failure of a launch after it was enqueued

	// The arguments and results of the call in progress.
	args   [9]uintptr
	event  uintptr
	status status

	// compiling is set from Prepare to the next wait: a driver may finish its build at the launch.
	compiling bool
}

func (d *device) open() (gpu.Driver, error) {
	defer dl.KeepSignals()
	var queue uintptr
	err := d.notifications.during(func() (err error) {
		if err = d.start(); err == nil {
			queue, err = create(d.cl.createQueue, d.context, d.id, 0)
		}
		return err
	}, true)
	if err != nil {
		return nil, d.explain("starting", err)
	}
	return &driver{
		device: d, queue: queue, sequences: map[*sequence]struct{}{}, faultAtOpen: d.notifications.fault(),
	}, nil
}

// call is the function call without its allocation.
func (d *driver) call(f dl.Func, args ...uintptr) error {
	return call(f, d.args[:copy(d.args[:], args)]...)
}

func (d *driver) Alloc(words int) (gpu.Buffer, error) {
	bytes := uintptr(max(words, 1)) * wordBytes
	var buffer uintptr
	err := d.do("allocating "+humanize.IBytes(uint64(bytes)), func() (err error) {
		if buffer, err = create(d.cl.createBuffer, d.context, memReadWrite, bytes, 0); err == nil {
			d.buffers = append(d.buffers, buffer)
		}
		return err
	})
	return gpu.Buffer(buffer), err
}

func (d *driver) Upload(dst gpu.Buffer, src []uint32) error {
	return d.do("uploading", func() error {
		if len(src) == 0 || len(src) > maxStagedWords {
			return d.copyNow(d.cl.writeBuffer, dst, src)
		}
		return d.stage(dst, src)
	})
}

func (d *driver) Download(dst []uint32, src gpu.Buffer) error {
	return d.do("waiting for results", func() error { return d.copyNow(d.cl.readBuffer, src, dst) })
}

// copyNow waits for the queue, and reads or writes the start of a buffer.
func (d *driver) copyNow(transfer dl.Func, buffer gpu.Buffer, host []uint32) error {
	defer d.waited()
	if len(host) == 0 { // OpenCL refuses to copy nothing.
		return d.call(d.cl.finish, d.queue)
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	return d.call(transfer, d.queue, uintptr(buffer), blocking, 0,
		uintptr(len(host))*wordBytes, dl.Pin(&pinner, &host[0]), 0, 0, 0)
}

// waited follows every wait for the whole queue.
func (d *driver) waited() {
	if d.compiling {
		dl.KeepSignals()
		d.compiling = false
	}
}

// await waits for an event's command. If that failed, the error has the command's own code.
func (d *driver) await(event *uintptr) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	err := d.call(d.cl.waitForEvents, 1, dl.Pin(&pinner, event))
	if err != nil {
		if code, _ := query[status](d.cl.getEventInfo, *event, eventStatus); code < 0 {
			return check(d.cl.waitForEvents, code)
		}
	}
	return err
}

// Close frees all that it can, even on a lost device, and returns the first failure.
func (d *driver) Close() error {
	if d.queue == 0 {
		return nil
	}
	return d.do("closing", d.release)
}

func (d *driver) release() error {
	err := cmp.Or(d.releaseStaging(), d.call(d.cl.finish, d.queue))
	d.waited()
	d.fault = cmp.Or(d.fault, d.reap())
	for _, r := range d.inFlight { // A lost device may never end these.
		err = cmp.Or(err, d.call(d.cl.releaseEvent, r.event))
	}
	for s := range d.sequences {
		err = cmp.Or(err, s.release())
	}
	for _, buffer := range d.buffers {
		err = cmp.Or(err, d.call(d.cl.releaseBuffer, buffer))
	}
	err = cmp.Or(err, d.call(d.cl.releaseQueue, d.queue))
	d.queue, d.buffers, d.inFlight = 0, nil, nil
	return err
}
