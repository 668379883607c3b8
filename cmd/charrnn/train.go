package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/sample"
	"github.com/charrnn/charrnn/train"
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
	run: runTrain,
}

func addTrainingFlags(f *flags, o *train.Options) {
	addCorpusFlags(f, o, "tinyshakespeare")
	addModelFlags(f, o)
	f.StringVar(&o.InitFrom, "init_from", o.InitFrom,
		"start a new run from the weights of a `CHECKPOINT`, by default on its corpus")
	f.Float64Var(&o.LearningRate, "learning_rate", o.LearningRate, "the optimizer's learning rate")
	f.StringVar(&o.Init, "init", o.Init, "weight initialization: uniform, or scaled to the size of a layer")
	f.StringVar(&o.Schedule, "schedule", o.Schedule, "learning rate schedule: step, or linear to decay to zero over the last 70% of -max_epochs")
	f.IntVar(&o.Warmup, "warmup", o.Warmup, "steps of linear learning rate warm-up")
	f.Float64Var(&o.WeightDecay, "weight_decay", o.WeightDecay, "decoupled weight decay of the hidden matrices, with adamw or muon")
	f.Float64Var(&o.EmbeddingRate, "embedding_rate", o.EmbeddingRate, "the multiple of the learning rate that adamw and muon give the first layer's input weights")
	f.Float64Var(&o.GradNorm, "grad_norm", o.GradNorm, "clip the gradient to this L2 norm (default none)")
	f.Float64Var(&o.LearningRateDecay, "learning_rate_decay", o.LearningRateDecay, "multiplies the learning rate at the end of an epoch")
	f.Float64Var(&o.LearningRateDecayAfter, "learning_rate_decay_after", o.LearningRateDecayAfter, "the first epoch that ends with that decay")
	f.Float64Var(&o.DecayRate, "decay_rate", o.DecayRate, "decay of the squared-gradient average (RMSprop's alpha, Adam's beta2)")
	f.Float64Var(&o.GradClip, "grad_clip", o.GradClip, "clip each element of the gradient to this size")
	f.Float64Var(&o.MaxEpochs, "max_epochs", o.MaxEpochs, "passes over the text; may be a fraction")
	f.IntVar(&o.MaxIters, "max_iters", o.MaxIters, "stop after this step, if that comes first")
	f.IntVar(&o.EvalValEvery, "eval_val_every", o.EvalValEvery, "steps between validations, each of which saves")
	f.IntVar(&o.EvalIters, "eval_iters", o.EvalIters, "the most batches in a validation (default up to 2.5 million symbols)")
	f.IntVar(&o.Shuffle, "shuffle", o.Shuffle, "read the text in shuffled chunks of `N` sequences, each from a zero hidden state (default in order)")
	f.StringVar(&o.Replanned, "replanned", o.Replanned, "the earlier ends of a linear schedule, as STEP:END,...; it serves to repeat a budget's run")
	f.StringVar(&o.CheckpointDir, "checkpoint_dir", o.CheckpointDir, "the folder for checkpoints")
	f.StringVar(&o.Savefile, "savefile", o.Savefile, "a part of each checkpoint's name")
	f.IntVar(&o.Keep, "keep", o.Keep, "keep only the best and the `N` latest checkpoints of this run (default all)")
	f.BoolVar(&o.AccurateGPUTiming, "accurate_gpu_timing", o.AccurateGPUTiming, "wait for the device after each step, to time each alone")
}

func runTrain(c *console, f *flags) error {
	job := train.Job{Options: train.Defaults(), Stdin: c.stdin}
	addTrainingFlags(f, &job.Options)
	device := addDeviceFlags(f)
	resume := f.String("resume", "", "continue the run that wrote a `CHECKPOINT`, with its options")
	f.DurationVar(&job.Budget.Time, "budget", 0,
		"choose all that is not given, for the best model in this `TIME`, such as 60s or 2h; with -resume, go on "+
			"for so long (default "+defaultBudget+", unless a flag sets the model, optimizer, batch or length)")
	printEvery := f.Int("print_every", 0, "print every `N`th step (default a bar, a line a second in a pipe, or each step in JSON)")
	operands, err := f.parse(0, len(f.args))
	if err == nil {
		err = takeOperands(f, operands)
	}
	if err != nil {
		return err
	}
	if *printEvery < 0 {
		return usagef("-print_every must be at least 1, not %d", *printEvery)
	}
	if job.Target, err = device.target(); err != nil {
		return err
	}
	progress := &progress{console: c, json: f.json, printEvery: *printEvery}
	if err := resolveBudget(f, &job, progress.announce); err != nil {
		return err
	}
	var resumed *checkpoints.Checkpoint
	switch {
	case *resume != "":
		resumed, err = prepareResume(f, &job, *resume)
	case f.given("resume"):
		err = usagef("-resume needs a checkpoint, or a folder of them")
	case job.Options.InitFrom != "":
		err = inheritOptions(f, &job.Options, progress.announce)
	}
	if err == nil && resumed == nil {
		err = resolveOptions(f, &job.Options, train.Defaults())
	}
	if err != nil {
		return err
	}

	result, err := trainUntilStopped(c, job, resumed, progress)
	if errors.Is(err, context.Canceled) {
		err = stopped(syscall.SIGTERM) // another rank had a signal
	}
	if stop, ok := errors.AsType[stopped](err); ok {
		if stop != stopped(syscall.SIGPIPE) {
			printResumeCommand(c, result, job.Options.Data == "-" || job.Options.ValData == "-")
		}
		return exitCode(exitSignal + int(stop))
	}
	if err != nil || c.group.Rank() != 0 {
		return err
	}
	out := c.stdout
	if f.json {
		out = c.stderr
	}
	// A terminal is spared this long command, which inspect shows too, though without a launcher.
	spared := isTerminal(out.w) && c.group.Size() == 1
	repeatable := job.Budget.Time > 0 && resumed == nil
	if repeatable && !spared {
		device := progress.plan.Device
		if c.group.Size() > 1 && !f.given("gpuid") {
			device.GPUID = -1 // each rank takes its own
		}
		out.printf("\nTo repeat this run:\n  %s%s\n", launcherPrefix(c.group), repeatCommand(result.Options, device))
	}
	err = printFinalSample(out, result.Best, job.Target.Threads)
	if repeatable && spared && result.Latest != "" {
		out.printf("For the command that repeats this run:\n  charrnn inspect %s\n", shellPath(result.Latest))
	}
	return err
}

