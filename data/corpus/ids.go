package corpus

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"
)

const (
	// maxVocab is the most symbols that a corpus may have. Two bytes hold any id.
	maxVocab   = 1 << 16
	pageBytes  = 1 << 22
	blockBytes = 32 << 10
)

// packedIDs is a long run of ids, each as narrow as its vocabulary allows. It grows without being copied. Where the
// system allows, its pages lie outside Go's heap, because the collector lets garbage grow as large as the live heap.
// So a method keeps p alive for as long as it uses one.
type packedIDs struct {
	pages [][]byte
	width int   // An id has 1 or 2 bytes, the low one first.
	bytes int64 // This many are used,
	limit int64 // and this many may be.
}

func newPackedIDs(limit int64) *packedIDs {
	p := &packedIDs{width: 1, limit: limit}
	runtime.SetFinalizer(p, (*packedIDs).free)
	return p
}

func idWidth(vocabSize int) int {
	if vocabSize <= 1<<8 {
		return 1
	}
	return 2
}

func appendID(packed []byte, id uint16, width int) []byte {
	if width == 1 {
		return append(packed, byte(id))
	}
	return binary.LittleEndian.AppendUint16(packed, id)
}

func (p *packedIDs) len() int { return int(p.bytes) / p.width }

func (p *packedIDs) at(i int) int32 {
	offset := uint(i * p.width)
	page := p.pages[offset/pageBytes]
	id := int32(page[offset%pageBytes])
	if p.width == 2 {
		id |= int32(page[offset%pageBytes+1]) << 8
	}
	runtime.KeepAlive(p)
	return id
}

// unpack returns the ids from an index on, as many as fit in dst and lie on one page.
func (p *packedIDs) unpack(dst []uint16, from int) []uint16 {
	offset := from * p.width
	packed := p.pages[offset/pageBytes][offset%pageBytes:]
	dst = dst[:min(len(dst), p.len()-from, len(packed)/p.width)]
	if p.width == 1 {
		for i, id := range packed[:len(dst)] {
			dst[i] = uint16(id)
		}
	} else {
		for i := range dst {
			dst[i] = binary.LittleEndian.Uint16(packed[2*i:])
		}
	}
	runtime.KeepAlive(p)
	return dst
}

// write adds ids that are already packed.
func (p *packedIDs) write(packed []byte) error {
	if p.bytes+int64(len(packed)) > p.limit {
		return outgrown(p.limit)
	}
	for len(packed) > 0 {
		if p.bytes%pageBytes == 0 {
			page, err := allocatePage()
			if err != nil {
				return fmt.Errorf("%w (%w)", outgrown(p.bytes), err)
			}
			p.pages = append(p.pages, page)
		}
		n := copy(p.pages[len(p.pages)-1][p.bytes%pageBytes:], packed)
		packed = packed[n:]
		p.bytes += int64(n)
	}
	return nil
}

// renumber replaces each id by newIDs[id], at the given width, and drops those for which that is negative. It frees
// the old ids as it goes, so that they are never held twice. If memory then runs out, they are lost.
func (p *packedIDs) renumber(newIDs []int32, width int) error {
	if p.width == 1 && width == 1 && !slices.Contains(newIDs, -1) {
		for i, page := range p.pages {
			for j, id := range page[:min(pageBytes, p.bytes-int64(i)*pageBytes)] {
				page[j] = byte(newIDs[id])
			}
		}
		runtime.KeepAlive(p)
		return nil
	}
	old := *p
	defer old.free()
	*p = packedIDs{width: width, limit: p.limit}
	block, packed := make([]uint16, blockBytes), []byte(nil)
	for from := 0; from < old.len(); {
		packed = packed[:0]
		for _, id := range old.unpack(block, from) {
			if newIDs[id] >= 0 {
				packed = appendID(packed, uint16(newIDs[id]), width)
			}
			from++
		}
		old.freeFirst(from * old.width / pageBytes)
		if err := p.write(packed); err != nil {
			return err
		}
	}
	return nil
}

func (p *packedIDs) free() { p.freeFirst(len(p.pages)) }

func (p *packedIDs) freeFirst(pages int) {
	for i := pages - 1; i >= 0 && p.pages[i] != nil; i-- {
		freePage(p.pages[i])
		p.pages[i] = nil
	}
}
