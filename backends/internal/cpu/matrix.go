package cpu

import "github.com/charrnn/charrnn/backends/internal/cpu/kernel"

const lanes = kernel.Lanes

func ceilDiv(a, b int) int      { return (a + b - 1) / b }
func vecBlocks(columns int) int { return ceilDiv(columns, lanes) }

// span is the integers from first up to, but not including, end.
type span struct{ first, end int }

func (s span) len() int { return s.end - s.first }

// part is the i-th of n parts of s, whose lengths differ by at most 1.
func (s span) part(i, n int) span {
	return span{s.first + s.len()*i/n, s.first + s.len()*(i+1)/n}
}

// split cuts s into as few even parts as keep each within a limit.
func (s span) split(limit int) []span {
	parts := make([]span, ceilDiv(s.len(), limit))
	for i := range parts {
		parts[i] = s.part(i, len(parts))
	}
	return parts
}

// aligned cuts s at each multiple of a limit.
func (s span) aligned(limit int) (parts []span) {
	for first := s.first; first < s.end; first = (first/limit + 1) * limit {
		parts = append(parts, span{first, min((first/limit+1)*limit, s.end)})
	}
	return parts
}

// matrix is a row-major matrix in the engine's memory. With a stride of 0, all rows are the same.
type matrix struct{ at, stride int }

func (m matrix) index(row, column int) int { return m.at + row*m.stride + column }

// from is the part of m that starts at a row and column.
func (m matrix) from(row, column int) matrix { return matrix{m.index(row, column), m.stride} }

// every is each n-th row of m, from the given one on.
func (m matrix) every(n, first int) matrix { return matrix{m.index(first, 0), n * m.stride} }

// packed is the right-hand side of a matmul, laid out as [vecBlocks/group, depth, group, lanes] so
// that the kernel reads straight through. Its padding is zero. In bf16, depth counts pairs.
// The group is a power of two. If it is more than 1, no panel may cross the end of a group.
type packed struct{ at, depth, group int }

func (p packed) step() int { return p.group * lanes }

// vecBlockStride holds within a panel.
func (p packed) vecBlockStride() int { return p.index(0, 1) - p.at }

func (p packed) index(k, vecBlock int) int {
	within := vecBlock & (p.group - 1)
	return p.at + ((vecBlock-within)*p.depth+k*p.group+within)*lanes
}

// arena hands out offsets in a block of memory that is allocated once its size is known.
// The size is right even where an int has 32 bits and the offsets have overflowed.
type arena struct{ size uint64 }

func (a *arena) floats(n int) int { return a.rows(1, n) }

// rows reserves n rows, each padded to whole vector blocks.
func (a *arena) rows(n, columns int) int {
	at := a.size
	a.size += uint64(n) * uint64(max(vecBlocks(columns), 0)) * lanes
	return int(at)
}

// matrix makes each row an odd number of cache lines, so that a column falls in all cache sets.
func (a *arena) matrix(rows, columns int) matrix {
	stride := (vecBlocks(columns) | 1) * lanes
	return matrix{a.rows(rows, stride), stride}
}

func (a *arena) packed(depth, columns, group int) packed {
	return packed{a.rows(depth, ceilDiv(vecBlocks(columns), group)*group*lanes), depth, group}
}
