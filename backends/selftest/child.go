package selftest

import (
	"fmt"
	"iter"
	"sync"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/child"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// childTarget is the part of a backends.Target that a child needs.
type childTarget struct {
	Backend, Kernels, Precision, Variant string
	GPUID                                int
}

type childResult struct{ Err *gpu.PlainError }

var suiteTask = child.NewTask("selftest", func(t childTarget, send func(childResult)) {
	target := backends.Target{
		Backend: t.Backend, GPUID: &t.GPUID, Kernels: t.Kernels, Precision: t.Precision, Variant: t.Variant,
	}
	for result := range run(unchecked(target)) {
		send(childResult{gpu.Plain(result.Err)})
	}
})

// worker is the child that checks a device. It stays for the device's next kernel set, which then
// has the same context and the modules that the sets share.
var worker struct {
	sync.Mutex
	process *child.Process
	device  string
}

func runInChild(target backends.Target, d backends.Device) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		worker.Lock()
		defer worker.Unlock()
		if !worker.process.Running() || worker.device != d.String() {
			worker.process.Stop()
			var err error
			worker.process, err = child.Start()
			if err != nil {
				run(unchecked(target))(yield)
				return
			}
			worker.device = d.String()
		}
		done := 0
		request := childTarget{d.Backend, target.Kernels, target.Precision, target.Variant, d.GPUID}
		// One case may build all of a set's modules.
		for reply, failure := range suiteTask.Run(worker.process, request, 2*child.Timeout()) {
			if failure != nil {
				reply.Err = &gpu.PlainError{Text: fmt.Sprintf("the driver %s %s", d.Driver, failure.What), Fault: true}
			}
			last := reply.Err != nil && reply.Err.Fault // the next set gets a new process
			if last {
				reply.Err.Text += "; this set's other checks were not run"
			}
			name := cases[done%len(cases)].nameFor(cells[done/len(cases)%len(cells)])
			done++
			if !yield(Result{name, reply.Err.Err()}) || last {
				return
			}
		}
	}
}
