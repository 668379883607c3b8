package child

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

// TimeoutVariable replaces defaultTimeout, as in 2m.
const TimeoutVariable = "CHARRNN_DRIVER_TIMEOUT"

const (
	defaultTimeout = 30 * time.Second
	// exitWait bounds the wait for a child to end. One that is stuck in a kernel driver never does.
	exitWait = 2 * time.Second
	tick     = 50 * time.Millisecond
)

// Timeout is how long a driver may take over one thing, such as building a module, before it counts as hung.
func Timeout() time.Duration {
	if timeout, err := time.ParseDuration(os.Getenv(TimeoutVariable)); err == nil && timeout > 0 {
		return timeout
	}
	return defaultTimeout
}

// Failure is a child that crashed or hung.
type Failure struct {
	What string // An example is "crashed (SIGSEGV)".
	// Passing is set if the next try may well succeed: the child was only slow, or something outside ended it,
	// as a lack of memory may.
	Passing bool
}

// Process is a running child. It is not safe for concurrent use.
type Process struct {
	command *exec.Cmd
	stdin   io.WriteCloser
	stderr  prefixWriter
	replies chan reply // closed once the child has ended
	stopped bool
}

// Start starts a child with more variables in its environment. An error means that this program
// cannot run a copy of itself, and says nothing of any driver.
func Start(env ...string) (*Process, error) {
	if !Enabled() {
		return nil, errors.New("this program does not serve as a child")
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &Process{command: exec.Command(path), replies: make(chan reply)}
	p.command.Env = append(append(os.Environ(), env...), childVariable+"=1")
	p.command.Stderr, p.command.WaitDelay = &p.stderr, exitWait
	stdin, stdinErr := p.command.StdinPipe()
	stdout, stdoutErr := p.command.StdoutPipe()
	if err := cmp.Or(stdinErr, stdoutErr); err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	p.stdin = stdin
	go p.readReplies(stdout)
	if _, failure := p.next(defaultTimeout); failure != nil {
		p.Stop()
		return nil, fmt.Errorf("%s %s", path, failure.What)
	}
	return p, nil
}

func (p *Process) readReplies(stdout io.Reader) {
	defer close(p.replies)
	for lines := bufio.NewReader(stdout); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			_ = p.command.Wait() // ProcessState has the cause
			return
		}
		var r reply
		if text, ok := strings.CutPrefix(line, replyPrefix); ok && json.Unmarshal([]byte(text), &r) == nil {
			p.replies <- r
		}
	}
}

// next waits for a reply. It counts ticks, so time that both processes spend suspended is left out.
func (p *Process) next(timeout time.Duration) (reply, *Failure) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for waited := time.Duration(0); waited < timeout; waited += tick {
		select {
		case <-ticker.C:
		case r, running := <-p.replies:
			if !running {
				return reply{}, p.crash()
			}
			return r, nil
		}
	}
	what := fmt.Sprintf("hung (no answer in %s; %s allows more)", timeout.Round(time.Second/10), TimeoutVariable)
	return reply{}, &Failure{What: what, Passing: true}
}

// Go's runtime reports a signal in C code under its name, or on Windows as an exception.
var fatalSignal = regexp.MustCompile(`(?m)^SIG[A-Z]+\b|^Exception 0x[0-9a-f]+`)

// crash describes how the child ended.
func (p *Process) crash() *Failure {
	state := p.command.ProcessState.String()
	cause := cmp.Or(fatalSignal.FindString(string(p.stderr)), state)
	return &Failure{What: fmt.Sprintf("crashed (%s)", cause), Passing: state == "signal: killed"}
}

// Running reports whether p can take another task.
func (p *Process) Running() bool { return p != nil && !p.stopped }

// Stop ends the child, which frees all that it holds on a device. It may be called again, and on nil.
func (p *Process) Stop() {
	if !p.Running() {
		return
	}
	p.stopped = true
	_ = p.command.Process.Kill() // it may have ended by itself
	for deadline := time.After(exitWait); ; {
		select {
		case _, running := <-p.replies:
			if !running {
				return
			}
		case <-deadline:
			return
		}
	}
}

// prefixWriter keeps the start of what is written to it.
type prefixWriter []byte

func (w *prefixWriter) Write(p []byte) (int, error) {
	const maxBytes = 1 << 16
	*w = append(*w, p[:min(len(p), maxBytes-len(*w))]...)
	return len(p), nil
}
