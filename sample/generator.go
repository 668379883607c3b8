package sample

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
)

// sequence is one attempt at a text. It has its own random numbers, so it does not matter which row
// of the batch it is made in, or beside which others.
type sequence struct {
	random  *rand.Rand
	start   *start
	symbols int     // made so far
	text    []byte  // those of them that have not been delivered
	recent  []int32 // the last few, to find the stop in
	begun   bool    // whether the prime has been delivered
	ended   bool
	dropped bool // it came to nothing new

	course course    // if there is a pattern
	place  *trieNode // if items must be novel
}

// generator makes sequences, symbol by symbol.
type generator struct {
	Options
	*Model
	sampler *sampler
	prime   []int32
	prefix  []byte // the prime's text
	stop    []int32
	starts  []start
	guide   *guide // if there is a pattern
	started uint64 // sequences

	// If items must be novel.
	tried *trieNode       // its children are the starts
	found map[string]bool // the items so far, if several starts could give the same one
}

// start is one way to begin a sequence. A list has one for each label that may be drawn.
type start struct {
	label  string
	weight float64
	input  []int32   // what the model reads before it predicts the first symbol
	state  []float32 // the hidden state before the last input; nil until it is needed
}

func newGenerator(m *Model, o Options) (*generator, error) {
	c := m.c
	if err := o.validate(m.isList()); err != nil {
		return nil, err
	}
	o.N = max(o.N, 1)
	g := &generator{Options: o, Model: m, sampler: newSampler(c.Model.Vocab, o)}
	var unseen Unseen
	var err error
	if g.stop, unseen, err = encodePrime(c, o.Stop); err != nil {
		return nil, fmt.Errorf("cannot use -stop: %w", err)
	}
	if unseen.Count > 0 {
		return nil, fmt.Errorf("the text of -stop can never be generated, since the model has never seen %s", unseen)
	}
	if g.prime, unseen, err = encodePrime(c, o.Prime); err != nil {
		return nil, err
	}
	if unseen.Count > 0 && o.Unseen != nil {
		o.Unseen(unseen)
	}
	if c.List != nil {
		if err := g.prepareItems(); err != nil {
			return nil, err
		}
	}
	for _, id := range g.prime {
		g.prefix = c.Vocab.Append(g.prefix, id)
	}
	g.starts = g.findStarts()
	return g, nil
}

func (g *generator) findStarts() (starts []start) {
	if g.isList() && g.label == "" {
		for _, label := range slices.Sorted(maps.Keys(g.c.List.Labels)) {
			if id, err := g.c.Vocab.LabelID(label); err == nil {
				starts = append(starts, start{label: label, weight: float64(g.c.List.Labels[label]), input: slices.Concat([]int32{id}, g.prime)})
			}
		}
	}
	switch {
	case len(starts) > 0:
		return starts
	case g.isList() || len(g.prime) == 0 && g.newline != noSymbol:
		return []start{{label: g.label, weight: 1, input: slices.Concat([]int32{g.start}, g.prime)}}
	}
	return []start{{weight: 1, input: g.prime}}
}

// begin returns the next sequence and its first input.
func (g *generator) begin() (*sequence, int32) {
	s := &sequence{random: rand.New(rand.NewPCG(uint64(g.Seed), g.started)), start: &g.starts[0], place: g.tried}
	g.started++
	if len(g.starts) > 1 {
		weights := make([]float64, len(g.starts))
		for i, start := range g.starts {
			weights[i] = start.weight
		}
		if !g.Novel {
			s.start = &g.starts[draw(weights, s.random)]
		} else if node := g.tried.descend(weights, s.random); node != nil {
			s.start, s.place = &g.starts[node.symbol], node
		}
	}
	if g.guide != nil {
		s.course = course{state: g.guide.start}
	}
	if input := s.start.input; len(input) > 0 {
		return s, input[len(input)-1]
	}
	return s, s.random.Int32N(int32(g.c.Model.Vocab))
}

// impossible is the log-probability of a symbol that must not be drawn.
var impossible = float32(math.Inf(-1))

