package cpu

import "github.com/charrnn/charrnn/backends/internal/cpu/kernel"

// prefetcher spreads the fetching of what is needed next over the matmuls at hand. A batch's
// activations are far larger than a core's caches, and an epilogue that had to wait for them
// would take longer than its arithmetic.
type prefetcher struct {
	queue []fetch
	room  [8]fetch
}

// fetch is the work of count matmuls. The first starts at an offset, and each of the others
// next floats after the one before it. Each k-step of a matmul's sum moves step floats on.
type fetch struct{ at, step, next, count int }

func (f *prefetcher) clear() { f.queue = f.room[:0] }

// prefetch queues a shard's rows of some buffers at time t, to be fetched during a number of
// matmuls of the given depth.
func (w *worker) prefetch(s *shard, t, matmuls, depth int, buffers []matrix) {
	w.prefetcher.clear()
	if w.teamSize > 1 {
		return // whole rows would take cache lines from the rest of the team
	}
	total := 0
	for _, m := range buffers {
		total += s.rows.len() * m.stride
	}
	step := min(lanes, ceilDiv(total, max(1, matmuls-len(buffers))*depth))
	for _, m := range buffers {
		if m.stride > 0 { // an unused buffer has none
			first := m.index(t*w.spec.Rows+s.rows.first, 0)
			w.prefetcher.add(fetch{first, step, step * depth, ceilDiv(s.rows.len()*m.stride, step*depth)})
		}
	}
}

// addColumns queues some vector blocks of m, as many rows as a matmul has k-steps.
func (f *prefetcher) addColumns(m matrix, vecBlocks, packing int) {
	for row := range packing {
		f.add(fetch{m.index(row, 0), m.stride * packing, lanes, vecBlocks})
	}
}

func (f *prefetcher) add(next fetch) { f.queue = append(f.queue, next) }

// aim gives a matmul the next piece.
func (f *prefetcher) aim(p *kernel.Matmul) {
	p.AheadStep = 0
	if len(f.queue) == 0 {
		return
	}
	head := &f.queue[0]
	p.Ahead, p.AheadStep = head.at, head.step
	head.at, head.count = head.at+head.next, head.count-1
	if head.count == 0 {
		f.queue = f.queue[1:]
	}
}

// weightsAhead is the Segment.BAhead of a panel's i-th tile, where the next panel's weights lie toNext floats on.
// Each tile prefetches a part of them, since large weights come from the shared cache at every time step.
func weightsAhead(toNext, tile, depth int) int {
	return toNext + tile%kernel.Unroll*(depth/kernel.Unroll)*lanes
}
