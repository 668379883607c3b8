package ptxsim

import (
	"fmt"
	"strings"
	"testing"
)

const (
	store    = "st.shared.u32 [%rd2], %r0;"
	loadOwn  = "ld.shared.u32 %r1, [%rd2];"
	loadNext = "xor.b64 %rd4, %rd2, 4; ld.shared.u32 %r1, [%rd4];"   // another lane's
	loadFar  = "xor.b64 %rd4, %rd2, 128; ld.shared.u32 %r1, [%rd4];" // another warp's
	barrier  = "bar.sync 0;"
	copyOwn  = "cp.async.ca.shared.global [%rd2], [%rd1], 4, 4;"
	commit   = "cp.async.commit_group;"
	wait     = "cp.async.wait_group 0;"
	some     = "setp.lt.u32 %p0, %r0, 40;"
	mma      = "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%r1, " +
		"%r2, %r3, %r4}, {0, 0, 0, 0}, {0, 0}, {0, 0, 0, 0};"

	// Each thread has a row of 16 bytes, whose shared address is in %r5.
	ownRow   = "mov.u32 %r5, large; mad.lo.s32 %r5, %r0, 16, %r5;"
	storeRow = ownRow + "st.shared.v4.u32 [%r5], {0, 0, 0, 0};"
	loadOne  = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [%r5];"
	loadFour = "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%r1, %r2, %r3, %r4}, [%r5];"
	// Each thread has a half word, whose shared address is in %r5.
	storeHalf = "mov.u32 %r5, tile; mad.lo.s32 %r5, %r0, 2, %r5; st.shared.u16 [%r5], %r0;"
)

