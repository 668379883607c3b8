package cpu

import (
	"slices"
	"time"
)

// crew is some of the threads, and how they divide a step.
type crew struct {
	threads int
	pool    *pool
	split
	throughTime, gradients job
	gradientTasks          []gradientTask
}

// start plans the jobs of a crew that has its split, and starts its threads.
func (e *Engine) start(c *crew, workers []*worker) {
	c.pool, c.throughTime = newPool(workers[:c.threads]), e.timeJob(c.split)
	if e.spec.Training {
		c.gradientTasks = e.divideGradients(c.threads)
		c.gradients = job{c.threads, func(w *worker, _ int) { w.takeGradients() }}
	}
}

// threadCounts is the sizes of the crews to try, from the largest: for 16, it is 16, 12, 8, 6, 4, 3, 2 and 1.
func threadCounts(threads int) (counts []int) {
	for ; threads > 1; threads /= 2 {
		counts = append(counts, threads, threads*3/4)
	}
	return slices.Compact(append(counts, 1))
}

const (
	// The first steps touch new memory, and so say nothing.
	untimedSteps = 2
	// A crew is timed for several of the longest tick that a clock may have.
	crewTime, longestTick = 100 * time.Millisecond, 16 * time.Millisecond
	// Fewer threads must be this much faster to be taken. A crew that is farSlower than the best ends a search.
	worthFewer, farSlower = 1.04, 1.4
	// The next search waits this many times as long as the last one has lost, and at least minRest.
	restFactor, minRest = 300, 3 * time.Second
	// A pause counts as lost too, so the wait has a limit: the longer of a time, and a number of steps.
	maxRest, maxRestSteps = 30 * time.Second, 200
)

// crews finds the fastest number of threads. On a hybrid or busy processor that may not be all of them. Results do not
// depend on it, so each crew in turn takes some real steps, from the largest down, and then the fastest goes on alone
// until the next search.
type crews struct {
	all     []*crew
	current int
	chosen  int       // The last search has ended with this one.
	began   time.Time // The step under way began then.
	warmUp  int       // So many steps have gone untimed.
	rest    time.Duration

	// These describe the search: the current crew, all its crews together, and the best of them.
	trial, search stepTimes
	best          int
	bestTime      float64
}

type stepTimes struct {
	steps int
	took  time.Duration
}

func (s stepTimes) plus(took time.Duration) stepTimes { return stepTimes{s.steps + 1, s.took + took} }

func (c *crews) startStep(now time.Time) *crew {
	c.began = now
	return c.all[c.current]
}

func (c *crews) endStep(now time.Time) {
	took := now.Sub(c.began)
	switch {
	case len(c.all) == 1:
	case c.warmUp < untimedSteps:
		c.warmUp++
	case c.rest > took:
		c.rest -= took
	case c.rest > 0:
		c.rest, c.current = 0, 0
	default:
		c.trial, c.search = c.trial.plus(took), c.search.plus(took)
		c.judge()
	}
}

// judge ends the current crew's trial, once that has shown enough.
func (c *crews) judge() {
	steps := float64(c.trial.steps)
	isFarSlower := c.current > 0 && float64(c.trial.took-longestTick) > farSlower*c.bestTime*steps
	if !isFarSlower && (c.trial.took < crewTime || c.trial.steps < 2) {
		return
	}
	stepTime := float64(c.trial.took) / steps
	if c.current == 0 || stepTime*worthFewer < c.bestTime {
		c.best, c.bestTime = c.current, stepTime
	}
	c.trial = stepTimes{}
	c.current++
	if isFarSlower || c.current == len(c.all) {
		lost := c.search.took - time.Duration(c.bestTime*float64(c.search.steps))
		c.rest = min(max(restFactor*lost, minRest), max(maxRest, maxRestSteps*time.Duration(c.bestTime)))
		if c.best > c.chosen { // The larger crews may only have met a pause, so they soon get another turn.
			c.rest = minRest
		}
		c.current, c.chosen, c.search = c.best, c.best, stepTimes{}
	}
}
