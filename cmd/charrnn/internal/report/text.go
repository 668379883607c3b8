package report

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/sample"
)

// gap stands among the ids of a text where one passage ends and another begins.
const gap = -1

// The page takes a byte for each unit at each symbol, so a large model gets a shorter text.
const (
	pageBytes     = 3_000_000
	minTextLength = 200
	maxTextLength = 10_000
	defaultLength = 2000
)

func (s subject) chooseText(ctx context.Context) ([]int32, Source, error) {
	limit := min(max(pageBytes/s.Checkpoint.Model.StateSize(), minTextLength), maxTextLength)
	if s.Text != nil {
		ids, cut, err := s.readText(ctx, limit)
		if cut {
			s.Notify(fmt.Sprintf("the page shows the first %d symbols of the text", limit))
		}
		return ids, Given, err
	}
	limit = min(limit, defaultLength)
	if s.ShowCorpus {
		ids, err := s.heldOut(limit)
		if err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n") // Any other line is advice on train's flags.
			return nil, "", fmt.Errorf("cannot shade held-out text, since %s; leave out -split for a sample", cause)
		}
		return ids, HeldOut, nil
	}
	const itemLength = 8 // That is about a name's.
	texts, err := s.sample(ctx, 1, limit, limit/itemLength)
	if err != nil {
		return nil, "", err
	}
	var ids []int32
	vocab := s.Checkpoint.Vocab
	for _, text := range texts {
		if label, err := vocab.LabelID(text.Label); err == nil {
			ids = append(ids, label)
		}
		ids = append(ids, idsOf(vocab, text.Text)...)
		if s.Checkpoint.List != nil {
			end, _ := vocab.EndID()
			ids = append(ids, end)
		}
	}
	return ids[:min(len(ids), limit)], Sampled, nil
}

// readText returns up to limit ids of s.Text, read as eval reads it, and whether there was more.
func (s subject) readText(ctx context.Context, limit int) (ids []int32, cut bool, err error) {
	end, _ := s.Checkpoint.Vocab.EndID()
	enough := errors.New("enough has been read")
	model, err := sample.NewModel(s.Checkpoint, s.Target).WithEncoding(s.Encoding)
	if err != nil {
		return nil, false, err
	}
	defer model.Close()
	unseen, err := model.ScoreSymbols(ctx, s.Text, func(symbols []sample.Surprise) error {
		for _, symbol := range symbols {
			ids = append(ids, idsOf(s.Checkpoint.Vocab, symbol.Text)...)
			if symbol.Text == "" {
				ids = append(ids, end)
			}
		}
		if len(ids) > limit {
			ids, cut = ids[:limit], true
			return enough
		}
		return nil
	})
	if err != nil && !errors.Is(err, enough) {
		return nil, false, fmt.Errorf("cannot read the text to shade: %w", err)
	}
	if unseen.Count > 0 {
		s.Notify(fmt.Sprintf("skipping what the model has never seen, %d in the text: %s", unseen.Count, unseen))
	}
	if len(ids) < 2 {
		return nil, false, fmt.Errorf("a report needs at least 2 symbols that the model knows, and the text has %d;"+
			" give a longer one with -text", len(ids))
	}
	return ids, cut, nil
}

// idsOf undoes Vocab.Append, and leaves out the symbols that vocab lacks.
func idsOf(vocab data.Vocab, text string) (ids []int32) {
	for len(text) > 0 {
		symbol, size := utf8.DecodeRuneInString(text)
		if vocab.Bytes() {
			symbol, size = rune(text[0]), 1
		}
		if id, ok := vocab.ID(symbol); ok {
			ids = append(ids, id)
		}
		text = text[size:]
	}
	return ids
}
