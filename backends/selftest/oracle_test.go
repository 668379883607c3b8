// The oracle runs on one goroutine, so the race detector would only make these tests slow.

//go:build !race

package selftest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

func solve(t *testing.T, q referenceInput) referenceOutput {
	t.Helper()
	a, err := q.solve()
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// The gradient is checked along a random direction within each tensor. The losses come from the
// log-probabilities, so the objective's scale is checked too.
func TestOracleAgreesWithFiniteDifferences(t *testing.T) {
	for _, c := range []testCase{
		{vocab: 4, hidden: 3, layers: 2, rows: 5, steps: 3, options: everything},
		{vocab: 3, hidden: 3, layers: 1, rows: 3, steps: 3},
		{vocab: 2, hidden: 1, layers: 2, rows: 1, steps: 2},
		{vocab: 3, hidden: 1, layers: 1, rows: 2, steps: 2},
		{vocab: 3, hidden: 2, layers: 1, rows: 1, steps: 1},
		{vocab: 1, hidden: 2, layers: 1, rows: 2, steps: 1},
		{vocab: 1, hidden: 1, layers: 1, rows: 1, steps: 1},
	} {
		for _, cell := range cells {
			spec := c.spec(cell)
			t.Run(fmt.Sprint(spec.Model, spec.Rows, spec.Steps), func(t *testing.T) { checkGradient(t, spec) })
		}
	}
}

func checkGradient(t *testing.T, spec engine.Spec) {
	source := newTrial(nil, spec)
	q := referenceInput{
		spec: spec, batch: source.fullBatch(), step: firstStep, training: true,
		params: widen(source.randomParams()), hiddenState: widen(source.uniform(source.size(engine.Carry), 1)),
	}
	params, hiddenState := slices.Clone(q.params), slices.Clone(q.hiddenState)
	grads := solve(t, q).grads
	if !slices.Equal(q.params, params) || !slices.Equal(q.hiddenState, hiddenState) {
		t.Fatal("the oracle changed its inputs")
	}
	var lossToObjective float64
	for _, target := range q.batch.Targets {
		if target != engine.NoTarget {
			lossToObjective += 1 / float64(cmp.Or(spec.TotalRows, spec.Rows))
		}
	}

	const nudge = 1e-5
	for _, tensor := range spec.Model.Layout().Tensors() {
		direction := widen(source.uniform(tensor.Len(), 1))
		objective := func(distance float64) float64 {
			q.params = slices.Clone(params)
			for i, d := range direction {
				q.params[tensor.Offset+i] += distance * d
			}
			return solve(t, q).loss * lossToObjective
		}
		var got float64
		for i, d := range direction {
			got += grads[tensor.Offset+i] * d
		}
		if want := (objective(nudge) - objective(-nudge)) / (2 * nudge); !(math.Abs(got-want) < 1e-8) {
			t.Errorf("%s: the slope is %.12g, but finite differences give %.12g", tensor.Name, got, want)
		}
	}
}

func TestRMSprop(t *testing.T) {
	spec := engine.Spec{Model: model.Config{Cell: model.RNN, Vocab: 1, Hidden: 1, Layers: 1}}
	params, moments := []float64{1, 1, 1, 0, 0, 0}, []float64{0, 4, 0, 0, 0, 0}
	update(spec, engine.Optimizer{Rate: 0.5, Decay: 0.75, Clip: 2}, params, moments, []float64{1, -100, 0, 0, 0, 0})
	for i, want := range []float64{0, 1.5, 1} {
		if !(math.Abs(params[i]-want) < 1e-7) {
			t.Errorf("parameter %d is %g, want %g", i, params[i], want)
		}
	}
	if want := []float64{0.25, 4, 0, 0, 0, 0}; !slices.Equal(moments, want) {
		t.Errorf("the moments are %v, want %v", moments, want)
	}
}
