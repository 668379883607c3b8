package stepper

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/ranks"
	"github.com/charrnn/charrnn/backends/timing"
	"github.com/charrnn/charrnn/train/options"
)

// Ranks is the processes of a run. Without an MPI launcher there is one, and no call communicates.
//
// Every rank runs the same loop on whole batches, and the Session shares out the rows. So that all take the same
// branches, whatever depends on the clock, a context or a signal is decided by a collective call, which every rank
// must make at the same point. Only rank 0 saves.
type Ranks struct{ *ranks.Group }

// Ranks returns the ranks that share the target.
func (s Setup) Ranks() Ranks { return Ranks{s.Target.Group} }

// Now is Poll where a request to stop has to wait.
func (r Ranks) Now() (time.Time, error) { return r.Poll(context.Background()) }

// Clock is Poll, for timing.
func (r Ranks) Clock(ctx context.Context) timing.Clock {
	return func() (time.Time, error) { return r.Poll(ctx) }
}

// Any is collective. It reports whether any rank has passed true.
func (r Ranks) Any(own bool) (bool, error) {
	all, err := r.Gather(strconv.FormatBool(own))
	return slices.Contains(all, "true"), err
}

// On returns the target for a device, on which each of several ranks takes a GPU of its own.
func (s Setup) On(device backends.Device) backends.Target {
	target := device.Target()
	target.Group, target.Threads = s.Target.Group, s.Target.Threads
	if s.Ranks().Size() > 1 {
		target.GPUID = nil
	}
	return target
}

// Agree is collective. It refuses to go on unless every rank has the same options, corpus and weights to start from.
// Which options are given matters only to a budget. Paths may differ, so files count by their contents.
func (s Setup) Agree(o options.Options, given options.Given, budget time.Duration, weights []float32) error {
	if s.Ranks().Size() == 1 {
		return nil
	}
	type fact struct{ name, value string }
	flags := []fact{{"budget", budget.String()}}
	for _, f := range options.Fields {
		value := fmt.Sprintf("%#v", f.Get(o))
		if budget > 0 && given.Has(f.Name) {
			value += " (given)"
		}
		if !f.Is(options.Path) {
			flags = append(flags, fact{f.Name, value})
		}
	}
	val, hash := "none", crc32.NewIEEE()
	if s.Corpus.Val != nil {
		val = s.Corpus.Val.SHA256
	}
	for part := range slices.Chunk(weights, 1<<16) {
		_ = binary.Write(hash, binary.LittleEndian, part) // A hash takes all that it is given.
	}
	files := []fact{{"corpus", s.Corpus.SHA256}, {"-val_data", val}, {"checkpoint", fmt.Sprint(hash.Sum32())}}

	const advice = "or set CHARRNN_MPI=off for separate runs"
	for _, fact := range slices.Concat(flags, files) {
		values, err := s.Ranks().Gather(fact.value)
		rank := slices.IndexFunc(values, func(value string) bool { return value != values[0] })
		switch {
		case err != nil:
			return err
		case rank >= 0 && slices.Contains(files, fact):
			return fmt.Errorf("rank %d has a different %s from rank 0; put the same file on every machine, %s",
				rank, fact.name, advice)
		case rank >= 0:
			return options.Invalid(fact.name, "is %s on rank 0 but %s on rank %d; give every rank the same flags, %s",
				values[0], values[rank], rank, advice)
		}
	}
	return nil
}