func TestCheckers(t *testing.T) {
	for _, c := range []struct {
		name, body string
		code       int32
		fault      string
	}{
		{"last global word", "st.global.u32 [%rd1+3840], 1;", 0, ""},
		{"global overrun", "st.global.u32 [%rd1+3844], 1;", illegalAddress, "thread 63: overrun of global"},
		{"global underrun", "ld.global.u32 %r1, [%rd1+-4];", illegalAddress, "thread 0: overrun of global"},
		{"shared overrun", "st.shared.u32 [%rd2+4], 1;", illegalAddress, "thread 63: overrun of shared"},
		{"global misalignment", "ld.global.v2.u32 {%r1, %r2}, [%rd1];", misaligned, "thread 1: misaligned"},
		{"shared misalignment", "st.shared.u32 [%rd2+2], 1;", misaligned, "misaligned"},
		{"uninitialised global", "ld.global.u32 %r1, [%rd1+1796];", launchFailed, "thread 63: uninitialised global"},
		{"uninitialised shared", loadOwn, launchFailed, "uninitialised shared"},
		{"uninitialised value", some + "@%p0 mov.u32 %r1, 1; add.s32 %r2, %r1, 1; st.global.u32 [%rd1], %r2;",
			launchFailed, "thread 40: uninitialised register"},
		{"uninitialised but not chosen",
			some + "@%p0 mov.u32 %r1, 1; selp.b32 %r2, %r1, 0, %p0; st.global.u32 [%rd1], %r2;", 0, ""},
		{"uninitialised address", "ld.global.u32 %r1, [%rd5];", launchFailed, "used as an address"},
		{"uninitialised condition", "@%p1 ret;", launchFailed, "used as a condition"},
		{"ordered accesses", store + loadOwn + barrier + loadNext + loadFar + barrier + store, 0, ""},
		{"read after a lane's write", store + loadNext, launchFailed, "thread 1 wrote it"},
		{"read after a warp's write", store + barrier + store + loadFar, launchFailed, "race in shared memory"},
		{"write after a read", store + barrier + loadNext + loadOwn + store, launchFailed, "other threads read it"},
		{"two writes", "st.shared.u32 [tile], %r0;", launchFailed, "thread 0 wrote it"},
		{"finished copy", copyOwn + commit + wait + loadOwn + barrier + loadNext, 0, ""},
		{"copy without a wait", copyOwn + commit + barrier + loadOwn, launchFailed, "has not been waited for"},
		{"copy without a commit", copyOwn + wait + loadOwn, launchFailed, "has not been waited for"},
		{"copy still pending", copyOwn + commit + "cp.async.wait_group 1;" + loadOwn,
			launchFailed, "has not been waited for"},
		{"copy before an empty batch", copyOwn + commit + commit + "cp.async.wait_group 1;" + loadOwn, 0, ""},
		{"copy with its barrier too early", copyOwn + commit + barrier + wait + loadNext,
			launchFailed, "thread 1 wrote it"},
		{"copy over data in use", store + barrier + loadNext + copyOwn, launchFailed, "read it"},
		{"barrier that some skip", some + "@%p0 " + barrier, launchFailed, "thread 40: divergent barrier"},
		{"two barriers", some + "@%p0 " + barrier + "@!%p0 " + barrier, launchFailed, "divergent barrier"},
		{"mma that some skip", some + "@%p0 " + mma, launchFailed, "thread 40: divergent mma"},
		{"half of a global word", "st.global.u16 [%rd1+2048], %r0; ld.global.u16 %rs0, [%rd1+2048];", 0, ""},
		{"its other half", "st.global.u16 [%rd1+2048], %r0; ld.global.nc.b16 %rs0, [%rd1+2050];",
			launchFailed, "uninitialised global"},
		{"the whole of it", "st.global.u16 [%rd1+2048], %r0; ld.global.u32 %r1, [%rd1+2048];",
			launchFailed, "uninitialised global"},
		{"misaligned half", "ld.global.u16 %r1, [%rd1+1];", misaligned, "misaligned access of 2 bytes"},
		{"overrun by a half", "st.global.u16 [%rd1+3844], %r0;", illegalAddress, "thread 63: overrun of global"},
		{"misaligned pair", "ld.global.v2.u64 {%rd4, %rd5}, [%rd0+8];", misaligned, "misaligned access of 16 bytes"},
		{"two threads' halves", storeHalf + barrier + "ld.shared.u32 %r1, [tile+124];", 0, ""},
		{"a neighbour's half", storeHalf + "xor.b32 %r5, %r5, 2; ld.shared.u16 %rs0, [%r5];",
			launchFailed, "thread 1 wrote it"},
		{"half of a shared word", "st.shared.u16 [%rd2], %r0;" + loadOwn, launchFailed, "uninitialised shared"},
		{"short address", store + "cvt.u32.u64 %r5, %rd2; add.s32 %r5, %r5, 8; ld.shared.u32 %r1, [%r5+-8];", 0, ""},
		{"short overrun", "cvt.u32.u64 %r5, %rd2; st.shared.u32 [%r5+4], 1;",
			illegalAddress, "thread 63: overrun of shared"},
		{"generic address and back", "cvta.shared.u64 %rd2, %rd2; cvta.to.shared.u64 %rd2, %rd2;" + store, 0, ""},
		{"generic address as shared", "cvta.shared.u64 %rd2, %rd2; cvt.u32.u64 %r5, %rd2; st.shared.u32 [%r5], 1;",
			illegalAddress, "nothing is at"},
		{"another block's register", "{ .reg .b32 t; mov.b32 t, 1; } { .reg .b32 t; st.global.u32 [%rd1], t; }",
			launchFailed, "uninitialised register"},
		{"copy to a short address", ownRow + "cp.async.cg.shared.global [%r5+16], [%rd0], 16; " +
			"cp.async.wait_all; ld.shared.u32 %r1, [%r5+28];", 0, ""},
		{"short copy past the cache", "cp.async.cg.shared.global [%rd2], [%rd1], 4;",
			illegalInstruction, "must copy 16 bytes"},
		{"ldmatrix", storeRow + barrier + loadFour, 0, ""},
		{"ldmatrix without a barrier", storeRow + loadFour, launchFailed, "thread 0 wrote it"},
		{"write after ldmatrix", storeRow + barrier + loadFour + storeRow, launchFailed, "other threads read it"},
		{"ldmatrix of a copy in flight", ownRow + "cp.async.cg.shared.global [%r5], [%rd0], 16;" + barrier + loadFour,
			launchFailed, "has not been waited for"},
		{"ldmatrix of a short row", ownRow + "st.shared.v2.u32 [%r5], {0, 0};" + barrier + loadOne,
			launchFailed, "uninitialised shared"},
		{"misaligned ldmatrix", storeRow + barrier + "add.s32 %r5, %r5, 8;" + loadOne,
			misaligned, "misaligned access of 16 bytes"},
		{"ldmatrix overrun", ownRow + "add.s32 %r5, %r5, 8192;" + loadOne, illegalAddress, "overrun of shared"},
		{"ldmatrix that some skip", storeRow + barrier + some + "@%p0 " + loadOne,
			launchFailed, "thread 40: divergent mma, shfl or ldmatrix"},
		{"lanes that return from further on",
			some + "@%p0 bra away; back:" + mma + barrier + "ret; away: bra back;", 0, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if !On(t, "sm_86", File(t, "PTXSIM_FAULTS")) {
				return
			}
			client := start(t)
			_, code := client.run(c.body)
			if fault := Take(t, "PTXSIM_FAULTS"); code != c.code || !strings.Contains(fault, c.fault) {
				t.Errorf("got %d with %q, want %d with %q", code, fault, c.code, c.fault)
			}
			client.want(c.code, "cuMemAlloc_v2", pin(client, new(uintptr)), 4) // a fault is sticky
		})
	}
}

