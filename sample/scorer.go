package sample

import (
	"context"
	"math"
	"slices"
)

// scorer runs the model along one sequence.
type scorer struct {
	stream *stream
	vocab  int
	steps  int   // the maximum number of symbols in a read
	last   int32 // the last symbol read, which the stream has yet to be fed; noSymbol at the start
	inputs []int32
	losses []float32
}

// noLoss stands for the loss of a symbol that was not predicted.
const noLoss = -1

func (m *Model) openScorer() (*scorer, error) {
	// Enough steps to make the calls cheap, while their predictions stay within a few megabytes.
	s := &scorer{vocab: m.c.Model.Vocab, steps: min(max((1<<20)/m.c.Model.Vocab, 1), 256), last: noSymbol}
	var err error
	s.stream, err = m.streams.get(1, s.steps)
	return s, err
}

// restart returns to the zero hidden state, with a first symbol or noSymbol.
func (s *scorer) restart(first int32) error {
	s.last = first
	return s.stream.Reset()
}

// read returns the loss of each symbol, valid until the next call. It passes over noSymbol.
func (s *scorer) read(ctx context.Context, ids []int32) ([]float32, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	s.inputs, s.losses = s.inputs[:0], s.losses[:0]
	for _, id := range ids {
		loss := float32(noLoss)
		if id != noSymbol {
			if s.last != noSymbol {
				s.inputs, loss = append(s.inputs, s.last), 0
			}
			s.last = id
		}
		s.losses = append(s.losses, loss)
	}
	if len(s.inputs) == 0 {
		return s.losses, nil
	}
	logProbs, err := s.stream.Feed(s.inputs, nil)
	if err != nil {
		return nil, err
	}
	for i, id := range ids {
		if s.losses[i] == noLoss {
			continue
		}
		if s.losses[i], logProbs = max(-logProbs[id], 0), logProbs[s.vocab:]; !isFinite(float64(s.losses[i])) {
			return nil, errOverflow
		}
	}
	return s.losses, nil
}

// predict reads one more symbol, and returns a copy of the log-probabilities that follow it.
func (s *scorer) predict(id int32) ([]float32, error) {
	logProbs, err := s.stream.Feed([]int32{id}, nil)
	return slices.Clone(logProbs), err
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
