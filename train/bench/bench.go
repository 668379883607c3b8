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

	Steps   int  // how many to time after the warm-up; 0 for about two seconds' worth
	Profile bool // whether to go on and time each kernel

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
	o, text, err := j.load(ctx, request)
	if err != nil {
		return nil, err
	}
	targets, err := j.targets(request.Has("precision"))
	if err != nil {
		return nil, err
	}
	var timings []Timing
	var failures []error
	for i, target := range targets {
		o.Precision = cmp.Or(target.Precision, o.Precision)
		what := cmp.Or(target.Backend, "auto")
		if target.GPUID != nil && *target.GPUID >= 0 {
			what += fmt.Sprint(" ", *target.GPUID)
		}
		progress := func(done float64) { j.Progress(what+" in "+o.Precision, (float64(i)+done)/float64(len(targets))) }
		timing, err := j.time(ctx, stepper.Setup{Target: target, Corpus: text, Notify: j.Notify}, o, progress)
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

// load returns the corpus, and the options that fit it.
func (j Job) load(ctx context.Context, request options.Request) (options.Options, *corpus.Corpus, error) {
	ranks := stepper.RanksOf(j.Target)
	o, err := request.Over(options.Defaults())
	err = cmp.Or(err, o.Validate(), ranks.CheckStdin("data", o.Data), ranks.CheckStdin("val_data", o.ValData))
	if err != nil {
		return o, nil, err
	}
	reading, stdin := o.Options, j.Stdin
	if o.Data == "" {
		reading = corpus.Options{Data: "-", Lines: o.IsList()}
		stdin = bytes.NewReader(randomText(uint64(o.Seed), o.IsList()))
	}
	text, err := corpus.Load(ctx, reading, stdin, j.Notify)
	if err == nil {
		err = ranks.Agree(stepper.Task{Options: o, Corpus: text})
	}
	if err == nil {
		o, err = o.Fit(text, j.Notify)
	}
	return o, text, err
}

// targets lists what to time.
func (j Job) targets(inOnePrecision bool) (targets []backends.Target, err error) {
	ranks := stepper.RanksOf(j.Target)
	if ranks.Count() > 1 {
		return []backends.Target{j.Target}, nil // The ranks' lists of devices may differ.
	}
	devices, err := j.Target.Devices()
	for _, d := range devices {
		// The CPU as an OpenCL driver offers it is slow to time, and training never chooses it by itself.
		if j.Target.Auto() && d.Type == "cpu" && d.Backend != "cpu" {
			continue
		}
		target := ranks.On(d, j.Target.Threads)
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
