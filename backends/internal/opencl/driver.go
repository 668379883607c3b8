package opencl

import (
	"cmp"
	"fmt"
	"runtime"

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

	args [9]uintptr // of the call in progress
	// compiling is set from Prepare to the next wait: a driver may finish its build at the launch.
	compiling bool
}

func (d *device) open() (gpu.Driver, error) {
	defer dl.KeepSignals()
	if err := d.start(); err != nil {
		return nil, d.explain("starting", err)
	}
	queue, err := create(d.cl.createQueue, d.context, d.id, 0)
	if err != nil {
		return nil, d.explain("starting", err)
	}
	return &driver{device: d, queue: queue, sequences: map[*sequence]struct{}{}}, nil
}

// call is the function call without its allocation.
func (d *driver) call(f dl.Func, args ...uintptr) error {
	return call(f, d.args[:copy(d.args[:], args)]...)
}

func (d *driver) Alloc(words int) (gpu.Buffer, error) {
	bytes := uintptr(max(words, 1)) * wordBytes
	buffer, err := create(d.cl.createBuffer, d.context, memReadWrite, bytes, 0)
	if err != nil {
		return 0, d.explain(fmt.Sprintf("allocating %.1f MiB", float64(bytes)/(1<<20)), err)
	}
	d.buffers = append(d.buffers, buffer)
	return gpu.Buffer(buffer), nil
}

func (d *driver) Upload(dst gpu.Buffer, src []uint32) error {
	if len(src) == 0 || len(src) > maxStagedWords {
		return d.explain("uploading", d.copyNow(d.cl.writeBuffer, dst, src))
	}
	return d.explain("uploading", d.stage(dst, src))
}

func (d *driver) Download(dst []uint32, src gpu.Buffer) error {
	return d.explain("waiting for results", d.copyNow(d.cl.readBuffer, src, dst))
}

// copyNow waits for the queue, and reads or writes the start of a buffer.
func (d *driver) copyNow(transfer dl.Func, buffer gpu.Buffer, host []uint32) error {
	defer d.waited()
	if len(host) == 0 { // which OpenCL refuses to copy
		return d.call(d.cl.finish, d.queue)
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	return d.call(transfer, d.queue, uintptr(buffer), blocking, 0, uintptr(len(host))*wordBytes, dl.Pin(&pinner, &host[0]), 0, 0, 0)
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
	err := cmp.Or(d.releaseStaging(), d.call(d.cl.finish, d.queue))
	d.waited()
	for s := range d.sequences {
		err = cmp.Or(err, s.release())
	}
	for _, buffer := range d.buffers {
		err = cmp.Or(err, d.call(d.cl.releaseBuffer, buffer))
	}
	err = cmp.Or(err, d.call(d.cl.releaseQueue, d.queue))
	d.queue, d.buffers = 0, nil
	return d.explain("closing", err)
}
