package kernel

import (
	"math"

	"github.com/charrnn/charrnn/model"
)

// Every set starts from these, so a cell runs on any processor before it has assembly.
var (
	forwardEpilogues = [model.Epilogues]func([]float32, *Cell){
		model.LSTMStep:     lstmForward,
		model.GRUGates:     gruGatesForward,
		model.GRUCandidate: gruCandidateForward,
		model.RNNStep:      rnnForward,
	}
	backwardEpilogues = [model.Epilogues]func([]float32, *Cell){
		model.LSTMStep:     lstmBackward,
		model.GRUGates:     gruGatesBackward,
		model.GRUCandidate: gruCandidateBackward,
		model.RNNStep:      rnnBackward,
	}
)

func exp(x float32) float32     { return float32(math.Exp(float64(x))) }
func tanh(x float32) float32    { return float32(math.Tanh(float64(x))) }
func sigmoid(x float32) float32 { return 1 / (1 + exp(-x)) }

// units yields, for each unit of the block, where its first gate is, and its offset from H, C and so on.
func (c *Cell) units(yield func(gate, at int) bool) {
	for row := range c.Rows {
		for unit := range c.VecBlocks * Lanes {
			if !yield(c.Gates+row*c.GatesRow+unit, row*c.Row+unit) {
				return
			}
		}
	}
}

func lstmForward(mem []float32, c *Cell) {
	for gate, at := range c.units {
		i, f, g, o := &mem[gate], &mem[gate+c.GateStride], &mem[gate+2*c.GateStride], &mem[gate+3*c.GateStride]
		*i, *f, *g, *o = sigmoid(*i), sigmoid(*f), tanh(*g), sigmoid(*o)
		mem[c.NextC+at] = *f*mem[c.C+at] + *i**g
		mem[c.Aux+at] = tanh(mem[c.NextC+at])
		mem[c.NextH+at] = *o * mem[c.Aux+at]
	}
}

func lstmBackward(mem []float32, c *Cell) {
	for gate, at := range c.units {
		i, f, g, o := mem[gate], mem[gate+c.GateStride], mem[gate+2*c.GateStride], mem[gate+3*c.GateStride]
		dh, tanhC := mem[c.DOut+at]+mem[c.DNext+at], mem[c.Aux+at]
		dc := mem[c.DCell+at] + dh*o*(1-tanhC*tanhC)
		mem[gate] = dc * g * i * (1 - i)
		mem[gate+c.GateStride] = dc * mem[c.C+at] * f * (1 - f)
		mem[gate+2*c.GateStride] = dc * i * (1 - g*g)
		mem[gate+3*c.GateStride] = dh * tanhC * o * (1 - o)
		mem[c.DCell+at] = dc * f
	}
}

func gruGatesForward(mem []float32, c *Cell) {
	for gate, at := range c.units {
		z, r := sigmoid(mem[gate]), sigmoid(mem[gate+c.GateStride])
		mem[gate], mem[gate+c.GateStride] = z, r
		mem[c.Aux+at] = r * mem[c.H+at]
	}
}

func gruCandidateForward(mem []float32, c *Cell) {
	for gate, at := range c.units {
		z, candidate, h := mem[gate], tanh(mem[gate+2*c.GateStride]), mem[c.H+at]
		mem[gate+2*c.GateStride] = candidate
		mem[c.NextH+at] = h + z*(candidate-h)
	}
}

// gruCandidateBackward also finishes z, which only h' depends on.
func gruCandidateBackward(mem []float32, c *Cell) {
	for gate, at := range c.units {
		z, candidate := mem[gate], mem[gate+2*c.GateStride]
		dh := mem[c.DOut+at] + mem[c.DNext+at] + mem[c.DCell+at]
		mem[gate] = dh * (candidate - mem[c.H+at]) * z * (1 - z)
		mem[gate+2*c.GateStride] = dh * z * (1 - candidate*candidate)
		mem[c.DCell+at] = dh * (1 - z)
	}
}

func gruGatesBackward(mem []float32, c *Cell) {
	for gate, at := range c.units {
		r, dAux := mem[gate+c.GateStride], mem[c.DNext+at]
		mem[gate+c.GateStride] = dAux * mem[c.H+at] * r * (1 - r)
		mem[c.DCell+at] += dAux * r
	}
}

func rnnForward(mem []float32, c *Cell) {
	for gate, at := range c.units {
		mem[gate] = tanh(mem[gate])
		mem[c.NextH+at] = mem[gate]
	}
}

func rnnBackward(mem []float32, c *Cell) {
	for gate, at := range c.units {
		h := mem[gate]
		mem[gate] = (mem[c.DOut+at] + mem[c.DNext+at]) * (1 - h*h)
	}
}
