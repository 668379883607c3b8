package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/train"
)

var benchCommand = command{
	name:    "bench",
	summary: "Time training steps on every device, or on the chosen one",
	examples: []string{
		"charrnn bench",
		"charrnn bench -rnn_size 512 -num_layers 3 -iters 10",
		"charrnn bench -backend cpu -threads 1 -json",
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
	EpochsPerSec float64 `json:"epochs_per_sec"`
	CharsPerSec  float64 `json:"chars_per_sec"`
	GFLOPS       float64 `json:"gflops"`
	Kernels      string  `json:"kernels"`
	Variant      string  `json:"variant,omitempty"`
	Threads      int     `json:"threads"` // that the cpu back end was allowed; else 0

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
	job := train.Job{Options: train.Defaults(), Stdin: c.stdin, Report: (&progress{console: c}).report}
	addCorpusFlags(f, &job.Options, "random text the size of tinyshakespeare")
	addModelFlags(f, &job.Options)
	var options train.BenchOptions
	f.BoolVar(&options.Profile, "profile", false, "show the time and launches of each kernel")
	f.IntVar(&options.Steps, "iters", 0, "steps to time after the warm-up (default about two seconds' worth)")
	device := addDeviceFlags(f)
	if _, err := f.parse(0, 0); err != nil {
		return err
	}
	if f.given("iters") && options.Steps < 1 {
		return usagef("-iters must be at least 1, not %d", options.Steps)
	}
	if err := settle(f, &job.Options, train.Defaults()); err != nil {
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
	timings, err := job.Bench(context.Background(), targets, options)
	slices.SortStableFunc(timings, func(a, b train.Timing) int { return cmp.Compare(a.Seconds, b.Seconds) })
	printTimings(c.stdout, timings, f.json)
	for _, t := range timings {
		switch {
		case options.Profile && len(t.Profile) == 0:
			c.notice(fmt.Sprintf("%s runs a step without launching kernels, so it has no profile to show", t.Device))
		case options.Profile && !f.json:
			printProfile(c.stdout, t)
		}
	}
	return err
}

func newBenchRow(t train.Timing) benchRow {
	row := benchRow{
		Backend: t.Device.Backend, GPUID: t.Device.GPUID, Device: t.Device.Name, Precision: t.Device.Precisions[0],
		MsPerBatch:   t.Seconds * 1000,
		EpochsPerSec: 1 / (t.Seconds * float64(t.StepsPerEpoch)),
		CharsPerSec:  float64(t.SymbolsPerStep) / t.Seconds,
		GFLOPS:       t.FLOPsPerStep / t.Seconds / 1e9,
		Kernels:      strings.Join(t.Device.Kernels, " "),
		Variant:      t.Device.Variant,
		Threads:      t.Device.Threads,
		Ranks:        t.Ranks,
		CommMs:       t.CommSeconds * 1000,
	}
	for _, k := range t.Profile {
		row.Profile = append(row.Profile, kernelRow{k.Kernel, k.Launches, k.Time.Seconds() * 1000})
	}
	return row
}

func printTimings(out *output, timings []train.Timing, asJSON bool) {
	table := []string{"backend\tgpuid\tdevice\tkernels\tthreads\tprecision\tms/batch\tepochs/s\tchars/s\tGFLOP/s"}
	for _, t := range timings {
		row := newBenchRow(t)
		if asJSON {
			out.json(row)
		}
		table = append(table, fmt.Sprintf("%s\t%d\t%s\t%s\t%s\t%s\t%.2f\t%.3f\t%.0f\t%.1f", row.Backend, row.GPUID, row.Device,
			row.Kernels, figure(row.Threads, ""), row.Precision, row.MsPerBatch, row.EpochsPerSec, row.CharsPerSec, row.GFLOPS))
	}
	if !asJSON && len(timings) > 0 {
		out.table(table)
		if timings[0].Ranks > 1 {
			printSharing(out, newBenchRow(timings[0]))
		}
	}
}

func printProfile(out *output, t train.Timing) {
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
	out.table(table)
}
