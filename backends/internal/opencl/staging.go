package opencl

import (
	"cmp"
	"math/bits"
	"runtime"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

const (
	stagingSlots   = 4       // how many uploads the host may be ahead of the device
	minStagedWords = 1 << 14 // a slot's size is a power of two between these
	maxStagedWords = 1 << 20 // a larger upload waits instead
)

// staging is a ring of slots that uploads are copied from. Its memory is a mapped buffer, because
// drivers copy in the background only from memory that they allocated.
type staging struct {
	buffer uintptr
	words  []uint32
	events [stagingSlots]uintptr // each slot's last upload, or 0
	next   int
}

// stage enqueues an upload from the next slot.
func (d *driver) stage(dst gpu.Buffer, src []uint32) error {
	s := &d.staging
	if len(src)*stagingSlots > len(s.words) {
		if err := d.growStaging(len(src)); err != nil {
			return err
		}
	}
	slot, event := s.words[s.next*len(s.words)/stagingSlots:], &s.events[s.next]
	s.next = (s.next + 1) % stagingSlots
	if err := d.retire(event); err != nil {
		return err
	}
	copy(slot, src)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	return d.call(d.cl.writeBuffer, d.queue, uintptr(dst), nonBlocking, 0, uintptr(len(src))*wordBytes,
		uintptr(unsafe.Pointer(&slot[0])), 0, 0, dl.Pin(&pinner, event))
}

// retire waits for an event, if there is one, and frees it.
func (d *driver) retire(event *uintptr) error {
	if *event == 0 {
		return nil
	}
	err := cmp.Or(d.await(event), d.call(d.cl.releaseEvent, *event))
	*event = 0
	return err
}

func (d *driver) growStaging(slotWords int) error {
	if err := d.releaseStaging(); err != nil {
		return err
	}
	words := stagingSlots * max(minStagedWords, 1<<bits.Len(uint(slotWords-1)))
	bytes := uintptr(words) * wordBytes
	buffer, err := create(d.cl.createBuffer, d.context, memReadWrite|memOnHost, bytes, 0)
	if err != nil {
		return err
	}
	d.staging.buffer = buffer
	address, err := create(d.cl.mapBuffer, d.queue, buffer, blocking, mapWrite, 0, bytes, 0, 0, 0)
	if err == nil {
		d.staging.words = unsafe.Slice(*(**uint32)(unsafe.Pointer(&address)), words) // This is not Go's memory.
	}
	return err
}

// releaseStaging waits for the uploads in flight, and frees the ring.
func (d *driver) releaseStaging() (err error) {
	s := &d.staging
	for i := range s.events {
		err = cmp.Or(err, d.retire(&s.events[i]))
	}
	if s.words != nil {
		address := uintptr(unsafe.Pointer(&s.words[0]))
		s.words = nil // The collector must not follow the address once it can be reused.
		err = cmp.Or(err, d.call(d.cl.unmap, d.queue, s.buffer, address, 0, 0, 0), d.call(d.cl.finish, d.queue))
	}
	if s.buffer != 0 {
		err = cmp.Or(err, d.call(d.cl.releaseBuffer, s.buffer))
	}
	*s = staging{}
	return err
}
