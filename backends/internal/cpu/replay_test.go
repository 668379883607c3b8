package cpu

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// This file simulates a step on more cores than the machine has. An engine that is divided for some threads runs all
// its tasks on one, which records their times, and a replay then deals those out as the pool would.
// It leaves out what cores take from each other: memory bandwidth, shared caches and clock speed.

// barrier is the assumed time from a job's last task to the next job's first ones. Each thread moves a few cache
// lines, at up to 100 ns each, and the counter of unfinished tasks passes through all of them.
func barrier(threads int) time.Duration {
	if threads == 1 {
		return 0
	}
	return time.Duration(500+150*threads) * time.Nanosecond
}

// recordedJob is one run of a job. Only the passes through time, and the gradients after them, have dependencies.
type recordedJob struct {
	name      string
	tasks     []time.Duration
	completed [][]time.Duration // [shard][layer], from the shard's start
	gradients []recordedGradient
}

type recordedGradient struct {
	layer int
	took  time.Duration
}

type recording struct {
	jobs   []*recordedJob
	serial time.Duration // This much of the step lay between its jobs.
}

// recorder returns a function that takes a step, divided for some threads, and records it.
func recorder(tb testing.TB, spec engine.Spec, threads int) func() recording {
	e, step := open(tb, spec, "", threads)
	e.pool.close()
	e.pool = newPool(e.pool.workers[:1]) // One thread takes a job's tasks in order.
	var r recording
	var ended time.Time // The last task ended then.
	timed := func(work func()) time.Duration {
		began := time.Now()
		work()
		ended = time.Now()
		return ended.Sub(began)
	}
	watch := func(name string, j *job, run func(*worker, int, *recordedJob)) {
		j.run = func(w *worker, task int) {
			if task == 0 {
				r.serial += time.Since(ended)
				r.jobs = append(r.jobs, &recordedJob{name: name})
			}
			job := r.jobs[len(r.jobs)-1]
			job.tasks = append(job.tasks, timed(func() { run(w, task, job) }))
		}
	}
	for name, j := range map[string]*job{
		"table": &e.packEmbedded, "passes": &e.throughTime, "norm": &e.gradNorm, "optimizer": &e.optimizerStep,
		"gram": &e.gram, "polynomial": &e.polynomial, "timesP": &e.timesP, "nextG": &e.nextG, "step": &e.step,
		"repack": &e.repack,
	} {
		run := j.run
		watch(name, j, func(w *worker, task int, _ *recordedJob) { run(w, task) })
	}
	if e.teamSize == 1 {
		watch("passes", &e.throughTime, func(w *worker, task int, job *recordedJob) {
			began, s, completed := time.Now(), &e.shards[task], make([]time.Duration, len(e.layers)+1)
			w.passes(func(o op) {
				o.do(w, s, o)
				if o.completes {
					completed[o.layer] = time.Since(began)
				}
			})
			job.completed = append(job.completed, completed)
		})
	}
	e.gradients = job{1, func(w *worker, _ int) {
		if e.teamSize > 1 {
			r.jobs = append(r.jobs, &recordedJob{name: "gradients"})
		}
		job := r.jobs[len(r.jobs)-1]
		for i := range e.gradientTasks {
			task := &e.gradientTasks[i]
			took := timed(func() { w.weightGradient(task) })
			job.gradients = append(job.gradients, recordedGradient{task.layer, took})
		}
	}}
	return func() recording {
		r, ended = recording{}, time.Now()
		step()
		r.serial += time.Since(ended)
		return r
	}
}

// replay returns how long the job takes on some threads.
func (j *recordedJob) replay(threads int) time.Duration {
	free, left := make([]time.Duration, threads), make([]span, threads)
	for thread := range left {
		left[thread] = span{0, len(j.tasks)}.part(thread, threads)
	}
	firstFree := func() int { return slices.Index(free, slices.Min(free)) }
	for range j.tasks {
		thread := firstFree()
		owner := thread
		for left[owner].len() == 0 {
			owner = (owner + 1) % threads
		}
		free[thread] += j.tasks[left[owner].first]
		left[owner].first++
	}
	for _, gradient := range j.gradients {
		thread := firstFree()
		for _, completed := range j.completed {
			free[thread] = max(free[thread], completed[gradient.layer])
		}
		free[thread] += gradient.took
	}
	return slices.Max(free) + barrier(threads)
}

