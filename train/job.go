// Package train trains a model: one loop that steps, validates and saves, and can be stopped and
// resumed without changing a bit of its result. It reports events and prints nothing.
package train

import (
	"io"
	"os"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/model"
	"github.com/charrnn/charrnn/train/options"
)

// Options has a field for each option of charrnn train, which docs/usage.md describes. Start from Defaults.
type Options = options.Options

// Defaults returns char-rnn's defaults.
func Defaults() Options { return options.Defaults() }

// Recorded returns the options of the run that wrote c.
func Recorded(c *checkpoints.Checkpoint) (Options, error) { return options.Recorded(c) }

// Job is a request for a run, with the surroundings that do not belong to the run.
type Job struct {
	// An option that differs from its default counts as given, like a flag. The others may come from
	// a checkpoint or from the Budget.
	Options Options
	// Given has the JSON names of options that are given although they have their default value.
	Given []string
	// Budget, unless it is 0, is the time from the call of Run or Resume to its return. A new run measures the
	// device, and chooses the size, batch, optimizer and length that give the best model in that time.
	// A resumed run goes on for so long, whether or not it had finished.
	Budget time.Duration

	// Target chooses the device. Its Precision and Variant must be empty, since those are Options.
	Target backends.Target
	Text   string      // If set, it is the corpus itself, in place of Options.Data.
	Stdin  io.Reader   // It gives the corpus, if Options.Data is "-".
	Report func(Event) // It may be nil, and is called in order, between steps.
	// SaveRequests, if not nil, makes the run save soon after each signal that it gives, and go on.
	SaveRequests <-chan os.Signal
}

// Kind says what an Event reports.
type Kind int

// These are the kinds of Event.
const (
	Notice     Kind = iota // It sets Message, which says how the run differs from what was asked for.
	Started                // It sets Plan, and Step is the number of steps already taken.
	Stepped                // It sets Loss, StepTime and LearningRate.
	Validating             // It sets Done, the share of the validation batches that is scored.
	Validated              // It sets Loss.
	Saved                  // It sets Path, and Step is the checkpoint's, which later steps may have overtaken.
)

// Event is one thing that happened in a run.
type Event struct {
	Kind     Kind
	Step     int     // It counts from 1 over the whole run.
	Epoch    float64 // It is Step over the number of training batches.
	LastStep int     // The run will end with this step, unless a Budget moves it.
	Seconds  float64 // It is the run's time so far, without that between a stop and resuming.

	Message      string
	Plan         *Plan
	Loss         float64       // It is in nats a symbol, and always finite.
	StepTime     time.Duration // It is the mean of a few steps, unless Options.AccurateGPUTiming is set.
	LearningRate float64
	Done         float64
	Path         string
}

// Plan is what a run will do, now that the corpus and the device are known.
type Plan struct {
	Options Options // They include all that was inherited, chosen or fitted to the corpus.
	Model   model.Config
	Device  backends.Device
	Summary []string // These lines tell people of the corpus, batches, model and device.

	Symbols int            // It is the corpus's length.
	Items   int            // It counts a list's distinct items, and is 0 for a text.
	Labels  map[string]int // It says how often each label occurs, and is nil without labels.

	TrainBatches, ValBatches, TestBatches int
	RankRows                              []int // It has each MPI rank's rows, and is nil without a launcher.

	// Snapshot returns a copy of the model as it is. Only Job.Report may call it, on a Stepped event.
	Snapshot func() (*checkpoints.Checkpoint, error)
}

// Result is where a run stopped.
type Result struct {
	Options Options // They are as recorded, with all that a Budget chose.
	Step    int
	Latest  string // It is the checkpoint to resume from, or empty if the folder holds none of this run.
	Best    string // It has the lowest validation loss or, without validation, is Latest.
}

func (j Job) report(e Event) {
	if j.Report != nil {
		j.Report(e)
	}
}

// notifier returns a function that gives each notice once, since a plan may read its corpus and open its device
// several times.
func (j Job) notifier() func(string) {
	said := map[string]bool{"": true}
	return func(message string) {
		if !said[message] {
			said[message] = true
			j.report(Event{Kind: Notice, Message: message})
		}
	}
}