func TestUnusedAddressesOfLdmatrix(t *testing.T) {
	for card, want := range map[string]int32{"sm_75": illegalAddress, "sm_86": 0} {
		t.Run(card, func(t *testing.T) {
			if !On(t, card, File(t, "PTXSIM_FAULTS")) {
				return
			}
			_, code := start(t).run(storeRow + barrier + "setp.eq.u32 %p0, %r0, 8; @%p0 mov.u32 %r5, 0;" + loadOne)
			if code != want {
				t.Errorf("got %d, want %d", code, want)
			}
		})
	}
}

// One group's shared memory is not the next one's, whether or not its copies have finished.
func TestSharedMemoryStartsUninitialised(t *testing.T) {
	for name, first := range map[string]string{"store": store, "copy": copyOwn} {
		t.Run(name, func(t *testing.T) {
			if !On(t, "sm_86", File(t, "PTXSIM_FAULTS")) {
				return
			}
			c := start(t)
			c.run(first)
			c.run(loadOwn)
			if fault := Take(t, "PTXSIM_FAULTS"); !strings.Contains(fault, "uninitialised shared") {
				t.Errorf("got %q", fault)
			}
		})
	}
}

func TestEdgesOfArithmetic(t *testing.T) {
	if !On(t, "sm_86") {
		return
	}
	for body, want := range map[string]uint32{
		// Ties go to even, and the first operand is the upper half.
		"cvt.rn.bf16x2.f32 %r1, 0f3F808000, 0f3F818000;":                     0x3F80_3F82,
		"cvt.rn.bf16x2.f32 %r1, 0f7F800001, 0fBF808001;":                     0x7FFF_BF81,
		"cvt.rna.tf32.f32 %r1, 0fBF801000;":                                  0xBF802000, // ties away from zero
		"cvt.rna.tf32.f32 %r1, 0f3F800FFF;":                                  0x3F800000,
		"max.f32 %r1, 0f7FC00000, 0f3F800000;":                               0x3F800000,
		"ex2.approx.ftz.f32 %r1, 0fC3020000;":                                0,              // 2 to the -130
		"ex2.approx.ftz.f32 %r1, 0f40000000;":                                0x40800000 - 2, // 4, and the whole error
		"shl.b32 %r1, 1, 32;":                                                0,
		"shr.s32 %r1, -8, 40;":                                               0xFFFFFFFF,
		"rem.s32 %r1, -7, 4;":                                                0xFFFFFFFD,
		"bfe.u32 %r1, 0xABCD, 4, 8;":                                         0xBC,
		"setp.ne.f32 %p0, 0f7FC00000, 0f00000000; selp.b32 %r1, 1, 2, %p0;":  2,
		"setp.geu.f32 %p0, 0f7FC00000, 0f00000000; selp.b32 %r1, 1, 2, %p0;": 1,

		"setp.equ.f32 %p0, 0f7FC00000, 0f00000000; selp.b32 %r1, 1, 2, %p0;": 1,
		"setp.nan.f32 %p0, 0f00000000, 0f7FC00000; selp.b32 %r1, 1, 2, %p0;": 1,
		"setp.num.f32 %p0, 0f00000000, 0f7FC00000; selp.b32 %r1, 1, 2, %p0;": 2,

		"bfe.s32 %r1, 0xABCD, 4, 8;":                                       0xFFFFFFBC,
		"bfe.s32 %r1, 0xABCD, 4, 7;":                                       0x3C,
		"bfe.s32 %r1, -1, 4, 0;":                                           0,
		"bfi.b32 %r1, 0x123, 0xABCD, 4, 8;":                                0xA23D,
		"prmt.b32 %r1, 0x03020180, 0x07060504, 0x7418;":                    0x070401FF,
		"shf.l.wrap.b32 %r1, 0xA0000000, 1, 36;":                           0x1A,
		"shf.r.clamp.b32 %r1, 5, 7, 36;":                                   7,
		"mul.hi.s32 %r1, -2, 3;":                                           0xFFFFFFFF,
		"div.s32 %r1, -7, 2;":                                              0xFFFFFFFD,
		"div.s32 %r1, 0x80000000, -1;":                                     0x80000000,
		"mad.wide.s32 %rd4, -2, 3, 0x500000000; mov.b64 {%r2, %r1}, %rd4;": 4,

		"cvt.rn.f16x2.f32 %r1, 0f3F801000, 0f3F803000;":            0x3C00_3C02, // ties to even
		"cvt.rn.f16x2.f32 %r1, 0f477FEFFF, 0fC77FF000;":            0x7BFF_FC00, // just below 65520, and -65520
		"cvt.rn.f16x2.f32 %r1, 0f33000000, 0f33C00000;":            0x0000_0002, // 0.5 and 1.5 of the least subnormal
		"cvt.rn.f16.f32 %rs0, 0fC0200000; cvt.u32.u16 %r1, %rs0;":  0xC100,
		"cvt.rn.bf16.f32 %rs0, 0f3F818000; cvt.u32.u16 %r1, %rs0;": 0x3F82,
		"mov.b16 %rs0, 0x8001; cvt.f32.f16 %r1, %rs0;":             0xB3800000,
		"mov.b16 %rs0, 0x7C00; cvt.f32.f16 %r1, %rs0;":             0x7F800000,

		"{ .reg .b16 lo, hi; mov.b32 {lo, hi}, 0x12345678; mov.b32 %r1, {hi, lo}; }":                       0x56781234,
		"cvt.u16.u32 %rs0, 0x18000; shr.s16 %rs0, %rs0, 4; cvt.u32.u16 %r1, %rs0;":                         0xF800,
		"add.s16 %rs0, -1, 1; setp.eq.s16 %p0, %rs0, 0; selp.b16 %rs1, -2, 3, %p0; cvt.s32.s16 %r1, %rs1;": 0xFFFFFFFE,
		"st.global.u32 [%rd1], 0x80017002; ld.global.u16 %r1, [%rd1+2];":                                   0x8001,
		"st.global.u32 [%rd1], 0x80017002; ld.global.s16 %r1, [%rd1+2];":                                   0xFFFF8001,
		"mov.u32 %r2, 0x12345678; st.global.u16 [%rd1], %r2; ld.global.u32 %r1, [%rd1];":                   0x5678,
		"st.global.v2.u16 [%rd1], {1, 2}; ld.global.u32 %r1, [%rd1];":                                      0x20001,
		ownRow + "st.shared.v2.u64 [%r5], {1, 0x300000002}; ld.shared.v4.u32 {%r2, %r3, %r4, %r1}, [%r5];": 3,
	} {
		t.Run(body, func(t *testing.T) {
			c := start(t)
			buffer, _ := c.run(body + "st.global.u32 [%rd1], %r1;")
			if got := c.firstWord(buffer); got != want {
				t.Errorf("got %#x, want %#x", got, want)
			}
		})
	}
}