// prepareResume sets job up to continue the run that an operand names, under the flags given.
func prepareResume(f *flags, job *train.Job, operand string) (*checkpoints.Checkpoint, error) {
	resumed, path, err := load(operand, checkpoints.Latest)
	if err != nil {
		return nil, err
	}
	if err := applyFlagsOver(f, &job.Options, resumed); err != nil {
		return nil, err
	}
	if !f.given("checkpoint_dir") {
		// The recorded folder may have moved, or be relative to somewhere else.
		job.Options.CheckpointDir = filepath.Dir(path)
	}
	if f.given("max_epochs") && !f.given("max_iters") {
		job.Options.MaxIters = 0
	}
	return resumed, nil
}

// inheritOptions takes -dropout, and what an item is, from the checkpoint of -init_from, unless they are given.
func inheritOptions(f *flags, o *train.Options, notify func(string)) error {
	source, _, err := load(o.InitFrom, checkpoints.Best)
	if err != nil {
		return err
	}
	recorded, err := train.Recorded(source)
	if !f.given("dropout") {
		o.Dropout = recorded.Dropout
	}
	if !f.given("lines") && !f.given(itemFlags...) {
		o.Lines = recorded.Lines
	}
	// A column is not taken over, since the new corpus may not be a table.
	if !f.given("lines", "items", "separator", "column") && recorded.Column == "" {
		o.Items, o.Separator = recorded.Items, recorded.Separator
		if o.Items != "" || o.Separator != "" {
			notify("the corpus is cut into items as the model's was; -items, -separator or -lines cuts it otherwise")
		}
	}
	return err
}

// The closing sample has finalSampleLength symbols, or for a list, some items of up to that many.
const finalSampleLength, finalSampleItems, finalSampleLongItems = 300, 10, 2

const finalSampleTemperature = 0.8

// printFinalSample shows what a finished run has made. So short a text is quickest on the CPU.
func printFinalSample(out *output, best string, threads int) error {
	if best == "" {
		return nil // a finished run, resumed into another folder
	}
	c, err := checkpoints.Load(best)
	if err != nil {
		return err
	}
	var text strings.Builder
	options := sample.Options{Length: finalSampleLength, Temperature: finalSampleTemperature, Seed: defaultSeed}
	more := "For more text:\n  charrnn sample " + shellPath(best) + fmt.Sprint(" -temperature ", finalSampleTemperature)
	if c.List != nil {
		options.N, options.Novel = finalSampleItems, true
		if c.Vocab.Multiline() {
			options.N = finalSampleLongItems
		}
		more = "For more items:\n  charrnn sample " + shellPath(best) +
			fmt.Sprint(" -n 100 -novel -temperature ", finalSampleTemperature)
	}
	if err := sample.Generate(context.Background(), &text, c, backends.Target{Threads: threads}, options); err != nil && text.Len() == 0 {
		out.printf("\nThere is no sample: %v\n\n", err) // the run has succeeded all the same
	} else {
		out.printf("\nWhat the model writes, at temperature %g:\n\n%s\n\n", finalSampleTemperature, strings.TrimSpace(printable(text.String())))
	}
	loss, hasLoss := c.ValLoss()
	switch {
	case train.IsHeldOut(c):
		out.printf("Best checkpoint: %s (validation loss %.4f)\n", best, loss)
	case hasLoss:
		out.printf("Best checkpoint: %s (validation loss %.4f, on text that the model may have seen)\n", best, loss)
	default:
		out.printf("Latest checkpoint: %s\n", best)
	}
	out.printf("%s\n", more)
	return nil
}
