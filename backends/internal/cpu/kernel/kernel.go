// Package kernel holds the CPU engine's inner loops: plain Go that runs anywhere, and generated
// assembly that equals it but for rounding.
//
// Every kernel works on one block of memory, mem, and its arguments are offsets and strides in
// floats. The assembly checks no bounds. Columns come in strips of Lanes floats on every
// instruction set, so the engine's layouts and schedule are the same for all of them.
package kernel

import "github.com/charrnn/charrnn/backends/internal/engine"

//go:generate go run -C ../../../../tools ./asmgen ../backends/internal/cpu/kernel

// The shape of the largest tile of a Product.
const (
	Lanes     = 16
	MaxRows   = 6
	MaxStrips = 4
)

// Unroll is the number of terms for which a Product prefetches one line of Term.BAhead.
const Unroll = 4

// Set is the kernels for one instruction set.
type Set struct {
	Name      string
	Precision string // engine.BF16 if a model's products should use ProductPairs

	Product           func(mem []float32, p *Product)
	Forward, Backward [engine.Epilogues]func(mem []float32, c *Cell)
	Softmax           func(mem []float32, s *Softmax)
	Dropout           func(mem []float32, d *Dropout)
	Scatter           func(mem []float32, s *Scatter)
	RMSprop           func(mem []float32, r *RMSprop)
	AdamW             func(mem []float32, a *AdamW)
	Momentum          func(mem []float32, m *Momentum)
	Combine           func(mem []float32, c *Combine)

	// ProductPairs is Product with two bf16 terms in each float of a and b, the first in the low
	// half. Narrow and Pair make such floats.
	ProductPairs func(mem []float32, p *Product)
	Narrow, Pair func(mem []float32, c *Convert)
}

// Sets lists the sets that this processor can run, the fastest first.
func Sets() []*Set { return append(assemblySets(), &generic) }

// Term is a matrix product: the sum over k < Depth of a(row, k) b(k, strip, lane), where
//
//	a(row, k)         = mem[A + row*ARow + k*AStep]
//	b(k, strip, lane) = mem[B + strip*BStrip + k*BStep + lane]
type Term struct {
	A, ARow, AStep   int
	B, BStrip, BStep int
	Depth            int
	// For each strip, a kernel may prefetch Depth/Unroll cache lines that start BAhead floats after it.
	BAhead int
}

// Product computes one register tile, adding in the order of k:
//
//	mem[Out + row*OutRow + strip*OutStrip + lane] = mem[Start[row] + strip*OutStrip + lane] + Terms
//
// Start may point at biases, at rows of an embedding, at zeros, or at Out itself.
type Product struct {
	Rows, Strips          int
	Start                 [MaxRows]int
	Out, OutRow, OutStrip int
	Terms                 [2]Term // the first has Depth > 0
	// Each k also prefetches one cache line, from Ahead onward. These may lie outside mem.
	Ahead, AheadStep int
}

// Cell is the block of Rows x Strips on which an epilogue runs.
//
// Forward, a stage's gates go in as products and come out as activations. Backward, they go in as
// activations and come out as the gradients of the products.
type Cell struct {
	Rows, Strips int

	Gates, GatesRow, GateStride int // gate g of a row is at Gates + row*GatesRow + g*GateStride

	Row          int // the stride of all the fields below
	H, C         int // the state before this step
	NextH, NextC int // the state after it
	Aux          int // see engine.Epilogue

	Above   int // the gradient of NextH from the layer above
	Sum     int // the gradient through the product of the stage that ran after this one
	Pending int // the gradient that bypasses the products: an LSTM's of c, a GRU's of h
}

// Softmax writes Scale times the softmax of the strips at Src to Dst, which may be Src.
// It reports the largest input in Max, and the sum of exp(input - Max) in Sum.
type Softmax struct {
	Src, Dst, Strips int
	Scale, Max, Sum  float32
}

// Dropout writes the strips at Src, masked, to Dst, which may be Src.
type Dropout struct {
	Src, Dst, Strips int
	Key              uint32 // from engine.RowKey
	Threshold        uint32 // from engine.Mask
	Scale            float32
}

// Scatter adds the strips at Src + i*SrcRow to those at Dst + Index[i]*DstRow, for each i in turn.
// Index is not empty. With a DstRow of 0, it sums columns.
type Scatter struct {
	Src, SrcRow, Dst, DstRow, Strips int
	Index                            []int32
}

// Convert rounds Rows x Strips to bf16. The strip at Src + row*SrcRow + strip*Lanes goes to
// Dst + row*DstRow + strip*DstStrip. Narrow pairs neighbours, which leaves half a strip. Pair
// gives each float the one that lies Partner floats after it.
type Convert struct {
	Rows, Strips          int
	Src, SrcRow, Partner  int
	Dst, DstRow, DstStrip int
}
