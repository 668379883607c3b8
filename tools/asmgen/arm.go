package main

import (
	"bytes"
	"fmt"
	"math/bits"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// neonMacros are the instructions that Go's assembler lacks. They take the numbers of
// registers, in Go's order: the destination comes last.
const neonMacros = `// Go's assembler lacks these. Their operands are the numbers of registers.
#define ENCODE(opcode, m, n, d) WORD $((opcode) | (m)<<16 | (n)<<5 | (d))
#define FADD4(m, n, d) ENCODE(0x4e20d400, m, n, d) // fadd vd.4s, vn.4s, vm.4s
#define FSUB4(m, n, d) ENCODE(0x4ea0d400, m, n, d) // fsub vd.4s, vn.4s, vm.4s
#define FMUL4(m, n, d) ENCODE(0x6e20dc00, m, n, d) // fmul vd.4s, vn.4s, vm.4s
#define FDIV4(m, n, d) ENCODE(0x6e20fc00, m, n, d) // fdiv vd.4s, vn.4s, vm.4s
#define FMAX4(m, n, d) ENCODE(0x4e20f400, m, n, d) // fmax vd.4s, vn.4s, vm.4s
#define FMIN4(m, n, d) ENCODE(0x4ea0f400, m, n, d) // fmin vd.4s, vn.4s, vm.4s
#define MUL4(m, n, d) ENCODE(0x4ea09c00, m, n, d) // mul vd.4s, vn.4s, vm.4s
#define BIC4(m, n, d) ENCODE(0x4e601c00, m, n, d) // bic vd.16b, vn.16b, vm.16b
#define FSQRT4(n, d) ENCODE(0x6ea1f800, 0, n, d) // fsqrt vd.4s, vn.4s
#define SSHR4(count, n, d) ENCODE(0x4f000400, 64-(count), n, d) // sshr vd.4s, vn.4s, #count
#define LDRQ(m, n, d) ENCODE(0x3ce06800, m, n, d) // ldr qd, [xn, xm]
#define FMLA4(m, lane, n, d) ENCODE(0x4f801000 | ((lane)&1)<<21 | ((lane)>>1)<<11, m, n, d) ` +
	"// fmla vd.4s, vn.4s, vm.s[lane]\n"

// neonOperations are formats of y, x and the result.
var neonOperations = map[operation]string{
	add:        "FADD4(%s, %s, %s)",
	sub:        "FSUB4(%s, %s, %s)",
	mul:        "FMUL4(%s, %s, %s)",
	div:        "FDIV4(%s, %s, %s)",
	maximum:    "FMAX4(%s, %s, %s)",
	minimum:    "FMIN4(%s, %s, %s)",
	addProduct: "VFMLA V%s.S4, V%s.S4, V%s.S4",
	subProduct: "VFMLS V%s.S4, V%s.S4, V%s.S4",

	addWords: "VADD V%s.S4, V%s.S4, V%s.S4",
	subWords: "VSUB V%s.S4, V%s.S4, V%s.S4",
	mulWords: "MUL4(%s, %s, %s)",
	xor:      "VEOR V%s.B16, V%s.B16, V%s.B16",
	andNot:   "BIC4(%s, %s, %s)",

	shiftLeft:        "VSHL $%d, V%s.S4, V%s.S4",
	shiftRight:       "VUSHR $%d, V%s.S4, V%s.S4",
	shiftRightSigned: "SSHR4(%d, %s, %s)",
}

// arm is the machine for NEON.
type arm struct {
	*listing   // the current function
	functions  []*listing
	mem, table scalar // the addresses of mem[0] and of the constants
	// bases holds base + index*scale for addresses that no one instruction can reach.
	// It lasts until a label, or until a scalar changes.
	bases map[operand.Mem]scalar
}

func (m *arm) function(name string) scalar {
	m.listing, m.table, m.bases = newListing(name), nil, map[operand.Mem]scalar{}
	m.functions = append(m.functions, m.listing)
	m.mem = m.newScalar()
	args := m.newScalar()
	m.emit("MOVD mem_base+0(FP), R%s", m.mem)
	m.emit("MOVD args+24(FP), R%s", args)
	return args
}

func (m *arm) memBase() operand.Op { return m.mem }
func (m *arm) ret()                { m.emit("RET") }
func (m *arm) comment(text string) { m.emit("// %s", text) }

func (m *arm) label(name string) {
	clear(m.bases)
	m.mark(name)
}

func (m *arm) jumpUnlessEqual(x, y operand.Op, label string) {
	m.emit("CMP %s, %s", m.source(y), m.source(x))
	m.jump("BNE", label)
}

func (m *arm) countDown(count scalar, label string) {
	m.set(count, "SUBS $1")
	m.jump("BNE", label)
}

func (m *arm) assemble(constants []uint32) ([]byte, error) {
	text := bytes.NewBufferString(header + "#include \"go_asm.h\"\n#include \"textflag.h\"\n\n" + neonMacros)
	for _, function := range m.functions {
		body, err := function.allocate()
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(text, "\nTEXT ·%s(SB), NOSPLIT, $0-32\n%s", function.name, body)
	}
	fmt.Fprintln(text)
	for i, word := range constants {
		fmt.Fprintf(text, "DATA %s<>+%d(SB)/4, $%#08x\n", constantsName, i*floatBytes, word)
	}
	fmt.Fprintf(text, "GLOBL %s<>(SB), RODATA|NOPTR, $%d\n", constantsName, len(constants)*floatBytes)
	return text.Bytes(), nil
}

// address spells an address as an offset from one register.
func (m *arm) address(at operand.Mem) string {
	if at.Symbol.Name == constantsName {
		if m.table == nil {
			m.table = m.newScalar()
			m.emitFirst("MOVD $%s<>(SB), R%s", constantsName, m.table)
		}
		at = operand.Mem{Base: m.table, Disp: at.Disp}
	}
	if at.Index != nil {
		sum := operand.Mem{Base: at.Base, Index: at.Index, Scale: at.Scale}
		if m.bases[sum] == nil {
			m.bases[sum] = m.newScalar()
			m.emit("%s, R%s", addIndex(sum), m.bases[sum])
		}
		at.Base = m.bases[sum]
	}
	if at.Symbol.Name != "" {
		return spell("%s+%d(R%s)", at.Symbol.Name, at.Disp, at.Base)
	}
	return spell("%d(R%s)", at.Disp, at.Base)
}

// addIndex spells base + index*scale, all but the destination.
func addIndex(at operand.Mem) string {
	if at.Scale == 1 {
		return spell("ADD R%s, R%s", at.Index, at.Base)
	}
	return spell("ADD R%s<<%d, R%s", at.Index, bits.TrailingZeros8(at.Scale), at.Base)
}

// source spells a scalar operand, after loading it if it is in memory.
func (m *arm) source(x operand.Op) string {
	switch x := x.(type) {
	case operand.U8:
		return spell("$%d", x)
	case operand.Mem:
		loaded := m.newScalar()
		m.move(x, loaded)
		return m.source(loaded)
	}
	return spell("R%s", x)
}

// set emits an instruction whose last operand is a scalar that it changes.
func (m *arm) set(to scalar, format string, operands ...any) {
	m.emit(format+", R%s", append(operands, to)...)
	clear(m.bases)
}

func (m *arm) zero(to scalar)                        { m.set(to, "MOVD ZR") }
func (m *arm) moveInt32(from operand.Mem, to scalar) { m.set(to, "MOVW %s", m.address(from)) }
func (m *arm) increase(by operand.Op, x scalar)      { m.set(x, "ADD %s", m.source(by)) }
func (m *arm) multiply(by, x scalar)                 { m.set(x, "MUL R%s", by) }
func (m *arm) double(times operand.U8, x scalar)     { m.set(x, "LSL $%d", times) }

func (m *arm) move(from operand.Op, to scalar) {
	if at, ok := from.(operand.Mem); ok {
		m.set(to, "MOVD %s", m.address(at))
	} else {
		m.set(to, "MOVD %s", m.source(from))
	}
}

func (m *arm) moveAddress(of operand.Mem, to scalar) {
	if of.Index != nil && of.Disp == 0 && of.Symbol.Name == "" {
		m.set(to, "%s", addIndex(of))
	} else {
		m.set(to, "MOVD $%s", m.address(of))
	}
}

func (m *arm) moveMultiple(factor operand.U8, from operand.Mem, to scalar) {
	m.move(factor, to)
	m.set(to, "MUL %s", m.source(from))
}

// apply emits an instruction whose last operand is a new vector.
func (m *arm) apply(format string, operands ...any) vector {
	result := m.newVector()
	m.emit(format, append(operands, result)...)
	return result
}

func (m *arm) load(from operand.Op) vector {
	if _, ok := from.(reg.Register); ok {
		return m.apply("VMOV V%s.B16, V%s.B16", from)
	}
	return m.apply("FMOVQ %s, F%s", m.address(from.(operand.Mem)))
}

func (m *arm) broadcast(from operand.Mem) vector {
	return m.apply("VDUP V%s.S[0], V%s.S4", m.apply("FMOVS %s, F%s", m.address(from)))
}

func (m *arm) store(x vector, to operand.Mem)      { m.emit("FMOVQ F%s, %s", x, m.address(to)) }
func (m *arm) storeFirst(x vector, to operand.Mem) { m.emit("FMOVS F%s, %s", x, m.address(to)) }
func (m *arm) sqrt(x vector) vector                { return m.apply("FSQRT4(%s, %s)", x) }

func (m *arm) compute(op operation, result, x vector, y operand.Op) {
	if operand.IsMem(y) {
		y = m.load(y)
	}
	m.emit(neonOperations[op], y, x, result)
}

// multiplyAdd needs a fresh z for each, because NEON overwrites the addend.
func (m *arm) multiplyAdd(xs, ys []vector, z func() vector) {
	for i, x := range xs {
		xs[i] = z()
		m.compute(addProduct, xs[i], x, ys[i])
	}
}

func (m *arm) swap(x vector, groupBytes int) vector {
	if groupBytes == floatBytes {
		return m.apply("VREV64 V%s.S4, V%s.S4", x)
	}
	return m.apply("VEXT $8, V%s.B16, V%s.B16, V%s.B16", x, x)
}
