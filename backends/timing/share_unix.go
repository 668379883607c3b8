//go:build unix

package timing

import (
	"syscall"
	"time"
)

// processorTime is how long all of this process's threads have run.
func processorTime() (_ time.Duration, known bool) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err == nil
}
