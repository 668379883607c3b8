package model

import (
	"math"
	"math/rand/v2"
)

const initRange = 0.08

// Init returns the parameters that char-rnn starts from: uniform in ±0.08, but for an LSTM's
// input-side forget bias, which is 1 so that the cell remembers from the first step.
// A seed gives the same values on every machine.
func (c Config) Init(seed uint64) []float32 {
	layout := c.Layout()
	random := rand.New(rand.NewPCG(seed, 0))
	params := make([]float32, layout.Size)
	for i := range params {
		params[i] = (random.Float32() - 0.5) * (2 * initRange)
	}
	if gate := c.Cell.info().forgetGate; gate != noGate {
		for _, layer := range layout.Layers {
			forget := layer.BiasIH.In(params)[gate*c.Hidden:][:c.Hidden]
			for i := range forget {
				forget[i] = 1
			}
		}
	}
	return params
}

// InitScaled returns parameters that learn sooner than Init's. A symbol picks a single column of
// the first layer's input weights, so those are large: normal, with a deviation of 0.5.
// The rest are uniform in ±1/sqrt(Hidden).
func (c Config) InitScaled(seed uint64) []float32 {
	layout := c.Layout()
	random := rand.New(rand.NewPCG(seed, 0))
	params, width := make([]float32, layout.Size), float32(2/math.Sqrt(float64(c.Hidden)))
	for i := range params {
		params[i] = (random.Float32() - 0.5) * width
	}
	embedding := layout.Layers[0].WeightIH.In(params)
	for i := range embedding {
		embedding[i] = float32(random.NormFloat64() / 2)
	}
	return params
}
