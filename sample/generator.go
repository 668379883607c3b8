package sample

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/charrnn/charrnn/sample/internal/match"
)

// generator makes sequences, symbol by symbol.
type generator struct {
	Options
	*Model
	sampler      *sampler
	prompt, stop []int32
	prefix       []byte // This is the prompt's text.
	starts       []start
	masked       []float32
	constraint   *match.Constraint // It is nil without a pattern.
	begun        uint64            // This many sequences have begun.

	// These are for novel items.
	tried      *trieNode       // Its children are the starts.
	found      map[string]bool // It is kept only if several starts could give the same item.
	rejections int             // The constraint has rejected this many in a row.
}

// start is one way to begin a sequence. A list has one for each label that may be drawn.
type start struct {
	label  string
	weight float64
	inputs []int32   // The model reads these before it predicts the first symbol.
	state  []float32 // This is the hidden state before the last input, or nil until it is needed.
}

// sequence is one attempt at a text. It has its own random numbers, so it does not matter which row
// of the batch it is made in, or beside which others.
type sequence struct {
	random  *rand.Rand
	start   *start
	input   int32 // The model reads this next.
	symbols int
	logProb float64
	text    []byte  // This part has not been delivered.
	recent  []int32 // The stop is sought in these last few symbols.
	ngrams  *ngrams
	stopped string // It is as in Text, and empty until the sequence has stopped.
	dropped bool   // The sequence was rejected, or came to nothing new.

	progress    match.Progress
	node        *trieNode // It is set if items must be novel.
	nodeUntried float64   // This was node.untried when node was drawn.
}

// These are the values of Text.Stopped.
const stoppedAtEnd, stoppedAtStop, stoppedAtLength = "end", "stop", "length"

// generate delivers texts in the order that they began, in pieces that are valid only during the call.
func (m *Model) generate(ctx context.Context, o Options, deliver func(s *sequence) error) error {
	g, err := newGenerator(ctx, m, o)
	if err != nil {
		return err
	}
	return g.deliverInOrder(ctx, deliver)
}

func newGenerator(ctx context.Context, m *Model, o Options) (*generator, error) {
	switch {
	case m.isList() && o.Stop != "":
		return nil, errors.New("-stop is not for a list, whose items end by themselves; -match can say how they end")
	case !m.isList() && (o.Novel || o.Match != ""):
		return nil, errors.New("-novel and -match need the model of a list; train one with -lines or -items")
	}
	stop, unseenInStop, stopErr := m.encodePrompt(o.Stop)
	prompt, unseen, promptErr := m.encodePrompt(o.Prime)
	if err := cmp.Or(o.Validate(), stopErr, promptErr); err != nil {
		return nil, err
	}
	if unseenInStop.Count > 0 {
		return nil, fmt.Errorf("-stop can never be generated, since the model has never seen %s", unseenInStop)
	}
	if unseen.Count > 0 && o.Unseen != nil {
		o.Unseen(unseen)
	}
	if m.isList() && len(prompt) > 0 && prompt[len(prompt)-1] == m.end { // A file ends with a newline.
		prompt = prompt[:len(prompt)-1]
	}
	o.N = max(o.N, 1)
	g := &generator{Options: o, Model: m, prompt: prompt, stop: stop, starts: m.startsFor(prompt)}
	g.sampler = newSampler(m.c.Model.Vocab, o)
	for _, id := range prompt {
		g.prefix = m.c.Vocab.Append(g.prefix, id)
	}
	if m.isList() {
		return g, g.prepareItems(ctx)
	}
	return g, nil
}

func (m *Model) startsFor(prompt []int32) (starts []start) {
	if m.isList() && m.label == "" {
		counts := m.c.List.Labels
		for _, label := range slices.Sorted(maps.Keys(counts)) {
			if labelled, err := m.WithLabel(label); err == nil {
				inputs := labelled.inputsFor(prompt)
				starts = append(starts, start{label: label, weight: float64(counts[label]), inputs: inputs})
			}
		}
	}
	if len(starts) == 0 {
		return []start{{label: m.label, weight: 1, inputs: m.inputsFor(prompt)}}
	}
	return starts
}

// begin returns the next sequence.
func (g *generator) begin() *sequence {
	random := rand.New(rand.NewPCG(uint64(g.Seed), g.begun))
	g.begun++
	s := &sequence{random: random, start: &g.starts[0], node: g.tried, ngrams: newNgrams(g.NoRepeat, g.prompt)}
	if len(g.starts) > 1 {
		weights := make([]float64, len(g.starts))
		for i, start := range g.starts {
			weights[i] = start.weight
		}
		if !g.Novel {
			s.start = &g.starts[draw(weights, random)]
		} else if node, _ := g.tried.descend(weights, random); node != nil {
			s.start, s.node = &g.starts[node.symbol], node
		}
	}
	if s.node != nil {
		s.nodeUntried = s.node.untried
	}
	if g.constraint != nil {
		s.progress = g.constraint.Start
	}
	if inputs := s.start.inputs; len(inputs) > 0 {
		s.input = inputs[len(inputs)-1]
	} else {
		s.input = random.Int32N(int32(g.c.Model.Vocab))
	}
	return s
}

// extend adds a symbol to a sequence, or stops it.
func (g *generator) extend(s *sequence, logProbs []float32) error {
	if g.isList() {
		return g.extendItem(s, logProbs)
	}
	if g.Length == 0 {
		s.stopped = stoppedAtLength
		return nil
	}
	weights, err := g.sampler.softmaxWeights(g.mask(s, logProbs))
	if err != nil {
		return err
	}
	id := draw(weights, s.random)
	if id == noSymbol { // NoRepeat has banned them all.
		s.stopped = stoppedAtEnd
		return nil
	}
	g.add(s, id, logProbs)
	s.recent = append(s.recent, id)
	s.recent = s.recent[max(len(s.recent)-len(g.stop), 0):]
	switch {
	case len(g.stop) > 0 && slices.Equal(s.recent, g.stop):
		s.stopped = stoppedAtStop
		if g.Stop == "\n" {
			s.text = s.text[:len(s.text)-1]
		}
	case s.symbols == g.Length:
		s.stopped = stoppedAtLength
	}
	return nil
}

func (g *generator) add(s *sequence, id int32, logProbs []float32) {
	s.input, s.text = id, g.c.Vocab.Append(s.text, id)
	s.symbols++
	s.logProb += float64(logProbs[id])
	s.ngrams.add(id)
}

// mask returns a copy of logProbs, valid until the next call, with -Inf for the symbols that s must not draw.
func (g *generator) mask(s *sequence, logProbs []float32) []float32 {
	g.masked = append(g.masked[:0], logProbs...)
	for _, banned := range [][]int32{g.banned, s.ngrams.banned()} {
		for _, id := range banned {
			g.masked[id] = negInf
		}
	}
	return g.masked
}
