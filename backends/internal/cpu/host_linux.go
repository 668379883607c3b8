package cpu

import (
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

func processorName() string {
	text, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, "model name"); ok {
			return strings.Trim(value, ": \t\n")
		}
	}
	return ""
}

// preferHugePages spares the address translations of walking megabytes with a long stride.
func preferHugePages(mem []float32) {
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&mem[0])), len(mem)*floatBytes)
	if skip := int(-uintptr(unsafe.Pointer(&mem[0])) % uintptr(os.Getpagesize())); skip < len(bytes) {
		_ = unix.Madvise(bytes[skip:], unix.MADV_HUGEPAGE) // only a hint
	}
}
