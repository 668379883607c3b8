package main

import (
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestFit(t *testing.T) {
	for _, c := range []struct {
		sm                               string
		threads, registers, shared, want int
	}{
		{"sm_86", 128, 32, 49 << 10, 2},
		{"sm_86", 128, 32, 49<<10 + 1, 1}, // each block reserves 1 KiB
		{"sm_86", 128, 32, 100 << 10, 0},
		{"sm_86", 256, 128, 0, 2},
		{"sm_86", 256, 129, 0, 1},
		{"sm_86", 32, 16, 0, 16},
		{"sm_75", 256, 16, 0, 4},
	} {
		if got, _ := sms[c.sm].fit(c.threads, c.registers, c.shared); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

// listing lays out instructions and labels as nvdisasm does.
func listing(lines ...string) (text string) {
	for i, line := range lines {
		if !strings.HasSuffix(line, ":") {
			line = fmt.Sprintf("  /*%04x*/  %s ;", 16*i, line)
		}
		text += line + "\n"
	}
	return text
}

func TestInnerLoop(t *testing.T) {
	const mma, load, wide = "HMMA.16816.F32 R0, R4, R8, R0", "LDG.E R0, [R2]", "LDGSTS.E.128 [R0], [R2]"
	for name, c := range map[string]struct {
		text string
		want turn
	}{
		"no loop": {listing(mma, "EXIT", ".L_x_0:", "BRA `(.L_x_0)"), turn{opcode: "HMMA"}},
		"the aligned path, placed after the loop": {
			listing(".L_x_0:", "@P0 BRA `(.L_x_2)", "BRA P1, `(.L_x_3)", ".L_x_1:", load, "@P2 BRA `(.L_x_1)",
				".L_x_2:", mma, mma, "@!P3 BRA `(.L_x_0)", "EXIT", ".L_x_3:", wide, "BRA `(.L_x_2)"),
			turn{opcode: "HMMA", instructions: 7, math: 2, loads: 16},
		},
		"loads only in a loop within": {
			listing(".L_x_0:", "@P0 BRA `(.L_x_2)", ".L_x_1:", load,
				"@P2 BRA `(.L_x_1)", ".L_x_2:", mma, "@P3 BRA `(.L_x_0)", "EXIT"),
			turn{opcode: "HMMA", instructions: 5, math: 1, nested: 2, nestedLoads: 4},
		},
		"the inner of two": {
			listing(".L_x_0:", "FFMA R0", ".L_x_1:", "FFMA R0", "FFMA R1",
				"@P0 BRA `(.L_x_1)", "@P1 BRA `(.L_x_0)", "EXIT"),
			turn{opcode: "FFMA", instructions: 3, math: 2},
		},
	} {
		if got := innerLoop(parseSASS(c.text)); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestEnds(t *testing.T) {
	text := listing("LDG.E R0, [R2]", "LDG.E R1, [R2+0x4]", "IADD3 R4, R5, R6", "IMAD R4, R0, R1", "LDG.E R7, [R4]",
		"LDGSTS.E.128 [R8], [R2]", "BAR.SYNC 0x0", "FADD R7, R7, R7", "BAR.SYNC 0x0", "STG.E [R2], R7", "EXIT", "NOP")
	if got, want := endsOf(parseSASS(text)), (ends{all: 11, before: 5, stalls: 1, after: 2}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAStep(t *testing.T) {
	_, err := exec.LookPath("c++")
	if err == nil {
		err = findToolkit()
	}
	if runtime.GOOS != "linux" || testing.Short() || err != nil && os.Getenv("CI") != "true" {
		t.Skip("builds charrnn, and needs Linux, a C++ compiler and NVIDIA's tools: ", err)
	}
	const hidden, vocabulary, positions = 64, 65, 16 * 8
	s, err := runStep(options{
		card: "sm_90", train: strings.Fields("-rnn_size 64 -num_layers 1 -batch_size 16 -seq_length 8"),
	}, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	// Each weight outside the embedding takes three multiply-adds a position, and padding adds some.
	const weights = 4*hidden*hidden + hidden*vocabulary
	rows, total := merge(s.launches)
	minOps := int64(3 * weights * positions)
	if s.sms != 132 || total.multiplyAdds < minOps || total.multiplyAdds > 8*minOps ||
		total.read < 4*weights || total.written < 4*weights {
		t.Errorf("got %+v on %d SMs", total, s.sms)
	}
	heaviest := rows[0]
	for _, row := range rows {
		if row.multiplyAdds > heaviest.multiplyAdds {
			heaviest = row
		}
	}
	kernels, err := compile(heaviest.ptx, "sm_86")
	if k := kernels[heaviest.kernel]; err != nil || k.registers == 0 || k.loop.math == 0 {
		t.Errorf("%s is %+v: %v", heaviest.kernel, k, err)
	}
}

func TestATimeStepStartsItsCopiesAtOnce(t *testing.T) {
	if err := findToolkit(); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	file, err := os.Open("../../backends/internal/cuda/ptx/stepwise_lstm_bf16_sm80_64x64.ptx.bz2")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	ptx, err := io.ReadAll(bzip2.NewReader(file))
	path := filepath.Join(t.TempDir(), "step.ptx")
	if err := errors.Join(err, os.WriteFile(path, ptx, 0o600)); err != nil {
		t.Fatal(err)
	}
	kernels, err := compile(path, "sm_90")
	if e := kernels["step_forward"].ends; err != nil || e.before == 0 || e.stalls > 0 || e.all > 1400 {
		t.Errorf("step_forward has %+v: %v", e, err)
	}
}
