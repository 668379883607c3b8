package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/train"
)

// stopped is the signal that ended a run early.
type stopped syscall.Signal

func (s stopped) Error() string { return syscall.Signal(s).String() }

// trainUntilStopped runs job. A signal, or output that can no longer be written, makes it save and stop.
func trainUntilStopped(c *console, job train.Job, resumed *checkpoints.Checkpoint, progress *progress) (train.Result, error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	signals := make(chan os.Signal, 1)
	defer signal.Stop(signals)
	defer func() { progress.bar.clear() }()

	saveRequests := make(chan struct{}, 1)
	job.SaveRequests = saveRequests
	job.Report = func(e train.Event) {
		if e.Kind == train.Started {
			// Until now there was nothing to lose, so a signal could simply kill us.
			signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
			if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
				signal.Notify(signals, syscall.SIGHUP)
			}
			go cancelOnSignal(ctx, cancel, signals)
			watchForSaves(ctx, e.Plan.Options.CheckpointDir, saveRequests)
		}
		progress.report(e)
		switch {
		case isClosedPipe(c.stdout.err) || isClosedPipe(c.stderr.err):
			cancel(stopped(syscall.SIGPIPE))
		case c.stdout.err != nil:
			cancel(c.stdout.err)
		}
	}
	if resumed != nil {
		return job.Resume(ctx, resumed)
	}
	return job.Run(ctx)
}

// cancelOnSignal cancels at the first signal, and lets a later one kill the program.
func cancelOnSignal(ctx context.Context, cancel context.CancelCauseFunc, signals chan os.Signal) {
	select {
	case <-ctx.Done():
	case received := <-signals:
		cancel(stopped(received.(syscall.Signal)))
		// Wrappers such as timeout send one signal twice, to the process and to its group.
		time.AfterFunc(time.Second, func() { signal.Stop(signals) })
	}
}

func printResumeCommand(c *console, result train.Result, fromStdin bool) {
	how := "To go on"
	if fromStdin {
		how += ", pipe the same text into"
	}
	c.notice(fmt.Sprintf("stopped and saved at step %d. %s:\n  %scharrnn train -resume %s", result.Step, how, launcherPrefix(c.group), shellPath(result.Latest)))
}
