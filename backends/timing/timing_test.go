package timing

import (
	"errors"
	"testing"
	"time"
)

// simulate returns a clock with the given tick, and work of which a run takes the given time on it.
func simulate(tick, run time.Duration) (Clock, Work, *time.Duration) {
	passed := new(7 * time.Millisecond)
	clock := func() (time.Time, error) {
		*passed += time.Microsecond
		return time.Time{}.Add(passed.Truncate(tick)), nil
	}
	work := func(n int) error {
		*passed += time.Duration(n) * run
		return nil
	}
	return clock, work, passed
}

func TestTheMeanIsRightOnAnyClock(t *testing.T) {
	const least = 4 * time.Millisecond
	for _, tick := range []time.Duration{1, 100, time.Millisecond, 15600 * time.Microsecond} {
		for run := 50 * time.Microsecond; run < time.Second; run = run * 3 / 2 {
			clock, work, passed := simulate(tick, run)
			began := *passed
			got, err := clock.Mean(least, work)
			// A run that is about as long as a tick cannot be split, so it is known less well.
			tolerance := run/20 + min(run/4, run*run/(2*tick), tick/2)
			if err != nil || (got-run).Abs() > tolerance {
				t.Errorf("with a tick of %v, %v was timed as %v (%v)", tick, run, got, err)
			}
			if took := *passed - began; took > 2*least+4*tick+2*run {
				t.Errorf("with a tick of %v, timing %v took %v", tick, run, took)
			}
		}
	}
}

func TestAFailureEndsTheTiming(t *testing.T) {
	failure := errors.New("lost")
	clock, work, _ := simulate(time.Millisecond, time.Microsecond)
	if _, err := clock.Mean(time.Hour, func(int) error { return failure }); !errors.Is(err, failure) {
		t.Errorf("failing work gave %v", err)
	}
	stopped := Clock(func() (time.Time, error) { return time.Time{}, failure })
	if _, err := stopped.Mean(time.Hour, work); !errors.Is(err, failure) {
		t.Errorf("a stopped clock gave %v", err)
	}
}
