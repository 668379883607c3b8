package session

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// These are the engines' own types.
type (
	// Spec is the work that a Session is sized for. Open sets its Training, and a TotalRows of 0 to Rows.
	Spec = engine.Spec
	// Batch is 1 to Spec.Steps time steps of every row. Each slice is indexed by time*Rows + row.
	Batch = engine.Batch
	// Optimizer is the settings of one Update.
	Optimizer = engine.Optimizer
	// Region is a part of a Session's memory. All start as zeros.
	Region = engine.Region
	// KernelTime is one kernel's part of a training step.
	KernelTime = gpu.KernelTime
)

// These are the regions. Package engine gives their layouts, which are the same on every device.
const (
	Params    = engine.Params
	Grads     = engine.Grads
	Moments   = engine.Moments
	Carry     = engine.Carry
	EvalCarry = engine.EvalCarry
)

// NoTarget in Batch.Targets leaves a position out of the loss and the gradient.
const NoTarget = engine.NoTarget

// Methods names the optimizers that Spec.Method accepts.
func Methods() []string { return engine.Methods() }

// maxPositions, with the limits of model.Config, keeps every size in bytes within an int64.
const maxPositions = 1 << 24

func validate(s engine.Spec) error {
	switch {
	case s.Rows < 1 || s.Steps < 1 || s.Rows > maxPositions/s.Steps:
		return fmt.Errorf("a batch of %d sequences of %d symbols is not possible: it must hold from 1 to %d symbols",
			s.Rows, s.Steps, maxPositions)
	case s.FirstRow < 0 || s.TotalRows > math.MaxInt32 || s.FirstRow > s.TotalRows-s.Rows:
		return fmt.Errorf("%d rows from row %d do not lie in a batch of %d", s.Rows, s.FirstRow, s.TotalRows)
	case s.Dropout >= 0 && s.Dropout < 1:
		return cmp.Or(s.Model.Validate(), s.Check())
	}
	return fmt.Errorf("dropout must be at least 0 and less than 1, not %g", s.Dropout)
}

// checkBatch guards the kernels, which use symbols as addresses.
func checkBatch(spec engine.Spec, b Batch) error {
	n := len(b.Inputs)
	if n == 0 || n%spec.Rows != 0 || n > spec.Rows*spec.Steps || len(b.Targets) != n {
		return fmt.Errorf("a batch of %d inputs and %d targets is not 1 to %d steps of %d rows",
			n, len(b.Targets), spec.Steps, spec.Rows)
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
