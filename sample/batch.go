package sample

import (
	"context"
	"fmt"
	"slices"
)

// maxRows is enough for a batch to run at full speed.
const maxRows = 96

// batch generates with continuous batching: when a sequence stops, a new one takes its row.
type batch struct {
	rows      int
	begin     func() *sequence // It returns nil if no more are wanted.
	extend    func(s *sequence, logProbs []float32) error
	afterStep func() (done bool, err error)
}

// run returns when afterStep says so, or when no sequence is left.
func (b batch) run(ctx context.Context, m *Model) error {
	stream, err := m.streams.get(b.rows, 1)
	if err != nil {
		return err
	}
	defer m.streams.put(stream)
	sequences, inputs, vocab := make([]*sequence, b.rows), make([]int32, b.rows), m.c.Model.Vocab
	var fresh []int
	for ctx.Err() == nil {
		fresh = fresh[:0]
		for row, s := range sequences {
			if s == nil || s.stopped != "" {
				s = b.begin()
				sequences[row] = s
				if s == nil {
					continue
				}
				fresh = append(fresh, row)
			}
			inputs[row] = s.input
		}
		if !slices.ContainsFunc(sequences, func(s *sequence) bool { return s != nil }) {
			return nil
		}
		if err := m.startRows(ctx, stream, sequences, fresh); err != nil {
			return err
		}
		logProbs, err := stream.Feed(inputs, nil)
		for row, s := range sequences {
			if err == nil && s != nil {
				err = b.extend(s, logProbs[row*vocab:][:vocab])
			}
		}
		if err != nil {
			return err
		}
		if done, err := b.afterStep(); done || err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// startRows gives some rows the hidden states that their sequences start from, in as few calls as it can.
func (m *Model) startRows(ctx context.Context, stream *stream, sequences []*sequence, rows []int) (err error) {
	for len(rows) > 0 {
		start := sequences[rows[0]].start
		read := start.inputs[:max(len(start.inputs)-1, 0)]
		if start.state == nil {
			start.state, _, err = m.prefill(ctx, read)
			if err != nil {
				return err
			}
		}
		isAlike := func(row int) bool { return sequences[row].start == start || len(read) == 0 }
		alike := slices.DeleteFunc(slices.Clone(rows), func(row int) bool { return !isAlike(row) })
		if err := stream.SetState(start.state, alike...); err != nil {
			return err
		}
		rows = slices.DeleteFunc(rows, isAlike)
	}
	return nil
}

// deliverInOrder holds each sequence until all that began before it have been delivered. An item is delivered
// whole, and a text as it grows.
func (g *generator) deliverInOrder(ctx context.Context, deliver func(s *sequence) error) error {
	var queue []*sequence
	var delivering *sequence
	delivered := 0
	b := batch{rows: g.rows(), extend: g.extend}
	b.begin = func() *sequence {
		if !g.wantsMore() {
			return nil
		}
		queue = append(queue, g.begin())
		return queue[len(queue)-1]
	}
	b.afterStep = func() (done bool, err error) {
		for ; len(queue) > 0 && delivered < g.N; queue = queue[1:] {
			s := queue[0]
			switch {
			case s.dropped:
				continue
			case s.stopped == "" && g.isList():
				return false, nil
			case s != delivering:
				delivering, s.text = s, slices.Insert(s.text, 0, g.prefix...)
			}
			if err := deliver(s); err != nil || s.stopped == "" {
				s.text = s.text[:0]
				return false, err
			}
			delivered++
		}
		return delivered == g.N, nil
	}
	if err := b.run(ctx, g.Model); err != nil || delivered == g.N {
		return err
	}
	return fmt.Errorf("%w: these options allow only %d that are new, of the %d asked for; "+
		"allow more with -temperature, -top_k, -top_p, -match, -length or a shorter prime",
		errExhausted, delivered, g.N)
}

// rows is how many sequences to make at once.
func (g *generator) rows() int {
	switch {
	case g.Novel:
		return maxRows / 2 // Sequences learn from each other here, and N should not change the items.
	case g.constraint != nil:
		return maxRows // Many are rejected.
	}
	rounds := (g.N-1)/maxRows + 1
	return (g.N-1)/rounds + 1
}

func (g *generator) wantsMore() bool {
	if g.Novel {
		return g.tried.untried > 0
	}
	return g.constraint != nil || g.begun < uint64(g.N)
}
