package sample

import (
	"cmp"
	"context"
	"io"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
)

// Generate is Model.Generate, for a model that is used once.
func Generate(ctx context.Context, w io.Writer, c *checkpoints.Checkpoint, target backends.Target, o Options) error {
	m := NewModel(c, target)
	return cmp.Or(m.Generate(ctx, w, o), m.Close())
}

// GenerateEach is Model.GenerateEach, for a model that is used once.
func GenerateEach(ctx context.Context, c *checkpoints.Checkpoint, target backends.Target, o Options, use func(text string) error) error {
	m := NewModel(c, target)
	return cmp.Or(m.GenerateEach(ctx, o, func(text Text) error { return use(text.Text) }), m.Close())
}

// ScoreText is Model.ScoreText, for a model that is used once.
func ScoreText(ctx context.Context, text io.Reader, c *checkpoints.Checkpoint, target backends.Target) (score Score, err error) {
	m := NewModel(c, target)
	score, err = m.ScoreText(ctx, text)
	return score, cmp.Or(err, m.Close())
}

// ScoreLines is Model.ScoreLines, for a model that is used once.
func ScoreLines(ctx context.Context, text io.Reader, c *checkpoints.Checkpoint, target backends.Target, use func([]Line) error) (Unseen, error) {
	m := NewModel(c, target)
	unseen, err := m.ScoreLines(ctx, text, use)
	return unseen, cmp.Or(err, m.Close())
}

// ScoreSymbols is Model.ScoreSymbols, for a model that is used once.
func ScoreSymbols(ctx context.Context, text io.Reader, c *checkpoints.Checkpoint, target backends.Target, use func([]Surprise) error) (Unseen, error) {
	m := NewModel(c, target)
	unseen, err := m.ScoreSymbols(ctx, text, use)
	return unseen, cmp.Or(err, m.Close())
}

// Next is Model.Next, for a model that is used once.
func Next(ctx context.Context, text io.Reader, c *checkpoints.Checkpoint, target backends.Target) ([]Prediction, Unseen, error) {
	m := NewModel(c, target)
	predictions, unseen, err := m.Next(ctx, text)
	return predictions, unseen, cmp.Or(err, m.Close())
}
