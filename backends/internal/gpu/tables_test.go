package gpu

import (
	"regexp"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

func TestEveryCellAndOptimizerHasKernels(t *testing.T) {
	for _, cell := range model.Cells() {
		for _, method := range engine.Methods() {
			spec := engine.Spec{Model: model.Config{Cell: cell}, Method: method, Training: true}
			if err := checkKernels(spec); err != nil {
				t.Error(err)
			}
		}
	}
}

// The kernels cannot report an unknown epilogue: it would take the last branch.
func TestEveryEpilogueHasABranchInBothPasses(t *testing.T) {
	source, err := sources.ReadFile("kernels/cell.h")
	if err != nil {
		t.Fatal(err)
	}
	for _, function := range []string{"cell_forward", "cell_backward"} {
		body := regexp.MustCompile(`(?s)DEVICE Unit ` + function + `\(.*?\n}\n`).Find(source)
		for _, cell := range model.Cells() {
			for _, stage := range cell.Stages() {
				if !regexp.MustCompile(`epilogue == ` + stage.Name + `\b`).Match(body) {
					t.Errorf("%s has no branch for %s", function, stage.Name)
				}
			}
		}
	}
}
