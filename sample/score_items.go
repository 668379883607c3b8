package sample

import (
	"context"
	"fmt"

	"github.com/charrnn/charrnn/data"
)

// Item is a text that is already cut, such as a cell of a table.
type Item struct {
	Text  string
	Label string // Label, unless it is empty, takes the place of the Model's own.
}

// ScoreItems scores each item as ScoreLines scores a line.
func (m *Model) ScoreItems(ctx context.Context, items []Item) ([]Line, Unseen, error) {
	e := encoder{Model: m}
	scored, err := e.scoreEach(ctx, items)
	lines := make([]Line, len(scored))
	for i, item := range scored {
		lines[i] = m.lineOf(item.rest)
	}
	return lines, e.unseen, err
}

// ScoreItemSymbols is ScoreSymbols for some items.
func (m *Model) ScoreItemSymbols(ctx context.Context, items []Item, use func([]Surprise) error) (Unseen, error) {
	e := encoder{Model: m}
	scored, err := e.scoreEach(ctx, items)
	for i := 0; i < len(scored) && err == nil; i++ {
		err = m.passSurprises(scored[i].rest, use)
	}
	return e.unseen, err
}

// scoreEach returns a cursor at the start of each item's scored tokens, or none after an error.
func (e *encoder) scoreEach(ctx context.Context, items []Item) ([]cursor, error) {
	starts := make([]cursor, len(items))
	for i, item := range items {
		under := e.Model
		tokens, err := e.encodeItem(item.Text)
		if err == nil && item.Label != "" {
			under, err = e.WithLabel(item.Label)
		}
		if err != nil {
			return nil, err
		}
		starts[i] = cursor{under.start, tokens}
	}
	if err := e.scoreItems(ctx, starts, longLine); err != nil {
		return nil, err
	}
	return starts, nil
}

// encodeItem returns an item's tokens, with its end.
func (e *encoder) encodeItem(item string) ([]token, error) {
	if len(item) > maxHeldBytes {
		return nil, fmt.Errorf("an item has over %d MiB; cut it into shorter ones", maxHeldBytes>>20)
	}
	text := []byte(item)
	if !e.takesRawText() {
		text = data.Clean(text)
	}
	return e.appendEnd(e.appendText(make([]token, 0, len(text)+1), text)), nil
}
