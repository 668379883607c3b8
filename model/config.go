// Package model describes a character-level recurrent network: its sizes, where each parameter
// lies in the one flat buffer that holds them all, and the values that training starts from.
package model

import (
	"fmt"
	"strings"
)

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
	Reason string // This reads on from the name.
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
		choices := strings.Join(names[:last], ", ") + " or " + names[last]
		return &FieldError{"model", fmt.Sprintf("must be %s, not %q", choices, c.Cell)}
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