// replay returns the step's time on some threads, and that of each kind of job.
func (r recording) replay(threads int) (time.Duration, map[string]time.Duration) {
	total, byName := r.serial, map[string]time.Duration{"serial": r.serial}
	for _, j := range r.jobs {
		took := j.replay(threads)
		total += took
		byName[j.name] += took
	}
	return total, byName
}

func TestReplayFollowsDependencies(t *testing.T) {
	ms := time.Millisecond
	passes := &recordedJob{
		tasks: []time.Duration{4 * ms, 5 * ms}, completed: [][]time.Duration{{4 * ms, 2 * ms}, {5 * ms, 3 * ms}},
		gradients: []recordedGradient{{1, 4 * ms}, {0, ms}, {0, ms}},
	}
	// The third thread takes the top layer's gradient from 3 to 7, and the others the rest from 5 to 6.
	if got := passes.replay(3); got != 7*ms+barrier(3) {
		t.Errorf("three threads take %v", got)
	}
	// Each of two threads has two tasks, and the second takes one over from the first.
	uneven := &recordedJob{tasks: []time.Duration{5 * ms, 2 * ms, ms, ms}}
	if got := uneven.replay(2); got != 5*ms+barrier(2) {
		t.Errorf("two threads take %v", got)
	}
}

func TestARecordingHoldsAllOfAStepsTasks(t *testing.T) {
	r := recorder(t, budgetSpec(32, 4), 4)()
	var names []string
	for _, j := range r.jobs {
		names = append(names, j.name)
	}
	const want = "[table passes norm optimizer gram polynomial timesP nextG polynomial timesP nextG " +
		"polynomial timesP step repack]"
	if fmt.Sprint(names) != want || len(r.jobs[1].completed) != 4 || len(r.jobs[1].gradients) == 0 {
		t.Errorf("the jobs are %v, and the passes %+v", names, r.jobs[1])
	}
}

// budgetSpec is a step as a budget takes it.
func budgetSpec(hidden, rows int) engine.Spec {
	spec := testSpec(model.LSTM, 2, hidden, rows, 64)
	spec.Method, spec.MuonSteps, spec.MuonRows, spec.Resets = engine.Muon, 3, true, true
	return spec
}

// BenchmarkReplay reports simulated efficiency: one thread's time, over the threads times their own. For two threads
// it also measures that. The candidates take turns, and each figure is from the median of its steps.
func BenchmarkReplay(b *testing.B) {
	for _, spec := range []engine.Spec{budgetSpec(144, 24), budgetSpec(224, 24), budgetSpec(352, 48)} {
		b.Run(fmt.Sprintf("%dx%d/rows%d", spec.Model.Layers, spec.Model.Hidden, spec.Rows), func(b *testing.B) {
			counts := []int{1, 2, 8, 16, 64}
			var records []func() recording
			for _, threads := range counts {
				records = append(records, recorder(b, spec, threads))
			}
			onTwo := stepper(b, spec, "", 2)
			times, jobs := make([][]time.Duration, len(counts)+1), make([]map[string]time.Duration, len(counts))
			for b.Loop() {
				for i, record := range records {
					record() // It warms the caches.
					var took time.Duration
					took, jobs[i] = record().replay(counts[i])
					times[i] = append(times[i], took)
				}
				onTwo()
				began := time.Now()
				onTwo()
				times[len(counts)] = append(times[len(counts)], time.Since(began))
			}
			median := func(i int) float64 { return float64(slices.Sorted(slices.Values(times[i]))[len(times[i])/2]) }
			b.ReportMetric(median(0), "ns/op")
			b.ReportMetric(100*median(0)/median(len(counts))/2, "%measured-2")
			for i, threads := range counts {
				b.Logf("%d threads: %v", threads, jobs[i])
				b.ReportMetric(100*median(0)/median(i)/float64(threads), fmt.Sprintf("%%simulated-%02d", threads))
			}
		})
	}
}
