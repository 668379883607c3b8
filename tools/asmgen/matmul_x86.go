package main

import (
	"math/bits"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// unroll equals kernel.Unroll.
const unroll = 4

// segmentLoop is the registers of the loops over a Segment's k.
type segmentLoop struct {
	tile
	*build.Context
	sums           [][]vector
	segment, ahead scalar
	a              []scalar // one for each three rows
	b              scalar
	rows           []operand.Mem
	columns        []operand.Mem
	bStep          scalar
	aheadStep      scalar
}

func (m *x86) addSegment(t tile, sums [][]vector, segment, ahead scalar) {
	l := segmentLoop{tile: t, Context: m.Context, sums: sums, segment: segment, ahead: ahead}
	// One address register reaches three rows of a.
	l.a = []scalar{t.pointer(l.segmentField("A"))}
	aRow := t.stride(l.segmentField("ARow"))
	l.rows = t.strided(l.a[0], aRow, min(t.rows, 3))
	if t.rows > 3 {
		l.a = append(l.a, t.newScalar())
		t.moveAddress(l.rows[2], l.a[1])
		t.increase(aRow, l.a[1])
		l.rows = append(l.rows, t.strided(l.a[1], aRow, t.rows-3)...)
	}
	l.b = t.pointer(l.segmentField("B"))
	l.columns = t.vectors(l.b, t.stride(l.segmentField("BVecBlock")))
	l.bStep, l.aheadStep = t.stride(l.segmentField("BStep")), t.stride(t.field("AheadStep"))
	depth := t.integer(l.segmentField("Depth"))

	// An AVX2 tile has so few FMAs for each k that the loop's own instructions slow it.
	if m.isa != avx2 || t.rows <= 3 {
		l.plainLoop(depth)
		return
	}
	done := t.newLabel("added")
	l.unrolledLoops(depth)
	m.TESTQ(depth, depth)
	m.JZ(operand.LabelRef(done))
	l.plainLoop(depth)
	t.label(done)
}

func (l segmentLoop) segmentField(name string) operand.Mem {
	return fieldOf(l.segment, "Segment", name)
}

// addOuterProduct adds the outer product of one k, and moves b on to the next.
func (l segmentLoop) addOuterProduct(rows []operand.Mem) {
	l.outerProduct(l.sums, rows, l.columns)
	if l.firstVecBlock == 0 {
		l.PREFETCHT1(operand.Mem{Base: l.ahead})
		l.ADDQ(l.aheadStep, l.ahead)
	}
	l.ADDQ(l.bStep, l.b)
}

func (l segmentLoop) plainLoop(depth scalar) {
	aStep := l.stride(l.segmentField("AStep"))
	l.repeat(depth, func() {
		l.addOuterProduct(l.rows)
		for _, base := range l.a {
			l.ADDQ(aStep, base)
		}
	})
}

// unrolledLoops add the k-steps unroll at a time if either stride of a is 1.
// They leave in depth the number that remain.
func (l segmentLoop) unrolledLoops(depth scalar) {
	done := l.newLabel("unrolled")
	l.CMPQ(depth, operand.U8(unroll))
	l.JL(operand.LabelRef(done))
	ifUnit := func(stride string, loop func(count scalar)) {
		other := l.newLabel("other" + stride)
		l.jumpUnlessEqual(l.segmentField(stride), operand.U8(1), other)
		l.SHRQ(operand.U8(bits.TrailingZeros(unroll)), depth)
		loop(depth)
		l.MOVQ(l.segmentField("Depth"), depth)
		l.ANDQ(operand.U8(unroll-1), depth)
		l.JMP(operand.LabelRef(done))
		l.label(other)
	}
	ifUnit("AStep", l.rowMajorLoop)
	ifUnit("ARow", l.columnMajorLoop)
	l.label(done)
}

// rowMajorLoop is for an AStep of 1. It also prefetches the weights that come next.
func (l segmentLoop) rowMajorLoop(count scalar) {
	next := l.stride(l.segmentField("BAhead"))
	column := l.newScalar()
	l.LEAQ(l.columns[0], column)
	l.ADDQ(column, next)
	l.repeat(count, func() {
		for k := range unroll {
			var rows []operand.Mem
			for _, row := range l.rows {
				rows = append(rows, row.Offset(k*floatBytes))
			}
			l.addOuterProduct(rows)
		}
		l.PREFETCHT1(operand.Mem{Base: next})
		l.ADDQ(operand.U8(vecBlockBytes), next)
		for _, base := range l.a {
			l.ADDQ(operand.U8(unroll*floatBytes), base)
		}
	})
}

// columnMajorLoop is for an ARow of 1, where one address register reaches all rows.
func (l segmentLoop) columnMajorLoop(count scalar) {
	var rows []operand.Mem
	for row := range l.rows {
		rows = append(rows, l.rows[0].Offset(row*floatBytes))
	}
	aStep := l.stride(l.segmentField("AStep"))
	l.repeat(count, func() {
		for range unroll {
			l.addOuterProduct(rows)
			l.ADDQ(aStep, l.a[0])
		}
	})
	l.LEAQ(l.rows[0].Offset(3*floatBytes), l.a[1])
}

// outerProduct keeps the tile's shorter side in registers while the longer side passes.
func (t tile) outerProduct(sums [][]vector, rows, columns []operand.Mem) {
	var held []vector
	if len(rows) < len(columns) {
		for _, row := range rows {
			held = append(held, t.broadcast(row))
		}
		for j, column := range columns {
			b := t.load(column)
			for i, a := range held {
				t.addProduct(sums[i][j], a, b)
			}
		}
		return
	}
	for _, column := range columns {
		held = append(held, t.load(column))
	}
	for i, row := range rows {
		a := t.broadcast(row)
		for j, b := range held {
			t.addProduct(sums[i][j], a, b)
		}
	}
}
