package main

import "github.com/mmcloughlin/avo/operand"

// addSegment keeps a register for each row of a, and passes b through two more. With 24 sums, that is all 32.
func (m *arm) addSegment(t tile, sums [][]vector, segment, ahead scalar) {
	field := func(name string) operand.Mem { return fieldOf(segment, "Segment", name) }
	rows, aRow := []scalar{t.pointer(field("A"))}, t.stride(field("ARow"))
	for row := 1; row < t.rows; row++ {
		rows = append(rows, m.newScalar())
		m.moveAddress(indexed(rows[row-1], aRow), rows[row])
	}
	along, b := m.newScalar(), t.pointer(field("B")) // along counts bytes from the start of a row
	m.zero(along)
	columns := t.vectors(b, t.stride(field("BVecBlock")))
	aStep, bStep, aheadStep := t.stride(field("AStep")), t.stride(field("BStep")), t.stride(t.field("AheadStep"))
	depth := t.integer(field("Depth"))

	load := func(floats int, row scalar) vector { return m.apply(neonLoads[floats], along, row) }
	loadRows := func(ks int) (a []lane) {
		for _, row := range rows {
			a = append(a, lane{load(ks, row), 0})
		}
		return a
	}
	step := func(a []lane, k int) {
		m.outerProduct(sums, a, k, columns)
		m.increase(bStep, b)
		if t.firstVecBlock == 0 {
			m.emit("PRFM (R%s), PLDL2KEEP", ahead)
			m.increase(aheadStep, ahead)
		}
	}
	done := t.newLabel("done")

	// A tall tile takes four floats of a in one load where they are neighbours: of four rows, or of four ks.
	// A lower one spends its loads on b.
	if t.rows >= 4 {
		rowsApart, fours, ones := t.newLabel("rowsApart"), t.newLabel("fours"), t.newLabel("ones")
		m.jumpUnlessEqual(aRow, operand.U8(floatBytes), rowsApart)
		t.repeat(depth, func() {
			var a []lane
			for first := 0; first < t.rows; first += 4 {
				n := min(4, t.rows-first)
				loaded := load(n, rows[first])
				for i := range n {
					a = append(a, lane{loaded, i})
				}
			}
			step(a, 0)
			m.increase(aStep, along)
		})
		m.jump("B", done)

		m.label(rowsApart)
		m.jumpUnlessEqual(aStep, operand.U8(floatBytes), ones)
		m.emit("CMP $4, R%s", depth)
		m.jump("BLT", ones)
		m.label(fours)
		a := loadRows(4)
		m.increase(operand.U8(4*floatBytes), along)
		for k := range 4 {
			step(a, k)
		}
		m.set(depth, "SUB $4")
		m.emit("CMP $4, R%s", depth)
		m.jump("BGE", fours)
		m.jump(spell("CBZ R%s,", depth), done)
		m.label(ones)
	}
	t.repeat(depth, func() {
		step(loadRows(1), 0)
		m.increase(aStep, along)
	})
	m.label(done)
}

// neonLoads are formats of an offset, a base and the result, by the number of floats.
var neonLoads = map[int]string{
	1: "FMOVS (R%[2]s)(R%[1]s), F%[3]s",
	2: "FMOVD (R%[2]s)(R%[1]s), F%[3]s",
	4: "LDRQ(%s, %s, %s)",
}

// lane is one float of a register.
type lane struct {
	of    vector
	index int
}

// outerProduct adds the floats that lie k lanes after a, times the columns of b.
func (m *arm) outerProduct(sums [][]vector, a []lane, k int, columns []operand.Mem) {
	for j := 0; j < len(columns); j += 2 {
		pair := []vector{m.newVector(), m.newVector()}
		m.emit("FLDPQ %s, (F%s, F%s)", m.address(columns[j]), pair[0], pair[1])
		for half, b := range pair {
			for i, x := range a {
				m.emit("FMLA4(%s, %d, %s, %s)", x.of, x.index+k, b, sums[i][j+half])
			}
		}
	}
}
