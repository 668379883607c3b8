package backends

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// Spec is the work that a Session is sized for.
type Spec struct {
	Model   model.Config
	Rows    int     // sequences in a batch
	Steps   int     // the maximum number of time steps in a batch
	Dropout float32 // the fraction of each layer's outputs that training drops
	Seed    uint64  // This decides the dropout masks.
	Resets  bool    // whether batches may have Resets
	Method  string  // the optimizer: one of Methods, or empty for rmsprop
	// Trial is for a Session that is only timed. Kernels that have passed their check against the CPU are then not
	// checked again, so Read is refused.
	Trial bool
}

// Methods names the optimizers that Spec.Method accepts.
func Methods() []string { return engine.Methods() }

// maxPositions, with the limits of model.Config, keeps every size in bytes within an int64.
const maxPositions = 1 << 24

func validate(s engine.Spec) error {
	switch {
	case s.Rows < 1 || s.Steps < 1 || s.Rows > maxPositions/s.Steps:
		return fmt.Errorf("a batch of %d sequences of %d symbols is not possible: it must hold from 1 to %d symbols", s.Rows, s.Steps, maxPositions)
	case s.FirstRow < 0 || s.TotalRows > math.MaxInt32 || s.FirstRow > s.TotalRows-s.Rows:
		return fmt.Errorf("%d rows from row %d do not lie in a batch of %d", s.Rows, s.FirstRow, s.TotalRows)
	case s.Dropout >= 0 && s.Dropout < 1:
		return cmp.Or(s.Model.Validate(), s.Check())
	}
	return fmt.Errorf("dropout must be at least 0 and less than 1, not %g", s.Dropout)
}

// NoTarget in Batch.Targets leaves a position out of the loss and the gradient.
const NoTarget = engine.NoTarget

// Batch is 1 to Spec.Steps time steps of every row. Each slice is indexed by time*Rows + row.
type Batch struct {
	Inputs  []int32
	Targets []int32
	Resets  []bool // A row's state becomes zero before it reads a marked input. This may be nil.
}

// checkBatch guards the kernels, which use symbols as addresses.
func checkBatch(spec engine.Spec, b Batch) error {
	n := len(b.Inputs)
	if n == 0 || n%spec.Rows != 0 || n > spec.Rows*spec.Steps || len(b.Targets) != n {
		return fmt.Errorf("a batch of %d inputs and %d targets is not 1 to %d steps of %d rows", n, len(b.Targets), spec.Steps, spec.Rows)
	}
	if b.Resets != nil && (!spec.Resets || len(b.Resets) != n) {
		return errors.New("a batch's Resets need Spec.Resets, and one value for each input")
	}
	vocab := int32(spec.Model.Vocab)
	for i, input := range b.Inputs {
		if target := b.Targets[i]; input < 0 || input >= vocab || target < NoTarget || target >= vocab {
			return fmt.Errorf("input %d or target %d lies outside the vocabulary of %d symbols", input, target, vocab)
		}
	}
	return nil
}

// Optimizer is the settings of one Update.
type Optimizer struct {
	Rate  float32 // the learning rate
	Decay float32 // of the squared-gradient average: RMSprop's alpha, Adam's beta2
	Clip  float32 // each element of the gradient is clamped to ±Clip
	Norm  float32 // before that, the whole gradient's L2 norm is clipped to this; 0 for no limit
	// These two are for adamw and muon.
	WeightDecay float32 // of the recurrent layers' weights, other than the first layer's input weights
	Step        uint64  // counted from 1
	// EmbeddingRate is the multiple of Rate that adamw and muon give the first layer's input weights; 0 for 5.
	EmbeddingRate float32
}

// Region is a part of a Session's memory. All start as zeros.
type Region int

// The regions. Their layouts are the same on every device.
const (
	Params    = Region(engine.Params)    // laid out by model.Layout
	Grads     = Region(engine.Grads)     // like Params: a mean over rows, a sum over time, not clipped
	Moments   = Region(engine.Moments)   // like Params: mean squares; for adamw and muon, then momenta
	Carry     = Region(engine.Carry)     // the hidden state between training batches: [Rows, StateSize]
	EvalCarry = Region(engine.EvalCarry) // the hidden state between Eval's batches, like Carry
)
