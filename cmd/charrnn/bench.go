package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/train"
	"github.com/charrnn/charrnn/train/bench"
)

var benchCommand = command{
	name:     "bench",
	operands: "[FILE...]",
	summary:  "Time training steps on the CPU and every GPU, or on the chosen device",
	examples: []string{
		"charrnn bench",
		"charrnn bench -rnn_size 512 -num_layers 3 -iters 10",
		"charrnn bench -backend cpu -threads 1 -json",
		"charrnn bench -markdown",
		"charrnn bench -backend opencl -profile",
	},
	run: runBench,
}

func runBench(c *console, f *flags) (err error) {
	job := bench.Job{Options: train.Defaults(), Stdin: c.Stdin}
	addOptionFlags(f, &job.Options)
	f.BoolVar(&job.Profile, "profile", false, "show the time and launches of each kernel")
	f.IntVar(&job.Steps, "iters", 0, "steps to time after the warm-up (default about two seconds' worth)")
	markdown := f.Bool("markdown", false, "print a Markdown table, to paste elsewhere")
	addDeviceFlags(f, &job.Target)
	job.Given, err = parseOptions(f)
	switch {
	case err != nil:
		return err
	case f.given("iters") && job.Steps < 1:
		return usagef("-iters must be at least 1, not %d", job.Steps)
	case *markdown && f.json:
		return usagef("-markdown and -json are different formats; give one of them")
	case job.Profile && c.group.Size() > 1:
		return usagef("-profile times one device's kernels; run it without a launcher")
	}

	// A terminal gets a bar. A pipe gets a line for each device and precision, unless it is for a program.
	bar, shown := term.NewBar(c.Stderr), ""
	job.Notify = func(message string) {
		bar.Clear()
		c.Notice(message)
	}
	job.Progress = func(what string, done float64) {
		if term.IsTerminal(c.Stderr.W) {
			bar.Draw(done, "timing "+what)
		} else if !f.json && what != shown {
			c.Stderr.Printf("timing %s\n", what)
		}
		shown = what
	}
	timings, err := job.Run(context.Background())
	bar.Clear()
	if f.json {
		for _, t := range timings {
			c.Stdout.JSON(struct {
				bench.Timing
				build
			}{t, thisBuild()})
		}
		return err
	}
	printTable := printPlain
	if *markdown {
		printTable = printMarkdown
	}
	if len(timings) > 0 {
		printTable(c.Stdout, describeWork(timings[0]), timingRows(timings))
	}
	for _, t := range timings {
		if t.Ranks > 1 {
			c.Stdout.Printf("\nranks: %d; rank 0 spends %.2f ms of a step (%.0f%%) communicating, "+
				"or waiting for a slower rank\n", t.Ranks, t.CommMs, 100*t.CommMs/t.MsPerBatch)
		}
		if t.Busy != "" {
			c.Stdout.Printf("\nThe machine was too busy to trust the time of %s in %s: %s.\n",
				t.Device, t.Precision, t.Busy)
		}
		if job.Profile && len(t.Profile) == 0 {
			c.Stdout.Printf("\n%s runs a step without launching kernels, so it has no profile.\n", t.Device)
		} else if job.Profile {
			c.Stdout.Printf("\nOne step on %s, with -precision %s -variant %s:\n",
				t.Device, t.Precision, cmp.Or(t.Variant, "default"))
			printTable(c.Stdout, nil, profileRows(t.Profile))
		}
	}
	return err
}

func describeWork(t bench.Timing) []string {
	return []string{
		fmt.Sprintf("model: %s, %d x %d, %d symbols, %s, dropout %g",
			t.Model, t.NumLayers, t.RNNSize, t.VocabSize, t.Optim, t.Dropout),
		fmt.Sprintf("batches: %d x %d, %d in an epoch of %s", t.BatchSize, t.SeqLength, t.BatchesPerEpoch, t.Corpus),
		"build: " + thisBuild().String(),
	}
}

func timingRows(timings []bench.Timing) []string {
	rows := []string{
		"backend\tgpuid\tdevice\tkernels\tthreads\tprecision\tms/batch\trange\tepochs/s\tchars/s\tGFLOP/s\tdriver",
	}
	for _, t := range timings {
		if t.Family != "" {
			t.Device += " (" + t.Family + ")"
		}
		spread := threeDigits(t.MsMin) + "-" + threeDigits(t.MsMax)
		if t.Busy != "" { // The table itself is what people pass on.
			spread += " (busy)"
		}
		rows = append(rows, strings.Join([]string{
			t.Backend, strconv.Itoa(t.GPUID), t.Device, t.Kernels, figure(t.Threads, ""), t.Precision,
			threeDigits(t.MsPerBatch), spread,
			threeDigits(t.EpochsPerSec), threeDigits(t.CharsPerSec), threeDigits(t.GFLOPS), cmp.Or(t.Driver, "-"),
		}, "\t"))
	}
	return rows
}

func profileRows(kernels []bench.Kernel) []string {
	total := bench.Kernel{Kernel: "total"}
	for _, k := range kernels {
		total.Launches += k.Launches
		total.Ms += k.Ms
	}
	rows := []string{"kernel\tlaunches\tms\tshare"}
	for _, k := range append(kernels, total) {
		share := 100 * k.Ms / max(total.Ms, 1e-9)
		rows = append(rows, fmt.Sprintf("%s\t%d\t%.3f\t%.1f%%", k.Kernel, k.Launches, k.Ms, share))
	}
	return rows
}

// printPlain prints a list, and then rows whose cells are separated by tabs.
func printPlain(out *term.Output, list, rows []string) {
	if len(list) > 0 {
		out.Printf("%s\n\n", strings.Join(list, "\n"))
	}
	out.Table(rows)
}

var markdownEscapes = strings.NewReplacer("\t", " | ",
	`\`, `\\`, "|", `\|`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`, "`", "\\`")

// printMarkdown is printPlain in Markdown.
func printMarkdown(out *term.Output, list, rows []string) {
	for _, line := range list {
		out.Printf("- %s\n", markdownEscapes.Replace(line))
	}
	rule := strings.Repeat("---|", strings.Count(rows[0], "\t")+1)
	out.Printf("\n| %s |\n|%s\n", markdownEscapes.Replace(rows[0]), rule)
	for _, row := range rows[1:] {
		out.Printf("| %s |\n", markdownEscapes.Replace(row))
	}
}

// threeDigits writes a positive number with three significant digits, and no exponent.
func threeDigits(x float64) string {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', 2, 64), 64)
	return strconv.FormatFloat(x, 'f', max(2-int(math.Floor(math.Log10(x)+1e-9)), 0), 64)
}
