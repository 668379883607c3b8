// Package sample runs a trained model over text: it generates text, and scores it.
package sample

import (
	"errors"
	"fmt"
	"math"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// Model is a checkpoint that is ready to generate and score many texts. It is safe for concurrent use.
// A Model that one of its methods returns shares its device, so closing either closes both.
type Model struct {
	c       *checkpoints.Checkpoint
	streams *streamPool

	end    int32   // This id ends an item or a line. It is noSymbol for a model that knows no newline.
	start  int32   // This id is the first input of an item or a line: the label's, or else end.
	banned []int32 // These special symbols are never generated.

	label      string
	encoding   string
	unseenLoss float64
}

// noSymbol stands for the id of a symbol that a model does not know.
const noSymbol = -1

// NewModel returns a Model that runs on the device that target names, or else on the CPU. The device
// is opened on first use, and stays open until Close. The checkpoint must not change until then.
func NewModel(c *checkpoints.Checkpoint, target backends.Target) *Model {
	const unseenOdds = 1000
	m := &Model{c: c, streams: &streamPool{c: c, target: target}, encoding: data.Auto}
	m.unseenLoss = math.Log(unseenOdds * float64(c.Model.Vocab))
	m.end = m.idOf('\n')
	if m.isMultiline() {
		m.end, _ = c.Vocab.EndID()
	}
	m.start = m.end
	for id, symbol := range c.Vocab.Symbols() {
		if symbol < 0 && int32(id) != m.end {
			m.banned = append(m.banned, int32(id))
		}
	}
	return m
}

// WithLabel returns a Model that generates and scores only items of one label.
func (m Model) WithLabel(label string) (*Model, error) {
	start, err := m.c.Vocab.LabelID(label)
	if err != nil {
		return nil, err
	}
	if !m.isList() {
		return nil, errors.New("the model was last trained on a text, so it has no items to label")
	}
	m.label, m.start = m.c.Vocab.SpellLabel(label), start
	return &m, nil
}

// WithEncoding returns a Model that takes what it reads from an io.Reader to be in an encoding such as "gbk".
// Otherwise that must be UTF-8, or start with a byte-order mark. A model of bytes decodes nothing.
func (m Model) WithEncoding(name string) (*Model, error) {
	encoding, err := data.ParseEncoding(name)
	switch {
	case err != nil:
		return nil, err
	case m.c.Vocab.Bytes() && encoding != data.Bytes && encoding != data.Auto:
		return nil, fmt.Errorf("the model reads bytes as they are; leave out -encoding %s", name)
	case !m.c.Vocab.Bytes() && encoding == data.Bytes:
		return nil, errors.New("the model reads characters, not bytes; name the text's encoding with -encoding")
	}
	m.encoding = encoding
	return &m, nil
}

// SkippingUnseen returns a Model whose scores leave out the symbols that it has never seen.
func (m Model) SkippingUnseen() *Model {
	m.unseenLoss = 0
	return &m
}

// UnseenLoss is what a score charges for each symbol that the model has never seen, in nats: the loss of
// a symbol that is a thousand times less likely than a blind guess. It is 0 if such symbols are skipped.
func (m *Model) UnseenLoss() float64 { return m.unseenLoss }

// Close frees the device's memory. Calls that are in progress still finish, and later ones fail.
func (m *Model) Close() error { return m.streams.close() }

func (m *Model) isList() bool { return m.c.List != nil }

// isMultiline reports whether the model is of a list whose items can hold newlines.
func (m *Model) isMultiline() bool { return m.isList() && m.c.Vocab.Multiline() }

func (m *Model) idOf(symbol rune) int32 {
	if id, ok := m.c.Vocab.ID(symbol); ok {
		return id
	}
	return noSymbol
}
