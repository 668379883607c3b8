package data

import (
	"encoding/binary"
	"runtime"
	"slices"
)

// maxVocab is the most symbols that a corpus may have. Two bytes hold any id.
const maxVocab = 1 << 16

// packedIDs is a list of ids, each as narrow as its vocabulary allows.
type packedIDs struct {
	bytes *pagedBytes
	width int // of one id: 1 or 2 bytes
}

func idWidth(vocabSize int) int {
	if vocabSize <= 1<<8 {
		return 1
	}
	return 2
}

func (p packedIDs) len() int {
	if p.bytes == nil {
		return 0
	}
	return int(p.bytes.length) / p.width
}

func (p packedIDs) at(i int) int32 {
	if p.width == 1 {
		return int32(p.bytes.at(int64(i)))
	}
	return int32(p.bytes.at(2*int64(i))) | int32(p.bytes.at(2*int64(i)+1))<<8
}

// renumber replaces each id by newID[id], at the given width. It frees the old ids as it goes,
// so that they are never held twice; if the system then refuses memory, they are lost.
func (p *packedIDs) renumber(newID []uint16, width int) error {
	if p.width == 1 && width == 1 {
		p.renumberInPlace(newID)
		return nil
	}
	old := p.bytes
	if needed := int64(p.len()) * int64(width); needed > old.limit {
		return outgrown(old.limit)
	}
	renumbered := packedIDs{newPagedBytes(old.limit), width}
	var packed []byte
	for i := range old.pages {
		for block := range slices.Chunk(old.page(i), blockLength) {
			packed = packed[:0]
			for j := 0; j < len(block); j += p.width {
				id := uint16(block[j])
				if p.width == 2 {
					id = binary.LittleEndian.Uint16(block[j:])
				}
				packed = appendID(packed, newID[id], width)
			}
			if _, err := renumbered.bytes.Write(packed); err != nil {
				renumbered.bytes.free()
				return err
			}
		}
		old.release(i)
	}
	*p = renumbered
	return nil
}

func (p *packedIDs) renumberInPlace(newID []uint16) {
	for i := range p.bytes.pages {
		page := p.bytes.page(i)
		for j, id := range page {
			page[j] = byte(newID[id])
		}
	}
	runtime.KeepAlive(p.bytes)
}

func appendID(packed []byte, id uint16, width int) []byte {
	if width == 1 {
		return append(packed, byte(id))
	}
	return binary.LittleEndian.AppendUint16(packed, id)
}

// deleteFunc removes some ids, and closes the gaps.
func (p packedIDs) deleteFunc(remove func(id int32) bool) {
	var end int64
	for i := range p.len() {
		if remove(p.at(i)) {
			continue
		}
		for k := range p.width {
			p.bytes.set(end, p.bytes.at(int64(i)*int64(p.width)+int64(k)))
			end++
		}
	}
	p.bytes.truncate(end)
}
