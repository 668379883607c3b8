package ptxsim

import (
	"fmt"
	"strings"
	"testing"
)

func TestTally(t *testing.T) {
	if !On(t, "sm_86", File(t, "PTXSIM_TALLY")) {
		return
	}
	// The loop turns %r5 times, and at least once.
	const loop = "again: fma.rn.f32 %r6, %r6, %r6, %r6; ld.global.nc.u16 %rs0, [%rd1]; " +
		"sub.s32 %r5, %r5, 1; setp.gt.s32 %p1, %r5, 0; @%p1 bra again;"
	for _, c := range []struct {
		name, body                  string
		read, written, multiplyAdds int // These count all 64 threads.
	}{
		{"vectors", "ld.global.v2.u64 {%rd4, %rd5}, [%rd0]; st.global.v2.f32 [%rd0], {1, 1};", 64 * 16, 64 * 8, 0},
		{"guard", some + "@%p0 st.global.u32 [%rd1], 1;", 0, 40 * 4, 0},
		{"early return", some + "st.global.u32 [%rd1], 1; @%p0 ret; st.global.u16 [%rd1], 1;", 0, 64*4 + 24*2, 0},
		{"mma", mma, 0, 0, 2 * 16 * 8 * 8},
		{"copies", some + "selp.b32 %r1, 4, 0, %p0; cp.async.ca.shared.global [%rd2], [%rd1], 4, %r1; " +
			"cp.async.cg.shared.global [large], [%rd0], 16;", 40*4 + 64*16, 0, 0},
		{"turns by thread", "add.s32 %r5, %r0, 1;" + loop, 64 * 65, 0, 64 * 65 / 2},
		{"turns from shared memory", store + barrier + "ld.shared.u32 %r5, [tile+12];" + loop, 64 * 3 * 2, 0, 64 * 3},
		{"turns from unwritten memory", "ld.global.u32 %r5, [%rd0+4000];" + loop, 64 * (4 + 2), 0, 64},
	} {
		t.Run(c.name, func(t *testing.T) {
			client := start(t)
			buffer, code := client.run(c.body)
			want := fmt.Sprintf(" 1 1 1 64 8448 %d %d %d\n", c.read, c.written, c.multiplyAdds)
			got := Take(t, "PTXSIM_TALLY")
			if code != 0 || !strings.HasSuffix(got, want) || client.firstWord(buffer) != 0 {
				t.Errorf("got %d and %q, want %q and no stores", code, got, want)
			}
		})
	}
}
