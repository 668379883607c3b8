package sample

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// Score is how well a model predicts a text.
type Score struct {
	Loss    float64 // the mean, in nats
	Symbols int     // how many were scored
	Unseen  Unseen  // the out-of-vocabulary symbols; see Model.UnseenLoss
}

// ScoreText scores a text of any length after its first symbol, from a zero hidden state, in constant
// memory. It is decoded as the model's corpus was. A list's model scores it as validation does:
// item by item, as ScoreLines does, with each end counted and blank lines left out.
func (m *Model) ScoreText(ctx context.Context, text io.Reader) (score Score, err error) {
	e, err := newEncoder(text, m.c)
	if err != nil {
		return Score{}, err
	}
	known, sum := 0, 0.0
	if m.isList() {
		err = m.scoreLines(ctx, e, func(lines []Line) error {
			for _, line := range lines {
				if strings.TrimSpace(line.Text) != "" {
					sum, score.Symbols = sum+line.Loss*float64(line.Symbols), score.Symbols+line.Symbols
				}
			}
			return nil
		})
	} else {
		_, err = m.scoreSequence(ctx, e, func(_ []rune, ids []int32, losses []float32) error {
			for i, loss := range losses {
				if ids[i] != noSymbol {
					known++
				}
				if loss != noLoss {
					sum, score.Symbols = sum+float64(loss), score.Symbols+1
				}
			}
			return nil
		})
		loss, symbols := m.chargeUnseen(e.unseen.Count)
		sum, score.Symbols = sum+loss, score.Symbols+symbols
	}
	score.Unseen = e.unseen
	switch {
	case err != nil:
		return Score{}, err
	case score.Symbols > 0:
		score.Loss = sum / float64(score.Symbols)
		return score, nil
	case m.isList():
		return score, errors.New("scoring needs at least one item, and the text has none")
	}
	return score, fmt.Errorf("scoring needs at least 2 symbols that the model knows, and the text has %d", known)
}

// Surprise is the loss (negative log-probability) of one symbol of a text. The end of an item of several
// lines has no Text.
type Surprise struct {
	Text   string
	Loss   float64 // in nats, if Scored
	Scored bool    // false for a first symbol that nothing predicts, and for an unseen one that is skipped
	Unseen bool
}

// ScoreSymbols reads a text as ScoreText does, and passes each symbol's surprise to use, a few at
// a time, in a slice that is valid only during the call. It keeps up with a pipe as ScoreLines does.
func (m *Model) ScoreSymbols(ctx context.Context, text io.Reader, use func([]Surprise) error) (Unseen, error) {
	e, stop := newLiveEncoder(text, m.c)
	defer stop()
	if m.isList() {
		e.readByItem(m)
	}
	var surprises []Surprise
	_, err := m.scoreSequence(ctx, e, func(symbols []rune, ids []int32, losses []float32) error {
		surprises = surprises[:0]
		for i, loss := range losses {
			surprise := Surprise{Text: string(appendSymbol(nil, symbols[i], m.c.Vocab.Bytes()))}
			switch {
			case ids[i] == noSymbol:
				surprise.Loss, surprise.Scored, surprise.Unseen = m.unseenLoss, m.unseenLoss > 0, true
			case loss != noLoss:
				surprise.Loss, surprise.Scored = float64(loss), true
			}
			surprises = append(surprises, surprise)
		}
		return use(surprises)
	})
	return e.unseen, err
}

// Prediction is a symbol that may come next. The end of an item of several lines has no Text.
type Prediction struct {
	Text    string
	LogProb float64
}

// Next returns every symbol with its probability after a text, the likeliest first. These are what
// Generate draws from with that text as its prompt. A model of a list of lines goes on from the last line.
func (m *Model) Next(ctx context.Context, text io.Reader) ([]Prediction, Unseen, error) {
	e, err := newEncoder(text, m.c)
	if err != nil {
		return nil, Unseen{}, err
	}
	e.wholeCharacters = true
	logProbs, err := m.scoreSequence(ctx, e, func([]rune, []int32, []float32) error { return nil })
	if err != nil {
		return nil, e.unseen, err
	}
	if logProbs == nil {
		return nil, e.unseen, errors.New("the model knows no newline to start from, so the text needs at least 1 symbol that it knows")
	}
	var predictions []Prediction
	for id, logProb := range logProbs {
		if math.IsNaN(float64(logProb)) {
			return nil, e.unseen, errOverflow
		}
		if !slices.Contains(m.banned, int32(id)) {
			predictions = append(predictions, Prediction{string(m.c.Vocab.Append(nil, int32(id))), float64(max(logProb, -math.MaxFloat32))})
		}
	}
	slices.SortStableFunc(predictions, func(a, b Prediction) int { return cmp.Compare(b.LogProb, a.LogProb) })
	return predictions, e.unseen, nil
}

// scoreSequence runs the model over a text, and passes the losses to use in chunks. For a list, it resets
// the hidden state after each item. It returns the log-probabilities of the symbol after the text, or nil
// if the model has had no input.
func (m *Model) scoreSequence(ctx context.Context, e *encoder, use func(symbols []rune, ids []int32, losses []float32) error) (next []float32, err error) {
	s, err := m.openScorer()
	if err != nil {
		return nil, err
	}
	defer s.stream.release()
	if m.isList() {
		s.last = m.start
	}
	var symbols []rune
	var ids []int32
	for {
		symbol, id, stopped := e.read()
		if stopped == nil {
			symbols, ids = append(symbols, symbol), append(ids, id)
		}
		endsItem := stopped == nil && m.isList() && id == m.end
		if len(ids) == s.steps || len(ids) > 0 && stopped != nil || endsItem {
			losses, err := s.read(ctx, ids)
			if err != nil {
				return nil, err
			}
			if err := use(symbols, ids, losses); err != nil {
				return nil, err
			}
			symbols, ids = symbols[:0], ids[:0]
		}
		switch {
		case endsItem:
			if err := s.restart(m.start); err != nil {
				return nil, err
			}
		case stopped == nil || errors.Is(stopped, errPause):
		case !errors.Is(stopped, io.EOF):
			return nil, stopped
		case s.last != noSymbol:
			return s.predict(s.last)
		case m.newline != noSymbol:
			return s.predict(m.newline)
		default:
			return nil, nil
		}
	}
}
