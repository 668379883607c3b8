// Package memory says how much memory this process can still use. It is not a stable API.
package memory

import (
	"runtime"

	"github.com/shirou/gopsutil/v4/mem"
)

// Available is the bytes that this process can still use, or 0 if that is unknown. On Linux it heeds
// a container's limit and ulimit -v. Go cannot recover from running out of memory, so whatever
// allocates much asks first.
func Available() uint64 {
	machine, err := mem.VirtualMemory()
	if err != nil {
		return 0
	}
	if runtime.GOOS == "darwin" { // macOS compresses and swaps on demand.
		return machine.Total
	}
	return withinLimits(machine.Available)
}
