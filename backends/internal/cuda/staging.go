//go:build !cu

package cuda

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/gpu"
)

const (
	stagingSlots = 8       // how many copies the host may be ahead of the card
	slotWords    = 1 << 17 // a longer upload takes several slots
)

// staging is a ring of slots that uploads are copied from. Its memory is page-locked, because
// from any other a copy may wait for the stream.
type staging struct {
	words  []uint32
	copied [stagingSlots]uintptr // events: each slot's last copy is done
	next   int
}

func (d *driver) allocStaging() error {
	s := &d.staging
	first, err := get[*uint32](d.cu, d.cu.allocHost, stagingSlots*slotWords*wordBytes, 0)
	if err != nil {
		return err
	}
	s.words = unsafe.Slice(first, stagingSlots*slotWords) // This is not Go's memory.
	for i := range s.copied {
		// With a ring of work ahead of it the card does not go idle, so the host need not spin.
		s.copied[i], err = get[uintptr](d.cu, d.cu.createEvent, eventUntimed|eventSleeps)
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) Upload(dst gpu.Buffer, src []uint32) error {
	return d.do("uploading", func() error {
		for part := range slices.Chunk(src, slotWords) {
			if err := d.stage(uintptr(dst), part); err != nil {
				return err
			}
			dst += slotWords * wordBytes
		}
		return nil
	})
}

// stage enqueues a copy from the next slot.
func (d *driver) stage(dst uintptr, src []uint32) error {
	s := &d.staging
	slot, copied := s.words[s.next*slotWords:], s.copied[s.next]
	s.next = (s.next + 1) % stagingSlots
	if err := d.call(d.cu.awaitEvent, copied); err != nil { // An event that was never recorded is no wait.
		return err
	}
	copy(slot, src)
	bytes := uintptr(len(src)) * wordBytes
	if err := d.call(d.cu.upload, dst, uintptr(unsafe.Pointer(&slot[0])), bytes, d.stream); err != nil {
		return err
	}
	return d.call(d.cu.recordEvent, copied, d.stream)
}

// releaseStaging frees the ring, once the stream is idle.
func (d *driver) releaseStaging() error {
	address, events := uintptr(unsafe.Pointer(unsafe.SliceData(d.staging.words))), d.staging.copied
	d.staging = staging{} // The collector must not follow the address once it can be reused.
	return cmp.Or(d.release(d.cu.destroyEvent, events[:]...), d.release(d.cu.freeHost, address))
}
