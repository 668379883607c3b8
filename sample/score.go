package sample

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
)

// Score is how well a model predicts a text.
type Score struct {
	Loss    float64 // Loss is the mean, in nats.
	Symbols int     // Symbols is how many were scored.
	Unseen  Unseen  // Each of these has cost Model.UnseenLoss.
}

// ScoreText is Model.ScoreText, for a model that is used once.
func ScoreText(ctx context.Context, text io.Reader, c *checkpoints.Checkpoint, target backends.Target) (Score, error) {
	m := NewModel(c, target)
	score, err := m.ScoreText(ctx, text)
	return score, cmp.Or(err, m.Close())
}

// ScoreText scores a text of any length after its first symbol, from a zero hidden state. A list's model scores
// it as validation does: item by item, as ScoreLines does, with each end counted and blank lines left out.
func (m *Model) ScoreText(ctx context.Context, text io.Reader) (score Score, err error) {
	e := encoder{Model: m}
	var total tally
	err = e.scan(ctx, text, fullWindow, func(texts [][]token) error {
		for _, tokens := range texts {
			total.add(tokens)
		}
		return nil
	})
	score.Unseen = e.unseen
	score.Loss, score.Symbols = total.mean(m.unseenLoss)
	switch {
	case err != nil:
		return Score{}, err
	case score.Symbols > 0:
		return score, nil
	case m.isList():
		return score, errors.New("scoring needs at least one item, and the text has none")
	}
	known := e.symbols - e.unseen.Count
	return score, fmt.Errorf("scoring needs at least 2 symbols that the model knows, and the text has %d", known)
}

// tally adds up the losses of tokens.
type tally struct {
	sum            float64
	scored, unseen int
}

func (t *tally) add(tokens []token) {
	for _, token := range tokens {
		t.sum += float64(token.loss)
		if token.scored {
			t.scored++
		} else if token.unseen {
			t.unseen++
		}
	}
}

func (t *tally) mean(unseenLoss float64) (loss float64, symbols int) {
	symbols = t.scored
	if unseenLoss > 0 {
		symbols += t.unseen
	}
	return (t.sum + unseenLoss*float64(t.unseen)) / float64(max(symbols, 1)), symbols
}

// longLine is the most symbols that a Line shows.
const longLine = 2048

// Line is the score of one line or item.
type Line struct {
	Text    string  // Text has no final newline.
	Cut     bool    // Cut says that Text is only the start of a long line, all of which was scored.
	Loss    float64 // Loss is the mean in nats, or 0 if Symbols is.
	Symbols int     // Symbols is how many were scored.
	Unseen  int     // Unseen is how many the model does not know; see Model.UnseenLoss.
}

// ScoreLines scores each line of a text from a zero hidden state, as following a newline, and with its own
// newline counted. A model that knows no newline scores a line after its first symbol. A list's model cuts the
// text into items as training did, and lines of five dashes separate those that span lines too.
//
// A line or an item may have up to 16 MiB. They go to use in order, some at a time, in a slice that is valid only
// during the call. A line from a slow pipe does not wait for more.
func (m *Model) ScoreLines(ctx context.Context, text io.Reader, use func([]Line) error) (Unseen, error) {
	e := encoder{Model: m}
	var lines []Line
	err := e.scanItems(ctx, text, m.splitter(true), fullWindow, func(items [][]token) error {
		lines = lines[:0]
		for _, item := range items {
			lines = append(lines, m.lineOf(item))
		}
		return use(lines)
	})
	return e.unseen, err
}

// lineOf sums up an item that has been scored with its end.
func (m *Model) lineOf(item []token) Line {
	var total tally
	total.add(item)
	length := len(item) - 1
	line := Line{Text: m.textOf(item[:min(length, longLine)]), Cut: length > longLine, Unseen: total.unseen}
	line.Loss, line.Symbols = total.mean(m.unseenLoss)
	return line
}

// Surprise is the loss (negative log-probability) of one symbol of a text.
type Surprise struct {
	Text   string  // Text is empty for the end of an item of several lines.
	Loss   float64 // Loss is in nats.
	Scored bool    // Scored is false for a first symbol, which nothing predicts, and for one that is skipped.
	Unseen bool
}

// ScoreSymbols reads a text as ScoreText does, and passes each symbol's surprise to use, some at a time, in a slice
// that is valid only during the call. It keeps up with a pipe as ScoreLines does.
func (m *Model) ScoreSymbols(ctx context.Context, text io.Reader, use func([]Surprise) error) (Unseen, error) {
	e := encoder{Model: m}
	// Items go one at a time, since a caller may want only the start of the text.
	err := e.scan(ctx, text, 0, func(parts [][]token) error {
		return m.passSurprises(parts[0], use)
	})
	return e.unseen, err
}

func (m *Model) passSurprises(scored []token, use func([]Surprise) error) error {
	surprises := make([]Surprise, 0, min(len(scored), longLine))
	for tokens := range slices.Chunk(scored, longLine) {
		surprises = surprises[:0]
		for i, t := range tokens {
			surprise := Surprise{m.textOf(tokens[i : i+1]), float64(t.loss), t.scored, t.unseen}
			if t.unseen {
				surprise.Loss, surprise.Scored = m.unseenLoss, m.unseenLoss > 0
			}
			surprises = append(surprises, surprise)
		}
		if err := use(surprises); err != nil {
			return err
		}
	}
	return nil
}

// Prediction is a symbol that may come next.
type Prediction struct {
	Text    string // Text is empty for the end of an item of several lines.
	LogProb float64
}

// Next returns every symbol with its probability after a text, the likeliest first. These are what Generate draws
// from with that text as its prompt. A model of a list of lines goes on from the last line.
func (m *Model) Next(ctx context.Context, text io.Reader) ([]Prediction, Unseen, error) {
	prompt, err := m.ReadPrompt(text)
	if err != nil {
		return nil, Unseen{}, err
	}
	ids, unseen, err := m.encodePrompt(prompt)
	if err != nil {
		return nil, unseen, err
	}
	for m.isList() && slices.Contains(ids, m.end) {
		ids = ids[slices.Index(ids, m.end)+1:]
	}
	_, logProbs, err := m.prefill(ctx, m.inputsFor(ids))
	switch {
	case err != nil:
		return nil, unseen, err
	case logProbs == nil:
		return nil, unseen, errors.New("the model knows no newline to start from, " +
			"so the text needs at least 1 symbol that it knows")
	case slices.ContainsFunc(logProbs, isNaN):
		return nil, unseen, errOverflow
	}
	var predictions []Prediction
	for id, logProb := range logProbs {
		if !slices.Contains(m.banned, int32(id)) {
			symbol := string(m.c.Vocab.Append(nil, int32(id)))
			predictions = append(predictions, Prediction{symbol, float64(max(logProb, -math.MaxFloat32))})
		}
	}
	slices.SortStableFunc(predictions, func(a, b Prediction) int { return cmp.Compare(b.LogProb, a.LogProb) })
	return predictions, unseen, nil
}
