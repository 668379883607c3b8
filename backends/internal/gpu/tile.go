package gpu

import (
	"fmt"
	"math/bits"
	"slices"
)

// tile is the shape of a group's part of a matmul; see kernels/tile.h.
type tile struct {
	m, n, k      int
	slices       int // teams that share the k-steps
	partM, partN int // the sums of one thread or, on tensor cores, of one warp
	stages       int // of the pipeline, where copies are asynchronous; else it has two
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

// lowerTiles counts the square tiles on and below the diagonal of a square.
func (t tile) lowerTiles(size int) int {
	side := ceilDiv(size, t.m)
	return side * (side + 1) / 2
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
	partThreads     int // that share a tile's part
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
			Name:  fmt.Sprintf("%s_%s_%s", job, a.name, t),
			Group: t.m / t.partM * t.n / t.partN * t.slices * a.partThreads, Capability: a.capability, precision: a.precision,
			files: slices.Concat([]string{"tile.h"}, a.files, []string{pipeline}, kernels),
			defines: []define{
				{"TILE_M", t.m}, {"TILE_N", t.n}, {"TILE_K", t.k}, {"TILE_N_SHIFT", bits.TrailingZeros(uint(t.n))},
				{"SLICES", t.slices}, {"PART_M", t.partM}, {"PART_N", t.partN}, {"STAGES", t.stages},
			},
		}
		if a.capability == 0 || a.capability >= ampere { // older tensor cores need more registers than that leaves
			m.minGroups = 2
		}
		modules = append(modules, tiled{m, t})
	}
	return modules
}
