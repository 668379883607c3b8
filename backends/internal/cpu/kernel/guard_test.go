//go:build linux || darwin

package kernel

import (
	"runtime/debug"
	"sort"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// guarded returns zeros that end where an unreadable page begins.
func guarded(t *testing.T) []float32 {
	const size = 1 << 16 // whole pages everywhere
	pages, err := unix.Mmap(-1, 0, 2*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(pages) })
	if err := unix.Mprotect(pages[size:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	return unsafe.Slice((*float32)(unsafe.Pointer(&pages[0])), size/4)
}

func faults(run func()) (faulted bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { faulted = recover() != nil }()
	run()
	return false
}

// staysInside moves each of some offsets in args, in turn, as far up as the twin's bounds checks
// allow, and runs the kernel there.
func staysInside[Args any](
	t *testing.T, mem []float32, kernel, twin func([]float32, *Args), args *Args, offsets ...*int,
) {
	t.Helper()
	for _, offset := range offsets {
		usual := *offset
		*offset = sort.Search(len(mem), func(at int) bool {
			*offset = at
			return faults(func() { twin(mem, args) })
		}) - 1
		if faults(func() { kernel(mem, args) }) {
			t.Fatalf("%+v went past the end of %d floats", *args, len(mem))
		}
		*offset = usual
	}
}

func TestKernelsStopAtTheEndOfMemory(t *testing.T) {
	eachSet(t, func(t *testing.T, set *Set) {
		mem, kernel, twin := guarded(t), set.Matmul, matmul
		if set.Precision == engine.BF16 {
			kernel, twin = set.MatmulPairs, matmulPairs
			c := &Convert{Rows: 2, VecBlocks: 2, SrcRow: 100, Partner: 40, DstRow: 17, DstVecBlock: 200}
			staysInside(t, mem, set.Narrow, narrow, c, &c.Src, &c.Dst)
			staysInside(t, mem, set.Pair, pair, c, &c.Src, &c.Dst)
		}
		for shape := range MaxRows * MaxVecBlocks {
			p := &Matmul{
				Rows: 1 + shape/MaxVecBlocks, VecBlocks: 1 + shape%MaxVecBlocks, OutRow: 70, OutVecBlock: Lanes,
				Segments: [2]Segment{
					{ARow: 13, AStep: 1, BVecBlock: 200, BStep: Lanes, Depth: 4 + shape%MaxVecBlocks},
					{ARow: 1, AStep: 9, BVecBlock: Lanes, BStep: 70, Depth: 2},
				},
			}
			staysInside(t, mem, kernel, twin, p, &p.Start[p.Rows-1], &p.Out,
				&p.Segments[0].A, &p.Segments[0].B, &p.Segments[1].A, &p.Segments[1].B)
		}

		c := testCell(2, 1)
		fields := []*int{&c.Gates, &c.H, &c.C, &c.NextH, &c.NextC, &c.Aux, &c.DOut, &c.DNext, &c.DCell}
		for epilogue := range model.Epilogues {
			staysInside(t, mem, set.Forward[epilogue], generic.Forward[epilogue], &c, fields...)
			staysInside(t, mem, set.Backward[epilogue], generic.Backward[epilogue], &c, fields...)
		}

		s, d, r := &Softmax{VecBlocks: 3}, &Dropout{VecBlocks: 3}, &RMSprop{VecBlocks: 3}
		staysInside(t, mem, set.Softmax, softmax, s, &s.Src, &s.Dst)
		staysInside(t, mem, set.Dropout, dropout, d, &d.Src, &d.Dst)
		staysInside(t, mem, set.RMSprop, rmsprop, r, &r.Params, &r.Grads, &r.Moments)
		a, m, sum := &AdamW{VecBlocks: 3}, &Momentum{VecBlocks: 3}, &Combine{VecBlocks: 3}
		staysInside(t, mem, set.AdamW, adamW, a, &a.Params, &a.Grads, &a.Squares, &a.Momenta)
		staysInside(t, mem, set.Momentum, momentum, m, &m.Grads, &m.Momenta, &m.Dst)
		staysInside(t, mem, set.Combine, combine, sum, &sum.Dst, &sum.Src)
		rows := &Scatter{SrcRow: 90, DstRow: 85, VecBlocks: 3, Index: []int32{3, 0}}
		staysInside(t, mem, set.Scatter, scatter, rows, &rows.Src, &rows.Dst)
	})
}
