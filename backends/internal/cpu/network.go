package cpu

import (
	"github.com/charrnn/charrnn/backends/internal/cpu/kernel"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// A position is one time step of one row of the batch, numbered time*Rows + row.
// Buffers that hold a vector for each position have the positions as their rows.

// weight is a weight matrix, in the forms that the matmuls read.
type weight struct {
	tensor   model.Tensor // [gates*units, Hidden]
	forward  packed       // transposed: Hidden deep, gates*padded wide
	backward packed       // gates*padded deep, Hidden wide
	operands []matrix     // what each gate's rows multiply
}

// dense is what a recurrent layer and the decoder share: a row of a table plus matmuls.
type dense struct {
	gates, units int
	padded       int // units, rounded up to whole vector blocks
	weights      []*weight
	biases       []model.Tensor
	embedding    *model.Tensor // [gates*units, Vocab]: the first layer's input weights
	// table is the sum of the biases. With an embedding it has a row for each symbol, which
	// includes the symbol's column of the embedding. Without, its stride is 0.
	table, tableGrad matrix
	tableRows        int
	// values is [positions, gates*padded]: first activations, then dGates, the pre-activations' gradients.
	values matrix
}

// layer is a recurrent layer.
type layer struct {
	dense
	input, recurrent *weight // the first layer has no input
	h, c             matrix  // the state before each position, and after the last time step
	aux              matrix
	// output is h after each position, with dropout. It is part of h where nothing can make
	// the two differ.
	output matrix
	copied bool // whether output is a buffer of its own
	// What a time step of each pass touches that the one before it did not.
	forwardBuffers, backwardBuffers []matrix
}

// network is where everything lies in the engine's memory.
type network struct {
	params, grads, moments int // each has the canonical layout, padded to whole vector blocks
	momenta                int // the second half of moments, if it has one
	paramVecBlocks         int
	stages                 []model.Stage
	layers                 []*layer
	decoder                dense
	dOut                   matrix // the gradient of the output of the layer that is going backward
	zeros                  matrix
}

// planner lays out a network.
type planner struct {
	*arena
	engine.Spec
	packing int // the packing factor: values in each float of an operand, 2 in bf16
}

// weights makes room for whole vector blocks of depth, which is how bf16 pairs are written.
func (p planner) weights(depth, columns, group int) packed {
	return p.packed(vecBlocks(depth)*lanes/p.packing, columns, group)
}

func (p planner) positions() int { return p.Steps * p.Rows }

func (p planner) network() network {
	layout, hidden := p.Model.Layout(), p.Model.Hidden
	n := network{
		params:         p.floats(layout.Size),
		paramVecBlocks: vecBlocks(layout.Size),
		stages:         p.Model.Cell.Stages(),
		zeros:          matrix{at: p.floats(max(p.Model.Cell.Gates()*vecBlocks(hidden)*lanes, gradientSide))},
	}
	var below *layer
	for _, tensors := range layout.Layers {
		below = p.layer(tensors, below, n.stages)
		n.layers = append(n.layers, below)
	}
	n.decoder = p.dense(1, p.Model.Vocab, nil, layout.DecoderBias)
	p.addWeight(&n.decoder, layout.DecoderWeight, below.output, 1)
	if p.Training {
		n.grads, n.moments = p.floats(layout.Size), p.floats(p.Size(engine.Moments))
		n.momenta = n.moments + layout.Size
		n.dOut = p.matrix(p.positions(), hidden)
	}
	for _, l := range n.layers {
		l.forwardBuffers = []matrix{l.values, l.aux, l.h.from(p.Rows, 0), l.c.from(p.Rows, 0)}
		l.backwardBuffers = []matrix{l.values, l.aux, n.dOut, l.c}
		if l.input != nil {
			l.forwardBuffers = append(l.forwardBuffers, l.input.operands[0])
		}
		if l.copied {
			l.forwardBuffers = append(l.forwardBuffers, l.output)
		}
		if len(n.stages) > 1 { // a GRU's backward pass reads h, and it has no c
			l.backwardBuffers[3] = l.h
		}
	}
	below.forwardBuffers = append(below.forwardBuffers, n.decoder.values, n.dOut)
	return n
}

func (p planner) layer(tensors model.Layer, below *layer, stages []model.Stage) *layer {
	cell, hidden := p.Model.Cell, p.Model.Hidden
	l := &layer{h: p.matrix(p.positions()+p.Rows, hidden), copied: p.Dropout > 0 || p.Resets}
	if cell.States() > 1 {
		l.c = p.matrix(p.positions()+p.Rows, hidden)
	}
	l.aux = p.matrix(p.positions(), hidden)
	l.output = l.h.from(p.Rows, 0)
	if l.copied {
		l.output = p.matrix(p.positions(), hidden)
	}
	group := 1
	if p.isBatch1() { // a cache delivers one stream faster than four
		group = kernel.MaxVecBlocks
	}
	if below == nil {
		l.dense = p.dense(cell.Gates(), hidden, &tensors.WeightIH, tensors.BiasIH, tensors.BiasHH)
	} else {
		l.dense = p.dense(cell.Gates(), hidden, nil, tensors.BiasIH, tensors.BiasHH)
		l.input = p.addWeight(&l.dense, tensors.WeightIH, below.output, group)
	}
	l.recurrent = p.addWeight(&l.dense, tensors.WeightHH, l.h, group)
	for gate := stages[0].Gates; gate < l.gates; gate++ {
		l.recurrent.operands[gate] = l.aux
	}
	return l
}

func (p planner) dense(gates, units int, embedding *model.Tensor, biases ...model.Tensor) dense {
	d := dense{
		gates: gates, units: units, padded: vecBlocks(units) * lanes,
		biases: biases, embedding: embedding, tableRows: 1,
	}
	table := func() matrix { return matrix{at: p.floats(d.width())} }
	if embedding != nil {
		d.tableRows = p.Model.Vocab
		table = func() matrix { return p.matrix(d.tableRows, d.width()) }
	}
	d.table, d.values = table(), p.matrix(p.positions(), d.width())
	if p.Training {
		d.tableGrad = table()
	}
	return d
}

func (p planner) addWeight(d *dense, tensor model.Tensor, operand matrix, group int) *weight {
	w := &weight{tensor: tensor, forward: p.weights(p.Model.Hidden, d.width(), group)}
	if p.Training {
		w.backward = p.weights(d.width(), p.Model.Hidden, 1)
	}
	for range d.gates {
		w.operands = append(w.operands, operand)
	}
	d.weights = append(d.weights, w)
	return w
}

func (d *dense) width() int { return d.gates * d.padded }

// block is some units of one gate of a dense. It starts at a whole vector block.
type block struct {
	*dense
	gate  int
	units span
}

// column is where the block starts in values, and row is where it starts in the tensors.
func (b block) column() int { return b.gate*b.padded + b.units.first }
func (b block) row() int    { return b.gate*b.dense.units + b.units.first }

// split cuts b into blocks of as many whole vector blocks as size units hold.
func (b block) split(size int) []block {
	var parts []block
	for _, s := range (span{b.units.first / lanes, vecBlocks(b.units.end)}).split(size / lanes) {
		parts = append(parts, block{b.dense, b.gate, span{s.first * lanes, min(s.end*lanes, b.units.end)}})
	}
	return parts
}

// blocks is split for all of d's gates.
func (d *dense) blocks(size int) []block {
	var all []block
	for gate := range d.gates {
		all = append(all, block{d, gate, span{0, d.units}}.split(size)...)
	}
	return all
}

// denses lists the layers' and then the decoder.
func (n *network) denses() []*dense {
	var all []*dense
	for _, l := range n.layers {
		all = append(all, &l.dense)
	}
	return append(all, &n.decoder)
}
