package main

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/data/quote"
	"github.com/charrnn/charrnn/sample"
	"github.com/charrnn/charrnn/train"
	"github.com/charrnn/charrnn/train/options"
)

var trainCommand = command{
	name:     "train",
	operands: "[FILE...]",
	summary:  "Train a model on a text, a list, or a column of a table",
	examples: []string{
		"charrnn train -data input.txt",
		"charrnn train -data input.txt -budget 10m",
		"charrnn train -data names -lines -budget 30s",
		"charrnn train posts.csv -column title -label topic -budget 60s",
		"charrnn train poems/*.txt -items file -budget 5m",
		"charrnn train -data tinyshakespeare -max_epochs 2",
		"charrnn train -data input.txt -rnn_size 512 -num_layers 3 -dropout 0.5",
		"charrnn train -resume cv",
		"charrnn train -resume cv -budget 10m",
		"charrnn train -data other.txt -init_from cv -checkpoint_dir tuned",
	},
	brief: `Examples:
  charrnn train book.txt
  charrnn train posts.csv -column title -label topic -budget 10m
  charrnn train -resume cv -budget 10m

Common flags:
  -budget TIME          make the best model that this time allows (default 2m)
  -checkpoint_dir DIR   save to this folder (default cv)
  -resume CHECKPOINT    go on with a run
  -init_from CHECKPOINT fine-tune a trained model
  -lines                the corpus is a list, with an item on each line
  -items KIND           each paragraph, file or word is an item
  -column NAME          learn one column of a table, or one field of JSON
  -label NAME           label each item by this column, or by its file
  -encoding NAME        read text that is not UTF-8, such as windows-1252
  -model CELL           lstm, gru or rnn; see also -rnn_size and -num_layers
  -backend NAME         cpu, cuda or opencl (default the fastest)`,
	run: runTrain,
}

// defaultBudget is for a new run that is given no option with the trait options.Recipe.
const defaultBudget = "2m"

func runTrain(c *console, f *flags) (err error) {
	job := train.Job{Options: train.Defaults(), Stdin: c.Stdin}
	progress := &progress{console: c}
	addOptionFlags(f, &job.Options)
	addDeviceFlags(f, &job.Target)
	resume := f.String("resume", "", "continue the run that wrote a `CHECKPOINT`, with its options")
	f.DurationVar(&job.Budget, "budget", 0,
		"choose all that is not given, for the best model in this `TIME`, such as 60s or 2h; with -resume, go on "+
			"for so long (default "+defaultBudget+", unless a flag sets the model, optimizer, batch or length)")
	f.IntVar(&progress.printEvery, "print_every", 0,
		"print every `N`th step (default a bar, a line a second in a pipe, or each step in JSON)")
	job.Given, err = parseOptions(f)
	switch {
	case err != nil:
		return err
	case progress.printEvery < 0:
		return usagef("-print_every must be at least 1, not %d", progress.printEvery)
	case f.given("budget") && job.Budget <= 0:
		return usagef("-budget must be more than 0, as in 60s or 2h")
	case f.given("resume") && *resume == "":
		return usagef("-resume needs a checkpoint, or a folder of them")
	case !f.given("budget", "resume") && !f.given(options.Names(options.Recipe)...):
		job.Budget, _ = time.ParseDuration(defaultBudget)
		progress.opening = "training with -budget " + defaultBudget +
			", since no flag sets the model, optimizer, batch or length"
	}
	progress.json = f.json

	result, err := trainUntilStopped(job, *resume, progress)
	if errors.Is(err, context.Canceled) {
		err = stopped(syscall.SIGTERM) // Another rank had a signal.
	}
	if stop, ok := errors.AsType[stopped](err); ok {
		if stop != stopped(syscall.SIGPIPE) {
			printResumeCommand(c, result)
		}
		return exitCode(exitSignal + int(stop))
	}
	if err != nil || c.group.Rank() != 0 {
		return err
	}
	out := c.Stdout
	if f.json {
		out = c.Stderr
	}
	if job.Budget > 0 && *resume == "" {
		ran := progress.plan.Device
		if c.group.Size() > 1 && !f.given("gpuid") {
			ran.GPUID = -1 // Each rank takes its own.
		}
		// A terminal is spared this long command, which inspect shows too, though without a launcher.
		if term.IsTerminal(out.W) && c.group.Size() == 1 {
			out.Printf("\nFor the command that repeats this run:\n  charrnn inspect %s\n", quote.Path(result.Latest))
		} else {
			out.Printf("\nTo repeat this run:\n  %s%s\n",
				launcherPrefix(c.group), result.Options.Command(ran.Backend, ran.GPUID))
		}
	}
	if result.Best == "" {
		return nil // A finished run was resumed into another folder.
	}
	return printFinalSample(out, result.Best, job.Target.Threads)
}

// sampleTemperature is for the texts that train shows.
const sampleTemperature = 0.8

// printFinalSample shows what a finished run has made. So short a text is quickest on the CPU.
func printFinalSample(out *term.Output, best string, threads int) error {
	const length, items, longItems = 300, 10, 2
	c, err := checkpoints.Load(best)
	if err != nil {
		return err
	}
	o := sample.Options{Length: length, Temperature: sampleTemperature, Seed: defaultSeed}
	more := "text:\n  charrnn sample " + quote.Path(best)
	if c.List != nil {
		o.N, o.Novel = items, true
		if c.Vocab.Multiline() {
			o.N = longItems
		}
		more = "items:\n  charrnn sample " + quote.Path(best) + " -n 100 -novel"
	}
	var text strings.Builder
	err = sample.Generate(context.Background(), &text, c, backends.Target{Threads: threads}, o)
	if err != nil && text.Len() == 0 {
		out.Printf("\nThere is no sample: %v\n\n", err) // The run has succeeded all the same.
	} else {
		written := term.Printable(strings.TrimSpace(text.String()))
		out.Printf("\nWhat the model writes, at temperature %g:\n\n%s\n\n", sampleTemperature, written)
	}
	loss, hasLoss := c.ValLoss()
	switch {
	case train.IsHeldOut(c):
		out.Printf("Best checkpoint: %s (validation loss %.4f)\n", best, loss)
	case hasLoss:
		out.Printf("Best checkpoint: %s (validation loss %.4f, on text that the model may have seen)\n", best, loss)
	default:
		out.Printf("Latest checkpoint: %s\n", best)
	}
	out.Printf("For more %s -temperature %g\n", more, sampleTemperature)
	return nil
}
