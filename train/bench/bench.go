// Package bench times the steps that a run would take, updates included. It is not a stable API.
package bench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/train/internal/stepper"
	"github.com/charrnn/charrnn/train/options"
)

// Job says what to time. Its first fields are as in train.Job.
type Job struct {
	Options options.Options // Without Data, the corpus is random text.
	Given   []string
	Target  backends.Target // One that leaves the choice open stands for all devices.
	Stdin   io.Reader

	Steps   int  // So many are timed after the warm-up; 0 stands for about two seconds' worth.
	Profile bool // If it is set, each kernel is timed too.

	// Either of these may be nil. Progress gets what is being timed, and the share of all the work that is done.
	Notify   func(message string)
	Progress func(what string, done float64)
}

// Run times each device, in each of its precisions unless one is given, and returns the fastest first.
// A device that fails does not stop the rest: their timings are returned with its error.
func (j Job) Run(ctx context.Context) ([]Timing, error) {
	if j.Notify == nil {
		j.Notify = func(string) {}
	}
	if j.Progress == nil {
		j.Progress = func(string, float64) {}
	}
	request, err := options.NewRequest(j.Options, j.Given)
	if err != nil {
		return nil, err
	}
	setup := stepper.Setup{Target: j.Target, Stdin: j.Stdin, Notify: j.Notify}
	o, err := load(ctx, &setup, request)
	if err != nil {
		return nil, err
	}
	targets, err := listTargets(setup, request.Has("precision"))
	if err != nil {
		return nil, err
	}
	var timings []Timing
	var failures []error
	for i, target := range targets {
		setup.Target, o.Precision = target, cmp.Or(target.Precision, o.Precision)
		what := cmp.Or(target.Backend, "auto")
		if target.GPUID != nil && *target.GPUID >= 0 {
			what += fmt.Sprint(" ", *target.GPUID)
		}
		progress := func(done float64) { j.Progress(what+" in "+o.Precision, (float64(i)+done)/float64(len(targets))) }
		timing, err := j.time(ctx, setup, o, progress)
		switch {
		case ctx.Err() != nil:
			return timings, context.Cause(ctx)
		case err == nil:
			timings = append(timings, timing)
		case !slices.ContainsFunc(failures, func(earlier error) bool { return earlier.Error() == err.Error() }):
			failures = append(failures, err) // A fault of the options is the same on every device.
		}
	}
	slices.SortStableFunc(timings, func(a, b Timing) int { return cmp.Compare(a.MsPerBatch, b.MsPerBatch) })
	return timings, errors.Join(failures...)
}

// load loads the corpus, and returns the options that fit it.
func load(ctx context.Context, setup *stepper.Setup, request options.Request) (options.Options, error) {
	o, err := request.ForCorpus(ctx).Over(options.Defaults())
	if err := cmp.Or(err, o.Validate()); err != nil {
		return o, err
	}
	reading := o.Options
	if o.Data == "" {
		reading, setup.Text = corpus.Options{Lines: o.IsList()}, string(randomText(uint64(o.Seed), o.IsList()))
	}
	if err := setup.Load(ctx, reading); err != nil {
		return o, err
	}
	if err := setup.Agree(o, nil, 0, nil); err != nil {
		return o, err
	}
	return o.Fit(setup.Corpus, setup.Notify)
}

// listTargets lists what to time.
func listTargets(setup stepper.Setup, inOnePrecision bool) (targets []backends.Target, err error) {
	if setup.Ranks().Size() > 1 {
		return []backends.Target{setup.Target}, nil // The ranks' lists of devices may differ.
	}
	devices, err := setup.Target.Devices()
	for _, d := range devices {
		// The CPU as an OpenCL driver offers it is slow to time, and training never chooses it by itself.
		if setup.Target.Auto() && d.Type == "cpu" && d.Backend != "cpu" {
			continue
		}
		target := setup.On(d)
		target.Threads = cmp.Or(target.Threads, d.Threads) // A search for the fastest number would unsettle the rounds.
		if inOnePrecision || len(d.Precisions) == 0 {
			targets = append(targets, target)
			continue
		}
		for _, target.Precision = range d.Precisions {
			targets = append(targets, target)
		}
	}
	return targets, err
}

// randomText has the length and the number of symbols of tinyshakespeare. A list's items end at its commonest symbol.
func randomText(seed uint64, isList bool) []byte {
	const length, alphabet = 1_115_394, 65
	// As in real text, a few symbols are common and most are rare.
	ranks := rand.NewZipf(rand.New(rand.NewPCG(seed, 0)), 1.5, 4, alphabet-1)
	text := make([]byte, length)
	for i := range text {
		text[i] = ' ' + byte(ranks.Uint64())
	}
	if isList {
		return bytes.ReplaceAll(text, []byte(" "), []byte("\n"))
	}
	return text
}
