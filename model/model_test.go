package model

import (
	"slices"
	"strings"
	"testing"
)

var defaults = Config{Cell: LSTM, Vocab: 65, Hidden: 128, Layers: 2}

func TestLayoutHasCharRNNsSizesAndNoGaps(t *testing.T) {
	for cell, want := range map[Cell]int{LSTM: 240321, GRU: 182337, RNN: 66369} {
		config := defaults
		config.Cell = cell
		layout, end := config.Layout(), 0
		for _, tensor := range layout.Tensors() {
			if tensor.Offset != end {
				t.Errorf("%s starts at %d, want %d", tensor.Name, tensor.Offset, end)
			}
			end += tensor.Len()
		}
		if layout.Size != want || end != want {
			t.Errorf("%s: size %d, tensors end at %d, want %d", cell, layout.Size, end, want)
		}
	}
}

func TestInit(t *testing.T) {
	params := defaults.Init(1)
	if !slices.Equal(params, defaults.Init(1)) || slices.Equal(params, defaults.Init(2)) {
		t.Error("the seed alone must decide the parameters")
	}
	for _, layer := range defaults.Layout().Layers {
		forget := layer.BiasIH.In(params)[128:256]
		if slices.Min(forget) != 1 || slices.Max(forget) != 1 {
			t.Errorf("%s: the forget bias is not 1", layer.BiasIH.Name)
		}
		clear(forget)
	}
	if low, high := slices.Min(params), slices.Max(params); low < -0.08 || low > -0.079 || high > 0.08 || high < 0.079 {
		t.Errorf("parameters span %g to %g, want ±0.08", low, high)
	}
}

func TestValidateNamesTheField(t *testing.T) {
	for want, config := range map[string]Config{
		"model":      {"transformer", 1, 1, 1},
		"vocab_size": {LSTM, 0, 1, 1},
		"rnn_size":   {GRU, 1, maxHidden + 1, 1},
		"num_layers": {RNN, 1, 1, -1},
	} {
		if err := config.Validate(); err == nil || !strings.HasPrefix(err.Error(), "-"+want) {
			t.Errorf("%+v: got %v, want an error about %s", config, err, want)
		}
	}
	if err := defaults.Validate(); err != nil {
		t.Error(err)
	}
}
