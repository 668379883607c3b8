package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
)

// These equal kernel.MaxRows and kernel.MaxVecBlocks.
const (
	maxRows      = 6
	maxVecBlocks = 4
)

// matmul emits a body for every shape of tile, the largest first.
func matmul(e *emitter) {
	for rows := maxRows; rows > 0; rows-- {
		e.when("Rows", rows, func() {
			for vecBlocks := maxVecBlocks; vecBlocks > 0; vecBlocks-- {
				e.when("VecBlocks", vecBlocks, func() {
					e.comment(fmt.Sprintf("%d rows x %d vecBlocks", rows, vecBlocks))
					perPass := e.accumulators / (rows * vecBlockBytes / e.bytes)
					perPass = (vecBlocks-1)/((vecBlocks-1)/perPass+1) + 1 // Even passes each hide an FMA's latency.
					for first := 0; first < vecBlocks; first += perPass {
						tile{e, rows, first, min(perPass, vecBlocks-first)}.emit()
					}
					e.ret()
				})
			}
		})
	}
}

// when emits code that runs only if a field has the given value.
func (e *emitter) when(field string, value int, body func()) {
	skip := e.newLabel("other" + field)
	e.jumpUnlessEqual(e.field(field), operand.U8(value), skip)
	body()
	e.label(skip)
}

// tile is as many vector blocks of a Matmul as the registers hold at once.
type tile struct {
	*emitter
	rows, firstVecBlock, vecBlocks int
}

func (t tile) emit() {
	sums := make([][]vector, t.rows) // [row][vector]
	outVecBlock := t.stride(t.field("OutVecBlock"))
	start := t.newScalar()
	starts := t.vectors(start, outVecBlock)
	for row := range sums {
		t.move(t.pointer(t.field("Start").Offset(8*row)), start)
		for _, from := range starts {
			sums[row] = append(sums[row], t.load(from))
		}
	}

	t.addSegments(sums)

	out, outRow := t.pointer(t.field("Out")), t.stride(t.field("OutRow"))
	outs := t.vectors(out, t.stride(t.field("OutVecBlock")))
	for row := range sums {
		for i, to := range outs {
			t.store(sums[row][i], to)
		}
		t.increase(outRow, out)
	}
}

// vectors returns the address of each vector in one row of the tile.
func (t tile) vectors(base, vecBlockStride scalar) []operand.Mem {
	var all []operand.Mem
	for _, vecBlock := range t.strided(base, vecBlockStride, t.firstVecBlock+t.vecBlocks)[t.firstVecBlock:] {
		for offset := 0; offset < vecBlockBytes; offset += t.bytes {
			all = append(all, vecBlock.Offset(offset))
		}
	}
	return all
}

// addSegments adds the first segment, then the second unless its depth is 0.
func (t tile) addSegments(sums [][]vector) {
	segment, ahead := t.newScalar(), t.pointer(t.field("Ahead"))
	t.moveAddress(t.field("Segments"), segment)
	next, done := t.newLabel("segment"), t.newLabel("done")
	t.label(next)
	t.addSegment(t, sums, segment, ahead)
	first := t.newScalar()
	t.moveAddress(t.field("Segments"), first)
	t.jumpUnlessEqual(segment, first, done)
	t.moveAddress(fieldOf(segment, "Segment", "_size"), segment)
	t.jumpUnlessEqual(fieldOf(segment, "Segment", "Depth"), operand.U8(0), next)
	t.label(done)
}
