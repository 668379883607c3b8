package engine

import (
	"strings"
	"testing"

	"github.com/charrnn/charrnn/model"
)

func TestEveryCellsStagesCoverItsGates(t *testing.T) {
	for _, cell := range model.Cells() {
		next := 0
		for _, stage := range Stages(cell) {
			if stage.FirstGate != next {
				t.Errorf("a stage of %s starts at gate %d, not %d", cell, stage.FirstGate, next)
			}
			next += stage.Gates
		}
		if next != cell.Gates() {
			t.Errorf("the stages of %s cover %d of its %d gates", cell, next, cell.Gates())
		}
	}
}

func TestUnknownCellsAndOptimizersAreRefused(t *testing.T) {
	for want, spec := range map[string]Spec{
		`the cell "mgu"`: {Model: model.Config{Cell: "mgu"}},
		`not "sgd"`:      {Model: model.Config{Cell: model.LSTM}, Training: true, Method: "sgd"},
	} {
		if err := spec.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s in it", err, want)
		}
	}
}
