package gpu

import (
	"fmt"
	"regexp"
	"strings"
)

// The ways out that every Driver's errors offer.
const (
	SmallerModel = "lower -batch_size, -seq_length or -rnn_size"
	OutOfMemory  = "the device is out of memory: close other programs that use it, or " + SmallerModel
	OtherDevice  = "update the driver, or use another device (charrnn devices) or -backend cpu"
)

// How much of a build log is shown.
const (
	maxLogLines = 4
	maxLogWidth = 160
)

// ShortLog returns the start of a build log's diagnostics, indented, each after a line break.
// Compilers quote source beneath a diagnostic, and some list all of it, so no other line is kept.
func ShortLog(log string) string {
	var lines []string
	for line := range strings.Lines(log) {
		if diagnostic.MatchString(line) {
			lines = append(lines, line)
		}
	}
	if first, _, _ := strings.Cut(log, "\n"); len(lines) == 0 && first != "" && !strings.ContainsAny(first, "#;{") {
		lines = []string{first} // A log such as "Compile Server Error." is not from the compiler proper.
	}
	var text strings.Builder
	for _, line := range lines[:min(len(lines), maxLogLines)] {
		fmt.Fprintf(&text, "\n  %.*s", maxLogWidth, strings.TrimSpace(line))
	}
	if len(lines) > maxLogLines {
		fmt.Fprintf(&text, "\n  and %d more", len(lines)-maxLogLines)
	}
	return text.String()
}

var diagnostic = regexp.MustCompile(`(?i)\b(error|fatal)\s*:`)
