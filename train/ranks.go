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
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// Under MPI every rank runs the same loop on whole batches, and the Session does the sharing. So
// that all take the same turns, whatever decides by the clock or by a context asks Group.Poll.

// leads reports whether this is the process that saves.
func (j Job) leads() bool { return j.Target.Group.Rank() == 0 }

// now is the time that all ranks go by. A failure among them shows in the next use of a Session.
func (j Job) now() time.Time {
	now, _ := j.Target.Group.Poll(context.Background())
	return now
}

// isStop reports whether err is a request to stop, made to this rank or to another.
func isStop(ctx context.Context, err error) bool {
	return errors.Is(err, context.Canceled) || ctx.Err() != nil && errors.Is(err, context.Cause(ctx))
}

// followSave is the part that the other ranks take in rank 0's save.
func (t *trainer) followSave() error {
	_, err := t.worker.session.Read(backends.Carry)
	t.savedStep, t.savedAt = t.state.Step, t.job.now()
	return err
}

func stdinShared(option string) error {
	return &OptionError{option, "cannot be standard input with several ranks, since only one can read it; name a file"}
}

// task is what ranks must have in common. Paths may differ, so files count by their contents.
type task struct {
	Flags   map[string]string
	Corpus  string
	Val     string // the validation text, if it is apart
	Weights string // that the run starts from, if any
}

// agree refuses to go on unless every rank has the same options, corpus and checkpoint, if any.
func (j Job) agree(corpus *data.Corpus, from *checkpoints.Checkpoint) error {
	if j.Target.Group.Size() == 1 {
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
	text, _ := json.Marshal(j.Options) // valid options hold no NaN
	var options map[string]json.RawMessage
	_ = json.Unmarshal(text, &options)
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
