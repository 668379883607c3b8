//go:build !cu

package cuda

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/dustin/go-humanize"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

type (
	contextHandle = uintptr // a CUcontext
	moduleHandle  = uintptr // a CUmodule
)

// driver implements gpu.Driver. A gpu.Buffer is a CUdeviceptr. Copies and launches all go to one
// stream of its own, so two drivers on a card, which share its primary context, stay apart.
type driver struct {
	cu      *api
	card    *card
	context contextHandle
	stream  uintptr // 0 once closed

	buffers   []uintptr
	sequences map[*sequence]struct{}
	staging   staging

	args [11]uintptr // These belong to the call in progress.
}

func (cu *api) open(c *card) (gpu.Driver, error) {
	defer dl.KeepSignals()
	context, err := c.context(func() (contextHandle, error) {
		device, err := cu.device(c.ordinal)
		if err != nil {
			return 0, err
		}
		return get[uintptr](cu, cu.retainContext, device)
	})
	if err != nil {
		return nil, err
	}
	d := &driver{cu: cu, card: c, context: context, sequences: map[*sequence]struct{}{}}
	err = d.do("starting", func() (err error) {
		d.stream, err = get[uintptr](cu, cu.createStream, streamNonBlocking)
		if err != nil {
			return err
		}
		return d.allocStaging()
	})
	if err != nil {
		_ = d.Close() // the first failure is the one to report
		return nil, err
	}
	return d, nil
}

func (d *driver) enter() error { return d.call(d.cu.setContext, d.context) }

// call is api.call without its allocation.
func (d *driver) call(f dl.Func, args ...uintptr) error {
	return d.cu.call(f, d.args[:copy(d.args[:], args)]...)
}

// release frees those of the handles that are not 0, and returns the first failure.
func (d *driver) release(free dl.Func, handles ...uintptr) (err error) {
	for _, handle := range handles {
		if handle != 0 {
			err = cmp.Or(err, d.call(free, handle))
		}
	}
	return err
}

func (d *driver) Alloc(words int) (gpu.Buffer, error) {
	bytes := max(words, 1) * wordBytes
	var buffer uintptr
	err := d.do(allocating(bytes), func() (err error) {
		if buffer, err = get[uintptr](d.cu, d.cu.alloc, uintptr(bytes)); err != nil {
			return d.withFreeMemory(err)
		}
		d.buffers = append(d.buffers, buffer)
		return nil
	})
	return gpu.Buffer(buffer), err
}

// withFreeMemory adds to err how much of the card's memory is left, if the driver can still say.
func (d *driver) withFreeMemory(err error) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var total uintptr
	if free, infoErr := get[uintptr](d.cu, d.cu.getFreeMemory, dl.Pin(&pinner, &total)); infoErr == nil {
		return fmt.Errorf("%w, with %s of %s free", err, humanize.IBytes(uint64(free)), humanize.IBytes(uint64(total)))
	}
	return err
}

func (d *driver) Download(dst []uint32, src gpu.Buffer) error {
	return d.do("waiting for results", func() (err error) {
		var pinner runtime.Pinner
		defer pinner.Unpin()
		if len(dst) > 0 {
			err = d.call(d.cu.fetch, dl.Pin(&pinner, &dst[0]), uintptr(src), uintptr(len(dst))*wordBytes, d.stream)
		}
		return cmp.Or(err, d.call(d.cu.awaitStream, d.stream))
	})
}

// Close frees all that it can, even on a lost device, and returns the first failure.
func (d *driver) Close() error {
	if d.stream == 0 { // Then nothing else is left.
		return nil
	}
	err := d.do("closing", func() error {
		err := d.call(d.cu.awaitStream, d.stream)
		for s := range d.sequences {
			err = cmp.Or(err, s.release())
		}
		return cmp.Or(err, d.releaseStaging(), d.release(d.cu.free, d.buffers...),
			d.release(d.cu.destroyStream, d.stream))
	})
	d.stream, d.buffers = 0, nil
	return err
}
