package selftest

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// update takes one step, changing params and moments in place. It spells out the textbook form of
// each method, and shares only constants with the engines.
func update(spec engine.Spec, o engine.Optimizer, params, moments, grads []float64) {
	lr, decay, step := float64(o.Rate), float64(o.Decay), float64(o.Step)
	if norm := floats.Norm(grads, 2); o.Norm > 0 && norm > float64(o.Norm) {
		floats.Scale(float64(o.Norm)/norm, grads)
	}
	for i, g := range grads {
		grads[i] = min(max(g, -float64(o.Clip)), float64(o.Clip))
	}
	for _, t := range spec.Model.Layout().Tensors() {
		x, g, v := params[t.Offset:][:t.Len()], grads[t.Offset:][:t.Len()], moments[t.Offset:][:t.Len()]
		switch method := spec.MethodName(); method {
		case engine.RMSprop:
			for i := range x {
				v[i] = decay*v[i] + (1-decay)*g[i]*g[i]
				x[i] -= lr * g[i] / (math.Sqrt(v[i]) + engine.Epsilon)
			}
		case engine.AdamW, engine.Muon:
			m, rateScale, weightDecay := moments[len(params)+t.Offset:][:t.Len()], float32(1), float32(0)
			switch t.Role {
			case model.Embedding:
				rateScale = cmp.Or(o.EmbeddingRate, engine.EmbeddingRate)
			case model.HiddenWeight:
				weightDecay = o.WeightDecay
			case model.OutputWeight:
				weightDecay = o.DecoderDecay
			case model.Bias:
				rateScale = cmp.Or(o.BiasRate, 1)
			}
			floats.Scale(1-lr*float64(weightDecay), x)
			lr := lr * float64(rateScale)
			if t.Role == model.HiddenWeight && method == engine.Muon {
				muon(spec, x, m, g, t.Shape[1], lr)
				continue
			}
			for i := range x {
				v[i] = decay*v[i] + (1-decay)*g[i]*g[i]
				m[i] = engine.Momentum*m[i] + (1-engine.Momentum)*g[i]
				x[i] -= lr * m[i] / (1 - math.Pow(engine.Momentum,
					step)) / (math.Sqrt(v[i]/(1-math.Pow(decay, step))) + engine.Epsilon)
			}
		default:
			panic("the oracle has no formula for the optimizer " + method)
		}
	}
}

func muon(spec engine.Spec, params, momenta, grads []float64, columns int, lr float64) {
	values := make([]float64, len(params))
	for i, g := range grads {
		momenta[i] = engine.Momentum*momenta[i] + g
		values[i] = g + engine.Momentum*momenta[i]
	}
	normalize := func(part []float64) { floats.Scale(1/(floats.Norm(part, 2)+engine.MuonEpsilon), part) }
	if spec.MuonRows {
		for row := range slices.Chunk(values, columns) {
			normalize(row)
		}
	}
	normalize(values)
	rows := len(values) / columns
	x := mat.NewDense(rows, columns, values)
	for _, p := range spec.MuonPolynomials() {
		var gram, cubic, quintic mat.Dense
		gram.Mul(x.T(), x)
		cubic.Mul(x, &gram)
		quintic.Mul(&cubic, &gram)
		x.Apply(func(i, j int, value float64) float64 {
			return float64(p.A)*value + float64(p.B)*cubic.At(i, j) + float64(p.C)*quintic.At(i, j)
		}, x)
	}
	floats.AddScaled(params, -lr*0.2*math.Sqrt(float64(rows)), values)
}
