package main

import "github.com/mmcloughlin/avo/operand"

// eachUnit emits a loop over the vectors of a Cell's block. The body gets the addresses of the
// first few gates, and of the named fields.
func (e *emitter) eachUnit(gates int, fields []string, body func(gate []operand.Mem, at map[string]operand.Mem)) {
	gate, offset := e.newScalar(), e.newScalar()
	gateAt := e.strided(gate, e.stride(e.field("GateStride")), gates)
	at := map[string]operand.Mem{}
	for _, name := range fields {
		at[name] = indexed(e.pointer(e.field(name)), offset)
	}
	e.eachVector(func(column scalar) {
		e.moveAddress(indexed(e.pointer(e.field("Gates")), column), gate)
		e.move(column, offset)
		e.repeat(e.integer(e.field("Rows")), func() {
			body(gateAt, at)
			e.advance(gate, "GatesRow")
			e.advance(offset, "Row")
		})
	})
}

// advance moves an address on by a field that counts floats.
func (e *emitter) advance(address scalar, field string) {
	e.moveAddress(operand.Mem{Base: address, Index: e.integer(e.field(field)), Scale: floatBytes}, address)
}

// activateGates replaces each gate by its activation, and returns them.
func (e *emitter) activateGates(gates []operand.Mem, kinds ...activation) []vector {
	var values []vector
	for _, gate := range gates {
		values = append(values, e.load(gate))
	}
	values = e.activate(values, kinds...)
	for i, gate := range gates {
		e.store(values[i], gate)
	}
	return values
}

// lstmForward takes two passes, because tanh(c') must wait for the gates: on its own, the
// second pass overlaps across rows.
func lstmForward(e *emitter) {
	e.eachUnit(4, []string{"C", "NextC"}, func(gate []operand.Mem, at map[string]operand.Mem) {
		values := e.activateGates(gate, sigmoid, sigmoid, tanh, sigmoid)
		i, f, g := values[0], values[1], values[2]
		e.store(e.addProduct(e.mul(f, at["C"]), i, g), at["NextC"])
	})
	e.eachUnit(4, []string{"NextC", "Aux", "NextH"}, func(gate []operand.Mem, at map[string]operand.Mem) {
		tanhC := e.activate([]vector{e.load(at["NextC"])}, tanh)[0]
		e.store(tanhC, at["Aux"])
		e.store(e.mul(tanhC, gate[3]), at["NextH"])
	})
}

func lstmBackward(e *emitter) {
	e.eachUnit(4, []string{"C", "Aux", "DOut", "DNext", "DCell"}, func(gate []operand.Mem, at map[string]operand.Mem) {
		i, f, g, o := e.load(gate[0]), e.load(gate[1]), e.load(gate[2]), e.load(gate[3])
		dh, tanhC := e.add(e.load(at["DOut"]), at["DNext"]), e.load(at["Aux"])
		dc := e.addProduct(e.load(at["DCell"]), e.mul(dh, o), e.tanhSlope(tanhC))
		e.store(e.mul(e.mul(dc, g), e.sigmoidSlope(i)), gate[0])
		e.store(e.mul(e.mul(dc, at["C"]), e.sigmoidSlope(f)), gate[1])
		e.store(e.mul(e.mul(dc, i), e.tanhSlope(g)), gate[2])
		e.store(e.mul(e.mul(dh, tanhC), e.sigmoidSlope(o)), gate[3])
		e.store(e.mul(dc, f), at["DCell"])
	})
}

func gruGatesForward(e *emitter) {
	e.eachUnit(2, []string{"H", "Aux"}, func(gate []operand.Mem, at map[string]operand.Mem) {
		r := e.activateGates(gate, sigmoid, sigmoid)[1]
		e.store(e.mul(r, at["H"]), at["Aux"])
	})
}

func gruCandidateForward(e *emitter) {
	e.eachUnit(3, []string{"H", "NextH"}, func(gate []operand.Mem, at map[string]operand.Mem) {
		candidate, h := e.activateGates(gate[2:], tanh)[0], e.load(at["H"])
		e.store(e.addProduct(h, e.sub(candidate, h), gate[0]), at["NextH"])
	})
}

func gruCandidateBackward(e *emitter) {
	e.eachUnit(3, []string{"H", "DOut", "DNext", "DCell"}, func(gate []operand.Mem, at map[string]operand.Mem) {
		z, candidate := e.load(gate[0]), e.load(gate[2])
		dh := e.add(e.add(e.load(at["DOut"]), at["DNext"]), at["DCell"])
		e.store(e.mul(e.mul(dh, e.sub(candidate, at["H"])), e.sigmoidSlope(z)), gate[0])
		e.store(e.mul(e.mul(dh, z), e.tanhSlope(candidate)), gate[2])
		e.store(e.subProduct(dh, dh, z), at["DCell"])
	})
}

func gruGatesBackward(e *emitter) {
	e.eachUnit(2, []string{"H", "DNext", "DCell"}, func(gate []operand.Mem, at map[string]operand.Mem) {
		r, dAux := e.load(gate[1]), e.load(at["DNext"])
		e.store(e.mul(e.mul(dAux, at["H"]), e.sigmoidSlope(r)), gate[1])
		e.store(e.addProduct(e.load(at["DCell"]), dAux, r), at["DCell"])
	})
}

func rnnForward(e *emitter) {
	e.eachUnit(1, []string{"NextH"}, func(gate []operand.Mem, at map[string]operand.Mem) {
		e.store(e.activateGates(gate, tanh)[0], at["NextH"])
	})
}

func rnnBackward(e *emitter) {
	e.eachUnit(1, []string{"DOut", "DNext"}, func(gate []operand.Mem, at map[string]operand.Mem) {
		dh := e.add(e.load(at["DOut"]), at["DNext"])
		e.store(e.mul(dh, e.tanhSlope(e.load(gate[0]))), gate[0])
	})
}
