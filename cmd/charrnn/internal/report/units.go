package report

import (
	"cmp"
	"fmt"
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
	features, values := findFeatures(t.glyphs), make([]float64, len(t.glyphs))
	units := make([]unit, config.StateSize())
	for i := range units {
		vector, kind := i/config.Hidden, "unit"
		isCell := vector%config.Cell.States() == 1
		for k, g := range t.glyphs {
			values[k] = float64(g.state[i])
			if isCell {
				values[k] = math.Tanh(values[k]) // A cell has no bound.
			}
		}
		if isCell {
			kind = "cell"
		}
		u := &units[i]
		u.Name = fmt.Sprintf("layer %d, %s %d", vector/config.Cell.States(), kind, i%config.Hidden)
		u.Peak, u.Levels = quantize(values)
		for _, feature := range features {
			// A constant unit's correlation is NaN, which is greater than nothing.
			r := stat.Correlation(values, feature.values, nil)
			if math.Abs(r) > math.Abs(float64(u.Correlation)) {
				u.Feature, u.Correlation = feature.name, float32(r)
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
