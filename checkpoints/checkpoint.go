// Package checkpoints saves a model, with all that resuming its training needs, as one
// safetensors file, and finds such files in a folder. It also loads the .t7 files of char-rnn and
// torch-rnn. docs/checkpoint-format.md gives the format.
package checkpoints

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

// Checkpoint is a model, and the state of the run that trained it.
type Checkpoint struct {
	Model    model.Config
	Vocab    data.Vocab
	Encoding string    // how its corpus was read, for data.NewDecoder
	Params   []float32 // laid out by Model.Layout
	List     *List     // nil unless the model was trained on a list
	Run      *Run      // nil for a model with no training record
}

// Run is a training run after some step.
type Run struct {
	ID      string    // the same in all of a run's checkpoints, also after resuming
	Started time.Time // orders the runs in a folder
	Step    int       // the number of steps taken
	Epoch   float64
	Seconds float64         // that it has run for, without the time between a stop and resuming; 0 if unknown
	Options json.RawMessage // the trainer's own record, which this package does not read

	// ImportedFrom is "char-rnn" or "torch-rnn" for a run of theirs, which has no ID and no Moments.
	ImportedFrom string

	Corpus       string // a data.Corpus's Source
	CorpusSHA256 string
	CorpusFiles  map[string]string // that Corpus's Files
	FileSHA256   string            // that Corpus's FileSHA256; empty before format 3
	ValSHA256    string            // of that Corpus's Val, if it has one

	HeldOut *HeldOut // nil before format 3, and for an imported run
	Chosen  []string // the options that a time budget chose

	Backend string
	GPUID   int
	Device  string // the device's name

	// AddLoss and AddValidation keep the next four fields within a fixed size.
	TrainLosses []float32 // of the steps that LossStep gives
	LossStride  int       // the steps from one of those to the next; 0 stands for 1
	Validations []Validation
	ValSeconds  []float64 // Seconds at each validation; nil if they are unknown
	Moments     []float32 // the optimizer's state: any number of buffers laid out like Params
	Carry       []float32 // the hidden state kept between training batches: [rows, Model.StateSize()]
}

// HiddenFolder stands for a folder in an exported record. A file's bare name would not do, since a later
// command would take another file of that name for the corpus.
const HiddenFolder = "…"

// Validation is the validation loss after a step.
type Validation struct {
	Step int
	Loss float64
}

// ValLoss returns the validation loss at the checkpoint's own step, if there is a finite one.
func (c *Checkpoint) ValLoss() (float64, bool) {
	if c.Run == nil {
		return 0, false
	}
	for _, v := range slices.Backward(c.Run.Validations) {
		if v.Step == c.Run.Step && isFinite(v.Loss) {
			return v.Loss, true
		}
	}
	return 0, false
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

var errNotFinite = errors.New("its weights hold NaN or infinity")

// validate is applied to all that is saved or loaded, so that whatever saves also loads.
func (c *Checkpoint) validate() error {
	if err := cmp.Or(c.Model.Validate(), c.Model.CheckSize()); err != nil {
		return err
	}
	if c.Vocab.Size() != c.Model.Vocab {
		return fmt.Errorf("its vocabulary has %d symbols, and its model %d", c.Vocab.Size(), c.Model.Vocab)
	}
	layout := c.Model.Layout()
	if len(c.Params) != layout.Size {
		return fmt.Errorf("it has %d parameters, and its model needs %d", len(c.Params), layout.Size)
	}
	for _, tensor := range layout.Tensors() {
		if slices.ContainsFunc(tensor.In(c.Params), func(x float32) bool { return !isFinite(float64(x)) }) {
			return fmt.Errorf("%w, first in %s", errNotFinite, tensor.Name)
		}
	}
	if c.List != nil {
		if err := c.List.validate(c.Vocab); err != nil {
			return err
		}
	}
	switch run := c.Run; {
	case run == nil:
	case run.Step < 0 || run.Epoch < 0 || !isFinite(run.Epoch):
		return fmt.Errorf("no run can be at step %d and epoch %g", run.Step, run.Epoch)
	case run.LossStride < 0 || run.LossStride > math.MaxInt32:
		return fmt.Errorf("its training losses cannot be %d steps apart", run.LossStride)
	case run.HeldOut != nil && !inOrder(run.HeldOut.Scored):
		return errors.New("the parts of its validation split are out of order")
	case !isFinite(run.Seconds) || len(run.ValSeconds) > 0 && len(run.ValSeconds) != len(run.Validations):
		return fmt.Errorf("it has %d times for %d validations, in %g seconds", len(run.ValSeconds), len(run.Validations), run.Seconds)
	case len(run.Moments)%layout.Size != 0:
		return fmt.Errorf("its %d optimizer moments do not fit its %d parameters", len(run.Moments), layout.Size)
	case len(run.Carry)%c.Model.StateSize() != 0:
		return fmt.Errorf("its carried state of %d values is not made of rows of %d", len(run.Carry), c.Model.StateSize())
	}
	return nil
}
