package kernel

import (
	"math"

	"github.com/charrnn/charrnn/backends/internal/engine"
)

// The optimizers' kernels, with their plain Go twins. Scale is the Optimizer's NormScale.
//
// A tensor need not be whole vector blocks. So those that take one tensor have a method Finish, which
// does the elements from the end of the vector blocks up to count.

func clipped(g, scale, limit float32) float32 { return min(max(scale*g, -limit), limit) }

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }

// RMSprop applies engine.RMSprop to vector blocks of parameters.
type RMSprop struct {
	Params, Grads, Moments, VecBlocks int
	LearningRate, Decay, Clip, Scale  float32
}

func rmsprop(mem []float32, r *RMSprop) {
	for i := range r.VecBlocks * Lanes {
		g := clipped(mem[r.Grads+i], r.Scale, r.Clip)
		m := r.Decay*mem[r.Moments+i] + (1-r.Decay)*g*g
		mem[r.Moments+i] = m
		mem[r.Params+i] -= r.LearningRate * g / (sqrt(m) + engine.Epsilon)
	}
}

// AdamW applies engine.AdamW. LearningRate includes the momentum's correction.
type AdamW struct {
	Params, Grads, Squares, Momenta, VecBlocks               int
	LearningRate, Keep, Decay, SquareCorrection, Clip, Scale float32
}

func adamW(mem []float32, a *AdamW) { a.elements(mem, 0, a.VecBlocks*Lanes) }

// Finish does the elements that follow the vector blocks.
func (a *AdamW) Finish(mem []float32, count int) { a.elements(mem, a.VecBlocks*Lanes, count) }

func (a *AdamW) elements(mem []float32, first, end int) {
	for i := first; i < end; i++ {
		g := clipped(mem[a.Grads+i], a.Scale, a.Clip)
		v := a.Decay*mem[a.Squares+i] + (1-a.Decay)*g*g
		m := engine.Momentum*mem[a.Momenta+i] + (1-engine.Momentum)*g
		mem[a.Squares+i], mem[a.Momenta+i] = v, m
		mem[a.Params+i] = a.Keep*mem[a.Params+i] - a.LearningRate*m/(sqrt(a.SquareCorrection*v)+engine.Epsilon)
	}
}

// Momentum advances Muon's momenta, and writes its X, not yet normalized, to Dst.
type Momentum struct {
	Grads, Momenta, Dst, VecBlocks int
	Clip, Scale                    float32
}

func momentum(mem []float32, m *Momentum) { m.elements(mem, 0, m.VecBlocks*Lanes) }

// Finish does the elements that follow the vector blocks.
func (m *Momentum) Finish(mem []float32, count int) { m.elements(mem, m.VecBlocks*Lanes, count) }

func (m *Momentum) elements(mem []float32, first, end int) {
	for i := first; i < end; i++ {
		g := clipped(mem[m.Grads+i], m.Scale, m.Clip)
		mem[m.Momenta+i] = engine.Momentum*mem[m.Momenta+i] + g
		mem[m.Dst+i] = g + engine.Momentum*mem[m.Momenta+i]
	}
}

// Combine sets Dst to DstScale Dst + SrcScale Src.
type Combine struct {
	Dst, Src, VecBlocks int
	DstScale, SrcScale  float32
}

func combine(mem []float32, c *Combine) { c.elements(mem, 0, c.VecBlocks*Lanes) }

// Finish does the elements that follow the vector blocks.
func (c *Combine) Finish(mem []float32, count int) { c.elements(mem, c.VecBlocks*Lanes, count) }

func (c *Combine) elements(mem []float32, first, end int) {
	for i := first; i < end; i++ {
		mem[c.Dst+i] = c.DstScale*mem[c.Dst+i] + c.SrcScale*mem[c.Src+i]
	}
}
