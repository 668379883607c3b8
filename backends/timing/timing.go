// Package timing times work that may take less than a tick of the clock. On Windows a tick lasts from 1 to
// 15.6 ms, so a single step usually takes no time at all there.
//
// It serves charrnn's own packages, and is not a stable API.
package timing

import (
	"math"
	"time"
)

// Now is the clock that all timing and pacing reads. Tests replace it.
var Now = time.Now

// Clock tells the time, or why the work must stop. Timing decides by its readings alone, so processes that
// share a Clock all do the same runs.
type Clock func() (time.Time, error)

// Local is the Clock of a process that works alone.
var Local Clock = func() (time.Time, error) { return Now(), nil }

// Work does n runs, and waits until they have ended.
type Work func(n int) error

const (
	// On a coarse clock a group is this many times shorter than those before it, which bounds the error.
	precision = 16
	// On a fine clock a group is at most this many times longer than those before it.
	maxGrowth = 8
)

// Mean does the work in groups until least has passed, and returns the time of one run, which is never 0.
func (now Clock) Mean(least time.Duration, work Work) (time.Duration, error) {
	start, tick, err := now.nextTick()
	if err != nil {
		return 0, err
	}
	least = max(least, 3*tick/2, 1)
	for runs, group := 0, 1; ; {
		if err := work(group); err != nil {
			return 0, err
		}
		runs += group
		end, err := now()
		if err != nil {
			return 0, err
		}
		elapsed := end.Sub(start)
		switch {
		case elapsed >= least:
			// The clock's last tick fell within the last group, on average in its middle.
			unseen := min(tick, elapsed/time.Duration(runs)*time.Duration(group)) / 2
			return max((elapsed+unseen)/time.Duration(runs), 1), nil
		case elapsed == 0 || precision*tick > least:
			group = 1 + runs/precision
		default:
			group = 1 + int(float64(runs)*min(float64(least-elapsed)/float64(elapsed), maxGrowth))
		}
	}
}

// Least returns the least of some Means, which together take about limit. A first run, which may have to warm
// caches or prepare kernels, does not count.
func (now Clock) Least(limit time.Duration, work Work) (time.Duration, error) {
	const samples = 4
	start, err := now()
	if err == nil {
		err = work(1)
	}
	least := time.Duration(math.MaxInt64)
	for err == nil {
		var mean time.Duration
		if mean, err = now.Mean(limit/samples, work); err != nil {
			break
		}
		least = min(least, mean)
		var end time.Time
		end, err = now()
		if end.Sub(start) >= limit {
			break
		}
	}
	return least, err
}

// nextTick waits for the clock to move, and returns its reading and its tick. The tick is 0 if the
// clock moves between any two readings.
func (now Clock) nextTick() (reading time.Time, tick time.Duration, err error) {
	first, err := now()
	for readings := 1; err == nil; readings++ {
		reading, err = now()
		if reading.Equal(first) {
			continue
		}
		if readings > 1 {
			tick = reading.Sub(first)
		}
		break
	}
	return reading, tick, err
}
