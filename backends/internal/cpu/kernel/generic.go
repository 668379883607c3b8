package kernel

import (
	"slices"

	"github.com/charrnn/charrnn/backends/internal/engine"
)

var generic = Set{
	Name:      "generic",
	Precision: engine.FP32,
	Matmul:    matmul,
	Forward:   forwardEpilogues,
	Backward:  backwardEpilogues,
	Softmax:   softmax,
	Dropout:   dropout,
	Scatter:   scatter,
	RMSprop:   rmsprop,
	AdamW:     adamW,
	Momentum:  momentum,
	Combine:   combine,

	MatmulPairs: matmulPairs,
	Narrow:      narrow,
	Pair:        pair,
}

func matmul(mem []float32, p *Matmul) {
	for vecBlock := range p.VecBlocks {
		for row := range p.Rows {
			sums := [Lanes]float32(mem[p.Start[row]+vecBlock*p.OutVecBlock:])
			for i := range p.Segments {
				t := &p.Segments[i]
				a, b := t.A+row*t.ARow, t.B+vecBlock*t.BVecBlock
				accumulate((*[8]float32)(sums[:8]), mem, t, a, b)
				accumulate((*[8]float32)(sums[8:]), mem, t, a, b+8)
			}
			copy(mem[p.Out+row*p.OutRow+vecBlock*p.OutVecBlock:][:Lanes], sums[:])
		}
	}
}

// accumulate adds a segment to eight sums. They are named singly because Go keeps no array in registers.
func accumulate(sums *[8]float32, mem []float32, t *Segment, a, b int) {
	s0, s1, s2, s3, s4, s5, s6, s7 := sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], sums[6], sums[7]
	for range t.Depth {
		x, w := mem[a], mem[b:b+8:b+8]
		s0, s1, s2, s3 = s0+x*w[0], s1+x*w[1], s2+x*w[2], s3+x*w[3]
		s4, s5, s6, s7 = s4+x*w[4], s5+x*w[5], s6+x*w[6], s7+x*w[7]
		a, b = a+t.AStep, b+t.BStep
	}
	*sums = [8]float32{s0, s1, s2, s3, s4, s5, s6, s7}
}

func softmax(mem []float32, s *Softmax) {
	src, dst := mem[s.Src:][:s.VecBlocks*Lanes], mem[s.Dst:][:s.VecBlocks*Lanes]
	s.Max = slices.Max(src)
	var sum float64
	for i, x := range src {
		dst[i] = exp(x - s.Max)
		sum += float64(dst[i])
	}
	s.Sum = float32(sum)
	for i := range dst {
		dst[i] *= s.Scale / s.Sum
	}
}

func dropout(mem []float32, d *Dropout) {
	mask := engine.Mask{Threshold: d.Threshold, Scale: d.Scale}
	for unit := range d.VecBlocks * Lanes {
		mem[d.Dst+unit] = mem[d.Src+unit] * mask.Factor(d.Key, unit)
	}
}

func scatter(mem []float32, s *Scatter) {
	for i, index := range s.Index {
		dst := mem[s.Dst+int(index)*s.DstRow:]
		for j, x := range mem[s.Src+i*s.SrcRow:][:s.VecBlocks*Lanes] {
			dst[j] += x
		}
	}
}
