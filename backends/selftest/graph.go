package selftest

import (
	"cmp"
	"slices"
	"strconv"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

type node = *gorgonia.Node

// graph writes a referenceInput's forward equations, and nothing else, as gorgonia nodes.
//
// Every node but the objective is a matrix; those that depend on the batch have a column for
// each of its rows. Broadcasts and sums are matmuls with ones, and each gate has its own view of
// the parameters, because gorgonia's broadcasting and slicing lose dimensions of size 1.
type graph struct {
	referenceInput
	expr   *gorgonia.ExprGraph
	inputs int            // how many have been named
	leaves gorgonia.Nodes // end to end, they are params
	ones   node           // [1, Rows]
}

// layer holds a node for each gate of each of a layer's tensors.
type layer struct {
	weightIH, weightHH, biasIH, biasHH gorgonia.Nodes
}

func newGraph(q referenceInput) *graph {
	g := &graph{referenceInput: q, expr: gorgonia.NewGraph()}
	g.ones = g.batchMatrix(1, func(_, _ int) float64 { return 1 })
	return g
}

// forward returns what training minimizes, each time step's log-probabilities as [Vocab, Rows],
// and the final states as [Hidden, Rows], in the order that a row carries them.
func (g *graph) forward() (objective node, logProbs, states gorgonia.Nodes) {
	config, rows := g.spec.Model, g.spec.Rows
	layout, gates, perLayer := config.Layout(), config.Cell.Gates(), config.Cell.States()
	var layers []layer
	for _, l := range layout.Layers {
		layers = append(layers, layer{
			g.views(l.WeightIH, gates), g.views(l.WeightHH, gates), g.views(l.BiasIH, gates), g.views(l.BiasHH, gates),
		})
	}
	decoderWeight, decoderBias := g.views(layout.DecoderWeight, 1)[0], g.views(layout.DecoderBias, 1)[0]
	sumOverVocab := g.matrix(config.Vocab, config.Vocab, slices.Repeat([]float64{1}, config.Vocab*config.Vocab))
	for s := range config.Layers * perLayer {
		states = append(states, g.batchMatrix(config.Hidden, func(unit, row int) float64 {
			return g.hiddenState[row*config.StateSize()+s*config.Hidden+unit]
		}))
	}

	var terms gorgonia.Nodes
	for time := range len(g.batch.Inputs) / rows {
		g.reset(states, time)
		x := g.oneHot(g.batch.Inputs[time*rows:], 1)
		for l, weights := range layers {
			state := states[l*perLayer:][:perLayer]
			g.cell(weights, x, state)
			x = g.dropout(state[0], l, time)
		}
		// A float64 holds exp(709), so the logits need no shift.
		logits := g.affine(decoderWeight, x, decoderBias)
		logProb := sub(logits, must(gorgonia.Log(matmul(sumOverVocab, must(gorgonia.Exp(logits))))))
		logProbs = append(logProbs, logProb)
		weight := -1 / float64(cmp.Or(g.spec.TotalRows, rows))
		terms = append(terms, times(logProb, g.oneHot(g.batch.Targets[time*rows:], weight)))
	}
	return must(gorgonia.Sum(add(terms...))), logProbs, states
}

// cell advances one layer's state, which is h or h and c, by one time step.
func (g *graph) cell(l layer, x node, state gorgonia.Nodes) {
	gate := func(i int, h node) node {
		return add(g.affine(l.weightIH[i], x, l.biasIH[i]), g.affine(l.weightHH[i], h, l.biasHH[i]))
	}
	h := state[0]
	switch g.spec.Model.Cell {
	case model.LSTM:
		input, forget, candidate, output := sigmoid(gate(0,
			h)), sigmoid(gate(1, h)), tanh(gate(2, h)), sigmoid(gate(3, h))
		state[1] = add(times(forget, state[1]), times(input, candidate))
		state[0] = times(output, tanh(state[1]))
	case model.GRU:
		z, r := sigmoid(gate(0, h)), sigmoid(gate(1, h))
		candidate := tanh(gate(2, times(r, h)))
		state[0] = add(times(z, candidate), sub(h, times(z, h)))
	case model.RNN:
		state[0] = tanh(gate(0, h))
	default:
		panic("the oracle has no equations for the cell " + g.spec.Model.Cell)
	}
}

func (g *graph) affine(weight, x, bias node) node {
	return add(matmul(weight, x), matmul(bias, g.ones))
}

func (g *graph) reset(states gorgonia.Nodes, time int) {
	if g.batch.Resets == nil {
		return
	}
	keep := g.batchMatrix(g.spec.Model.Hidden, func(_, row int) float64 {
		if g.batch.Resets[time*g.spec.Rows+row] {
			return 0
		}
		return 1
	})
	for s, state := range states {
		states[s] = times(state, keep)
	}
}

func (g *graph) dropout(h node, layer, time int) node {
	if !g.training || g.spec.Dropout == 0 {
		return h
	}
	mask, stepKey := engine.NewMask(g.spec.Dropout), engine.StepKey(g.spec.Seed, g.step)
	return times(h, g.batchMatrix(g.spec.Model.Hidden, func(unit, row int) float64 {
		return float64(mask.Factor(engine.RowKey(stepKey, layer, time, g.spec.FirstRow+row), unit))
	}))
}

// oneHot has value at each row's symbol. NoTarget gives a column of zeros.
func (g *graph) oneHot(symbols []int32, value float64) node {
	return g.batchMatrix(g.spec.Model.Vocab, func(symbol, row int) float64 {
		if int(symbols[row]) == symbol {
			return value
		}
		return 0
	})
}

// views cuts t into blocks of rows, each a view on the flat buffer. A bias is one column.
func (g *graph) views(t model.Tensor, blocks int) (views gorgonia.Nodes) {
	rows, columns := t.Shape[0]/blocks, t.Len()/t.Shape[0]
	for block := range slices.Chunk(g.params[t.Offset:][:t.Len()], rows*columns) {
		views = append(views, g.matrix(rows, columns, block))
	}
	g.leaves = append(g.leaves, views...)
	return views
}

// batchMatrix is an input of [height, Rows].
func (g *graph) batchMatrix(height int, at func(i, row int) float64) node {
	values := make([]float64, height*g.spec.Rows)
	for i := range values {
		values[i] = at(i/g.spec.Rows, i%g.spec.Rows)
	}
	return g.matrix(height, g.spec.Rows, values)
}

func (g *graph) matrix(rows, columns int, values []float64) node {
	g.inputs++ // gorgonia merges inputs that have the same name
	view := tensor.New(tensor.WithShape(rows, columns), tensor.WithBacking(values))
	return gorgonia.NewMatrix(g.expr, tensor.Float64, gorgonia.WithName(strconv.Itoa(g.inputs)),
		gorgonia.WithShape(rows, columns), gorgonia.WithValue(view))
}

// must panics only if the shapes written above disagree.
func must(n node, err error) node { return gorgonia.Must(n, err) }

func add(terms ...node) node { return must(gorgonia.ReduceAdd(terms)) }
func sub(a, b node) node     { return must(gorgonia.Sub(a, b)) }
func times(a, b node) node   { return must(gorgonia.HadamardProd(a, b)) }
func matmul(a, b node) node  { return must(gorgonia.Mul(a, b)) }
func sigmoid(a node) node    { return must(gorgonia.Sigmoid(a)) }
func tanh(a node) node       { return must(gorgonia.Tanh(a)) }
