package cpu

import (
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

func processorName() string { return cpuInfo("model name") }

// An ARM processor has its maker and its part in their place.
func processorModel() (family, model string) {
	return cpuInfo("cpu family", "CPU implementer"), cpuInfo("model", "CPU part")
}

// cpuInfo returns the first value that Linux lists under any of the names.
func cpuInfo(names ...string) string {
	text, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		if slices.Contains(names, strings.TrimSpace(name)) {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// preferHugePages spares the address translations of walking megabytes with a long stride.
func preferHugePages(mem []float32) {
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&mem[0])), len(mem)*floatBytes)
	if skip := int(-uintptr(unsafe.Pointer(&mem[0])) % uintptr(os.Getpagesize())); skip < len(bytes) {
		_ = unix.Madvise(bytes[skip:], unix.MADV_HUGEPAGE) // This is only a hint.
	}
}
