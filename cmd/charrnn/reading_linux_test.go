//go:build !race

package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// The race detector reserves more addresses than this limit allows.
func TestMemoryFollowsTheDistinctItems(t *testing.T) {
	for text, want := range map[string]string{
		strings.Repeat(records("w%d", 1000), 2500): `"items":1000(?s:.*)"val_loss"`,
		records("w%d", 2_500_000):                  "^charrnn: .* more than the .* of memory available",
	} {
		command := exec.CommandContext(t.Context(), "sh", "-c", "ulimit -v 2000000; charrnn "+trainOnText+"-items word")
		command.Dir = newTextFolder(t, text).dir
		if output, err := command.CombinedOutput(); !regexp.MustCompile(want).Match(output) {
			t.Errorf("got %.2000s (%v), want %s", output, err, want)
		}
	}
}
