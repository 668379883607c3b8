package selftest

import (
	"fmt"
	"math"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// A tolerance is the error that arithmetic may leave in an element, as a fraction of the largest
// magnitude in its tensor.
const fp32Tolerance = 1e-5

// matmulTolerance is for all that depends on matmuls of the given precision.
func matmulTolerance(precision string) float64 {
	return max(fp32Tolerance, 10*float64(engine.Rounding(precision)))
}

// A tensor is held to at least these scales. Its elements may be small by cancellation, while
// the rounding errors are those of the larger values that they came from.
const (
	minLogScale    = 1 // losses and log-probabilities
	minTensorScale = 0.05
	minSquare      = 1e-30 // moments do not cancel, but a device may flush them to zero
)

var regionNames = map[engine.Region]string{
	engine.Params:    "parameters",
	engine.Grads:     "gradient",
	engine.Moments:   "moments",
	engine.Carry:     "training state",
	engine.EvalCarry: "evaluation state",
}

// tensors divides a region into the parts that each have their own scale.
func tensors(spec engine.Spec, r engine.Region) []model.Tensor {
	config := spec.Model
	if r == engine.Carry || r == engine.EvalCarry {
		return []model.Tensor{{
			Name: "state", Shape: []int{spec.Rows, config.Layers, config.Cell.States(), config.Hidden},
		}}
	}
	layout := config.Layout()
	all := layout.Tensors()
	if r == engine.Moments && spec.Size(engine.Moments) > layout.Size {
		for _, t := range layout.Tensors() {
			all = append(all,
				model.Tensor{Name: "momentum of " + t.Name, Shape: t.Shape, Offset: layout.Size + t.Offset})
		}
	}
	return all
}

// compare reports the element of t that is furthest out of tolerance. A NaN matches only a NaN.
func compare(t model.Tensor, got []float32, want []float64, scale, tolerance float64) error {
	got, want = t.In(got), want[t.Offset:][:t.Len()]
	for _, value := range want {
		if math.Abs(value) > scale {
			scale = math.Abs(value)
		}
	}
	worst, worstError := -1, tolerance*scale
	for i, value := range widen(got) {
		difference := math.Abs(value - want[i])
		if math.IsNaN(value) != math.IsNaN(want[i]) {
			difference = math.Inf(1)
		}
		if difference > worstError {
			worst, worstError = i, difference
		}
	}
	if worst < 0 {
		return nil
	}
	return fmt.Errorf("%s: got %.9g, want %.9g within %.2g",
		element(t, worst), got[worst], want[worst], tolerance*scale)
}

// compareBits reports the first element of t that differs at all.
func compareBits(t model.Tensor, got, want []float32) error {
	got, want = t.In(got), t.In(want)
	for i := range want {
		if math.Float32bits(got[i]) != math.Float32bits(want[i]) {
			return fmt.Errorf("%s: got %.9g, want exactly %.9g", element(t, i), got[i], want[i])
		}
	}
	return nil
}

// element names the i'th element of t by its coordinates.
func element(t model.Tensor, i int) string {
	coordinates := make([]int, len(t.Shape))
	for axis := len(t.Shape) - 1; axis >= 0; axis-- {
		coordinates[axis] = i % t.Shape[axis]
		i /= t.Shape[axis]
	}
	return fmt.Sprintf("%s%v", t.Name, coordinates)
}

func widen(values []float32) []float64 {
	wide := make([]float64, len(values))
	for i, value := range values {
		wide[i] = float64(value)
	}
	return wide
}