// extend adds a symbol to a sequence, or ends it, and returns its next input. It changes logProbs.
func (g *generator) extend(s *sequence, logProbs []float32) (int32, error) {
	for _, id := range g.barred {
		logProbs[id] = impossible
	}
	if g.isList() {
		return g.extendItem(s, logProbs)
	}
	if g.Length == 0 {
		s.ended = true
		return 0, nil
	}
	weights, err := g.sampler.weigh(logProbs)
	if err != nil {
		return 0, err
	}
	id := draw(weights, s.random)
	if len(g.stop) > 0 {
		s.recent = append(s.recent[max(len(s.recent)-len(g.stop)+1, 0):], id)
		s.ended = slices.Equal(s.recent, g.stop)
	}
	if !s.ended || g.Stop != "\n" {
		s.text = g.c.Vocab.Append(s.text, id)
	}
	s.symbols++
	s.ended = s.ended || s.symbols == g.Length
	return id, nil
}

// maxRows is enough for a batch to run at full speed.
const maxRows = 96

// rows is how many sequences to make at once.
func (g *generator) rows() int {
	if g.Novel {
		return maxRows / 2 // sequences learn from each other here, and N should not change the items
	}
	rounds := (g.N-1)/maxRows + 1
	return (g.N-1)/rounds + 1
}

// produce makes texts in the rows of a batch, and starts another wherever one ends. It delivers
// them in the order that they began, with a piece of text that is valid only during the call.
func (m *Model) produce(ctx context.Context, o Options, deliver func(s *sequence) error) error {
	g, err := newGenerator(m, o)
	if err != nil {
		return err
	}
	sequences, inputs, vocab := make([]*sequence, g.rows()), make([]int32, g.rows()), m.c.Model.Vocab
	stream, err := m.streams.get(len(sequences), 1)
	if err != nil {
		return err
	}
	defer stream.release()

	var fresh []int // rows
	for out := (queue{generator: g, deliver: deliver}); out.delivered < g.N; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		fresh = fresh[:0]
		for row, s := range sequences {
			if (s == nil || s.ended) && g.wantsMore() {
				sequences[row], inputs[row] = g.begin()
				out.sequences, fresh = append(out.sequences, sequences[row]), append(fresh, row)
			}
		}
		if len(out.sequences) == 0 {
			return g.exhausted(out.delivered)
		}
		if err := g.startRows(ctx, stream, sequences, fresh); err != nil {
			return err
		}
		logProbs, err := stream.Feed(inputs, nil)
		for row, s := range sequences {
			if err == nil && !s.ended {
				inputs[row], err = g.extend(s, logProbs[row*vocab:][:vocab])
			}
		}
		if err != nil {
			return err
		}
		if err := out.flush(); err != nil {
			return err
		}
	}
	return nil
}

func (g *generator) wantsMore() bool {
	if g.Novel {
		return g.tried.left > 0
	}
	return g.started < uint64(g.N)
}

// startRows gives some rows the hidden states that their sequences start from.
func (g *generator) startRows(ctx context.Context, stream *stream, sequences []*sequence, rows []int) (err error) {
	for len(rows) > 0 {
		start := sequences[rows[0]].start
		if start.state == nil {
			if start.state, err = g.stateBeforeLast(ctx, start.input); err != nil {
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

// stateBeforeLast is the hidden state when the model has read all of ids but the last.
func (m *Model) stateBeforeLast(ctx context.Context, ids []int32) ([]float32, error) {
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

// queue holds sequences until all that began before them have been delivered.
type queue struct {
	*generator
	sequences []*sequence
	deliver   func(*sequence) error
	delivered int
}

// flush delivers the sequences that have ended, and what there is of the next, unless that is an item.
func (q *queue) flush() error {
	for ; len(q.sequences) > 0 && q.delivered < q.N; q.sequences = q.sequences[1:] {
		s := q.sequences[0]
		if s.dropped {
			continue
		}
		if !s.ended && q.isList() {
			return nil
		}
		if !s.begun {
			s.text, s.begun = slices.Insert(s.text, 0, q.prefix...), true
		}
		if err := q.deliver(s); err != nil || !s.ended {
			s.text = s.text[:0]
			return err
		}
		q.delivered++
	}
	return nil
}
