package checkpoints

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/charrnn/charrnn/checkpoints/folder"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

// Run is a training run after some step. The fields that have a name in JSON lie in the file's header, and the others
// in tensors. docs/checkpoint-format.md defines each.
type Run struct {
	ID      string          `json:"id"` // All of a run's checkpoints share it, also after resuming.
	Started time.Time       `json:"started,omitzero"`
	Step    int             `json:"step"`
	Epoch   float64         `json:"epoch"`
	Seconds float64         `json:"seconds,omitempty"` // The gap before resuming does not count.
	Options json.RawMessage `json:"options,omitempty"` // Only the trainer reads these.
	Chosen  []string        `json:"chosen,omitempty"`  // A time budget chose these options.

	// ImportedFrom is "char-rnn" or "torch-rnn" for a run of theirs, which has no ID and no Moments.
	ImportedFrom string `json:"imported_from,omitempty"`

	// These identify the corpus and any validation text, as package corpus describes them.
	Corpus       string            `json:"corpus"`
	CorpusSHA256 string            `json:"corpus_sha256"`
	CorpusFiles  map[string]string `json:"corpus_files,omitempty"`
	FileSHA256   string            `json:"file_sha256,omitempty"` // It is empty before format 3.
	ValSHA256    string            `json:"val_sha256,omitempty"`

	// HeldOut is nil before format 3, and for an imported run.
	HeldOut *HeldOut `json:"-"`

	Backend string `json:"backend"`
	GPUID   int    `json:"gpuid"`
	Device  string `json:"device"`

	// AddLoss and AddValidation keep the history within a fixed size.
	LossStride  int          `json:"loss_stride,omitempty"` // It is 0 until losses are first thinned out.
	TrainLosses []float32    `json:"-"`                     // LossStep gives the step of each.
	Validations []Validation `json:"-"`
	ValSeconds  []float64    `json:"-"` // These are Seconds at each validation, or nil if they are unknown.

	// Moments is the optimizer's state: any number of buffers laid out like Params.
	Moments []float32 `json:"-"`
	// Carry is the hidden state kept between training batches: [rows, Model.StateSize()].
	Carry []float32 `json:"-"`
}

// HiddenFolder stands for a folder in an exported record. A file's bare name would not do, since a later
// command would take another file of that name for the corpus.
const HiddenFolder = "…"

// Validation is the validation loss after a step.
type Validation struct {
	Step int     `json:"step"`
	Loss float64 `json:"val_loss"`
}

// HeldOut is what a run knows of its validation text, and what a later run needs to keep its own unseen.
type HeldOut struct {
	// Seen is the training text of this run, and of all those that its weights come from.
	Seen data.Seen `json:"-"`
	// Scored is the parts of the validation split that count. Nil is all of it.
	Scored []data.Span `json:"-"`
	// Unseen is false if the validation loss may rest on text that the weights were trained on.
	Unseen bool `json:"unseen"`
	// PartsLabels is set if the run began in format 2, whose split may part two labels of one text.
	PartsLabels bool `json:"parts_labels,omitempty"`
}

// Every checkpoint holds its run's history. These bounds keep a folder in proportion to its saves.
const maxTrainLosses, maxValidations = 4096, 256

// LossStep is the step of TrainLosses[i].
func (r *Run) LossStep(i int) int { return 1 + i*r.stride() }

func (r *Run) stride() int { return max(r.LossStride, 1) }

// AddLoss records the training loss of r.Step. Whenever there are too many, every second one goes.
func (r *Run) AddLoss(loss float32) {
	if (r.Step-1)%r.stride() == 0 {
		r.TrainLosses = append(r.TrainLosses, loss)
	}
	for len(r.TrainLosses) > maxTrainLosses {
		r.TrainLosses = kept(r.TrainLosses, func(i int) bool { return i%2 == 0 })
		r.LossStride = 2 * r.stride()
	}
}

// AddValidation records the validation loss of r.Step, at r.Seconds. If there are too many, it thins them out,
// but keeps the first, the best and the latest few.
func (r *Run) AddValidation(loss float64) {
	const latest = 32
	if len(r.ValSeconds) == len(r.Validations) { // A run that began in format 1 has no times.
		r.ValSeconds = append(r.ValSeconds, r.Seconds)
	}
	r.Validations = append(r.Validations, Validation{Step: r.Step, Loss: loss})
	if len(r.Validations) <= maxValidations {
		return
	}
	all, best := slices.Clone(r.Validations), 0
	for i, v := range all {
		if v.Loss < all[best].Loss {
			best = i
		}
	}
	// The steps are divided into equal periods, each of which keeps its first validation.
	period := r.Step/(maxValidations/2) + 1
	stays := func(i int) bool {
		return i == 0 || i == best || i >= len(all)-latest || all[i].Step/period != all[i-1].Step/period
	}
	r.Validations, r.ValSeconds = kept(r.Validations, stays), kept(r.ValSeconds, stays)
}

// kept filters values, in place, by their indexes.
func kept[T any](values []T, stays func(i int) bool) []T {
	rest := values[:0]
	for i, value := range values {
		if stays(i) {
			rest = append(rest, value)
		}
	}
	return rest
}

// DescendsFrom reports whether a checkpoint lies in r's own past. Another attempt from an earlier checkpoint has the
// same id, so only the recorded losses can tell.
func (r *Run) DescendsFrom(e folder.Entry) bool {
	if e.RunID != r.ID || e.Step > r.Step {
		return false
	}
	if e.ValLoss != nil {
		return slices.Contains(r.Validations, Validation{e.Step, *e.ValLoss})
	}
	c, err := Load(e.Path)
	return err == nil && c.Run != nil && r.continuesLosses(c.Run)
}

// continuesLosses reports whether r had the training losses of an earlier Run, at the steps that both record.
func (r *Run) continuesLosses(earlier *Run) bool {
	for i, loss := range earlier.TrainLosses {
		passed := earlier.LossStep(i) - 1
		k := passed / r.stride()
		if passed%r.stride() == 0 && (k >= len(r.TrainLosses) || r.TrainLosses[k] != loss) {
			return false
		}
	}
	return true
}

func (r *Run) validate(config model.Config) error {
	switch {
	case r == nil:
	case r.Step < 0 || r.Epoch < 0 || !isFinite(r.Epoch) || !isFinite(r.Seconds):
		return fmt.Errorf("no run can be at step %d and epoch %g after %g seconds", r.Step, r.Epoch, r.Seconds)
	case r.LossStride < 0 || r.LossStride > math.MaxInt32:
		return fmt.Errorf("its training losses cannot be %d steps apart", r.LossStride)
	case r.HeldOut != nil && !inOrder(r.HeldOut.Scored):
		return errors.New("the parts of its validation split are out of order")
	case len(r.ValSeconds) > 0 && len(r.ValSeconds) != len(r.Validations):
		return fmt.Errorf("it has %d times for %d validations", len(r.ValSeconds), len(r.Validations))
	case len(r.Moments)%config.Layout().Size != 0:
		return fmt.Errorf("its %d optimizer moments do not fit its %d parameters", len(r.Moments), config.Layout().Size)
	case len(r.Carry)%config.StateSize() != 0:
		return fmt.Errorf("its carried state of %d values is not made of rows of %d", len(r.Carry), config.StateSize())
	}
	return nil
}

func inOrder(spans []data.Span) bool {
	end := 0
	for _, span := range spans {
		if span.From < end || span.To <= span.From {
			return false
		}
		end = span.To
	}
	return true
}
