package gpu

import (
	"fmt"
	"math"
	"slices"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// Kernels is a set of modules that can run any model. Where it has several for one job, a Variant chooses.
type Kernels struct {
	Name      string
	Precision string // Its matmuls round their operands to this.
	// Specialized sets use what only some of NVIDIA's cards have. A portable set follows them in
	// Info.Kernels, and can take over if they fail.
	Specialized bool

	localBytes int // the most that any of its kernels takes
	pointwise  *Module
	persistent []timeLoop // These are in order of rows in a group. There may be none.
	// Each of these has the largest tile first. Muon's are fp32 in every set.
	matmul, muon []tiled
	stepwise     map[model.Cell][]tiled
}

// timeLoop is the persistent kernels for some number of rows in a group.
type timeLoop struct {
	rows        int
	tensorCores bool
	modules     map[model.Cell]*Module
}

// String is the loop's name in Settings.
func (l timeLoop) String() string {
	if l.tensorCores {
		return "mma"
	}
	return fmt.Sprint("rows", l.rows)
}

// paddedSize is the side of a gate's recurrent weights as the loop holds them.
func (l timeLoop) paddedSize(units int) int {
	if l.tensorCores {
		return maxPersistentHidden
	}
	return ceilDiv(units, chunkDepth) * chunkDepth
}

var (
	layerFiles = []string{"batch.h", "cell.h", "layer.h"}

	matmulFiles   = []string{"matmul.cl"}
	stepwiseFiles = slices.Concat([]string{"tile_result.h"}, layerFiles, []string{"stepwise.cl"})
	muonFiles     = []string{"tile_result.h", "batch.h", "matrix.h", "muon.cl"}
)

// cellDefines makes a cell's stages constants, so that its kernels have no branch on the cell.
func cellDefines(cell model.Cell) []define {
	stages := cell.Stages()
	return []define{
		{"FIRST_STAGE", stages[0].Epilogue}, {"LAST_STAGE", stages[len(stages)-1].Epilogue},
		{"GATES", cell.Gates()}, {"STATES", cell.States()},
	}
}

// newTimeLoop makes a module like base for each cell. The headers hold the weights and multiply by them.
func newTimeLoop(base Module, rows int, headers ...string) timeLoop {
	loop := timeLoop{rows: rows, modules: map[model.Cell]*Module{}}
	for _, cell := range model.Cells() {
		m := base
		m.Name = fmt.Sprintf("persistent_%s_%s_%d", base.Name, cell, rows)
		m.files = slices.Concat(layerFiles, []string{"chunk.h"}, headers, []string{"persistent.cl"})
		m.defines = append(cellDefines(cell), define{"ROWS", rows})
		loop.modules[cell] = &m
	}
	return loop
}

// softmaxLanes is how many threads of a group share one position's softmax.
func softmaxLanes(group int) int { return min(group, 16) }

// sumColumns is how many columns a group sums; see kernels/gradient.cl.
func sumColumns(group int) int { return 4 * min(group, 8) }

func pointwiseModule(name string, group int, precision string) *Module {
	return &Module{
		Name: "pointwise_" + name, Group: group, precision: precision,
		defines: []define{{"LANES", softmaxLanes(group)}, {"SUM_COLUMNS", sumColumns(group)}},
		files: []string{
			"batch.h", "matrix.h", "chunk.h", "fragment.h", "softmax.cl", "gradient.cl", "update.cl", "pack.cl",
		},
	}
}

// portable returns the kernels for any device that allows groups of the given size.
func portable(group, localBytes int, loopRows []int, matmul, stepwise, muon []tile) *Kernels {
	name := fmt.Sprint("group", group)
	fma := arithmetic{name: name, precision: engine.FP32, partThreads: 1, files: []string{"tile_fma.h"}}
	k := &Kernels{
		Name: name, Precision: engine.FP32, localBytes: localBytes,
		pointwise: pointwiseModule(name, group, engine.FP32),
		matmul:    fma.modules("matmul", matmulFiles, matmul),
		stepwise:  fma.stepwise(stepwise),
		muon:      fma.modules("muon", muonFiles, muon),
	}
	for _, rows := range loopRows {
		base := Module{Name: name, Group: group, precision: engine.FP32}
		k.persistent = append(k.persistent, newTimeLoop(base, rows, "chunk_streamed.h", "loop_fma.h"))
	}
	return k
}

// resident returns base with time loops that keep their weights on the multiprocessor: sharedDepth
// k-steps of each chunk in shared memory, and the rest in registers, of which a thread may have 255.
func resident(base Kernels, name string, capability, sharedDepth int, loopRows ...int) *Kernels {
	const group, staticBytesPerRow = 256, 10 << 10
	loop := Module{
		Name: name, Group: group, SharedBytes: (sharedDepth*maxChunks*4 + group) * wordBytes,
		Capability: capability, precision: anyPrecision,
	}
	base.Name, base.Specialized, base.persistent = "resident", true, nil
	for _, rows := range loopRows {
		base.persistent = append(base.persistent, newTimeLoop(loop, rows, "chunk_resident.h", "loop_fma.h"))
		base.localBytes = loop.SharedBytes + rows*staticBytesPerRow
	}
	return &base
}

// tensorCores returns base with its tiled matmuls, other than Muon's, on the tensor cores.
func tensorCores(base Kernels, precision string, capability int, pointwise *Module) *Kernels {
	mma := arithmetic{
		name:      fmt.Sprintf("%s_sm%d", precision, capability),
		precision: precision, capability: capability, partThreads: 32,
		files: []string{"staging_mma.h", "mma_instruction.h", "mma.h", "tile_mma.h"},
	}
	if capability == volta {
		mma.files = []string{"staging_mma.h", "mma_volta.h", "tile_mma.h"}
	}
	// Each tile stays within 64 KiB. Two of the square ones fit on any multiprocessor from sm_80 on.
	k := 64 / operandBytes(precision)
	base.Name, base.Precision, base.pointwise = "mma-"+precision, precision, pointwise
	base.matmul = mma.modules("matmul", matmulFiles, []tile{{128, 128, k, 1, 64, 32, 2}, {64, 64, k, 1, 32, 32, 4}})
	base.stepwise = mma.stepwise([]tile{
		{64, 128, k, 1, 32, 32, 4}, {64, 64, k, 1, 32, 16, 4}, {64, 32, 2 * k, 2, 32, 16, 4},
		{32, 32, 2 * k, 4, 32, 32, 4}, {16, 16, 4 * k, 4, 16, 16, 4},
	})
	if operandBytes(precision) == 2 && capability > volta {
		const group = 2 * maxPersistentHidden
		module := Module{
			Name: mma.name, Group: group, SharedBytes: group * wordBytes, Capability: capability, precision: precision,
		}
		loop := newTimeLoop(module, 2, "fragment.h", "mma_instruction.h", "loop_mma.h")
		loop.tensorCores = true
		base.persistent = append(slices.Clip(base.persistent), loop)
	}
	return &base
}

// The compute capabilities at which the kernels change.
const (
	volta  = 70
	turing = 75
	ampere = 80
)

// portableKernels is in order of preference.
var portableKernels = []*Kernels{
	portable(256, 27<<10, []int{1, 2},
		[]tile{{128, 64, 8, 1, 8, 8, 2}, {64, 64, 16, 1, 8, 4, 2}},
		[]tile{{64, 64, 16, 1, 8, 4, 2}, {64, 32, 32, 2, 4, 4, 2}, {32, 32, 32, 4, 4, 4, 2}, {16, 16, 64, 16, 4, 4, 2}},
		[]tile{{64, 64, 16, 1, 8, 4, 2}, {32, 32, 32, 4, 4, 4, 2}}),
	portable(64, 14<<10, []int{1}, []tile{{64, 32, 16, 1, 8, 4, 2}},
		[]tile{{16, 16, 32, 4, 4, 4, 2}}, []tile{{32, 32, 16, 1, 4, 4, 2}}),
	portable(1, 2<<10, nil, []tile{{8, 4, 8, 1, 8, 4, 2}},
		[]tile{{4, 4, 8, 1, 4, 4, 2}}, []tile{{4, 4, 8, 1, 4, 4, 2}}),
}

// generation is CUDA's cards up to a compute capability, and their sets in order of preference.
type generation struct {
	below int
	sets  []*Kernels
}

var generations = func() []generation {
	fp32 := portableKernels[0]
	large := resident(*fp32, "resident", volta, 9, 1, 2)
	small := resident(*fp32, "resident64k", turing, 6, 1) // sm_75 has only 64 KiB of shared memory
	pointwise := func(precision string) *Module { return pointwiseModule(precision, fp32.pointwise.Group, precision) }
	fp16 := pointwise(engine.FP16)
	return []generation{
		{volta, []*Kernels{fp32}},
		{turing, []*Kernels{tensorCores(*large, engine.FP16, volta, fp16), large, fp32}},
		{ampere, []*Kernels{tensorCores(*small, engine.FP16, turing, fp16), small, fp32}},
		{math.MaxInt, []*Kernels{
			tensorCores(*large, engine.BF16, ampere, pointwise(engine.BF16)),
			tensorCores(*large, engine.TF32, ampere, pointwise(engine.TF32)), large, fp32,
		}},
	}
}()

// Modules lists all that any variant of k may run.
func (k *Kernels) Modules() []*Module {
	modules := []*Module{k.pointwise}
	tiles := slices.Concat(k.matmul, k.muon)
	for _, cell := range model.Cells() {
		for _, loop := range k.persistent {
			modules = append(modules, loop.modules[cell])
		}
		tiles = append(tiles, k.stepwise[cell]...)
	}
	for _, t := range tiles {
		modules = append(modules, t.Module)
	}
	return modules
}

// Serial reports whether the set has one thread in a group. That suits only a processor.
func (k *Kernels) Serial() bool { return k.pointwise.Group == 1 }

// Kernels lists the sets that lie within a device's limits, the fastest first.
func (info Info) Kernels() []*Kernels {
	sets := portableKernels
	if info.Capability > 0 {
		i := slices.IndexFunc(generations, func(g generation) bool { return info.Capability < g.below })
		sets = generations[i].sets
	}
	return slices.DeleteFunc(slices.Clone(sets), func(set *Kernels) bool {
		tooWide := func(m *Module) bool { return m.Group > info.MaxGroup }
		return set.localBytes > info.LocalBytes || slices.ContainsFunc(set.Modules(), tooWide)
	})
}

// CUDAModules lists every module that a CUDA device may be asked to run.
func CUDAModules() []*Module {
	var all []*Module
	for _, g := range generations {
		for _, set := range g.sets {
			for _, m := range set.Modules() {
				if !slices.Contains(all, m) {
					all = append(all, m)
				}
			}
		}
	}
	return all
}
