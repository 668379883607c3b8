package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Every machine takes avo's virtual registers and addresses as its operands.
type (
	vector = reg.VecVirtual
	scalar = reg.GPVirtual
)

// machine is what kernels are written against: one architecture's instructions.
// An operand.Op is a register or an address; a scalar one may also be an operand.U8.
type machine interface {
	// function starts a func(mem []float32, args *T), and returns args.
	function(name string) scalar
	memBase() operand.Op // the address of mem[0]
	ret()
	comment(text string)
	label(name string)
	jumpUnlessEqual(x, y operand.Op, label string)
	countDown(count scalar, label string) // takes 1 from count, and jumps unless that leaves 0
	// assemble returns the file. The constants become the symbol constantsName.
	assemble(constants []uint32) ([]byte, error)

	newScalar() scalar
	zero(to scalar)
	move(from operand.Op, to scalar)
	moveInt32(from operand.Mem, to scalar)
	moveAddress(of operand.Mem, to scalar)
	moveMultiple(factor operand.U8, from operand.Mem, to scalar)
	increase(by operand.Op, x scalar)
	multiply(by, x scalar)
	double(times operand.U8, x scalar)

	newVector() vector
	load(from operand.Op) vector
	broadcast(from operand.Mem) vector
	store(x vector, to operand.Mem)
	storeFirst(x vector, to operand.Mem) // one float
	// compute sets result to x op y.
	compute(op operation, result, x vector, y operand.Op)
	sqrt(x vector) vector
	// multiplyAdd replaces each of xs by x*y + z. It may ask for z once, or once for each.
	multiplyAdd(xs, ys []vector, z func() vector)
	// swap exchanges neighbouring groups of lanes of the given size.
	swap(x vector, groupBytes int) vector

	// addSegment is the matmul's inner loop. It adds the Segment at segment to sums, [row][vector].
	// The tile that holds the first vector block also prefetches, and moves ahead on.
	addSegment(t tile, sums [][]vector, segment, ahead scalar)
}

// operation works on each lane alone.
type operation int

const (
	add operation = iota
	sub
	mul
	div
	maximum    // NaN if y is; if only x is, machines differ
	minimum    // likewise
	addProduct // result += x*y, rounded once
	subProduct // result -= x*y, rounded once

	addWords
	subWords
	mulWords
	xor
	andNot // x &^ y, where y is a register

	// These take an operand.U8 for y.
	shiftLeft
	shiftRight
	shiftRightSigned
)

// isa is an instruction set.
type isa struct {
	name, goarch   string
	bytes          int  // A vector has so many.
	accumulators   int  // the most registers that a matmul's tile may take
	wholeConstants bool // constants are kept as whole vectors, because a broadcast costs more than a load
}

var (
	avx512 = isa{name: "avx512", goarch: "amd64", bytes: 64, accumulators: 24}
	avx2   = isa{name: "avx2", goarch: "amd64", bytes: 32, accumulators: 12}
	neon   = isa{name: "neon", goarch: "arm64", bytes: 16, accumulators: 24, wholeConstants: true}
)
