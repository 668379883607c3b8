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

func isLabel(vocab data.Vocab, id int32) bool {
	end, _ := vocab.EndID()
	return id != gap && id != end && len(vocab.Append(nil, id)) == 0
}

// The page takes a byte for each unit at each symbol, so a large model gets a shorter text.
const (
	pageBytes     = 3_000_000
	minTextLength = 200
	maxTextLength = 10_000
	defaultLength = 2000
)

// chooseText returns the ids to shade, and whether they are "given", "held-out" or "sampled".
func (s subject) chooseText(ctx context.Context) (ids []int32, source string, err error) {
	limit := min(max(pageBytes/s.Checkpoint.Model.StateSize(), minTextLength), maxTextLength)
	if s.Text != nil {
		ids, err = s.readText(ctx, limit)
		return ids, "given", err
	}
	limit = min(limit, defaultLength)
	if s.ShowCorpus && s.corpus.err != nil {
		cause, _, _ := strings.Cut(s.corpus.err.Error(), "\n") // Any other line is advice on train's flags.
		return nil, "", fmt.Errorf("cannot shade held-out text, since %s; leave out -split for a sample", cause)
	}
	if s.ShowCorpus {
		return s.corpus.heldOut[:min(len(s.corpus.heldOut), limit)], "held-out", nil
	}
	const itemLength = 8 // That is about a name's.
	texts, err := s.sample(ctx, 1, limit, limit/itemLength)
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
	return ids[:min(len(ids), limit)], "sampled", err
}

// readText returns up to limit ids of s.Text, read as eval reads it.
func (s subject) readText(ctx context.Context, limit int) (ids []int32, err error) {
	end, _ := s.Checkpoint.Vocab.EndID()
	enough := errors.New("enough has been read")
	model, err := sample.NewModel(s.Checkpoint, s.Target).WithEncoding(s.Encoding)
	if err != nil {
		return nil, err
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
			s.Notify(fmt.Sprintf("the page shows the first %d symbols of the text", limit))
			return enough
		}
		return nil
	})
	if err != nil && !errors.Is(err, enough) {
		return nil, fmt.Errorf("cannot read the text to shade: %w", err)
	}
	if unseen.Count > 0 {
		s.Notify(fmt.Sprintf("skipping what the model has never seen, %d in the text: %s", unseen.Count, unseen))
	}
	if len(ids) < 2 {
		return nil, fmt.Errorf("a report needs at least 2 symbols that the model knows, and the text has %d;"+
			" give a longer one with -text", len(ids))
	}
	return ids[:min(len(ids), limit)], nil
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
