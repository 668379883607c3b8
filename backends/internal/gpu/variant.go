package gpu

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/backends/internal/engine"
)

// Settings gives some of a Variant's choices a value, as in "loop=steps,forward=32x32".
type Settings map[string]string

// ParseSettings checks the names. Which values there are depends on the kernel set and the model.
func ParseSettings(text string) (Settings, error) {
	settings := Settings{}
	parts := func(r rune) bool { return r == ',' || r == ' ' }
	for setting := range strings.FieldsFuncSeq(strings.ToLower(text), parts) {
		name, value, _ := strings.Cut(setting, "=")
		if !slices.Contains(ChoiceNames, name) || value == "" {
			return nil, fmt.Errorf("%q is not NAME=VALUE, with a name from %s",
				setting, strings.Join(ChoiceNames, ", "))
		}
		settings[name] = value
	}
	return settings, nil
}

// With returns a copy of s with one more setting.
func (s Settings) With(name, value string) Settings {
	more := Settings{}
	maps.Copy(more, s)
	more[name] = value
	return more
}

// ChoiceNames is in the order in which the choices are made. A choice's default depends on those before it.
var ChoiceNames = []string{"loop", "overlap", "backward", "forward", "dweight", "muon", "linear", "dinput"}

// Choice is one thing that a Variant has settled.
type Choice struct {
	Name, Value string
	Values      []string // all that it could be
}

// Variant is a kernel set with one module for each job, for one Spec on one device. Variants
// differ in speed, and in the order of their sums.
type Variant struct {
	*Kernels
	Spec    engine.Spec
	Choices []Choice // those that had more than one value for this Spec

	units   int       // the device's compute units
	loop    *timeLoop // nil if each time step has its own launches
	overlap bool      // whether layers run at the same time

	forward, backward                  tiled // the stepwise kernels
	linear, dinput, dweight, muonTiles tiled
}

// String gives v's Settings.
func (v Variant) String() string {
	var settings []string
	for _, c := range v.Choices {
		settings = append(settings, c.Name+"="+c.Value)
	}
	return strings.Join(settings, ",")
}

// OtherValues lists what a choice could have been instead.
func (v Variant) OtherValues(name string) []string {
	for _, c := range v.Choices {
		if c.Name == name {
			return slices.DeleteFunc(slices.Clone(c.Values), func(value string) bool { return value == c.Value })
		}
	}
	return nil
}

// overlapSpans is how many spans of time the persistent kernels' layers take turns in.
const overlapSpans = 4

// Variant takes the named kernel set, and follows the settings that bear on spec. The other
// choices get their defaults.
func (info Info) Variant(kernels string, spec engine.Spec, settings Settings) (Variant, error) {
	sets := info.Kernels()
	i := slices.IndexFunc(sets, func(set *Kernels) bool { return set.Name == kernels })
	if i < 0 {
		return Variant{}, fmt.Errorf("%s has no kernel set %s", info.Name, kernels)
	}
	var err error
	k := sets[i]
	v := k.variant(info, spec, func(c Choice) string {
		value, given := settings[c.Name]
		if given && !slices.Contains(c.Values, value) {
			err = fmt.Errorf("the %s kernels have no variant with %s=%s for this model; use %s, or -variant default",
				k.Name, c.Name, value, strings.Join(c.Values, " or "))
		} else if given {
			return value
		}
		return c.Value
	})
	return v, err
}

// Turns is how many turns Rotated needs to reach every module, with and without overlap.
const Turns = 10

// Rotated returns a different variant for each turn, so that a test suite can meet them all.
func (k *Kernels) Rotated(info Info, spec engine.Spec, turn int) Variant {
	// Half of the turns have the stepwise loop, which is the last, and these have each of its tiles.
	loops := [Turns]int{0, -1, 1, -1, -2, -1, -2, -1, 0, -1}
	overlaps := [Turns]int{0, 1, 1, 0, 1, 1, 0, 0, 1, 1}
	turn %= Turns
	return k.variant(info, spec, func(c Choice) string {
		i := turn / 2
		switch c.Name {
		case "loop":
			i = loops[turn] + len(c.Values)
		case "overlap":
			i = overlaps[turn]
		}
		return c.Values[i%len(c.Values)]
	})
}

// pipelined reports whether the input matmuls share the time steps' launches.
func (v Variant) pipelined() bool { return v.loop == nil && v.overlap }

// span is how many of a batch's time steps a layer runs before the layer above may start.
func (v Variant) span(steps int) int {
	if v.loop != nil && v.overlap {
		return ceilDiv(steps, overlapSpans)
	}
	return steps
}
