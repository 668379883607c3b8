package cpu

import (
	"math"
	"slices"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// predictions feeds every row the same text in uneven pieces, with a change of state in the
// middle, and returns the first row's log-probabilities.
func predictions(t *testing.T, spec engine.Spec, threads int) []float32 {
	e, err := New(spec, "", threads)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = e.Close() }()
	if (e.batch1 != nil) != (spec.Rows == 1) {
		t.Fatalf("%d rows take the wrong path", spec.Rows)
	}
	_ = e.Write(engine.Params, spec.Model.InitScaled(1))
	var all []float32
	for piece, steps := range []int{1, 1, 4, 1, 3, 50, 1, 13} {
		if piece == 3 {
			_ = e.Write(engine.EvalCarry, slices.Repeat([]float32{0.5}, spec.Size(engine.EvalCarry)))
		}
		var inputs []int32
		for step := range steps {
			inputs = append(inputs, slices.Repeat([]int32{int32((7*piece + step) % spec.Model.Vocab)}, spec.Rows)...)
		}
		e.Eval(engine.Batch{Inputs: inputs, Targets: inputs})
		logProbs := make([]float32, len(inputs)*spec.Model.Vocab)
		_ = e.Read(engine.LogProbs, logProbs)
		for step := range slices.Chunk(logProbs, spec.Rows*spec.Model.Vocab) {
			all = append(all, step[:spec.Model.Vocab]...)
		}
	}
	return all
}

func TestBatch1SequenceEqualsARowOfABatch(t *testing.T) {
	for _, cell := range []model.Cell{model.LSTM, model.GRU, model.RNN} {
		for _, size := range [][2]int{{1, 130}, {1, 300}, {2, 128}, {3, 7}} {
			spec := testSpec(cell, size[0], size[1], 2, 50)
			spec.Training = false
			want := predictions(t, spec, 1)
			spec.Rows, spec.TotalRows = 1, 1
			got := predictions(t, spec, 1)
			for i := range want {
				if !(math.Abs(float64(got[i]-want[i])) < 1e-5) {
					t.Fatalf("%v: value %d is %g, want %g", spec.Model, i, got[i], want[i])
				}
			}
			if !slices.Equal(predictions(t, spec, 4), got) {
				t.Errorf("%v: threads change the result", spec.Model)
			}
		}
	}
}
