package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/mmcloughlin/avo/operand"
)

const (
	floatBytes    = 4
	vecBlockBytes = 64 // kernel.Lanes floats
)

// These equal the constants of package engine, which this module cannot import.
// The kernels' tests fail if they differ.
const (
	mixStride = 0x9e3779b9
	mixFirst  = 0x85ebca6b
	mixSecond = 0xc2b2ae35

	epsilon       = 1e-8
	momentumDecay = 0.9
)

// emitter writes the functions of one instruction set. Each takes (mem []float32, args *T).
type emitter struct {
	machine
	isa
	constants []uint32
	labels    int
	argsType  string
	args      scalar
}

func (e *emitter) begin(name, argsType string) {
	e.argsType, e.args, e.labels = argsType, e.function(name), 0
}

// fieldOf addresses a field of a Go struct by the name that the compiler gives it in go_asm.h.
func fieldOf(base scalar, structType, name string) operand.Mem {
	return operand.Mem{Base: base, Symbol: operand.Symbol{Name: structType + "_" + name}}
}

func (e *emitter) field(name string) operand.Mem { return fieldOf(e.args, e.argsType, name) }

func (e *emitter) integer(from operand.Op) scalar {
	r := e.newScalar()
	e.move(from, r)
	return r
}

// stride loads a count of floats as a count of bytes.
func (e *emitter) stride(from operand.Mem) scalar {
	r := e.integer(from)
	e.double(operand.U8(2), r)
	return r
}

// pointer loads an offset into mem as an address.
func (e *emitter) pointer(from operand.Mem) scalar {
	r := e.stride(from)
	e.increase(e.memBase(), r)
	return r
}

// strided returns the addresses base + i*stride for i < n, where n is at most 4.
// They follow base when it moves.
func (e *emitter) strided(base, stride scalar, n int) []operand.Mem {
	all := []operand.Mem{{Base: base}, {Base: base, Index: stride, Scale: 1}, {Base: base, Index: stride, Scale: 2}}
	if n == 4 {
		triple := e.newScalar()
		e.moveAddress(operand.Mem{Base: stride, Index: stride, Scale: 2}, triple)
		all = append(all, indexed(base, triple))
	}
	return all[:n]
}

func indexed(base, index scalar) operand.Mem { return operand.Mem{Base: base, Index: index, Scale: 1} }

func (e *emitter) newLabel(name string) string {
	e.labels++
	return fmt.Sprintf("%s%d", name, e.labels)
}

// repeat emits a loop that counts down to 0. It runs at least once.
func (e *emitter) repeat(count scalar, body func()) {
	top := e.newLabel("loop")
	e.label(top)
	body()
	e.countDown(count, top)
}

// eachVector emits a loop over the VecBlocks field. The body gets the vector's offset in bytes.
func (e *emitter) eachVector(body func(offset scalar)) {
	offset, count := e.newScalar(), e.newScalar()
	e.zero(offset)
	e.moveMultiple(operand.U8(vecBlockBytes/e.bytes), e.field("VecBlocks"), count)
	e.repeat(count, func() {
		body(offset)
		e.increase(operand.U8(e.bytes), offset)
	})
}

const constantsName = "constants"

// table returns the address of some read-only words.
func (e *emitter) table(words ...uint32) operand.Mem {
	at := 0
	for at < len(e.constants) && !slices.Equal(e.constants[at:min(at+len(words), len(e.constants))], words) {
		at++
	}
	if at == len(e.constants) {
		e.constants = append(e.constants, words...)
	}
	return operand.NewDataAddr(operand.NewStaticSymbol(constantsName), at*floatBytes)
}

func (e *emitter) bits(word uint32) vector {
	if e.wholeConstants {
		return e.load(e.table(slices.Repeat([]uint32{word}, e.bytes/floatBytes)...))
	}
	return e.broadcast(e.table(word))
}

func (e *emitter) constant(x float32) vector { return e.bits(math.Float32bits(x)) }
