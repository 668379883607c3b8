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
	for setting := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return r == ',' || r == ' ' }) {
		name, value, _ := strings.Cut(setting, "=")
		if !slices.Contains(ChoiceNames, name) || value == "" {
			return nil, fmt.Errorf("%q is not NAME=VALUE, with a name from %s", setting, strings.Join(ChoiceNames, ", "))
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

// Variant takes the named kernel set, and follows the settings that bear on spec. For the other
// choices it takes the largest tiles that still give most of the device's compute units a group.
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
			err = fmt.Errorf("the %s kernels have no variant with %s=%s for this model; use %s, or -variant default", k.Name, c.Name, value, strings.Join(c.Values, " or "))
		} else if given {
			return value
		}
		return c.Value
	})
	return v, err
}

// Turns is how many turns Rotated needs to reach every module, with and without overlap.
const Turns = 6

// Rotated returns a different variant for each turn, so that a test suite can meet them all.
func (k *Kernels) Rotated(info Info, spec engine.Spec, turn int) Variant {
	// Half of the turns have the stepwise loop, which is the last, and these have each of its tiles.
	loops := [Turns]int{0, -1, 1, -1, 0, -1}
	overlaps := [Turns]int{0, 1, 1, 0, 1, 1}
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

// variant makes each choice with decide, which is given the default as the Value.
func (k *Kernels) variant(info Info, spec engine.Spec, decide func(Choice) string) Variant {
	v := Variant{Kernels: k, Spec: spec, units: max(info.Units, 1)}
	choose := func(name string, values []string, usual int) int {
		value := decide(Choice{name, values[usual], values})
		if len(values) > 1 {
			v.Choices = append(v.Choices, Choice{name, value, values})
		}
		return slices.Index(values, value)
	}
	chooseTile := func(name string, modules []tiled, suits func(tile) bool) tiled {
		var values []string
		for _, m := range modules {
			values = append(values, m.String())
		}
		usual := slices.IndexFunc(modules, func(m tiled) bool { return suits(m.tile) })
		return modules[choose(name, values, (usual+len(modules))%len(modules))] // the smallest, if none suits
	}
	fills := func(groups int) bool { return 4*groups >= 3*v.units }
	d, layers := newDimensions(spec), spec.Model.Layers

	var loops []string
	for _, loop := range k.persistent {
		if spec.Model.Hidden <= maxPersistentHidden {
			loops = append(loops, fmt.Sprint("rows", loop.rows))
		}
	}
	usual := 0
	if len(loops) > 1 && spec.Rows > v.units {
		usual = 1
	}
	if i := choose("loop", append(loops, "steps"), usual); i < len(loops) {
		v.loop = &k.persistent[i]
	}

	if usual = 0; layers > 1 {
		if v.loop == nil && spec.Rows*d.hidden <= 32*32*v.units { // one layer's time step cannot fill the device
			usual = 1
		}
		v.overlap = choose("overlap", []string{"off", "on"}, usual) == 1
	}

	if v.loop == nil {
		matrices := 1
		if v.overlap {
			matrices = d.hiddenMatrices
		}
		step := func(columns int) func(tile) bool {
			return func(t tile) bool { return t.m < 2*spec.Rows && fills(t.groups(spec.Rows, columns, matrices)) }
		}
		if spec.Training {
			v.backward = chooseTile("backward", k.stepwise, step(d.hidden))
		}
		// A forward tile has a quarter of its columns from each gate, and those must not be less than a vector.
		wide := slices.DeleteFunc(slices.Clone(k.stepwise), func(t tiled) bool { return operandBytes(k.Precision) == 2 && t.n < 4*padding })
		v.forward = chooseTile("forward", wide, step(d.width))
	}

	const fewSplits = 4
	if spec.Training {
		v.dweight = chooseTile("dweight", k.matmul, func(t tile) bool { return t.n <= d.hidden && fills(fewSplits*t.groups(d.width, d.hidden, layers)) })
	}
	if spec.Training && len(spec.UpdatedBy(engine.Muon)) > 0 {
		v.muonTiles = chooseTile("muon", k.muon, func(t tile) bool { return t.n <= d.hidden && fills(t.lowerTiles(d.hidden)*d.hiddenMatrices) })
	}
	positions, columns := v.span(spec.Steps)*spec.Rows, d.width
	if layers == 1 || v.pipelined() { // only the decoder is left
		columns = d.paddedVocab
	}
	whole := func(columns int) func(tile) bool {
		return func(t tile) bool { return t.m <= positions && t.n <= columns && fills(t.groups(positions, columns, 1)) }
	}
	v.linear = chooseTile("linear", k.matmul, whole(columns))
	if spec.Training {
		v.dinput = chooseTile("dinput", k.matmul, whole(d.hidden))
	}
	return v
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
