package engine

import (
	"strings"
	"testing"

	"github.com/charrnn/charrnn/model"
)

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
