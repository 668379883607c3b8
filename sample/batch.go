package sample

import (
	"context"
	"slices"
)

// maxRows is enough for a batch to run at full speed.
const maxRows = 96

// batchSteps holds the callbacks of run.
type batchSteps struct {
	begin     func() *sequence                                     // nil if no more are wanted
	extend    func(s *sequence, logProbs []float32) (int32, error) // returns the next input
	afterStep func() (done bool, err error)
}

// run generates with continuous batching: when a sequence stops, a new one takes its row. It returns when
// afterStep says so, or when no sequence is left.
func (g *generator) run(ctx context.Context, rows int, steps batchSteps) error {
	stream, err := g.streams.get(rows, 1)
	if err != nil {
		return err
	}
	defer stream.release()

	sequences, inputs, vocab := make([]*sequence, rows), make([]int32, rows), g.c.Model.Vocab
	var fresh []int // rows
	for {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		fresh = fresh[:0]
		for row, s := range sequences {
			if s != nil && s.stopped == "" {
				continue
			}
			if sequences[row] = steps.begin(); sequences[row] != nil {
				inputs[row], fresh = sequences[row].input, append(fresh, row)
			}
		}
		if !slices.ContainsFunc(sequences, func(s *sequence) bool { return s != nil }) {
			return nil
		}
		if err := g.startRows(ctx, stream, sequences, fresh); err != nil {
			return err
		}
		logProbs, err := stream.Feed(inputs, nil)
		for row, s := range sequences {
			if err == nil && s != nil {
				s.input, err = steps.extend(s, logProbs[row*vocab:][:vocab])
				inputs[row] = max(s.input, 0) // a sequence that has stopped may have no symbol
			}
		}
		if err != nil {
			return err
		}
		if done, err := steps.afterStep(); done || err != nil {
			return err
		}
	}
}

// startRows gives some rows the hidden states that their sequences start from.
func (g *generator) startRows(ctx context.Context, stream *stream, sequences []*sequence, rows []int) (err error) {
	for len(rows) > 0 {
		start := sequences[rows[0]].start
		if start.state == nil {
			if start.state, err = g.prefill(ctx, start.input); err != nil {
				return err
			}
		}
		var alike, others []int
		for _, row := range rows {
			if sequences[row].start == start || len(start.input) < 2 { // then every state is zero
				alike = append(alike, row)
			} else {
				others = append(others, row)
			}
		}
		if err := stream.SetState(start.state, alike...); err != nil {
			return err
		}
		rows = others
	}
	return nil
}

// prefill returns the hidden state after the model has read all of ids except the last.
func (m *Model) prefill(ctx context.Context, ids []int32) ([]float32, error) {
	if len(ids) < 2 {
		return make([]float32, m.c.Model.StateSize()), nil
	}
	s, err := m.openScorer()
	if err != nil {
		return nil, err
	}
	defer s.stream.release()
	for chunk := range slices.Chunk(ids, s.steps) {
		if _, err := s.read(ctx, chunk); err != nil {
			return nil, err
		}
	}
	return s.stream.State()
}
