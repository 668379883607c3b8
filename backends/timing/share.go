package timing

import (
	"runtime"
	"sync"
	"time"
)

// CoreShare keeps some threads busy for a moment, and returns the share of that time in which they ran.
// It is near 1 on an idle machine, and 1 where the system does not say.
func CoreShare(threads int) float64 {
	const span = 150 * time.Millisecond // ten of the longest ticks
	threads = min(threads, runtime.GOMAXPROCS(0))
	before, known := processorTime()
	if !known {
		return 1
	}
	start := time.Now()
	var spinning sync.WaitGroup
	for range threads {
		spinning.Go(func() {
			for time.Since(start) < span {
				continue
			}
		})
	}
	spinning.Wait()
	after, _ := processorTime()
	return min(float64(after-before)/float64(threads)/float64(time.Since(start)), 1)
}
