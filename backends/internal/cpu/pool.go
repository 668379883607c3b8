package cpu

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/charrnn/charrnn/backends/internal/cpu/kernel"
)

// job is tasks that may run in any order, on any worker.
type job struct {
	tasks int
	run   func(w *worker, task int)
}

// with is a job of the tasks of both.
func (j job) with(other job) job {
	return job{j.tasks + other.tasks, func(w *worker, task int) {
		if task < j.tasks {
			j.run(w, task)
		} else {
			other.run(w, task-j.tasks)
		}
	}}
}

// spinTime is how long a thread polls before it sleeps. Waking takes tens of microseconds, which
// would show between the phases of a step; polling for longer would starve a busy machine.
const spinTime = 300 * time.Microsecond

// pool runs jobs on long-lived threads, and on the caller's. Each thread starts on the same part
// of a job every time, which keeps its data in one core's cache, and then helps with the others'.
// So a thread that the system has put aside holds up nothing but the task it has claimed.
type pool struct {
	workers  []*worker
	claims   []counter // each thread's unclaimed tasks; only a successful claim allows reading job
	job      *job
	wake     chan struct{} // a token wakes one sleeping thread
	finished chan struct{} // holds a token once a job has ended; it may be an earlier job's
	threads  sync.WaitGroup

	posted, unfinished counter // jobs so far, and tasks of the last one
}

// counter has a cache line to itself, since each move of a line between cores is felt in sampling.
type counter struct {
	_ cpu.CacheLinePad
	atomic.Int64
	_ cpu.CacheLinePad
}

func newPool(workers []*worker) *pool {
	p := &pool{
		workers: workers, claims: make([]counter, len(workers)),
		wake: make(chan struct{}, len(workers)-1), finished: make(chan struct{}, 1),
	}
	for thread := 1; thread < len(workers); thread++ {
		p.threads.Go(func() { p.serve(thread) })
	}
	return p
}

func (p *pool) tasksOf(thread int) span { return span{0, p.job.tasks}.part(thread, len(p.claims)) }

// run returns when all of j's tasks have ended.
func (p *pool) run(j *job) {
	p.post(j, j.tasks-1)
	p.finish()
}

// post offers j to some other threads. No job may follow it until finish has been called.
func (p *pool) post(j *job, helpers int) {
	if p.job != j {
		p.job = j
	}
	p.unfinished.Store(int64(j.tasks))
	for thread := range p.claims {
		if tasks := p.tasksOf(thread).len(); tasks > 0 {
			p.claims[thread].Store(int64(tasks))
		}
	}
	if helpers > 0 {
		p.posted.Add(1)
	}
	for range min(helpers, cap(p.wake)) {
		offer(p.wake)
	}
}

func offer(tokens chan struct{}) {
	select {
	case tokens <- struct{}{}:
	default:
	}
}

// finish helps with the last job, if it has not ended, and waits for its end.
func (p *pool) finish() {
	ended := func() bool { return p.unfinished.Load() == 0 }
	if !ended() {
		p.work(0)
	}
	for !spinUntil(ended) {
		<-p.finished
	}
}

// asFirstWorker runs a task on the caller's thread, outside any job.
func (p *pool) asFirstWorker(task func(*worker)) {
	defer leaveThread(enterThread())
	task(p.workers[0])
}

func enterThread() kernel.FloatMode {
	runtime.LockOSThread()
	return kernel.FlushDenormals()
}

func leaveThread(mode kernel.FloatMode) {
	mode.Restore()
	runtime.UnlockOSThread()
}

func (p *pool) serve(thread int) {
	var seen int64
	for range p.wake {
		for spinUntil(func() bool { return p.posted.Load() != seen }) {
			seen = p.posted.Load()
			p.work(thread)
		}
	}
}

// work runs tasks until none is left to claim.
func (p *pool) work(thread int) {
	defer leaveThread(enterThread())
	for i := range p.claims {
		owner := (thread + i) % len(p.claims)
		for unclaimed := &p.claims[owner]; unclaimed.Load() > 0; {
			left := unclaimed.Add(-1)
			if left < 0 {
				break
			}
			p.job.run(p.workers[thread], p.tasksOf(owner).end-1-int(left))
			if p.unfinished.Add(-1) == 0 {
				offer(p.finished)
			}
		}
	}
}

// spinUntil polls for up to spinTime, and reports whether ready came true.
func spinUntil(ready func() bool) bool { return spinFor(spinTime, ready) }

func spinFor(limit time.Duration, ready func() bool) bool {
	const pollsPerLook = 4096 // reading the clock takes as long as a hundred polls
	var start time.Time
	for polls := 1; !ready(); polls++ {
		switch {
		case polls == pollsPerLook:
			start = time.Now()
		case polls%pollsPerLook == 0 && time.Since(start) > limit:
			return false
		}
	}
	return true
}

func (p *pool) close() {
	p.finish()
	close(p.wake)
	p.threads.Wait()
}