func TestRejectsWhatItDoesNotKnow(t *testing.T) {
	if !On(t, "sm_86", File(t, "PTXSIM_FAULTS"), "PTXSIM_DRIVER=11040") {
		return
	}
	c := start(t)
	for _, edit := range []struct {
		old, new string
		code     int32
		reason   string
	}{
		{"7.0", "7.4", 0, ""},
		{"7.0", "7.5", unsupportedVersion, "above the driver's 7.4"},
		{"sm_80", "sm_90", invalidPTX, "above the device's sm_86"},
		{"sm_80", "sm_75", invalidPTX, "needs .target sm_80"},
		{"7.0", "6.5", invalidPTX, "needs .version 7.0"},
		{"ret;", "ld.global.u32 %r1, [%r0];", invalidPTX, "wrong size"},
		{"ret;", "{ .reg .b32 t; } mov.b32 t, 1;", invalidPTX, "unknown register 't'"},
		{"ret;", "again: again:", invalidPTX, "repeated label"},
		{"ret;", "trap;", invalidPTX, "line 14: unknown instruction or directive 'trap'"},
		{"add.s64", "add.cc.s64", invalidPTX, "'add.cc.s64'"},
		{".shared", ".local", invalidPTX, "'.local'"},
		{".visible", ".weak", invalidPTX, "'.weak'"},
		{"%tid.x", "%clock", invalidPTX, "unknown register"},
		{"%rd3,", "%rd8,", invalidPTX, "unknown register"},
		{"%rd3,", "%r3,", invalidPTX, "wrong size"},
		{".param .u64", ".param .u32", invalidPTX, "reads 8 bytes of buffer, which has 4"},
		{"ret;", "bra nowhere;", invalidPTX, "unknown label"},
		{"8192", "49152", invalidPTX, "too much static shared memory"},
	} {
		text := strings.Replace(kernelText(commit), edit.old, edit.new, 1)
		c.want(edit.code, "cuModuleLoadData", pin(c, new(uintptr)), c.text(text))
		if reason := Take(t, "PTXSIM_FAULTS"); !strings.Contains(reason, edit.reason) {
			t.Errorf("with %s: got %q, want %q", edit.new, reason, edit.reason)
		}
	}
}

