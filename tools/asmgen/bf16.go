package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

var bf16Kernels = []kernel{
	{"matmulPairs", "MatmulPairs", "Matmul", matmul},
	{"narrow", "Narrow", "Convert", narrow},
	{"pair", "Pair", "Convert", pair},
}

// Go's assembler lacks the AVX512-BF16 instructions. So these kernels are written with others that
// use their registers in the same way, which are replaced by raw bytes once registers are allocated.
var standIns = map[string]struct {
	name           string
	prefix, opcode uint32 // EVEX.512.prefix.0F38.W0 opcode /r
}{
	"VFMADD231PS": {"VDPBF16PS", 0b10, 0x52},
	"VPACKUSDW":   {"VCVTNE2PS2BF16", 0b11, 0x72},
}

func encodeStandIns(file *ir.File) {
	for _, function := range file.Functions() {
		for _, i := range function.Instructions() {
			actual, ok := standIns[i.Opcode]
			if !ok {
				continue
			}
			number := func(operand int) uint32 { return uint32(i.Operands[operand].(reg.Physical).PhysicalIndex()) }
			rm, source, dst := number(0), number(1), number(2)
			// The prefix holds register bits inverted.
			p0 := ^dst>>3&1<<7 | ^rm>>3&3<<5 | ^dst>>4&1<<4 | 0b010
			p1 := ^source&15<<3 | 0b100 | actual.prefix
			p2 := 0b10<<5 | ^source>>4&1<<3
			modRM := 0b11<<6 | dst&7<<3 | rm&7
			i.Opcode = fmt.Sprintf("LONG $%#08x; WORD $%#04x // %s %s, %s, %s",
				0x62|p0<<8|p1<<16|p2<<24, actual.opcode|modRM<<8,
				actual.name, i.Operands[0].Asm(), i.Operands[1].Asm(), i.Operands[2].Asm())
			i.Operands = nil
		}
	}
}

// round gives the bf16s of low, then those of high.
func (m *x86) round(low, high vector) vector { return m.apply(m.VPACKUSDW, low, high) }

// eachVecBlock emits a loop over the vector blocks of a Convert.
func (e *emitter) eachVecBlock(body func(src, dst scalar)) {
	srcRow, dstRow := e.pointer(e.field("Src")), e.pointer(e.field("Dst"))
	dstVecBlock := e.stride(e.field("DstVecBlock"))
	e.repeat(e.integer(e.field("Rows")), func() {
		src, dst := e.integer(srcRow), e.integer(dstRow)
		e.repeat(e.integer(e.field("VecBlocks")), func() {
			body(src, dst)
			e.increase(operand.U8(vecBlockBytes), src)
			e.increase(dstVecBlock, dst)
		})
		e.advance(srcRow, "SrcRow")
		e.advance(dstRow, "DstRow")
	})
}

func narrow(e *emitter) {
	m := e.machine.(*x86)
	e.eachVecBlock(func(src, dst scalar) {
		x := e.load(operand.Mem{Base: src})
		m.VMOVUPS(m.round(x, x).AsY(), operand.Mem{Base: dst})
	})
}

func pair(e *emitter) {
	m := e.machine.(*x86)
	order := make([]uint32, vecBlockBytes/floatBytes)
	for lane := range order {
		order[lane] = uint32(lane | (len(order)+lane)<<16)
	}
	interleave, partner := e.load(e.table(order...)), e.stride(e.field("Partner"))
	e.eachVecBlock(func(src, dst scalar) {
		halves := m.round(e.load(operand.Mem{Base: src}), e.load(indexed(src, partner)))
		e.store(m.apply(m.VPERMW, halves, interleave), operand.Mem{Base: dst})
	})
}
