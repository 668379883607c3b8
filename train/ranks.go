package train

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/timing"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// This file is all that training knows of MPI. Every rank runs the same loop on whole batches, and the
// Session shares out the rows. So that all ranks take the same branches, whatever depends on the
// clock, a context or a signal is decided by a collective call.

// ranks is the processes of a run. Without a launcher there is one, and no call communicates.
type ranks struct{ group *backends.Group }

func ranksOf(target backends.Target) ranks { return ranks{target.Group} }

func (j Job) ranks() ranks { return ranksOf(j.Target) }

func (r ranks) count() int { return r.group.Size() }

// isRoot reports whether this is rank 0, the one that saves.
func (r ranks) isRoot() bool { return r.group.Rank() == 0 }

// join returns a target that is shared among these ranks.
func (r ranks) join(target backends.Target) backends.Target {
	target.Group = r.group
	return target
}

// allReduceStatus is collective: every rank must call it at the same point. It returns the time on
// rank 0's clock, and an error if any rank has failed or its ctx is done.
func (r ranks) allReduceStatus(ctx context.Context) (time.Time, error) { return r.group.Poll(ctx) }

// clock is allReduceStatus, for timing.
func (r ranks) clock(ctx context.Context) timing.Clock {
	return func() (time.Time, error) { return r.allReduceStatus(ctx) }
}

// broadcastTime is allReduceStatus where a request to stop has to wait.
func (r ranks) broadcastTime() (time.Time, error) { return r.allReduceStatus(context.Background()) }

// allReduceOr is collective. It reports whether any rank has passed true.
func (r ranks) allReduceOr(own bool) (bool, error) {
	if r.count() == 1 {
		return own, nil
	}
	all, err := r.group.Gather(strconv.FormatBool(own))
	return slices.Contains(all, "true"), err
}

// isStop reports whether err is a request to stop, made to this rank or to another.
func isStop(ctx context.Context, err error) bool {
	return errors.Is(err, context.Canceled) || ctx.Err() != nil && errors.Is(err, context.Cause(ctx))
}

// gatherHiddenState is the part that the other ranks take in rank 0's save.
func gatherHiddenState(session *backends.Session) error {
	_, err := session.Read(backends.Carry)
	return err
}

// checkStdin refuses standard input for a text that every rank must read.
func (r ranks) checkStdin(option, source string) error {
	if r.count() > 1 && slices.Contains(strings.Split(source, data.SourceSeparator), "-") {
		return &OptionError{option, "cannot be standard input with several ranks, since only one can read it; name a file"}
	}
	return nil
}

// task is what ranks must have in common. Paths may differ, so files count by their contents.
type task struct {
	Flags   map[string]string
	Corpus  string
	Val     string // the validation text, if it is apart
	Weights string // that the run starts from, if any
}

// checkRanksAgree is collective. It refuses to go on unless every rank has the same options, corpus and checkpoint, if any.
func (j Job) checkRanksAgree(corpus *data.Corpus, from *checkpoints.Checkpoint) error {
	if j.ranks().count() == 1 {
		return nil
	}
	text, err := json.Marshal(j.task(corpus, from))
	if err != nil {
		return err
	}
	texts, err := j.Target.Group.Gather(string(text))
	if err != nil {
		return err
	}
	tasks := make([]task, len(texts))
	for rank, text := range texts {
		if err := json.Unmarshal([]byte(text), &tasks[rank]); err != nil {
			return err
		}
		if err := tasks[rank].differs(tasks[0], rank); err != nil {
			return err
		}
	}
	return nil
}

func (j Job) task(corpus *data.Corpus, from *checkpoints.Checkpoint) task {
	t := task{Flags: map[string]string{"budget": j.Budget.Time.String()}, Corpus: corpus.SHA256}
	options := j.Options.byName()
	for _, path := range []string{"data", "val_data", "init_from", "checkpoint_dir"} {
		delete(options, path)
	}
	for name, value := range options {
		t.Flags[name] = string(value)
		if slices.Contains(j.Budget.Given, name) {
			t.Flags[name] += " (given)"
		}
	}
	if corpus.Val != nil {
		t.Val = corpus.Val.SHA256
	}
	if from != nil {
		sum := crc32.NewIEEE()
		for part := range slices.Chunk(from.Params, 1<<16) {
			_ = binary.Write(sum, binary.LittleEndian, part) // a hash takes all that it is given
		}
		t.Weights = fmt.Sprint(sum.Sum32())
	}
	return t
}

func (t task) differs(first task, rank int) error {
	for _, name := range slices.Sorted(maps.Keys(first.Flags)) {
		if t.Flags[name] != first.Flags[name] {
			return &OptionError{name, fmt.Sprintf("is %s on rank 0 but %s on rank %d; give every rank the same flags, or set CHARRNN_MPI=off for separate runs", first.Flags[name], t.Flags[name], rank)}
		}
	}
	if t.Corpus != first.Corpus {
		return fmt.Errorf("rank %d has a different corpus from rank 0; put the same text on every machine, or set CHARRNN_MPI=off for separate runs", rank)
	}
	if t.Val != first.Val {
		return fmt.Errorf("rank %d has a different -val_data from rank 0; put the same text on every machine", rank)
	}
	if t.Weights != first.Weights {
		return fmt.Errorf("rank %d starts from a different checkpoint than rank 0; every machine must see the same file", rank)
	}
	return nil
}
