// Package engine is the contract between a session and the engines that run a whole
// training step on a device, with the arithmetic that all engines must share.
package engine

import (
	"fmt"
	"strings"

	"github.com/charrnn/charrnn/model"
)

// Engine runs one model on one device. It is not safe for concurrent use.
//
// Backward, Update and Eval may only enqueue their work, so a failure in them is reported by
// the next Losses, Read or Write. They are done with a Batch's slices when they return.
// Callers have checked all sizes and symbols.
type Engine interface {
	// Backward runs forward from Carry with the dropout masks of the given step, leaves the
	// final hidden state in Carry and the gradient in Grads, and queues the batch's loss.
	Backward(b Batch, step uint64)
	// Update moves Params along Grads.
	Update(o Optimizer)
	// Eval runs forward from EvalCarry without dropout, leaves the final hidden state in EvalCarry
	// and the predictions in LogProbs, and queues the batch's loss.
	Eval(b Batch)
	// Losses waits, then moves the queued losses to the end of dst. At most MaxQueued may
	// be waiting. A loss is the mean over the targets that count, or 0 if none does.
	Losses(dst []float32) ([]float32, error)
	// Read copies the first len(dst) values of a region, in its canonical layout.
	Read(r Region, dst []float32) error
	// Write replaces a whole region, other than LogProbs.
	Write(r Region, src []float32) error
	// HostBytes is how much of the host's memory the engine takes.
	HostBytes() uint64
	Close() error
}

// MaxQueued is the number of losses that an engine can hold between calls of Losses.
const MaxQueued = 256

// Spec is all that an engine needs to size its memory. Every region starts as zeros.
type Spec struct {
	Model model.Config
	Rows  int // sequences in this engine's batch
	Steps int // the maximum number of time steps in a batch
	// These rows are rows FirstRow and on of a batch of TotalRows, which other engines share.
	FirstRow, TotalRows int
	Dropout             float32
	Seed                uint64 // This decides the dropout masks.
	Resets              bool   // whether batches may have Resets
	Method              string // the optimizer: one of Methods, or empty for RMSprop
	MuonSteps           int    // Newton-Schulz takes 3 steps, or with 5 or 0, five.
	MuonRows            bool   // It says whether Muon first gives each row the same length.
	Training            bool   // whether Backward and Update may be called
}

// Check refuses a cell or an optimizer that the tables lack.
func (s Spec) Check() error {
	if s.Model.Cell.Stages() == nil {
		return fmt.Errorf("no engine runs the cell %q", s.Model.Cell)
	}
	if s.Training && s.method().name == "" {
		names := Methods()
		last := len(names) - 1
		return fmt.Errorf("the method must be %s or %s, not %q",
			strings.Join(names[:last], ", "), names[last], s.Method)
	}
	if s.MuonPolynomials() == nil {
		return fmt.Errorf("there is no Newton-Schulz iteration of %d steps", s.MuonSteps)
	}
	return nil
}

// NoTarget in Batch.Targets leaves a position out of the loss and the gradient.
const NoTarget = -1

// Batch is 1 to Spec.Steps time steps of every row. Each slice is [steps, Rows].
type Batch struct {
	Inputs  []int32
	Targets []int32
	Resets  []bool // A row's state becomes zero before it reads a marked input. This may be nil.
}

// Region is a part of an engine's memory that callers can see.
type Region int

// The regions, with their canonical layouts.
const (
	Params    Region = iota // model.Layout
	Grads                   // like Params: the sum over time, divided by TotalRows; not clipped
	Moments                 // like Params: mean squares; then, but for RMSprop, like Params again: momenta
	Carry                   // the hidden state: [Rows, Model.StateSize()]
	EvalCarry               // like Carry
	LogProbs                // [steps, Rows, Vocab], valid from an Eval until the next batch
)

// Size is the number of values in a region.
func (s Spec) Size(r Region) int {
	switch r {
	case Carry, EvalCarry:
		return s.Rows * s.Model.StateSize()
	case LogProbs:
		return s.Steps * s.Rows * s.Model.Vocab
	case Moments:
		return s.method().moments * s.Model.Layout().Size
	}
	return s.Model.Layout().Size
}
