package cpu

import (
	"sync/atomic"
	"time"

	"github.com/charrnn/charrnn/backends/internal/cpu/kernel"
)

// Cores differ in speed, for good on a hybrid processor and from moment to moment on a shared one.
// Two things keep a slow core from holding up a step: it is given fewer rows, and a thread that has
// finished its rows starts on the weight gradients that are ready. Neither changes a result.

// speedSmoothing is the weight of the latest step in a shard's speed.
const speedSmoothing = 0.25

// runShard runs a shard's passes through time, and notes its speed.
func (w *worker) runShard(s *shard) {
	began := time.Now()
	w.passes(func(o op) {
		o.do(w, s, o)
		if o.completes {
			w.schedule.passed[o.layer].Add(1)
		}
	})
	if seconds := time.Since(began).Seconds(); w.training && seconds > 0 {
		speed := float64(s.rows.len()*w.steps()) / seconds
		if s.speed == 0 {
			s.speed = speed
		}
		s.speed += speedSmoothing * (speed - s.speed)
	}
}

// rebalance gives each shard rows in proportion to its speed, and at least one.
func (e *Engine) rebalance() {
	if e.spec.Rows < kernel.MaxRows*len(e.shards) {
		return // Below a full tile, a shard is slow because it is small, and would only get smaller.
	}
	var total, before float64
	for i := range e.shards {
		if e.shards[i].speed == 0 {
			return
		}
		total += e.shards[i].speed
	}
	first, rows := 0, e.spec.Rows
	for i := range e.shards {
		s, later := &e.shards[i], len(e.shards)-1-i
		before += s.speed
		end := min(max(int(float64(rows)*before/total+0.5), first+1, rows-later*e.maxRows), rows-later, first+e.maxRows)
		s.setRows(span{first, end})
		first = end
	}
}

// gradientSchedule hands out the weight gradients' tasks, in the order in which the backward pass makes them ready.
type gradientSchedule struct {
	next    counter        // the first task that no thread has taken
	started counter        // shards whose passes have begun
	passed  []atomic.Int32 // These count the shards that have gone back through each layer, and the decoder.
}

func (g *gradientSchedule) reset() {
	g.next.Store(0)
	g.started.Store(0)
	for i := range g.passed {
		g.passed[i].Store(0)
	}
}

// takeGradients runs tasks until none is left, or until the next one is not soon ready.
func (w *worker) takeGradients() {
	g, shards := &w.schedule, len(w.shards)
	for {
		next := g.next.Load()
		if next == int64(len(w.gradientTasks)) {
			return
		}
		task := &w.gradientTasks[next]
		ready := func() bool { return int(g.passed[task.layer].Load()) == shards }
		// A shard that has not begun may be waiting for this very thread.
		if !ready() && (int(g.started.Load()) < shards || !spinFor(gradientWait, ready)) {
			return
		}
		if g.next.CompareAndSwap(next, next+1) {
			w.weightGradient(task)
		}
	}
}

// gradientWait is long enough for a thread that is merely slow.
// For one that the system has put aside, it only wastes a core.
const gradientWait = 5 * time.Millisecond
