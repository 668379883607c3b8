package ptxsim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

// registers holds %r1 to %r12 of each lane of a warp.
type registers [32][12]uint32

// onWarp runs a body on one warp, and returns what it makes of the registers.
func (c client) onWarp(body string, r registers) registers {
	c.Helper()
	text, after := "mad.wide.u32 %rd1, %r0, 48, %rd0;", ""
	for i := range r[0] {
		text += fmt.Sprintf("ld.global.u32 %%r%d, [%%rd1+%d];", i+1, 4*i)
		after += fmt.Sprintf("st.global.u32 [%%rd1+%d], %%r%d;", 4*i, i+1)
	}
	const bytes = 32 * 48
	buffer := c.create("cuMemAlloc_v2", bytes)
	c.want(0, "cuMemcpyHtoD_v2", buffer, pin(c, &r), bytes)
	c.launch(c.kernel(text+body+after), 32, 0, 0, &buffer)
	c.want(0, "cuMemcpyDtoH_v2", pin(c, &r), buffer, bytes)
	return r
}

func TestLdmatrix(t *testing.T) {
	if !On(t, "sm_75") {
		return
	}
	// Lane l's row holds 0xl0 to 0xl7, and the rows lie in reverse order, 32 bytes apart.
	var rows registers
	for lane := range uint32(32) {
		for i := range uint32(4) {
			rows[lane][4+i] = (lane<<4|(2*i+1))<<16 | lane<<4 | 2*i
		}
	}
	const fill = "mov.u32 %r9, large; mad.lo.s32 %r9, %r0, -32, %r9; " +
		"st.shared.v4.u32 [%r9+1024], {%r5, %r6, %r7, %r8};" + barrier
	for _, c := range []struct {
		form, to string
		lane     int
		want     [4]uint32
	}{
		{"x1", "%r1", 0, [4]uint32{0x001_0000}},
		{"x1", "%r1", 6, [4]uint32{0x015_0014}},
		{"x2", "%r1, %r2", 31, [4]uint32{0x077_0076, 0x0F7_00F6}},
		{"x4", "%r1, %r2, %r3, %r4", 9, [4]uint32{0x023_0022, 0x0A3_00A2, 0x123_0122, 0x1A3_01A2}},
		{"x1.trans", "%r1", 0, [4]uint32{0x010_0000}},
		{"x2.trans", "%r1, %r2", 6, [4]uint32{0x051_0041, 0x0D1_00C1}},
		{"x4.trans", "%r1, %r2, %r3, %r4", 28, [4]uint32{0x017_0007, 0x097_0087, 0x117_0107, 0x197_0187}},
	} {
		t.Run(c.form, func(t *testing.T) {
			got := start(t).onWarp(fill+fmt.Sprintf("ldmatrix.sync.aligned.m8n8.%s.shared.b16 {%s}, [%%r9+1024];",
				c.form, c.to), rows)
			if [4]uint32(got[c.lane][:4]) != c.want {
				t.Errorf("lane %d got %#x, want %#x", c.lane, got[c.lane][:4], c.want)
			}
		})
	}
}

// An owner gives the lane that holds an element of the first matmul's operand, and its place in
// that lane's fragment. This is the inverse of the manual's formulas, which the interpreter uses.
type owner func(row, column int) (lane, i int)

func (o owner) transposed() owner { return func(row, column int) (int, int) { return o(column, row) } }

func TestHalfPrecisionMMA(t *testing.T) {
	var (
		pairs    owner = func(r, c int) (int, int) { return r%8*4 + c/2, r/8*2 + c%2 }
		byRow    owner = func(r, k int) (int, int) { return r/4*16 + r%4, k }
		byColumn owner = func(r, k int) (int, int) { return r/4*16 + k, r % 4 }
		sums     owner = func(r, c int) (int, int) { return r/4*16 + c&2 + r&1, c&4 + r&2 + c&1 }
	)
	const (
		turing = "{%r5, %r6, %r7, %r8}, {%r1, %r2}, {%r3}, {%r5, %r6, %r7, %r8};"
		eight  = "{%r5, %r6, %r7, %r8, %r9, %r10, %r11, %r12}"
		volta  = eight + ", {%r1, %r2}, {%r3, %r4}, " + eight + ";"
	)
	halves := []uint32{0, 0x3C00, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600, 0x4700} // 0 to 7
	for _, c := range []struct {
		card, shape, operands string
		matmuls, rows, depth  int
		a, b, c               owner
	}{
		{"sm_75", "m16n8k8.row.col", turing, 1, 16, 8, pairs, pairs.transposed(), pairs},
		{"sm_70", "m8n8k4.row.col", volta, 4, 8, 4, byRow, byRow.transposed(), sums},
		{"sm_70", "m8n8k4.row.row", volta, 4, 8, 4, byRow, byColumn.transposed(), sums},
		{"sm_70", "m8n8k4.col.col", volta, 4, 8, 4, byColumn, byRow.transposed(), sums},
		{"sm_70", "m8n8k4.col.row", volta, 4, 8, 4, byColumn, byColumn.transposed(), sums},
	} {
		t.Run(c.shape, func(t *testing.T) {
			if !On(t, c.card) {
				return
			}
			var in registers
			var a, b [32][4]int
			random := rand.New(rand.NewPCG(1, 2))
			for lane := range in {
				for i := range 4 {
					a[lane][i], b[lane][i] = random.IntN(8), random.IntN(8)
					in[lane][i/2] |= halves[a[lane][i]] << (i % 2 * 16)
					in[lane][2+i/2] |= halves[b[lane][i]] << (i % 2 * 16)
				}
				for i := range 8 {
					in[lane][4+i] = math.Float32bits(float32(8*lane + i))
				}
			}
			out := start(t).onWarp("mma.sync.aligned."+c.shape+".f32.f16.f16.f32 "+c.operands, in)
			for element := range c.matmuls * c.rows * 8 {
				first, row, column := element/(c.rows*8)*4, element/8%c.rows, element%8
				lane, i := c.c(row, column)
				want := 8*(first+lane) + i
				for k := range c.depth {
					aLane, aAt := c.a(row, k)
					bLane, bAt := c.b(k, column)
					want += a[first+aLane][aAt] * b[first+bLane][bAt]
				}
				if got := math.Float32frombits(out[first+lane][4+i]); got != float32(want) {
					t.Fatalf("matmul %d has %v at (%d, %d), want %d", first/4, got, row, column, want)
				}
			}
		})
	}
}

func TestTensorCoresNeedTheirTargetAndVersion(t *testing.T) {
	if !On(t, "sm_86", File(t, "PTXSIM_FAULTS")) {
		return
	}
	const (
		volta  = "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32;"
		turing = "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32;"
	)
	c := start(t)
	for _, old := range []struct{ body, version, target, reason string }{
		{volta, "6.4", "sm_61", "needs .target sm_70"},
		{volta, "6.3", "sm_70", "needs .version 6.4"},
		{turing, "6.5", "sm_70", "needs .target sm_75"},
		{turing, "6.4", "sm_75", "needs .version 6.5"},
		{loadOne, "6.5", "sm_70", "needs .target sm_75"},
		{loadOne, "6.4", "sm_75", "needs .version 6.5"},
	} {
		text := strings.NewReplacer("7.0", old.version, "sm_80", old.target).Replace(kernelText(old.body))
		c.want(invalidPTX, "cuModuleLoadData", pin(c, new(uintptr)), c.text(text))
		if reason := Take(t, "PTXSIM_FAULTS"); !strings.Contains(reason, old.reason) {
			t.Errorf("%s: got %q, want %q", old.body, reason, old.reason)
		}
	}
}
