package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/train"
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

type benchRow struct {
	Backend      string  `json:"backend"`
	GPUID        int     `json:"gpuid"`
	Device       string  `json:"device"`
	Precision    string  `json:"precision"`
	MsPerBatch   float64 `json:"ms_per_batch"`
	MsMin        float64 `json:"ms_min"` // of the fastest round
	MsMax        float64 `json:"ms_max"`
	Busy         string  `json:"busy,omitempty"`
	EpochsPerSec float64 `json:"epochs_per_sec"`
	CharsPerSec  float64 `json:"chars_per_sec"`
	GFLOPS       float64 `json:"gflops"`
	Kernels      string  `json:"kernels"`
	Variant      string  `json:"variant,omitempty"`
	Threads      int     `json:"threads"` // that the cpu back end was allowed; else 0

	// What two people must have in common for their figures to compare, and what they ran on.
	Model           string  `json:"model"`
	RNNSize         int     `json:"rnn_size"`
	NumLayers       int     `json:"num_layers"`
	VocabSize       int     `json:"vocab_size"`
	BatchSize       int     `json:"batch_size"`
	SeqLength       int     `json:"seq_length"`
	Optim           string  `json:"optim"`
	Dropout         float64 `json:"dropout"`
	Corpus          string  `json:"corpus"` // without its folder, which is private
	BatchesPerEpoch int     `json:"batches_per_epoch"`
	build
	Driver string `json:"driver"`
	Family string `json:"family,omitempty"`

	// Under a launcher.
	Ranks  int     `json:"ranks,omitempty"`
	CommMs float64 `json:"comm_ms_per_batch,omitempty"`

	Profile []kernelRow `json:"profile,omitempty"`
}

type kernelRow struct {
	Kernel   string  `json:"kernel"`
	Launches int     `json:"launches"`
	Ms       float64 `json:"ms"`
}

func runBench(c *console, f *flags) error {
	progress := &progress{console: c}
	job := train.Job{Options: train.Defaults(), Stdin: c.stdin, Report: progress.report}
	addCorpusFlags(f, &job.Options, "random text the size of tinyshakespeare")
	addModelFlags(f, &job.Options)
	var options train.BenchOptions
	f.BoolVar(&options.Profile, "profile", false, "show the time and launches of each kernel")
	f.IntVar(&options.Steps, "iters", 0, "steps to time after the warm-up (default about two seconds' worth)")
	markdown := f.Bool("markdown", false, "print a Markdown table, to paste elsewhere")
	device := addDeviceFlags(f)
	operands, err := f.parse(0, len(f.args))
	if err == nil {
		err = takeOperands(f, operands)
	}
	if err != nil {
		return err
	}
	if f.given("iters") && options.Steps < 1 {
		return usagef("-iters must be at least 1, not %d", options.Steps)
	}
	if *markdown && f.json {
		return usagef("-markdown and -json are different formats; give one of them")
	}
	if err := resolveOptions(f, &job.Options, train.Defaults()); err != nil {
		return err
	}
	target, err := device.target()
	if err != nil {
		return err
	}
	devices, err := target.Devices()
	if err != nil {
		return err
	}
	if target.Auto() {
		devices = slices.DeleteFunc(devices, isProcessorBehindDriver)
	}
	var targets []backends.Target
	for _, d := range devices {
		target := device.on(d)
		if f.given("precision") || len(d.Precisions) == 0 {
			targets = append(targets, target)
			continue
		}
		for _, target.Precision = range d.Precisions {
			targets = append(targets, target)
		}
	}
	if job.Target = target; c.group.Size() > 1 {
		if options.Profile {
			return usagef("-profile times one device's kernels; run it without a launcher")
		}
		targets = []backends.Target{target} // the ranks' lists may differ
	}
	progress.json = f.json
	timings, err := job.Bench(context.Background(), targets, options)
	progress.bar.clear()
	slices.SortStableFunc(timings, func(a, b train.Timing) int { return cmp.Compare(a.Seconds, b.Seconds) })
	printTimings(c.stdout, timings, f.json, *markdown)
	for _, t := range timings {
		if t.Busy != "" && !f.json {
			c.notice(fmt.Sprintf("the machine was too busy to trust the time of %s in %s: %s; close other programs, and run bench again",
				t.Device, t.Device.Precisions[0], t.Busy))
		}
		switch {
		case options.Profile && len(t.Profile) == 0:
			c.notice(fmt.Sprintf("%s runs a step without launching kernels, so it has no profile to show", t.Device))
		case options.Profile && !f.json:
			printProfile(c.stdout, t, *markdown)
		}
	}
	return err
}

// isProcessorBehindDriver reports whether d is the CPU as an OpenCL driver offers it. That is slow to time,
// and training never chooses it by itself.
func isProcessorBehindDriver(d backends.Device) bool { return d.Type == "cpu" && d.Backend != "cpu" }

