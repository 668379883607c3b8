// Package model describes a character-level recurrent network: its sizes, where each parameter
// lies in the one flat buffer that holds them all, and the values that training starts from.
package model

import "fmt"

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

// Gates is the number of blocks of Hidden rows in each of a layer's weights and biases.
// It is 0 for an unknown cell.
func (c Cell) Gates() int {
	switch c {
	case LSTM:
		return 4
	case GRU:
		return 3
	case RNN:
		return 1
	}
	return 0
}

// States is the number of vectors that a layer carries through time: h, and an LSTM's c.
func (c Cell) States() int {
	if c == LSTM {
		return 2
	}
	return 1
}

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

// Validate reports why c describes no network. The other methods need a valid Config.
func (c Config) Validate() error {
	if c.Cell.Gates() == 0 {
		return fmt.Errorf("model must be lstm, gru or rnn, not %q", c.Cell)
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
			return fmt.Errorf("%s must be from 1 to %d, not %d", size.name, size.limit, size.value)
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

// StateSize is the number of values that one sequence carries through time. They are laid out
// as [Layers, Cell.States(), Hidden], with h before c.
func (c Config) StateSize() int {
	return c.Layers * c.Cell.States() * c.Hidden
}
