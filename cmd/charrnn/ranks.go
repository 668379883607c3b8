package main

import (
	"io"
	"strconv"
	"time"

	"github.com/charrnn/charrnn/backends/ranks"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
)

// runAsRank is run for a process that a launcher may have started. Rank 0 speaks for all, and its
// exit code is the job's: a launcher would kill it in mid-sentence if another failed first.
func runAsRank(group *ranks.Group, c *console, args []string) int {
	if group == nil {
		return run(commands, c, args)
	}
	if len(args) == 0 || args[0] != trainCommand.name && args[0] != benchCommand.name {
		if group.Rank() != 0 {
			return 0
		}
		if group.Size() > 1 {
			c.Notice("only train and bench share their work, so rank 0 runs this alone; " +
				"with CHARRNN_MPI=off, every rank runs it")
		}
		return run(commands, c, args)
	}
	c.group = group
	silent := false // Until it has joined, a rank must speak for itself.
	waiting := explainWait(*c.Stderr, group.Rank())
	err := group.Join(func() error {
		waiting.Stop()
		silent = group.Rank() != 0
		if silent {
			c.Stdout.W, c.Stderr.W = io.Discard, io.Discard
		}
		return dispatch(commands, c, args)
	})
	waiting.Stop()
	if silent {
		return 0
	}
	return conclude(c, err)
}

// explainWait speaks up unless it is stopped soon, since MPI waits for ever for a rank that never comes. Two ranks
// do so, in case that is one of them. It has its own copy of the stream, since it prints from another goroutine.
func explainWait(stderr term.Output, rank int) *time.Timer {
	const longWait = 5 * time.Second // That is more than MPI usually takes to start.
	return time.AfterFunc(longWait, func() {
		if rank < 2 {
			stderr.Printf("charrnn: rank %d is still waiting for the others to start; "+
				"every rank must run the same charrnn command\n", rank)
		}
	})
}

// launcherPrefix is what goes before a command to run it on as many ranks again.
func launcherPrefix(group *ranks.Group) string {
	if group.Size() == 1 {
		return ""
	}
	return "mpirun -n " + strconv.Itoa(group.Size()) + " "
}
