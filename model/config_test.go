package model

import "testing"

func TestCheckSizeCountsAsLayoutDoes(t *testing.T) {
	for _, cell := range Cells() {
		// Each symbol adds few parameters, so the limit is approached in small steps.
		config := Config{Cell: cell, Vocab: 1, Hidden: 2000, Layers: 3}
		perSymbol := (cell.Gates()+1)*config.Hidden + 1
		config.Vocab += (maxParams - config.Layout().Size) / perSymbol
		if err := config.CheckSize(); err != nil {
			t.Errorf("%d parameters: %v", config.Layout().Size, err)
		}
		config.Vocab++
		if config.CheckSize() == nil {
			t.Errorf("%d parameters pass", config.Layout().Size)
		}
	}
}
