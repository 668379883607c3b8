package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/charrnn/charrnn/model"
)

// unit is one value of the model's hidden state, over the whole text.
type unit struct {
	Name        string  `json:"name"`
	Feature     string  `json:"trait"` // It follows this one most closely, if any.
	Correlation float32 `json:"r"`
	Peak        float32 `json:"peak"`   // This is its largest magnitude.
	Levels      string  `json:"levels"` // Each glyph has a character, from -Peak to Peak.
}

// levels are the characters of unit.Levels, which need no escape in a script. page.js has them too.
const levels = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

// rankUnits returns every unit, in falling order of its strongest correlation with a feature.
func rankUnits(config model.Config, t trace) []unit {
	features, values := findFeatures(t), make([]float64, len(t))
	units := make([]unit, config.StateSize())
	for i := range units {
		layer, vector := i/config.Hidden/config.Cell.States(), i/config.Hidden%config.Cell.States()
		kind := []string{"unit", "cell"}[vector]
		for k, g := range t {
			values[k] = float64(g.state[i])
			if kind == "cell" {
				values[k] = math.Tanh(values[k]) // A cell has no bound.
			}
		}
		u := &units[i]
		u.Name = fmt.Sprintf("layer %d, %s %d", layer, kind, i%config.Hidden)
		u.Peak, u.Levels = quantize(values)
		for _, name := range slices.Sorted(maps.Keys(features)) {
			// A constant unit's correlation is NaN, which is greater than nothing.
			r := stat.Correlation(values, features[name], nil)
			if math.Abs(r) > math.Abs(float64(u.Correlation)) {
				u.Feature, u.Correlation = name, float32(r)
			}
		}
	}
	strength := func(u unit) float32 { return u.Correlation * u.Correlation }
	slices.SortStableFunc(units, func(a, b unit) int { return cmp.Compare(strength(b), strength(a)) })
	return units
}

func quantize(values []float64) (float32, string) {
	const zero = len(levels) / 2
	peak, text := floats.Norm(values, math.Inf(1)), make([]byte, len(values))
	for i, value := range values {
		text[i] = levels[zero+int(math.Round(value/cmp.Or(peak, 1)*float64(zero)))]
	}
	return float32(peak), string(text)
}
