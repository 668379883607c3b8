package sample

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"regexp/syntax"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
)

// Options describes the texts to generate. The texts of a list's model are its items.
//
// Start from Defaults. The zero value adds no symbols, since Length is 0, and with a Temperature of 0
// it would always take the likeliest one.
type Options struct {
	Prime       string  // Prime is the prompt, in UTF-8: what each text starts with.
	Length      int     // Length is the maximum number of symbols to add to it.
	N           int     // N is the number of texts, and 0 means 1.
	Temperature float64 // 1 follows the model, less is more cautious, and 0 takes the likeliest symbol.
	TopK        int     // TopK, if not 0, draws only from this many of the likeliest symbols.
	TopP        float64 // TopP, if not 0, draws only from the likeliest of those that add up to this probability.
	Seed        int64
	// NoRepeat, if not 0, blocks repeated n-grams: no run of this many symbols comes twice in a text.
	NoRepeat int
	// Stop, if set, ends a text once it has been generated. It stays in the text, unless it is a
	// single newline: then the texts are lines, as items are. It is not for lists.
	Stop string
	// Novel gives only distinct items that were not in the list. It needs the list's hashes, which a bare
	// export lacks.
	Novel bool
	// Match is a regular expression, in Go's syntax. Items are drawn from those that match it, each
	// in proportion to the model's probability.
	Match string
	// Unseen, if set, is called before any text is written with the symbols of Prime that the
	// model does not know. They are left out, each with the rest of its character.
	Unseen func(Unseen)
}

// Defaults returns the options of the sample command: one text of 2,000 symbols, at a temperature of 1.
// The seed is fixed, whereas the command draws a new one each time.
func Defaults() Options { return Options{Length: 2000, Temperature: 1, TopP: 1, Seed: 123} }

// Validate returns an error if an option is out of range for any model.
func (o Options) Validate() error {
	const maxNoRepeat = 1000
	switch {
	case o.Length < 0:
		return fmt.Errorf("-length must be 0 or more, not %d", o.Length)
	case o.N < 0:
		return fmt.Errorf("-n must be 1 or more, not %d", o.N)
	case o.Temperature < 0 || math.IsNaN(o.Temperature) || math.IsInf(o.Temperature, 0):
		return fmt.Errorf("-temperature must be a finite number, 0 or more, not %v", o.Temperature)
	case o.TopK < 0:
		return fmt.Errorf("-top_k must be 1 or more, or 0 for no limit, not %d", o.TopK)
	case o.TopP < 0 || o.TopP > 1 || math.IsNaN(o.TopP):
		return fmt.Errorf("-top_p must be over 0 and at most 1, not %v", o.TopP)
	case o.NoRepeat < 0 || o.NoRepeat > maxNoRepeat:
		return fmt.Errorf("-no_repeat must be from 1 to %d, or 0 to allow repeats, not %d", maxNoRepeat, o.NoRepeat)
	}
	if _, err := syntax.Parse(o.Match, syntax.Perl); err != nil {
		return fmt.Errorf("-match takes a regular expression in Go's syntax; %w", err)
	}
	return nil
}

// flushEvery is short enough for text to seem continuous, and saves a write for each symbol.
const flushEvery = 20 * time.Millisecond

// separator is the line between texts that may have several lines.
const separator = "-----"

// Generate is Model.Generate, for a model that is used once.
func Generate(ctx context.Context, w io.Writer, c *checkpoints.Checkpoint, target backends.Target, o Options) error {
	m := NewModel(c, target)
	return cmp.Or(m.Generate(ctx, w, o), m.Close())
}

// Generate writes the prompt and then new text to w, as it is made. Without a prompt it starts as
// after a newline, or where the model knows none, after a random symbol. The same options on the
// same device give the same text.
//
// Each item of a list is followed by a newline, and so is each of several texts. A line of dashes
// separates texts that are not lines.
func (m *Model) Generate(ctx context.Context, w io.Writer, o Options) error {
	var pending []byte
	var flushed time.Time
	flush := func() (err error) {
		if len(pending) > 0 {
			_, err = w.Write(pending)
		}
		pending, flushed = pending[:0], time.Now()
		return err
	}
	left, areLines := o.N, m.isList() && !m.isMultiline() || o.Stop == "\n"
	err := m.generate(ctx, o, func(s *sequence) error {
		pending = append(pending, s.text...)
		if s.stopped != "" && (m.isList() || o.N > 1) {
			pending, left = append(pending, '\n'), left-1
			if left > 0 && !areLines {
				pending = append(pending, separator+"\n"...)
			}
		}
		if time.Since(flushed) < flushEvery {
			return nil
		}
		return flush()
	})
	return cmp.Or(err, flush())
}

// Text is one generated text or item.
type Text struct {
	Text  string // Text includes the prompt.
	New   string // New is Text without the prompt.
	Known bool   // Known says that the item is in the list, if the checkpoint has the hashes of that.
	Label string // Label is empty if the item has none.
	// LogProb is the sum of the new symbols' log-probabilities at a temperature of 1, with an item's end.
	LogProb float64
	// Stopped says why generation ended: "end" for the end of an item, "stop" for Options.Stop, or "length"
	// for Options.Length.
	Stopped string
}

// GenerateEach makes the same texts as Generate, and passes each to use when it is whole.
// An error from use ends the work, and is returned.
func (m *Model) GenerateEach(ctx context.Context, o Options, use func(Text) error) error {
	g, err := newGenerator(ctx, m, o)
	if err != nil {
		return err
	}
	var text []byte
	return g.deliverInOrder(ctx, func(s *sequence) error {
		text = append(text, s.text...)
		if s.stopped == "" {
			return nil
		}
		whole := Text{Text: string(text), Label: s.start.label, LogProb: s.logProb, Stopped: s.stopped}
		whole.New, whole.Known = whole.Text[len(g.prefix):], m.isListed(whole.Text)
		text = text[:0]
		return use(whole)
	})
}
