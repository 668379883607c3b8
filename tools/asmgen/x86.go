package main

import (
	"fmt"
	"regexp"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
)

// x86 is the machine for AVX2 and AVX-512. avo allocates its registers.
type x86 struct {
	*build.Context
	isa  isa
	bf16 bool // see standIns
}

func (m *x86) function(name string) scalar {
	m.Function(name)
	m.Attributes(attr.NOSPLIT)
	m.SignatureExpr("func(mem []float32, args *byte)")
	args := m.GP64()
	m.Load(m.Param("args"), args)
	return args
}

func (m *x86) memBase() operand.Op { return operand.NewParamAddr("mem_base", 0) }
func (m *x86) comment(text string) { m.Comment(text) }
func (m *x86) label(name string)   { m.Label(name) }

func (m *x86) ret() {
	m.VZEROUPPER()
	m.RET()
}

func (m *x86) jumpUnlessEqual(x, y operand.Op, label string) {
	m.CMPQ(x, y)
	m.JNE(operand.LabelRef(label))
}

func (m *x86) countDown(count scalar, label string) {
	m.DECQ(count)
	m.JNZ(operand.LabelRef(label))
}

// avo hands out registers 16 to 31 when it runs short, and only AVX-512 has them.
var highRegister = regexp.MustCompile(`\b[XY](1[6-9]|[23][0-9])\b`)

func (m *x86) assemble(constants []uint32) ([]byte, error) {
	m.StaticGlobal(constantsName)
	m.DataAttributes(attr.RODATA | attr.NOPTR)
	for _, word := range constants {
		m.AppendDatum(operand.U32(word))
	}
	file, err := m.Result()
	if err != nil {
		return nil, err
	}
	file.Includes = append(file.Includes, "go_asm.h")
	if err := pass.Compile.Execute(file); err != nil {
		return nil, err
	}
	if m.bf16 {
		encodeStandIns(file)
	}
	text, err := printer.NewGoAsm(printer.Config{Name: "tools/asmgen"}).Print(file)
	if err == nil && m.isa == avx2 && highRegister.Match(text) {
		err = fmt.Errorf("out of registers: %s was used", highRegister.Find(text))
	}
	return text, err
}

func (m *x86) newScalar() scalar                     { return m.GP64() }
func (m *x86) zero(to scalar)                        { m.XORQ(to, to) }
func (m *x86) move(from operand.Op, to scalar)       { m.MOVQ(from, to) }
func (m *x86) moveInt32(from operand.Mem, to scalar) { m.MOVLQSX(from, to) }
func (m *x86) moveAddress(of operand.Mem, to scalar) { m.LEAQ(of, to) }
func (m *x86) increase(by operand.Op, x scalar)      { m.ADDQ(by, x) }
func (m *x86) multiply(by, x scalar)                 { m.IMULQ(by, x) }
func (m *x86) double(times operand.U8, x scalar)     { m.SHLQ(times, x) }

func (m *x86) moveMultiple(factor operand.U8, from operand.Mem, to scalar) {
	m.IMUL3Q(factor, from, to)
}

func (m *x86) newVector() vector {
	if m.isa == avx512 {
		return m.ZMM()
	}
	return m.YMM()
}

// apply emits an instruction whose last operand is a new register.
func (m *x86) apply(instruction func(...operand.Op), operands ...operand.Op) vector {
	result := m.newVector()
	instruction(append(operands, result)...)
	return result
}

func (m *x86) load(from operand.Op) vector         { return m.apply(m.VMOVUPS, from) }
func (m *x86) broadcast(from operand.Mem) vector   { return m.apply(m.VBROADCASTSS, from) }
func (m *x86) store(x vector, to operand.Mem)      { m.VMOVUPS(x, to) }
func (m *x86) storeFirst(x vector, to operand.Mem) { m.VMOVSS(x.AsX(), to) }
func (m *x86) sqrt(x vector) vector                { return m.apply(m.VSQRTPS, x) }

func (m *x86) compute(op operation, result, x vector, y operand.Op) {
	if op == andNot {
		m.VANDNPS(x, y, result)
		return
	}
	map[operation]func(...operand.Op){
		add: m.VADDPS, sub: m.VSUBPS, mul: m.VMULPS, div: m.VDIVPS, maximum: m.VMAXPS, minimum: m.VMINPS,
		addProduct: m.VFMADD231PS, subProduct: m.VFNMADD231PS,
		addWords: m.VPADDD, subWords: m.VPSUBD, mulWords: m.VPMULLD, xor: m.VXORPS,
		shiftLeft: m.VPSLLD, shiftRight: m.VPSRLD, shiftRightSigned: m.VPSRAD,
	}[op](y, x, result)
}

func (m *x86) multiplyAdd(xs, ys []vector, z func() vector) {
	addend := z()
	for i, x := range xs {
		m.VFMADD213PS(addend, ys[i], x)
	}
}

func (m *x86) swap(x vector, groupBytes int) vector {
	order := operand.U8(0b10_11_00_01) // Of four parts, this swaps neighbours.
	if groupBytes == 8 || groupBytes == 32 {
		order = 0b01_00_11_10 // This swaps halves.
	}
	switch {
	case groupBytes < 16:
		return m.apply(m.VPERMILPS, order, x)
	case m.isa == avx512:
		return m.apply(m.VSHUFF32X4, order, x, x)
	}
	swapped := m.newVector()
	m.VPERM2F128(operand.U8(1), x, x, swapped)
	return swapped
}
