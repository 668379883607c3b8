package model

import (
	"slices"
	"testing"
)

func TestLayoutGivesEachTensorItsRole(t *testing.T) {
	var got []Role
	for _, tensor := range (Config{Cell: GRU, Vocab: 4, Hidden: 4, Layers: 2}).Layout().Tensors() {
		got = append(got, tensor.Role)
	}
	want := []Role{Embedding, HiddenWeight, Bias, Bias, HiddenWeight, HiddenWeight, Bias, Bias, OutputWeight, Bias}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
