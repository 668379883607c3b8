package main

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/charrnn/charrnn/checkpoints"
)

// Before format 3, a run kept no record of its held-out text, so only its corpus can tell.
func TestInspectAndReportAgreeOnWhatAnOldRunHeldOut(t *testing.T) {
	var numbers []byte
	for i := range 600 {
		numbers = fmt.Appendf(numbers, "%d\n", i*i)
	}
	for copies, want := range map[int]string{1: `"held_out":true`, 3: `"held_out":false`} {
		t.Chdir(t.TempDir())
		check(t, os.WriteFile("input.txt", bytes.Repeat(numbers, copies), 0o600))
		succeed(t, "", append(tinyTraining, "input.txt", "-holdout", "tail")...)
		c, _, err := load("cv")
		check(t, err)
		c.Run.HeldOut, c.Run.Validations = nil, []checkpoints.Validation{{Step: c.Run.Step, Loss: 2}}
		check(t, checkpoints.Save("old.safetensors", c))
		wantParts(t, succeed(t, "", "inspect", "old.safetensors", "-json"), want)
		wantParts(t, succeed(t, "", "report", "old.safetensors", "-json"), want)
	}
}
