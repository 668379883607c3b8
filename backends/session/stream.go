package session

import (
	"errors"
	"fmt"
	"slices"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/open"
	"github.com/charrnn/charrnn/model"
)

// Stream runs a trained model forward over some sequences at once, from a zero hidden state.
// It is not safe for concurrent use.
type Stream struct {
	session   *Session
	noTargets []int32
	logProbs  []float32
	losses    []float32
	states    []float32 // a copy of the hidden state
}

// OpenStream loads params on the device that target names, or else on the CPU. The Stream follows
// the given number of rows, and takes up to the given number of time steps in one Feed.
func OpenStream(target backends.Target, config model.Config, params []float32, rows, steps int) (*Stream, error) {
	return NewStream(open.Request{Target: target}, config, params, rows, steps)
}

// NewStream is OpenStream with the settings that only the packages under backends can give.
func NewStream(request open.Request, config model.Config, params []float32, rows, steps int) (*Stream, error) {
	// Resets would disable the batch-1 decode path, and a single row can call Reset instead.
	session, err := start(request, Spec{Model: config, Rows: rows, Steps: steps, TotalRows: rows, Resets: rows > 1})
	if err != nil {
		return nil, err
	}
	if err := session.Write(Params, params); err != nil {
		return nil, errors.Join(err, session.Close())
	}
	return &Stream{
		session:   session,
		noTargets: slices.Repeat([]int32{NoTarget}, rows*steps),
		logProbs:  make([]float32, session.spec.Size(engine.LogProbs)),
		states:    make([]float32, session.Size(EvalCarry)),
	}, nil
}

// Device is the device that s runs on.
func (s *Stream) Device() backends.Device { return s.session.device }

// Feed reads symbols, indexed by time*rows + row. For each in turn it returns the
// log-probabilities of the symbol that follows it: Vocab values, valid until the next Feed.
//
// Resets may be nil. Otherwise rows hold one sequence after another: where resets is set, the row's
// state becomes zero before it reads that input. That needs a Stream of more than one row.
func (s *Stream) Feed(inputs []int32, resets []bool) ([]float32, error) {
	s.session.Eval(Batch{Inputs: inputs, Targets: s.noTargets[:min(len(inputs), len(s.noTargets))], Resets: resets})
	var err error
	s.losses, err = s.session.Losses(s.losses[:0])
	if err != nil {
		return nil, err
	}
	logProbs := s.logProbs[:len(inputs)*s.session.spec.Model.Vocab]
	return logProbs, s.session.engine.Read(engine.LogProbs, logProbs)
}

// Reset returns every row to the zero hidden state.
func (s *Stream) Reset() error {
	clear(s.states)
	return s.session.Write(EvalCarry, s.states)
}

// State returns a copy of every row's hidden state: [rows, model.Config.StateSize].
func (s *Stream) State() ([]float32, error) { return s.session.Read(EvalCarry) }

// SetState gives each of some rows the same hidden state, which is one row of State.
func (s *Stream) SetState(state []float32, rows ...int) error {
	spec := s.session.spec
	size := spec.Model.StateSize()
	if len(state) != size || slices.ContainsFunc(rows, func(row int) bool { return row < 0 || row >= spec.Rows }) {
		return fmt.Errorf("the stream has %d rows with states of %d values, and cannot give %d values to rows %v",
			spec.Rows, size, len(state), rows)
	}
	if s.session.err != nil {
		return s.session.err
	}
	if err := s.session.engine.Read(engine.EvalCarry, s.states); err != nil {
		return err
	}
	for _, row := range rows {
		copy(s.states[row*size:], state)
	}
	return s.session.Write(EvalCarry, s.states)
}

// Close frees the device's memory.
func (s *Stream) Close() error { return s.session.Close() }