func newBenchRow(t train.Timing) benchRow {
	row := benchRow{
		Backend: t.Device.Backend, GPUID: t.Device.GPUID, Device: t.Device.Name, Precision: t.Device.Precisions[0],
		MsPerBatch:   t.Seconds * 1000,
		MsMin:        t.MinSeconds * 1000,
		MsMax:        t.MaxSeconds * 1000,
		Busy:         t.Busy,
		EpochsPerSec: 1 / (t.Seconds * float64(t.StepsPerEpoch)),
		CharsPerSec:  float64(t.SymbolsPerStep) / t.Seconds,
		GFLOPS:       t.FLOPsPerStep / t.Seconds / 1e9,
		Kernels:      strings.Join(t.Device.Kernels, " "),
		Variant:      t.Device.Variant,
		Threads:      t.Device.Threads,
		Ranks:        t.Ranks,
		CommMs:       t.CommSeconds * 1000,

		Model: string(t.Model.Cell), RNNSize: t.Model.Hidden, NumLayers: t.Model.Layers, VocabSize: t.Model.Vocab,
		BatchSize: t.Options.BatchSize, SeqLength: t.Options.SeqLength, Optim: t.Options.Optim, Dropout: t.Options.Dropout,
		Corpus: "random text the size of tinyshakespeare", BatchesPerEpoch: t.StepsPerEpoch,
		build: thisBuild(), Driver: t.Device.Driver, Family: t.Device.Family,
	}
	if t.Options.Data != "" {
		row.Corpus = filepath.Base(data.Describe(t.Options.Data))
	}
	if t.Options.Lines {
		row.Corpus += ", read as a list"
	}
	for _, k := range t.Profile {
		row.Profile = append(row.Profile, kernelRow{k.Kernel, k.Launches, k.Time.Seconds() * 1000})
	}
	return row
}

func printTimings(out *output, timings []train.Timing, asJSON, asMarkdown bool) {
	table := []string{"backend\tgpuid\tdevice\tkernels\tthreads\tprecision\tms/batch\trange\tepochs/s\tchars/s\tGFLOP/s\tdriver"}
	for _, t := range timings {
		row := newBenchRow(t)
		if asJSON {
			out.json(row)
		}
		table = append(table, strings.Join([]string{
			row.Backend, strconv.Itoa(row.GPUID), row.describeDevice(), row.Kernels, figure(row.Threads, ""), row.Precision,
			threeDigits(row.MsPerBatch), row.describeRange(),
			threeDigits(row.EpochsPerSec), threeDigits(row.CharsPerSec), threeDigits(row.GFLOPS), cmp.Or(row.Driver, "-"),
		}, "\t"))
	}
	if asJSON || len(timings) == 0 {
		return
	}
	first := newBenchRow(timings[0])
	if asMarkdown {
		printMarkdown(out, first.describeWork(), table)
	} else {
		out.printf("%s\n\n", strings.Join(first.describeWork(), "\n"))
		out.table(table)
	}
	if first.Ranks > 1 {
		printSharing(out, first)
	}
}

func (r benchRow) describeDevice() string {
	if r.Family == "" {
		return r.Device
	}
	return fmt.Sprintf("%s (%s)", r.Device, r.Family)
}

// describeRange marks a busy machine in the table itself, which is what people pass on.
func (r benchRow) describeRange() string {
	text := threeDigits(r.MsMin) + "-" + threeDigits(r.MsMax)
	if r.Busy != "" {
		text += " (busy)"
	}
	return text
}

func (r benchRow) describeWork() []string {
	return []string{
		fmt.Sprintf("model: %s, %d x %d, %d symbols, %s, dropout %g", r.Model, r.NumLayers, r.RNNSize, r.VocabSize, r.Optim, r.Dropout),
		fmt.Sprintf("batches: %d x %d, %d in an epoch of %s", r.BatchSize, r.SeqLength, r.BatchesPerEpoch, r.Corpus),
		"build: " + r.String(),
	}
}

var markdownEscapes = strings.NewReplacer("\t", " | ", `\`, `\\`, "|", `\|`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`, "`", "\\`")

// printMarkdown prints a list, and then rows whose cells are separated by tabs.
func printMarkdown(out *output, list, rows []string) {
	for _, line := range list {
		out.printf("- %s\n", markdownEscapes.Replace(line))
	}
	out.printf("\n| %s |\n|%s\n", markdownEscapes.Replace(rows[0]), strings.Repeat("---|", strings.Count(rows[0], "\t")+1))
	for _, row := range rows[1:] {
		out.printf("| %s |\n", markdownEscapes.Replace(row))
	}
}

// threeDigits writes a positive number with three significant digits, and no exponent.
func threeDigits(x float64) string {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', 2, 64), 64)
	return strconv.FormatFloat(x, 'f', max(2-int(math.Floor(math.Log10(x)+1e-9)), 0), 64)
}

func printProfile(out *output, t train.Timing, asMarkdown bool) {
	total := backends.KernelTime{Kernel: "total"}
	for _, k := range t.Profile {
		total.Launches += k.Launches
		total.Time += k.Time
	}
	table := []string{"kernel\tlaunches\tms\tshare"}
	for _, k := range append(slices.Clip(t.Profile), total) {
		table = append(table, fmt.Sprintf("%s\t%d\t%.3f\t%.1f%%",
			k.Kernel, k.Launches, k.Time.Seconds()*1000, 100*float64(k.Time)/float64(max(total.Time, 1))))
	}
	out.printf("\nOne step on %s, with -precision %s -variant %s:\n", t.Device, t.Device.Precisions[0], cmp.Or(t.Device.Variant, "default"))
	if asMarkdown {
		printMarkdown(out, nil, table)
	} else {
		out.table(table)
	}
}
