package data

import "golang.org/x/sys/unix"

// systemMemory is all of the machine's memory, since macOS compresses and swaps on demand.
func systemMemory() uint64 {
	size, _ := unix.SysctlUint64("hw.memsize")
	return size
}
