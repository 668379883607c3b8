// Package kernel holds the CPU engine's inner loops: plain Go that runs anywhere, and generated
// assembly that equals it but for rounding.
//
// Every kernel works on one block of memory, mem, and its arguments are offsets and strides in
// floats. The assembly checks no bounds. Columns come in vector blocks of Lanes floats on every
// instruction set, so the engine's layouts and schedule are the same for all of them.
package kernel

import "github.com/charrnn/charrnn/model"

//go:generate go run -C ../../../../tools ./asmgen ../backends/internal/cpu/kernel

// The shape of the largest tile of a Matmul.
const (
	Lanes        = 16
	MaxRows      = 6
	MaxVecBlocks = 4
)

// Unroll is the number of k-steps for which a Matmul prefetches one line of Segment.BAhead.
const Unroll = 4

// Set is the kernels for one instruction set.
type Set struct {
	Name      string
	Precision string // engine.BF16 if a model's matmuls should use MatmulPairs

	Matmul            func(mem []float32, p *Matmul)
	Forward, Backward [model.Epilogues]func(mem []float32, c *Cell)
	Softmax           func(mem []float32, s *Softmax)
	Dropout           func(mem []float32, d *Dropout)
	Scatter           func(mem []float32, s *Scatter)
	RMSprop           func(mem []float32, r *RMSprop)
	AdamW             func(mem []float32, a *AdamW)
	Momentum          func(mem []float32, m *Momentum)
	Combine           func(mem []float32, c *Combine)

	// MatmulPairs is Matmul with two bf16 values in each float of a and b, the first in the low
	// half. Narrow and Pair make such floats.
	MatmulPairs  func(mem []float32, p *Matmul)
	Narrow, Pair func(mem []float32, c *Convert)
}

// Sets lists the sets that this processor can run, the fastest first.
func Sets() []*Set { return append(assemblySets(), &generic) }

// Segment is one pair of operands of a Matmul, such as x and W_ih. It adds
// the sum over k < Depth of a(row, k) b(k, vecBlock, lane), where
//
//	a(row, k)         = mem[A + row*ARow + k*AStep]
//	b(k, vecBlock, lane) = mem[B + vecBlock*BVecBlock + k*BStep + lane]
type Segment struct {
	A, ARow, AStep      int
	B, BVecBlock, BStep int
	Depth               int
	// For each vector block, a kernel may prefetch Depth/Unroll cache lines that start BAhead floats after it.
	BAhead int
}

// Matmul computes one register tile, adding in the order of k:
//
//	mem[Out + row*OutRow + vecBlock*OutVecBlock + lane] = mem[Start[row] + vecBlock*OutVecBlock + lane] + Segments
//
// Start may point at biases, at rows of an embedding, at zeros, or at Out itself.
type Matmul struct {
	Rows, VecBlocks          int
	Start                    [MaxRows]int
	Out, OutRow, OutVecBlock int
	Segments                 [2]Segment // the first has Depth > 0
	// Each k also prefetches one cache line, from Ahead onward. These may lie outside mem.
	Ahead, AheadStep int
}

// Cell is the block of Rows x VecBlocks on which an epilogue runs.
//
// Forward, a stage's gates go in as pre-activations and come out as activations. Backward, they go in as
// activations and come out as the gradients of the pre-activations.
type Cell struct {
	Rows, VecBlocks int

	Gates, GatesRow, GateStride int // gate g of a row is at Gates + row*GatesRow + g*GateStride

	Row          int // the stride of all the fields below
	H, C         int // the state before this step
	NextH, NextC int // the state after it
	Aux          int // see model.Epilogue

	DOut  int // the gradient of NextH from the layer above
	DNext int // the gradient through the matmul of the stage that ran after this one
	DCell int // the gradient that bypasses the matmuls: an LSTM's of c, a GRU's of h
}

// Softmax writes Scale times the softmax of the vector blocks at Src to Dst, which may be Src.
// It reports the largest input in Max, and the sum of exp(input - Max) in Sum.
type Softmax struct {
	Src, Dst, VecBlocks int
	Scale, Max, Sum     float32
}

// Dropout writes the vector blocks at Src, masked, to Dst, which may be Src.
type Dropout struct {
	Src, Dst, VecBlocks int
	Key                 uint32 // This comes from engine.RowKey.
	Threshold           uint32 // This comes from engine.Mask.
	Scale               float32
}

// Scatter adds the vector blocks at Src + i*SrcRow to those at Dst + Index[i]*DstRow, for each i in turn.
// Index is not empty. With a DstRow of 0, it sums columns.
type Scatter struct {
	Src, SrcRow, Dst, DstRow, VecBlocks int
	Index                               []int32
}

// Convert rounds Rows x VecBlocks to bf16. The vector block at Src + row*SrcRow + vecBlock*Lanes goes to
// Dst + row*DstRow + vecBlock*DstVecBlock. Narrow pairs neighbours, which leaves half a vector block. Pair
// gives each float the one that lies Partner floats after it.
type Convert struct {
	Rows, VecBlocks          int
	Src, SrcRow, Partner     int
	Dst, DstRow, DstVecBlock int
}
