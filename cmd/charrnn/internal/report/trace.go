package report

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/data"
)

// glyph is one shaded piece of the text: a symbol or a gap. A model of bytes has one for all the
// bytes of a UTF-8 character.
type glyph struct {
	Text     string   `json:"text"`
	Gap      bool     `json:"gap,omitempty"`
	End      bool     `json:"end,omitempty"`      // It marks the end of an item of several lines.
	Label    string   `json:"label,omitempty"`    // It is set where an item starts with one.
	Bits     *float32 `json:"bits,omitempty"`     // Its loss is nil at the start of a passage.
	Expected string   `json:"expected,omitempty"` // This symbol was the likeliest in its place.

	symbols int
	char    rune
	state   []float32 // This is the hidden state after it was read.
	entropy float64   // This is the entropy of the prediction after it.
}

// itemEnd shows the end of an item of several lines.
const itemEnd = "∎"

// trace is what a model did as it read a text.
type trace []glyph

var errOverflow = errors.New("the model's weights are ruined: they predict no numbers, so use an earlier checkpoint")

// traceText reads ids as eval does: each passage of a text, or each item of a list, from a zero state.
func traceText(c *checkpoints.Checkpoint, target backends.Target, ids []int32) (t trace, err error) {
	stream, err := session.OpenStream(target, c.Model, c.Params, 1, 1)
	if err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, stream.Close()) }()

	var logProbs []float32 // They predict the next symbol, and are nil at the start of a passage.
	end, _ := c.Vocab.EndID()
	if c.List != nil {
		ids = slices.Concat([]int32{end}, ids)
	}
	labels, label := map[int32]string{}, ""
	for _, name := range c.Vocab.Labels() {
		id, _ := c.Vocab.LabelID(name)
		labels[id] = name
	}
	for first := true; len(ids) > 0; first = false {
		g := nextGlyph(c.Vocab, ids)
		g.Label, label = label, labels[ids[0]]
		if logProbs != nil && !g.Gap {
			likeliest := int32(slices.Index(logProbs, slices.Max(logProbs)))
			g.Bits, g.Expected = new(float32), cmp.Or(term.Printable(string(c.Vocab.Append(nil, likeliest))), itemEnd)
		}
		for _, id := range ids[:g.symbols] {
			if g.Bits != nil {
				*g.Bits -= logProbs[id] / math.Ln2
			}
			if id == gap || c.List != nil && id == end || isLabel(c.Vocab, id) {
				logProbs, err = nil, stream.Reset()
			}
			if id != gap && err == nil {
				logProbs, err = stream.Feed([]int32{id}, nil)
			}
			// An entropy is a number only if every log-probability is finite.
			g.entropy = entropy(logProbs)
			if err != nil || math.IsNaN(g.entropy) {
				return nil, cmp.Or(err, errOverflow)
			}
		}
		g.state, err = stream.State()
		if err != nil {
			return nil, err
		}
		onlyStartsAnItem := first && c.List != nil || isLabel(c.Vocab, ids[0])
		if !onlyStartsAnItem {
			t = append(t, g)
		}
		ids = ids[g.symbols:]
	}
	return t, nil
}

// nextGlyph returns the glyph that ids begin with, not yet read by the model.
func nextGlyph(vocab data.Vocab, ids []int32) glyph {
	if ids[0] == gap {
		return glyph{Gap: true, symbols: 1, char: '\n'}
	}
	text := vocab.Append(nil, ids[0])
	if len(text) == 0 {
		return glyph{Text: itemEnd, End: true, symbols: 1, char: '\n'}
	}
	for i := 1; !utf8.FullRune(text) && i < len(ids) && ids[i] != gap; i++ {
		text = vocab.Append(text, ids[i])
	}
	char, size := utf8.DecodeRune(text)
	g := glyph{Text: term.Printable(string(text[:size])), symbols: 1, char: char}
	if vocab.Bytes() {
		g.symbols = size
	}
	return g
}

func entropy(logProbs []float32) (nats float64) {
	for _, logProb := range logProbs {
		nats -= math.Exp(float64(logProb)) * float64(logProb)
	}
	return nats
}

// meanLine is the mean number of glyphs in a line.
func (t trace) meanLine() int {
	lines := 1
	for _, g := range t {
		if g.char == '\n' {
			lines++
		}
	}
	return len(t) / lines
}

// meanBits is the mean surprise of the symbols that were predicted.
func (t trace) meanBits() float64 {
	sum, symbols := 0.0, 0
	for _, g := range t {
		if g.Bits != nil {
			sum, symbols = sum+float64(*g.Bits), symbols+g.symbols
		}
	}
	return sum / float64(max(symbols, 1))
}
