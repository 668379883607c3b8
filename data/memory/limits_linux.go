package memory

import (
	"fmt"
	"os"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// withinLimits lowers a size to what the container and ulimit -v leave, which is never given as 0.
func withinLimits(available uint64) uint64 {
	var mapped, resident, fromFiles uint64 // They count pages, and stay 0 if they cannot be read.
	usage, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(usage), &mapped, &resident, &fromFiles)
	heed := func(limit, pages uint64) {
		available = min(available, limit-min(pages*uint64(os.Getpagesize()), limit-1))
	}
	if limit, err := memlimit.FromCgroup(); err == nil {
		heed(limit, resident-fromFiles)
	}
	var addresses syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &addresses) == nil {
		heed(addresses.Cur, mapped)
	}
	return available
}
