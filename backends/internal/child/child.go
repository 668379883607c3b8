// Package child runs tasks in a copy of this program, so that a driver that crashes or hangs takes
// only that copy with it. Requests and replies are lines of JSON on the copy's standard streams.
package child

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// childVariable is set in the copy's environment.
	childVariable = "CHARRNN_CHILD"
	// replyPrefix tells a reply from whatever a driver prints.
	replyPrefix = "charrnn-reply:"
)

type request struct {
	Task  string
	Input json.RawMessage
}

// reply is one output of a task or, without one, says that the child is ready for a request.
type reply struct {
	Output json.RawMessage `json:",omitempty"`
}

var (
	enabled atomic.Bool
	tasks   = map[string]func(input json.RawMessage, send func(any)){}
)

// Enabled reports whether this program has called Serve, and so can be started as a child.
func Enabled() bool { return enabled.Load() }

// Serve runs tasks and returns true if this process is a child. Otherwise it only enables Start.
func Serve(stdin io.Reader, stdout io.Writer) (wasChild bool) {
	if os.Getenv(childVariable) == "" {
		enabled.Store(true)
		return false
	}
	// A terminal sends these to the parent too, whose end closes stdin. Dying first would look like a crash.
	// On Windows, Ignore would leave Ctrl-C fatal.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	send := func(r reply) {
		line, _ := json.Marshal(r) // it holds only JSON
		_, _ = fmt.Fprintf(stdout, "\n%s%s\n", replyPrefix, line)
	}
	send(reply{})
	for lines := bufio.NewScanner(stdin); lines.Scan(); {
		var r request
		if json.Unmarshal(lines.Bytes(), &r) != nil || tasks[r.Task] == nil {
			break
		}
		go func() { // This sees the end of stdin even while a driver hangs.
			tasks[r.Task](r.Input, func(output any) {
				text, _ := json.Marshal(output) // outputs are plain data
				send(reply{text})
			})
			send(reply{})
		}()
	}
	return true
}

// Task is work that a child can do. In and Out must survive a trip through JSON.
type Task[In, Out any] struct{ name string }

// NewTask must be called while the program is initialized, so that the child knows the task too.
func NewTask[In, Out any](name string, run func(input In, send func(Out))) Task[In, Out] {
	tasks[name] = func(text json.RawMessage, send func(any)) {
		var input In
		if json.Unmarshal(text, &input) == nil {
			run(input, func(output Out) { send(output) })
		}
	}
	return Task[In, Out]{name}
}

// Run has p do the task, and yields its outputs. If p ends, or sends nothing within the timeout,
// the last thing yielded is a *Failure. After that, or if the loop ends early, p is stopped.
func (t Task[In, Out]) Run(p *Process, input In, timeout time.Duration) iter.Seq2[Out, *Failure] {
	return func(yield func(Out, *Failure) bool) {
		text, _ := json.Marshal(input)                             // inputs are plain data
		_ = json.NewEncoder(p.stdin).Encode(request{t.name, text}) // next reports a child that has gone
		for {
			var output Out
			r, failure := p.next(timeout)
			if failure == nil && r.Output == nil {
				return
			}
			_ = json.Unmarshal(r.Output, &output) // the same program wrote it
			if !yield(output, failure) || failure != nil {
				p.Stop()
				return
			}
		}
	}
}
