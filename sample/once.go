package sample

import (
	"cmp"
	"context"
	"io"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
)

// GenerateEach is Model.GenerateEach, for a model that is used once.
func GenerateEach(ctx context.Context, c *checkpoints.Checkpoint, target backends.Target, o Options, use func(text string) error) error { // TEMPORARY
	m := NewModel(c, target)
	return cmp.Or(m.GenerateEach(ctx, o, func(text Text) error { return use(text.Text) }), m.Close())
}

// ScoreSymbols is Model.ScoreSymbols, for a model that is used once.
func ScoreSymbols(ctx context.Context, text io.Reader, c *checkpoints.Checkpoint, target backends.Target, use func([]Surprise) error) (Unseen, error) { // TEMPORARY
	m := NewModel(c, target)
	unseen, err := m.ScoreSymbols(ctx, text, use)
	return unseen, cmp.Or(err, m.Close())
}
