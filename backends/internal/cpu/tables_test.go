package cpu

import (
	"testing"

	"github.com/charrnn/charrnn/backends/internal/cpu/kernel"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

func TestEveryCellAndOptimizerHasKernels(t *testing.T) {
	for _, cell := range model.Cells() {
		for _, method := range engine.Methods() {
			spec := engine.Spec{Model: model.Config{Cell: cell}, Method: method, Training: true}
			for _, set := range kernel.Sets() {
				if err := checkKernels(spec, set); err != nil {
					t.Error(err)
				}
			}
		}
	}
}

func TestACellWithoutKernelsIsRefused(t *testing.T) {
	set := *kernel.Sets()[0]
	set.Backward[model.GRUCandidate] = nil
	if checkKernels(engine.Spec{Model: model.Config{Cell: model.GRU}}, &set) == nil {
		t.Error("a GRU passes without its candidate's backward kernel")
	}
}
