package gpu

import (
	"cmp"
	"slices"

	"github.com/charrnn/charrnn/backends/internal/engine"
)

// chooser makes a Variant's choices, in the order of ChoiceNames, and knows the default of each.
type chooser struct {
	Variant
	dimensions
	info   Info
	decide func(Choice) string
}

// variant makes each choice with decide, which is given the default as the Value.
func (k *Kernels) variant(info Info, spec engine.Spec, decide func(Choice) string) Variant {
	c := chooser{Variant{Kernels: k, Spec: spec, units: max(info.Units, 1)}, newDimensions(spec), info, decide}
	c.chooseLoop()
	if spec.Model.Layers > 1 {
		c.chooseOverlap()
	}
	if c.loop == nil {
		c.chooseStepTiles()
	}
	c.chooseMatmulTiles()
	return c.Variant
}

// choose returns the index of one of the values.
func (c *chooser) choose(name string, values []string, usual int) int {
	value := c.decide(Choice{name, values[usual], values})
	if len(values) > 1 {
		c.Choices = append(c.Choices, Choice{name, value, values})
	}
	return slices.Index(values, value)
}

func (c *chooser) chooseLoop() {
	var loops []string
	usual := 0
	for i, loop := range c.persistent {
		if c.Spec.Model.Hidden > maxPersistentHidden {
			break
		}
		loops = append(loops, loop.String())
		if loop.tensorCores || c.Spec.Rows > c.units {
			usual = i
		}
	}
	if i := c.choose("loop", append(loops, "steps"), usual); i < len(loops) {
		c.loop = &c.persistent[i]
	}
}

// chooseOverlap overlaps layers whose time step cannot fill the device, unless that pushes their weights out
// of the cache.
func (c *chooser) chooseOverlap() {
	matrixBytes := c.width * c.hidden * operandBytes(c.Precision)
	overflows := matrixBytes <= c.info.CacheBytes && c.hiddenMatrices*matrixBytes > c.info.CacheBytes
	usual := 0
	if c.loop == nil && c.Spec.Rows*c.hidden <= 32*32*c.units && !overflows {
		usual = 1
	}
	c.overlap = c.choose("overlap", []string{"off", "on"}, usual) == 1
}

func (c *chooser) chooseTile(name string, modules []tiled, usual tiled) tiled {
	var values []string
	for _, m := range modules {
		values = append(values, m.String())
	}
	return modules[c.choose(name, values, slices.Index(modules, usual))]
}

// How many multiply-adds take as long as fetching an operand.
const fmaPerOperand, tensorPerOperand = 32, 256

// chooseStepTiles goes by waves. A time step has so few groups that one more than there are compute units
// doubles its time.
func (c *chooser) chooseStepTiles() {
	matrices, addsPerOperand := 1, tensorPerOperand
	if c.overlap {
		matrices = c.hiddenMatrices
	}
	if c.Precision == engine.FP32 {
		addsPerOperand = fmaPerOperand
	}
	cheapest := func(name string, modules []tiled, columns int) tiled {
		cost := func(t tiled) int {
			return t.stepCost(t.groups(c.Spec.Rows, columns, matrices), c.units, addsPerOperand)
		}
		cheapest := slices.MinFunc(modules, func(a, b tiled) int { return cmp.Compare(cost(a), cost(b)) })
		return c.chooseTile(name, modules, cheapest)
	}
	modules := c.stepwise[c.Spec.Model.Cell]
	if c.Spec.Training {
		c.backward = cheapest("backward", modules, c.hidden)
	}
	// A forward tile has a quarter of its columns from each gate, and those must not be less than a vector.
	narrow := func(t tiled) bool { return operandBytes(c.Precision) == 2 && t.n < 4*padding }
	c.forward = cheapest("forward", slices.DeleteFunc(slices.Clone(modules), narrow), c.width)
}

// chooseMatmulTiles takes the largest tiles that still give most of the compute units a group, or else the smallest.
func (c *chooser) chooseMatmulTiles() {
	largest := func(name string, modules []tiled, suits func(tiled) bool) tiled {
		usual := modules[len(modules)-1]
		if i := slices.IndexFunc(modules, suits); i >= 0 {
			usual = modules[i]
		}
		return c.chooseTile(name, modules, usual)
	}
	fills := func(groups int) bool { return 4*groups >= 3*c.units }
	spec := c.Spec

	if spec.Training {
		const fewSplits = 4
		c.dweight = largest("dweight", c.matmul, func(t tiled) bool {
			return t.n <= c.hidden && fills(fewSplits*t.groups(c.weightRows(), c.hidden, 1))
		})
	}
	if spec.Training && len(spec.UpdatedBy(engine.Muon)) > 0 {
		c.muonTiles = largest("muon", c.muon, func(t tiled) bool {
			return t.n <= c.hidden && fills(t.lowerTiles(c.hidden)*c.hiddenMatrices)
		})
	}
	positions, columns := c.span(spec.Steps)*spec.Rows, c.width
	if spec.Model.Layers == 1 || c.pipelined() { // only the decoder is left
		columns = c.paddedVocab
	}
	whole := func(columns int) func(tiled) bool {
		return func(t tiled) bool {
			return t.m <= positions && t.n <= columns && fills(t.groups(positions, columns, 1))
		}
	}
	c.linear = largest("linear", c.matmul, whole(columns))
	if spec.Training {
		c.dinput = largest("dinput", c.matmul, whole(c.hidden))
	}
}
