package gpu

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/charrnn/charrnn/model"
)

// tile is the shape of a group's part of a matmul; see kernels/tile.h.
type tile struct {
	m, n, k      int
	slices       int // teams that share the k-steps
	partM, partN int // the sums of one thread or, on tensor cores, of one warp
	stages       int // The pipeline has so many if copies are asynchronous, and otherwise two.
}

func (t tile) String() string { return fmt.Sprintf("%dx%d", t.m, t.n) }

// grid is the groups that cover some results of rows x columns with tiles.
func (t tile) grid(rows, columns, results int) [3]int {
	return [3]int{ceilDiv(rows, t.m), ceilDiv(columns, t.n), results}
}

func (t tile) groups(rows, columns, results int) int {
	grid := t.grid(rows, columns, results)
	return grid[0] * grid[1] * grid[2]
}

// stepCost estimates a launch's time, in no unit. It is that of the busiest compute unit, whose groups each fetch
// their lines and multiply them, at so many multiply-adds for the price of one operand.
func (t tile) stepCost(groups, units, addsPerOperand int) int {
	return ceilDiv(groups, units) * ((t.m+t.n)*addsPerOperand + t.m*t.n)
}

// lowerTiles counts the square tiles on and below the diagonal of a square.
func (t tile) lowerTiles(size int) int {
	side := ceilDiv(size, t.m)
	return side * (side + 1) / 2
}

// staticSharedBytes is the most shared memory that CUDA lets a kernel declare.
const staticSharedBytes = 48 << 10

// sharedBytes is the larger of what the stages take, as kernels/staging_mma.h pads them, and what the slices' sums do.
func (t tile) sharedBytes(precision string) int {
	bytes := operandBytes(precision)
	staged := func(lines int) int { return max(lines*(t.k+16/bytes), t.k*(lines+8)) }
	return max(t.stages*(staged(t.m)+staged(t.n))*bytes, t.slices*t.m*t.n*wordBytes)
}

// tiled is a module of matmuls.
type tiled struct {
	*Module
	tile
}

// arithmetic is a way of multiplying tiles.
type arithmetic struct {
	name, precision string
	capability      int
	partThreads     int // So many threads share a tile's part.
	files           []string
}

// modules makes a module of some kernels for each tile.
func (a arithmetic) modules(job string, kernels []string, tiles []tile) []tiled {
	var modules []tiled
	for _, t := range tiles {
		pipeline := "pipeline_async.h"
		if a.capability < ampere {
			pipeline, t.stages = "pipeline_registers.h", 2
		}
		m := &Module{
			Name:       fmt.Sprintf("%s_%s_%s", job, a.name, t),
			Group:      t.m / t.partM * t.n / t.partN * t.slices * a.partThreads,
			Capability: a.capability, precision: a.precision,
			files: slices.Concat([]string{"tile.h"}, a.files, []string{pipeline}, kernels),
			defines: []define{
				{"TILE_M", t.m}, {"TILE_N", t.n}, {"TILE_K", t.k}, {"TILE_N_SHIFT", bits.TrailingZeros(uint(t.n))},
				{"SLICES", t.slices}, {"PART_M", t.partM}, {"PART_N", t.partN}, {"STAGES", t.stages},
			},
		}
		if bytes := t.sharedBytes(a.precision); a.capability > 0 && bytes > staticSharedBytes {
			m.SharedBytes = bytes
		}
		if a.capability == 0 || a.capability >= ampere { // older tensor cores need more registers than that leaves
			m.minGroups = 2
		}
		modules = append(modules, tiled{m, t})
	}
	return modules
}

// stepwise makes the kernels of a single time step, for each cell and tile.
func (a arithmetic) stepwise(tiles []tile) map[model.Cell][]tiled {
	byCell := map[model.Cell][]tiled{}
	for _, cell := range model.Cells() {
		byCell[cell] = a.modules("stepwise_"+string(cell), stepwiseFiles, tiles)
		for _, m := range byCell[cell] {
			m.defines = append(m.defines, cellDefines(cell)...)
		}
	}
	return byCell
}
