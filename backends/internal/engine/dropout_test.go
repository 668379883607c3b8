package engine

import (
	"math"
	"testing"
)

func TestMasksDropTheirShareIndependently(t *testing.T) {
	const share, rows, units = 0.3, 400, 250
	mask := NewMask(share)
	dropped := func(seed, step uint64, layer, time, row, unit int) bool {
		return mask.Factor(RowKey(StepKey(seed, step), layer, time, row), unit) == 0
	}
	for name, neighbour := range map[string]func(row, unit int) bool{
		"seed":  func(row, unit int) bool { return dropped(1, 0, 0, 0, row, unit) },
		"step":  func(row, unit int) bool { return dropped(0, 1, 0, 0, row, unit) },
		"layer": func(row, unit int) bool { return dropped(0, 0, 1, 0, row, unit) },
		"time":  func(row, unit int) bool { return dropped(0, 0, 0, 1, row, unit) },
		"row":   func(row, unit int) bool { return dropped(0, 0, 0, 0, row+1, unit) },
		"unit":  func(row, unit int) bool { return dropped(0, 0, 0, 0, row, unit+1) },
	} {
		var one, both float64
		for i := range rows * units {
			if row, unit := i/units, i%units; neighbour(row, unit) {
				one += 1.0 / (rows * units)
				if dropped(0, 0, 0, 0, row, unit) {
					both += 1.0 / (rows * units)
				}
			}
		}
		if !(max(math.Abs(one-share), math.Abs(both-share*share)) <= 0.005) { // NaN fails too.
			t.Errorf("the next %s drops %.4f, and %.4f in common; want %g and %.2f",
				name, one, both, share, share*share)
		}
	}
}
