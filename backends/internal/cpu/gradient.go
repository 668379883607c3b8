package cpu

import (
	"slices"

	"github.com/charrnn/charrnn/backends/internal/cpu/kernel"
)

// A task sums the same block of each of a dense's weights over all positions, a run of
// gradientDepth at a time, so that a panel of the operand stays in the first-level cache.
const gradientDepth = 128

// gradientSide is the maximum number of rows and columns in a block. A smaller one reads its operands more often.
const gradientSide = 256

type gradientTask struct {
	block
	layer     int    // the decoder counts as the one after the last
	tiles     []span // These divide the block's units, counted from its first.
	vecBlocks span   // The task covers these columns of the weights.
	panels    []span // These divide vecBlocks, counted from the first.
}

// divideGradients takes the largest blocks that keep the threads busy, since smaller ones cost more memory traffic.
func (e *Engine) divideGradients(threads int) (tasks []gradientTask) {
	for rows := gradientSide; rows >= lanes && len(tasks) < 4*threads; rows /= 2 {
		tasks = e.gradientBlocks(rows, threads)
	}
	return tasks
}

// gradientBlocks is in the order of the backward pass.
func (e *Engine) gradientBlocks(rows, threads int) []gradientTask {
	var tasks []gradientTask
	for layer, d := range slices.Backward(e.denses()) {
		blocks := d.blocks(rows)
		if layer == 0 && threads > 1 { // Small tasks at the end let the threads finish together.
			last := len(blocks) - 1
			blocks = append(blocks[:last], blocks[last].split(max(rows/4, lanes))...)
		}
		for _, b := range blocks {
			tiles := span{0, b.units.len()}.split(kernel.MaxRows)
			for _, part := range (span{0, vecBlocks(e.spec.Model.Hidden)}).split(gradientSide / lanes) {
				panels := span{0, part.len()}.split(kernel.MaxVecBlocks)
				tasks = append(tasks, gradientTask{b, layer, tiles, part, panels})
			}
		}
	}
	return tasks
}

// weightGradient sets a block of each of a dense's weight gradients to dGatesᵀ x, over all positions.
func (w *worker) weightGradient(task *gradientTask) {
	// One task of each block also sums its biases and embedding, whose operands it has in cache anyway.
	withTable := task.vecBlocks.first == 0
	if withTable {
		w.clearTableGrad(task.block)
	}
	for first := 0; first < len(w.batch.Inputs); first += gradientDepth {
		positions := span{first, min(first+gradientDepth, len(w.batch.Inputs))}
		w.sumOuterProducts(task, positions)
		if withTable {
			w.sumTable(task.block, positions)
		}
	}
	hidden := w.spec.Model.Hidden
	columns := span{task.vecBlocks.first * lanes, min(task.vecBlocks.end*lanes, hidden)}
	for i, weight := range task.weights {
		grads := matrix{w.grads + weight.tensor.Offset, hidden}.from(task.row(), columns.first)
		for row := range task.units.len() {
			copy(w.row(grads, row, columns.len()), w.row(w.sums[i], row, columns.len()))
		}
	}
	if withTable {
		w.storeTable(task.block)
	}
}

// sumOuterProducts adds the outer products of some positions to sums. Meanwhile each tile
// prefetches a vector block of the operands of the positions that follow.
func (w *worker) sumOuterProducts(task *gradientTask, positions span) {
	dGates := task.values.from(positions.first, task.column())
	w.prefetcher.clear()
	w.prefetcher.addColumns(dGates.from(gradientDepth, 0), vecBlocks(task.units.len()), w.packing)
	a := w.operand(0, dGates, positions.len(), task.units.len())

	p, t := &w.matmul, &w.matmul.Segments[0]
	p.OutRow, p.OutVecBlock, p.Segments[1].Depth = w.sums[0].stride, lanes, 0
	for i, weight := range task.weights {
		inputs := weight.operands[task.gate].from(positions.first, task.vecBlocks.first*lanes)
		w.prefetcher.addColumns(inputs.from(gradientDepth, 0), task.vecBlocks.len(), w.packing)
		b, start := w.operand(1, inputs, positions.len(), task.vecBlocks.len()*lanes), w.sums[i]
		if positions.first == 0 {
			start = w.zeros
		}
		*t = kernel.Segment{
			ARow: 1, AStep: a.stride, BVecBlock: lanes, BStep: b.stride, Depth: ceilDiv(positions.len(), w.packing),
		}
		for _, panel := range task.panels {
			p.VecBlocks, t.B = panel.len(), b.index(0, panel.first*lanes)
			for _, tile := range task.tiles {
				w.setTile(w.sums[i], start, tile, panel.first*lanes)
				t.A = a.index(0, tile.first)
				w.prefetcher.aim(p)
				w.matmulKernel(w.mem, p)
			}
		}
	}
}

// operand returns m as one side of a matmul that sums over its rows.
func (w *worker) operand(side int, m matrix, rows, columns int) matrix {
	if w.packing == 1 {
		return m
	}
	w.pair(w.paired[side], lanes, m, rows, columns)
	return w.paired[side]
}
