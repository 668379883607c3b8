package sample

import (
	"errors"
	"math"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
)

// Model is a checkpoint that is ready to generate and score many texts. It is safe for concurrent use.
type Model struct {
	c       *checkpoints.Checkpoint
	streams *streamPool

	newline int32   // or noSymbol
	end     int32   // of an item; for a text, the same as newline
	start   int32   // the first input of an item: label's id, or end
	label   string  // "" unless WithLabel has set it
	banned  []int32 // the special symbols that are never generated

	unseenLoss float64 // what an unseen symbol costs in a score, or 0 if it is skipped
}

// An unseen symbol counts as this many times less likely than a blind guess, so that its text ranks as odd.
const unseenOdds = 1000

// NewModel returns a Model that runs on the device that target names, or else on the CPU. The device
// is opened on first use, and stays open until Close. The checkpoint must not change until then.
func NewModel(c *checkpoints.Checkpoint, target backends.Target) *Model {
	m := &Model{c: c, streams: &streamPool{c: c, target: target}, newline: idOf(c, '\n')}
	m.unseenLoss = math.Log(unseenOdds * float64(c.Model.Vocab))
	m.end = m.newline
	if end, ok := c.Vocab.EndID(); ok && c.List != nil {
		m.end = end
	}
	m.start = m.end
	for id, symbol := range c.Vocab.Symbols() {
		if symbol < 0 && int32(id) != m.end {
			m.banned = append(m.banned, int32(id))
		}
	}
	return m
}

// WithLabel returns a Model that generates and scores only items of one label. The two share their
// device, so closing either closes both.
func (m *Model) WithLabel(label string) (*Model, error) {
	start, err := m.c.Vocab.LabelID(label)
	if err != nil {
		return nil, err
	}
	if !m.isList() {
		return nil, errors.New("the model was last trained on a text, so it has no items to label")
	}
	labelled := *m
	labelled.label, labelled.start = label, start
	return &labelled, nil
}

// SkippingUnseen returns a Model whose scores leave out the symbols that it has never seen. The two share
// their device, as with WithLabel.
func (m *Model) SkippingUnseen() *Model {
	skipping := *m
	skipping.unseenLoss = 0
	return &skipping
}

// UnseenLoss is what a score charges for each symbol that the model has never seen, in nats: the loss of
// a symbol that is a thousand times less likely than a blind guess. It is 0 if such symbols are skipped.
func (m *Model) UnseenLoss() float64 { return m.unseenLoss }

// chargeUnseen returns what some unseen symbols add to a score's total loss, and to its count of symbols.
func (m *Model) chargeUnseen(count int) (loss float64, symbols int) {
	if m.unseenLoss == 0 {
		return 0, 0
	}
	return m.unseenLoss * float64(count), count
}

// Close frees the device's memory. Calls that are in progress still finish, and later ones fail.
func (m *Model) Close() error { return m.streams.close() }

func (m *Model) isList() bool { return m.c.List != nil }

// multiline reports whether the model's items can hold newlines.
func (m *Model) multiline() bool { return m.end != m.newline }
