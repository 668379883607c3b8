// Package train trains a model: one loop that steps, validates and saves, and can be stopped and
// resumed without changing a bit of its result. It reports events and prints nothing.
package train

import (
	"context"
	"io"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/model"
)

// Job is a run's options, with the surroundings that do not belong to the run.
type Job struct {
	Options Options
	// Given has the JSON names of options that are meant although they have their default value.
	// Options.InitFrom replaces none of them, nor any that differs from its default.
	Given  []string
	Budget Budget
	Target backends.Target
	Text   string      // if set, the corpus itself, in place of Options.Data
	Stdin  io.Reader   // the corpus, if Options.Data is "-"
	Report func(Event) // called in order, between steps; may be nil
	// SaveRequests, if not nil, makes the run save soon after each value that it gives, and go on.
	SaveRequests <-chan struct{}
}

// Kind says what an Event reports.
type Kind int

// The kinds of Event, each with the fields that it sets.
const (
	Notice     Kind = iota // Message: something that the user should know
	Started                // Plan; Step is the number of steps already taken
	Stepped                // Loss, StepTime, LearningRate
	Validating             // Done: the share of the validation batches that is scored
	Validated              // Loss
	Saved                  // Path; Step is the checkpoint's, which later steps may have overtaken while it was written
	Benching               // Message: what Bench is timing; Done: the share of all its work that is done
)

// Event is one thing that happened in a run.
type Event struct {
	Kind  Kind
	Step  int     // counted from 1 over the whole run
	Epoch float64 // Step over the number of training batches
	// LastStep is the step that the run will end with. Only a Budget moves it.
	LastStep int
	Seconds  float64 // that the run has taken, without the time between a stop and resuming

	Message      string
	Plan         *Plan
	Loss         float64       // in nats a symbol; always finite
	StepTime     time.Duration // the mean of a few steps, unless Options.AccurateGPUTiming
	LearningRate float64
	Done         float64
	Path         string
}

// Plan is what a run will do, now that the corpus and the device are known.
type Plan struct {
	Options  Options // as recorded: fitted to the corpus, and to the checkpoint it starts from
	Model    model.Config
	Device   backends.Device
	Corpus   string         // where the text came from
	Symbols  int            // its length
	Items    int            // the distinct items of a list; 0 for a text
	Repeats  int            // the further times that an epoch reads some of them
	Labels   map[string]int // how often each label occurs; nil without labels
	Examples []string       // as data.Corpus.Examples gives them

	TrainBatches, ValBatches, TestBatches int
	LastStep                              int

	RankRows []int // of a batch, for each rank of Target.Group; nil without one

	// Snapshot returns a copy of the model as it is, and changes nothing. Only Job.Report may call it, on a Stepped event.
	Snapshot func() (*checkpoints.Checkpoint, error)
}

// Result is where a run stopped.
type Result struct {
	Options Options // as recorded, with all that a Budget chose
	Step    int
	Latest  string // the checkpoint to resume from; empty if the folder holds none of this run
	Best    string // the one with the lowest validation loss, or without validation, Latest
}

// Run starts a new run, and trains until its last step.
//
// If ctx is cancelled during training, Run finishes the step, saves, and returns its Result with
// context.Cause(ctx).
//
// With a Group in its Target, every rank calls Run and gets the events, but only rank 0 saves.
// Cancelling one rank stops all, and the others return context.Canceled.
func (j Job) Run(ctx context.Context) (Result, error) {
	t, err := j.start(ctx)
	if err != nil {
		return Result{}, err
	}
	return t.run(ctx)
}

// Resume is like Run, but continues the run that wrote c. With the options that Recorded returns,
// on the same device, it ends with the same bits as a run that never stopped. The corpus, the
// architecture and the batches cannot change; other options can. A Target that leaves the choice
// open stands for the run's own device, if that is still there.
//
// With a Budget, the run goes on for that long, whether or not it had finished.
func (j Job) Resume(ctx context.Context, c *checkpoints.Checkpoint) (Result, error) {
	t, err := j.restart(ctx, c)
	if err != nil {
		return Result{}, err
	}
	t.noteRewind()
	return t.run(ctx)
}

func (j Job) report(e Event) {
	if j.Report != nil {
		j.Report(e)
	}
}

func (j Job) notify(message string) { j.report(Event{Kind: Notice, Message: message}) }
