package model

import (
	"slices"
	"testing"
)

// The engines rely on all of this.
func TestTheStagesOfEveryCellAreConsecutive(t *testing.T) {
	var epilogue Epilogue
	for _, cell := range Cells() {
		gate := 0
		for _, stage := range cell.Stages() {
			if stage.FirstGate != gate || stage.Epilogue != epilogue || !slices.Contains([]int{1, 2, 4}, stage.Gates) {
				t.Errorf("%s has the stage %+v, want gate %d and epilogue %d", cell, stage, gate, epilogue)
			}
			gate += stage.Gates
			epilogue++
		}
		if stages := len(cell.Stages()); stages < 1 || stages > 2 || gate > 4 {
			t.Errorf("%s has %d stages and %d gates", cell, stages, gate)
		}
	}
	if epilogue != Epilogues {
		t.Errorf("the cells have %d of the %d epilogues", epilogue, Epilogues)
	}
}
