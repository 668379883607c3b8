package cpu

import (
	"slices"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// runCrews takes steps for a minute of a made-up clock with the given tick, and returns their mean time.
func runCrews(c *crews, tick time.Duration, stepTime func(threads int) time.Duration) time.Duration {
	var now time.Time
	steps := 0
	for ; now.Sub(time.Time{}) < time.Minute; steps++ {
		threads := c.startStep(now.Truncate(tick)).threads
		now = now.Add(stepTime(threads))
		c.endStep(now.Truncate(tick))
	}
	return time.Minute / time.Duration(steps)
}

func TestTheFastestNumberOfThreadsIsFound(t *testing.T) {
	for tick, percent := range map[time.Duration]time.Duration{1: 103, 15600 * time.Microsecond: 112} {
		var c crews
		for _, threads := range threadCounts(16) {
			c.all = append(c.all, &crew{threads: threads})
		}
		// The machine has 16 cores to spare, then 4, and then 16 again. Each thread too many costs 5%.
		for _, cores := range []int{16, 4, 16} {
			stepTime := func(threads int) time.Duration {
				shared := 48 * time.Millisecond / time.Duration(min(threads, cores))
				return shared * time.Duration(20+max(threads-cores, 0)) / 20
			}
			runCrews(&c, tick, stepTime)
			if got, best := runCrews(&c, tick, stepTime), stepTime(cores); got > best*percent/100 {
				t.Errorf("with %d cores and a tick of %v, a step takes %v, and at best %v", cores, tick, got, best)
			}
		}
	}
}

func TestAPauseDoesNotLeaveARunOnFewThreads(t *testing.T) {
	c, steps := crews{all: []*crew{{threads: 2}, {threads: 1}}}, 0
	got := runCrews(&c, 1, func(threads int) time.Duration {
		steps++
		if steps == untimedSteps+1 {
			return time.Second
		}
		return 20 * time.Millisecond / time.Duration(threads)
	})
	if got > 11*time.Millisecond {
		t.Errorf("a step takes %v", got)
	}
}

func TestChangingCrewsGivesTheSameBits(t *testing.T) {
	for _, cell := range []model.Cell{model.LSTM, model.GRU} {
		spec := budgetSpec(20, 12)
		spec.Model.Cell, spec.Steps, spec.Dropout = cell, maxChunk+3, 0.2
		alone, stepAlone := open(t, spec, Default(Precisions()[0]), 1)
		e, step := open(t, spec, Default(Precisions()[0]), 0)
		for i := range 4 {
			e.crews.current, e.crews.rest = i%len(e.crews.all), time.Hour
			step()
			stepAlone()
		}
		size := spec.Size(engine.Params)
		if alone.isChunked() || !slices.Equal(e.region(engine.Params)[:size], alone.region(engine.Params)[:size]) {
			t.Errorf("%s: changing threads differ from one that takes a time step at a time", cell)
		}
	}
}
