package stepper

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/ranks"
	"github.com/charrnn/charrnn/backends/timing"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/train/options"
)

// Ranks is the processes of a run. Without an MPI launcher there is one, and no call communicates.
//
// Every rank runs the same loop on whole batches, and the Session shares out the rows. So that all take the same
// branches, whatever depends on the clock, a context or a signal is decided by a collective call, which every rank
// must make at the same point.
type Ranks struct{ group *ranks.Group }

// RanksOf returns the ranks that share a target.
func RanksOf(target backends.Target) Ranks { return Ranks{target.Group} }

// Count is the number of ranks.
func (r Ranks) Count() int { return r.group.Size() }

// IsRoot reports whether this is rank 0, the one that saves.
func (r Ranks) IsRoot() bool { return r.group.Rank() == 0 }

// On returns the target for a device, on which each of several ranks takes a GPU of its own.
func (r Ranks) On(device backends.Device, threads int) backends.Target {
	target := device.Target()
	target.Group, target.Threads = r.group, threads
	if r.Count() > 1 {
		target.GPUID = nil
	}
	return target
}

// Poll is collective. It returns the time on rank 0's clock, and an error if any rank has failed or its ctx is done.
func (r Ranks) Poll(ctx context.Context) (time.Time, error) { return r.group.Poll(ctx) }

// Now is Poll where a request to stop has to wait.
func (r Ranks) Now() (time.Time, error) { return r.Poll(context.Background()) }

// Clock is Poll, for timing.
func (r Ranks) Clock(ctx context.Context) timing.Clock {
	return func() (time.Time, error) { return r.Poll(ctx) }
}

// Any is collective. It reports whether any rank has passed true.
func (r Ranks) Any(own bool) (bool, error) {
	all, err := r.group.Gather(strconv.FormatBool(own))
	return slices.Contains(all, "true"), err
}

// IsStdin reports whether a source of text, or a part of it, is standard input.
func IsStdin(source string) bool {
	return slices.Contains(strings.Split(source, corpus.SourceSeparator), "-")
}

// CheckStdin refuses standard input for a text that every rank must read.
func (r Ranks) CheckStdin(option, source string) error {
	if r.Count() > 1 && IsStdin(source) {
		return options.Invalid(option, "cannot be standard input with several ranks; name a file")
	}
	return nil
}

// Task is what the ranks of a run must have in common. Paths may differ, so files count by their contents.
type Task struct {
	Options options.Options
	Given   options.Given // It matters only to a budget.
	Budget  time.Duration
	Corpus  *corpus.Corpus
	Weights []float32 // the ones to start from, if any
}

// Agree is collective. It refuses to go on unless every rank has the same task.
func (r Ranks) Agree(task Task) error {
	if r.Count() == 1 {
		return nil
	}
	for _, fact := range task.facts() {
		values, err := r.group.Gather(fact.value)
		if err != nil {
			return err
		}
		rank := slices.IndexFunc(values, func(value string) bool { return value != values[0] })
		const advice = "or set CHARRNN_MPI=off for separate runs"
		switch {
		case rank < 0:
		case fact.isFile:
			return fmt.Errorf("rank %d has a different %s from rank 0; put the same file on every machine, %s",
				rank, fact.name, advice)
		default:
			return options.Invalid(fact.name, "is %s on rank 0 but %s on rank %d; give every rank the same flags, %s",
				values[0], values[rank], rank, advice)
		}
	}
	return nil
}

type fact struct {
	name, value string
	isFile      bool
}

func (t Task) facts() []fact {
	facts := []fact{{"budget", t.Budget.String(), false}}
	for _, f := range options.Fields {
		value := fmt.Sprintf("%#v", f.Get(t.Options))
		if t.Budget > 0 && t.Given.Has(f.Name) {
			value += " (given)"
		}
		if !f.Is(options.Path) {
			facts = append(facts, fact{f.Name, value, false})
		}
	}
	val := "none"
	if t.Corpus.Val != nil {
		val = t.Corpus.Val.SHA256
	}
	weights := crc32.NewIEEE()
	for part := range slices.Chunk(t.Weights, 1<<16) {
		_ = binary.Write(weights, binary.LittleEndian, part) // A hash takes all that it is given.
	}
	return append(facts, fact{"corpus", t.Corpus.SHA256, true}, fact{"-val_data", val, true},
		fact{"checkpoint", fmt.Sprint(weights.Sum32()), true})
}
