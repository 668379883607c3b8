package data

import (
	"fmt"
	"io"
	"runtime"
)

const pageLength = 1 << 22

// pagedBytes is a long run of bytes that grows without being copied. Where the system allows, its
// pages lie outside Go's heap, because the collector lets garbage grow as large as the live heap.
type pagedBytes struct {
	pages  [][]byte // each of pageLength bytes
	length int64
	limit  int64 // on length
}

func newPagedBytes(limit int64) *pagedBytes {
	p := &pagedBytes{limit: limit}
	runtime.SetFinalizer(p, (*pagedBytes).free)
	return p
}

func (p *pagedBytes) Write(b []byte) (written int, err error) {
	if p.length+int64(len(b)) > p.limit {
		return 0, outgrown(p.limit)
	}
	for written < len(b) {
		if p.length%pageLength == 0 {
			page, err := allocatePage()
			if err != nil {
				return written, fmt.Errorf("%w (%w)", outgrown(p.length), err)
			}
			p.pages = append(p.pages, page)
		}
		n := copy(p.pages[len(p.pages)-1][p.length%pageLength:], b[written:])
		written += n
		p.length += int64(n)
	}
	return written, nil
}

func (p *pagedBytes) at(i int64) byte {
	b := p.pages[uint64(i)/pageLength][uint64(i)%pageLength]
	runtime.KeepAlive(p)
	return b
}

func (p *pagedBytes) set(i int64, b byte) {
	p.pages[uint64(i)/pageLength][uint64(i)%pageLength] = b
	runtime.KeepAlive(p)
}

func (p *pagedBytes) truncate(length int64) {
	used := int((length + pageLength - 1) / pageLength)
	for i := used; i < len(p.pages); i++ {
		p.release(i)
	}
	p.pages, p.length = p.pages[:used], length
}

// page is the used part of a page. It is valid while p is reachable.
func (p *pagedBytes) page(i int) []byte {
	return p.pages[i][:min(pageLength, p.length-int64(i)*pageLength)]
}

func (p *pagedBytes) free() {
	for i := range p.pages {
		p.release(i)
	}
}

func (p *pagedBytes) release(page int) {
	if p.pages[page] != nil {
		freePage(p.pages[page])
		p.pages[page] = nil
	}
}

// reader reads p from its start. If last is set, it frees each page that it has passed.
func (p *pagedBytes) reader(last bool) io.Reader { return &pageReader{source: p, last: last} }

type pageReader struct {
	source *pagedBytes
	offset int64
	last   bool
}

func (r *pageReader) Read(b []byte) (int, error) {
	if r.offset == r.source.length {
		return 0, io.EOF
	}
	page := int(r.offset / pageLength)
	n := copy(b, r.source.page(page)[r.offset%pageLength:])
	r.offset += int64(n)
	if r.last && (r.offset/pageLength > int64(page) || r.offset == r.source.length) {
		r.source.release(page)
	}
	return n, nil
}