func TestCounts(t *testing.T) {
	if !On(t, "sm_86", File(t, "PTXSIM_REPORT")) {
		return
	}
	strided := func(base string, bytes int, access string) string {
		return fmt.Sprintf("mov.u64 %%rd4, %s; mul.wide.u32 %%rd5, %%r0, %d; add.s64 %%rd4, %%rd4, %%rd5; %s",
			base, bytes, access)
	}
	const word, quad = "st.shared.u32 [%rd4], 0;", "st.shared.v4.u32 [%rd4], {0, 0, 0, 0};"
	var before Counts
	for _, c := range []struct {
		body                   string
		conflicts, uncoalesced int // Both count two warps.
	}{
		{strided("large", 4, word) + barrier + "ld.shared.u32 %r1, [large];", 0, 0},
		{strided("large", 8, word), 2, 0},
		{strided("large", 128, word), 62, 0},
		{strided("large", 16, quad), 0, 0},
		{strided("large", 32, quad), 8, 0},
		{storeHalf, 0, 0},
		{storeRow + barrier + loadFour, 0, 0},
		{strided("large", 128, quad) + barrier + "cvt.u32.u64 %r5, %rd4;" + loadOne, 56 + 14, 0},
		{strided("large", 128, quad) + barrier + "cvt.u32.u64 %r5, %rd4;" + loadFour, 56 + 56, 0},
		{strided("%rd0", 2, "ld.global.u16 %r1, [%rd4];"), 0, 0},
		{strided("%rd0", 8, "ld.global.u16 %r1, [%rd4];"), 0, 2},
		{"ld.global.u32 %r1, [%rd1+4]; ld.global.u32 %r1, [%rd0];", 0, 0},
		{strided("%rd0", 32, "ld.global.u32 %r1, [%rd4];"), 0, 2},
	} {
		t.Run("", func(t *testing.T) {
			start(t).run(c.body)
			after := Report(t)["k"]
			if after.Conflicts-before.Conflicts != c.conflicts ||
				after.Uncoalesced-before.Uncoalesced != c.uncoalesced {
				t.Errorf("%s took the counts from %+v to %+v, want %d and %d more",
					c.body, before, after, c.conflicts, c.uncoalesced)
			}
			before = after
		})
	}
}
