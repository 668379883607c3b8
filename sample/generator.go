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
	input   int32   // the next one
	symbols int     // made so far
	logProb float64 // their sum, by the model alone
	text    []byte  // those of them that have not been delivered
	recent  []int32 // the last few, to find the stop in
	ngrams  *ngrams
	begun   bool   // whether the prompt has been delivered
	stopped string // as in Text; empty until it has
	dropped bool   // whether it was rejected, or came to nothing new

	progress    progress  // if there is a pattern
	node        *trieNode // if items must be novel
	nodeUntried float64   // node.untried at the time that node was drawn
}

// The values of Text.Stopped.
const (
	stoppedAtEnd    = "end"
	stoppedAtStop   = "stop"
	stoppedAtLength = "length"
)

// generator makes sequences, symbol by symbol.
type generator struct {
	Options
	*Model
	sampler    *sampler
	prompt     []int32
	prefix     []byte // the prompt's text
	stop       []int32
	starts     []start
	masked     []float32   // see maskedLogProbs
	constraint *constraint // if there is a pattern
	started    uint64      // sequences

	// If items must be novel.
	tried      *trieNode       // its children are the starts
	found      map[string]bool // the items so far, if several starts could give the same one
	rejections int             // in a row, by the constraint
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
	if err := o.validateFor(m.isList()); err != nil {
		return nil, err
	}
	o.N = max(o.N, 1)
	g := &generator{Options: o, Model: m, sampler: newSampler(c.Model.Vocab, o), masked: make([]float32, c.Model.Vocab)}
	var unseen Unseen
	var err error
	if g.stop, unseen, err = encodePrompt(c, o.Stop); err != nil {
		return nil, fmt.Errorf("cannot use -stop: %w", err)
	}
	if unseen.Count > 0 {
		return nil, fmt.Errorf("the text of -stop can never be generated, since the model has never seen %s", unseen)
	}
	if g.prompt, unseen, err = encodePrompt(c, o.Prime); err != nil {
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
	for _, id := range g.prompt {
		g.prefix = c.Vocab.Append(g.prefix, id)
	}
	g.starts = g.findStarts()
	return g, nil
}

func (g *generator) findStarts() (starts []start) {
	if g.isList() && g.label == "" {
		for _, label := range slices.Sorted(maps.Keys(g.c.List.Labels)) {
			if id, err := g.c.Vocab.LabelID(label); err == nil {
				starts = append(starts, start{label: label, weight: float64(g.c.List.Labels[label]), input: slices.Concat([]int32{id}, g.prompt)})
			}
		}
	}
	switch {
	case len(starts) > 0:
		return starts
	case g.isList() || len(g.prompt) == 0 && g.newline != noSymbol:
		return []start{{label: g.label, weight: 1, input: slices.Concat([]int32{g.start}, g.prompt)}}
	}
	return []start{{weight: 1, input: g.prompt}}
}

// begin returns the next sequence.
func (g *generator) begin() *sequence {
	s := &sequence{random: rand.New(rand.NewPCG(uint64(g.Seed), g.started)), start: &g.starts[0], node: g.tried, ngrams: newNgrams(g.NoRepeat, g.prompt)}
	g.started++
	if len(g.starts) > 1 {
		weights := make([]float64, len(g.starts))
		for i, start := range g.starts {
			weights[i] = start.weight
		}
		if !g.Novel {
			s.start = &g.starts[draw(weights, s.random)]
		} else if node, _ := g.tried.descend(weights, s.random); node != nil {
			s.start, s.node = &g.starts[node.symbol], node
		}
	}
	if s.node != nil {
		s.nodeUntried = s.node.untried
	}
	if g.constraint != nil {
		s.progress.state = g.constraint.start
	}
	if input := s.start.input; len(input) > 0 {
		s.input = input[len(input)-1]
	} else {
		s.input = s.random.Int32N(int32(g.c.Model.Vocab))
	}
	return s
}

// extend adds a symbol to a sequence, or stops it, and returns its next input.
func (g *generator) extend(s *sequence, logProbs []float32) (int32, error) {
	if g.isList() {
		return g.extendItem(s, logProbs)
	}
	if g.Length == 0 {
		s.stopped = stoppedAtLength
		return noSymbol, nil
	}
	weights, err := g.sampler.softmaxWeights(g.maskedLogProbs(s, logProbs))
	if err != nil {
		return 0, err
	}
	id := draw(weights, s.random)
	if id == noSymbol { // NoRepeat has banned them all
		s.stopped = stoppedAtEnd
		return noSymbol, nil
	}
	if len(g.stop) > 0 {
		if s.recent = append(s.recent[max(len(s.recent)-len(g.stop)+1, 0):], id); slices.Equal(s.recent, g.stop) {
			s.stopped = stoppedAtStop
		}
	}
	if s.stopped == "" || g.Stop != "\n" {
		s.text = g.c.Vocab.Append(s.text, id)
	}
	if s.count(id, logProbs); s.stopped == "" && s.symbols == g.Length {
		s.stopped = stoppedAtLength
	}
	return id, nil
}

// count records a new symbol in everything except the sequence's text.
func (s *sequence) count(id int32, logProbs []float32) {
	s.symbols++
	s.logProb += float64(logProbs[id])
	s.ngrams.add(id)
}

// negInf is the log-probability of a symbol that must not be drawn.
var negInf = float32(math.Inf(-1))

// maskedLogProbs returns a copy of logProbs, valid until the next call, with -Inf for the symbols that s
// must not draw.
func (g *generator) maskedLogProbs(s *sequence, logProbs []float32) []float32 {
	copy(g.masked, logProbs)
	for _, banned := range [][]int32{g.banned, s.ngrams.banned()} {
		for _, id := range banned {
			g.masked[id] = negInf
		}
	}
	return g.masked
}

// rows is how many sequences to make at once.
func (g *generator) rows() int {
	switch {
	case g.Novel:
		return maxRows / 2 // sequences learn from each other here, and N should not change the items
	case g.constraint != nil:
		return maxRows // many are rejected
	}
	rounds := (g.N-1)/maxRows + 1
	return (g.N-1)/rounds + 1
}

func (g *generator) wantsMore() bool {
	if g.Novel {
		return g.tried.untried > 0
	}
	return g.constraint != nil || g.started < uint64(g.N)
}

// produce delivers texts in the order that they began, in pieces that are valid only during the call.
func (m *Model) produce(ctx context.Context, o Options, deliver func(s *sequence) error) error {
	g, err := newGenerator(m, o)
	if err == nil && g.constraint != nil {
		err = g.calibrate(ctx)
	}
	if err != nil {
		return err
	}
	out := queue{generator: g, deliver: deliver}
	err = g.run(ctx, g.rows(), batchSteps{begin: out.add, extend: g.extend, afterStep: out.flush})
	if err == nil && out.delivered < g.N {
		return g.exhausted(out.delivered)
	}
	return err
}

// queue holds sequences until all that began before them have been delivered.
type queue struct {
	*generator
	sequences []*sequence
	deliver   func(*sequence) error
	delivered int
}

// add begins a sequence, if any more are wanted.
func (q *queue) add() *sequence {
	if !q.wantsMore() {
		return nil
	}
	q.sequences = append(q.sequences, q.begin())
	return q.sequences[len(q.sequences)-1]
}

// flush delivers the sequences that have stopped, and what there is of the next, unless that is an item.
func (q *queue) flush() (done bool, err error) {
	for ; len(q.sequences) > 0 && q.delivered < q.N; q.sequences = q.sequences[1:] {
		s := q.sequences[0]
		if s.dropped {
			continue
		}
		if s.stopped == "" && q.isList() {
			return false, nil
		}
		if !s.begun {
			s.text, s.begun = slices.Insert(s.text, 0, q.prefix...), true
		}
		if err := q.deliver(s); err != nil || s.stopped == "" {
			s.text = s.text[:0]
			return false, err
		}
		q.delivered++
	}
	return q.delivered == q.N, nil
}
