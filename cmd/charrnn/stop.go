package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/data/quote"
	"github.com/charrnn/charrnn/train"
)

// stopped is the signal that ended a run early.
type stopped syscall.Signal

func (s stopped) Error() string { return syscall.Signal(s).String() }

// trainUntilStopped runs job, or resumes it from a checkpoint. A signal, or output that can no longer be written,
// makes it save and stop.
func trainUntilStopped(job train.Job, resume string, progress *progress) (train.Result, error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	stops, saves := make(chan os.Signal, 1), make(chan os.Signal, 1)
	defer signal.Stop(stops)
	defer signal.Stop(saves)
	defer func() { progress.bar.Clear() }()

	job.SaveRequests = saves
	job.Report = func(e train.Event) {
		if e.Kind == train.Started {
			// Until now there was nothing to lose, so a signal could simply kill us.
			signal.Notify(stops, os.Interrupt, syscall.SIGTERM)
			if !signal.Ignored(syscall.SIGHUP) { // It is under nohup.
				signal.Notify(stops, syscall.SIGHUP)
			}
			term.NotifyOfSaves(saves)
			go cancelOnSignal(ctx, cancel, stops)
		}
		progress.report(e)
		c := progress.console
		switch {
		case term.IsClosedPipe(c.Stdout.Err) || term.IsClosedPipe(c.Stderr.Err):
			cancel(stopped(syscall.SIGPIPE))
		case c.Stdout.Err != nil:
			cancel(c.Stdout.Err)
		}
	}
	if resume != "" {
		return job.Resume(ctx, resume)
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

// removeOnSignal makes a signal remove a temporary folder before it ends the program, until release is called.
func removeOnSignal(folder string) (release func()) {
	stops := make(chan os.Signal, 1)
	for _, stop := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(stop) {
			signal.Notify(stops, stop)
		}
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if received, ok := <-stops; ok {
			_ = os.RemoveAll(folder)
			os.Exit(exitSignal + int(received.(syscall.Signal)))
		}
	}()
	return func() {
		signal.Stop(stops)
		close(stops)
		<-ended
	}
}

func printResumeCommand(c *console, result train.Result) {
	how := "To go on"
	if result.Options.Data == "-" || result.Options.ValData == "-" {
		how += ", pipe the same text into"
	}
	c.Stderr.Printf("stopped and saved at step %d. %s:\n  %scharrnn train -resume %s\n",
		result.Step, how, launcherPrefix(c.group), quote.Path(result.Latest))
}
