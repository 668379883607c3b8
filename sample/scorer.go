package sample

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// scorer fills in the losses of tokens. Each row of its batch follows one text.
type scorer struct {
	*Model
	stream *stream
	rows   []cursor
	// These three are [steps, rows].
	inputs  []int32
	resets  []bool
	targets []*token
}

// cursor is a place in a text.
type cursor struct {
	last int32 // The model has yet to read this symbol. It is noSymbol before the first known one.
	rest []token
}

// advance returns the next token that can be predicted, or nil, and the input that predicts it.
func (c *cursor) advance() (input int32, target *token) {
	for len(c.rest) > 0 {
		input, target, c.rest = c.last, &c.rest[0], c.rest[1:]
		if target.id == noSymbol {
			continue
		}
		c.last = target.id
		if input != noSymbol {
			return input, target
		}
	}
	return 0, nil
}

// openScorer takes enough steps at once to make the calls cheap, while their predictions stay in the caches.
// The caller gives its stream back.
func (m *Model) openScorer(rows int) (*scorer, error) {
	const maxSteps, maxSymbols, maxPredictions = 256, 768, 1 << 20
	steps := max(min(maxSteps, maxSymbols/rows, maxPredictions/(rows*m.c.Model.Vocab)), 1)
	stream, err := m.streams.get(rows, steps)
	return &scorer{Model: m, stream: stream, rows: slices.Repeat([]cursor{{last: noSymbol}}, rows)}, err
}

// run scores what the rows hold. Whenever a row has finished, it starts again on the next of some items.
func (s *scorer) run(ctx context.Context, items []cursor) error {
	for ctx.Err() == nil {
		s.inputs, s.resets, s.targets = s.inputs[:0], s.resets[:0], s.targets[:0]
		used, rows := 0, len(s.rows)
		for i := 0; i < min(used+rows, s.stream.steps*rows); i++ { // A step with no target ends the batch.
			row := &s.rows[i%rows]
			input, target := row.advance()
			s.resets = append(s.resets, target == nil)
			for target == nil && len(items) > 0 {
				*row, items = items[0], items[1:]
				input, target = row.advance()
			}
			s.inputs, s.targets = append(s.inputs, input), append(s.targets, target)
			if target != nil {
				used = (i/rows + 1) * rows
			}
		}
		if used == 0 {
			return nil
		}
		if err := s.feed(used); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (s *scorer) feed(used int) error {
	resets := s.resets[:used]
	if len(s.rows) == 1 {
		resets = nil // A single row takes none, and is faster for that.
	}
	logProbs, err := s.stream.Feed(s.inputs[:used], resets)
	if err != nil {
		return err
	}
	for i, t := range s.targets[:used] {
		if t == nil {
			continue
		}
		t.loss, t.scored = max(-logProbs[i*s.c.Model.Vocab+int(t.id)], 0), true
		if !(t.loss <= math.MaxFloat32) {
			return errOverflow
		}
	}
	return nil
}

// scoreItems scores each item from a zero hidden state. Those of up to longest symbols share a batch, in which a
// longer one would leave most rows idle. Only an item's own length decides, so its loss never depends on the others.
func (m *Model) scoreItems(ctx context.Context, items []cursor, longest int) error {
	const fullSpeedRows = 48
	var short []cursor
	for _, item := range items {
		if len(item.rest)-1 <= longest {
			short = append(short, item)
		} else if err := m.scoreInRows(ctx, 1, item); err != nil {
			return err
		}
	}
	return m.scoreInRows(ctx, fullSpeedRows, short...)
}

func (m *Model) scoreInRows(ctx context.Context, rows int, items ...cursor) error {
	if len(items) == 0 {
		return nil
	}
	s, err := m.openScorer(rows)
	if err != nil {
		return err
	}
	defer m.streams.put(s.stream)
	return s.run(ctx, items)
}

// prefill reads ids from a zero hidden state. It returns the state after them, and what they predict.
func (m *Model) prefill(ctx context.Context, ids []int32) (state, logProbs []float32, err error) {
	if len(ids) == 0 {
		return make([]float32, m.c.Model.StateSize()), nil, nil
	}
	s, err := m.openScorer(1)
	if err != nil {
		return nil, nil, err
	}
	defer m.streams.put(s.stream)
	for chunk := range slices.Chunk(ids, s.stream.steps) {
		logProbs, err = s.stream.Feed(chunk, nil)
		if err := cmp.Or(err, context.Cause(ctx)); err != nil {
			return nil, nil, err
		}
	}
	state, err = s.stream.State()
	return state, slices.Clone(logProbs[len(logProbs)-m.c.Model.Vocab:]), err
}
