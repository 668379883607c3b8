// Package checkpoints saves a model, with all that resuming its training needs, as one
// safetensors file, and finds such files in a folder. It also loads the .t7 files of char-rnn and
// torch-rnn. docs/checkpoint-format.md gives the format.
package checkpoints

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/charrnn/charrnn/checkpoints/folder"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

// Checkpoint is a model, and the state of the run that trained it.
type Checkpoint struct {
	Model    model.Config
	Vocab    data.Vocab
	Encoding string    // Its corpus was read in this encoding.
	Params   []float32 // Model.Layout says where each tensor lies.
	List     *List     // It is nil unless the model was trained on a list.
	Run      *Run      // It is nil for a model with no training record.
}

// Best returns path itself if that is a file. For a folder, it returns the checkpoint of the
// newest run that has the lowest validation loss, or its latest if none has such a loss. The .t7
// files of a folder count as one run, older than any of ours. It is an error if their vocabularies differ.
// An export is chosen only from a folder that holds no run.
func Best(path string) (string, error) { return folder.Choose(path, folder.BestOf) }

// Latest is like Best, but returns the newest run's checkpoint with the highest step, which is the one to resume.
func Latest(path string) (string, error) { return folder.Choose(path, folder.LatestOf) }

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

// Bare returns what it takes to run c's model, and nothing else: no training record, and no hash of any
// text. A list's model keeps its labels and its kind of item. The copy shares c's weights.
//
// It names each field that it keeps, so a field that is added later stays out of what people share.
func (c *Checkpoint) Bare() *Checkpoint {
	bare := &Checkpoint{Model: c.Model, Vocab: c.Vocab, Encoding: c.Encoding, Params: c.Params}
	if l := c.List; l != nil {
		bare.List = &List{Items: l.Items, Separator: l.Separator, Labels: l.Labels, Longest: l.Longest}
		bare.List.hashes = HashItems("") // Hashes mark a file as a list's, and no item is empty.
	}
	return bare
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
	return cmp.Or(c.List.validate(c.Vocab), c.Run.validate(c.Model))
}
