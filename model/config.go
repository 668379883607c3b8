// Package model describes a character-level recurrent network: its sizes, where each parameter
// lies in the one flat buffer that holds them all, and the values that training starts from.
package model

import (
	"fmt"
	"strings"
)

// Cell is a kind of recurrent cell.
type Cell string

// The cells. Below, a(x, h) is a gate's own W_ih x + b_ih + W_hh h + b_hh.
const (
	// LSTM has the gates i, f, g, o:
	//	c' = sigmoid(f) c + sigmoid(i) tanh(g);  h' = sigmoid(o) tanh(c')
	LSTM Cell = "lstm"
	// GRU has the gates z, r and candidate. Unlike torch.nn.GRU, r applies before the matmul:
	//	z, r = sigmoid(a(x, h));  candidate = tanh(a(x, r h));  h' = z candidate + (1 - z) h
	GRU Cell = "gru"
	// RNN has one gate: h' = tanh(a(x, h)).
	RNN Cell = "rnn"
)

// cellInfo describes a cell's parameters and hidden state. Its arithmetic belongs to the engines.
type cellInfo struct {
	cell          Cell
	gates, states int
	prefix        string // of its tensors' names
	forgetGate    int    // the gate whose bias Init sets to 1, or noGate
}

const noGate = -1

var cells = []cellInfo{
	{cell: LSTM, gates: 4, states: 2, prefix: "rnn", forgetGate: 1},
	// Under the usual prefix, torch.nn.GRU would load our GRU and compute something else.
	{cell: GRU, gates: 3, states: 1, prefix: "gru", forgetGate: noGate},
	{cell: RNN, gates: 1, states: 1, prefix: "rnn", forgetGate: noGate},
}

// Cells lists every cell.
func Cells() []Cell {
	var all []Cell
	for _, info := range cells {
		all = append(all, info.cell)
	}
	return all
}

func (c Cell) info() cellInfo {
	for _, info := range cells {
		if info.cell == c {
			return info
		}
	}
	return cellInfo{forgetGate: noGate}
}

// Gates is the number of blocks of Hidden rows in each of a layer's weights and biases.
// It is 0 for an unknown cell.
func (c Cell) Gates() int { return c.info().gates }

// States is the number of vectors in a layer's hidden state: h, and an LSTM's c.
// It is 0 for an unknown cell.
func (c Cell) States() int { return c.info().states }

// These limits lie far above real use. The first three keep every size within an int64.
const (
	maxVocab  = 1 << 21
	maxHidden = 1 << 20
	maxLayers = 1 << 10
	maxParams = 1<<31 - 1
)

// Config is a network's architecture.
type Config struct {
	Cell   Cell `json:"model"`
	Vocab  int  `json:"vocab_size"`
	Hidden int  `json:"rnn_size"`
	Layers int  `json:"num_layers"`
}

// FieldError is a setting that cannot have its value.
type FieldError struct {
	Name   string // the setting's JSON name, which is also its flag's
	Reason string // which reads on from the name
}

func (e *FieldError) Error() string { return "-" + e.Name + " " + e.Reason }

// Validate returns a *FieldError if c describes no network. The other methods need a valid Config.
func (c Config) Validate() error {
	if c.Cell.Gates() == 0 {
		var names []string
		for _, info := range cells {
			names = append(names, string(info.cell))
		}
		last := len(names) - 1
		return &FieldError{"model", fmt.Sprintf("must be %s or %s, not %q", strings.Join(names[:last], ", "), names[last], c.Cell)}
	}
	for _, size := range []struct {
		name         string
		value, limit int
	}{
		{"vocab_size", c.Vocab, maxVocab},
		{"rnn_size", c.Hidden, maxHidden},
		{"num_layers", c.Layers, maxLayers},
	} {
		if size.value < 1 || size.value > size.limit {
			return &FieldError{size.name, fmt.Sprintf("must be from 1 to %d, not %d", size.limit, size.value)}
		}
	}
	return nil
}

// CheckSize reports that c has more parameters than a checkpoint may hold. It is no part of
// Validate, since a model that outgrows the memory is better refused with the memory that it needs.
func (c Config) CheckSize() error {
	// Floats cannot overflow, even for a Config that is not valid, and are exact near the limit.
	vocab, hidden, layers := float64(c.Vocab), float64(c.Hidden), float64(c.Layers)
	perRow := vocab + (2*layers-1)*hidden + 2*layers
	if params := float64(c.Cell.Gates())*hidden*perRow + vocab*(hidden+1); params > maxParams {
		return fmt.Errorf("the model has %.0f parameters, and at most %d are allowed", params, maxParams)
	}
	return nil
}

// StateSize is the number of values in one sequence's hidden state. They are laid out
// as [Layers, Cell.States(), Hidden], with h before c.
func (c Config) StateSize() int {
	return c.Layers * c.Cell.States() * c.Hidden
}
