package kernel

import "math"

// join rounds two numbers to the nearest bf16, ties to even, and packs them in one float.
func join(first, second float32) float32 {
	round := func(x float32) uint32 {
		bits := math.Float32bits(x)
		if math.IsNaN(float64(x)) {
			return bits>>16 | 1<<6
		}
		return (bits + 0x7fff + bits>>16&1) >> 16
	}
	return math.Float32frombits(round(first) | round(second)<<16)
}

func part(joined float32) (first, second float32) {
	bits := math.Float32bits(joined)
	return math.Float32frombits(bits << 16), math.Float32frombits(bits &^ 0xffff)
}

func matmulPairs(mem []float32, p *Matmul) {
	for row := range p.Rows {
		for column := range p.VecBlocks * Lanes {
			vecBlock, lane := column/Lanes, column%Lanes
			sum := mem[p.Start[row]+vecBlock*p.OutVecBlock+lane]
			for _, t := range p.Segments {
				for k := range t.Depth {
					a0, a1 := part(mem[t.A+row*t.ARow+k*t.AStep])
					b0, b1 := part(mem[t.B+vecBlock*t.BVecBlock+k*t.BStep+lane])
					sum = sum + a1*b1 + a0*b0
				}
			}
			mem[p.Out+row*p.OutRow+vecBlock*p.OutVecBlock+lane] = sum
		}
	}
}

// vecBlocks yields where each vector block comes from and goes to.
func (c *Convert) vecBlocks(yield func(src, dst int) bool) {
	for row := range c.Rows {
		for vecBlock := range c.VecBlocks {
			if !yield(c.Src+row*c.SrcRow+vecBlock*Lanes, c.Dst+row*c.DstRow+vecBlock*c.DstVecBlock) {
				return
			}
		}
	}
}

func narrow(mem []float32, c *Convert) {
	for src, dst := range c.vecBlocks {
		for i := range Lanes / 2 {
			mem[dst+i] = join(mem[src+2*i], mem[src+2*i+1])
		}
	}
}

func pair(mem []float32, c *Convert) {
	for src, dst := range c.vecBlocks {
		for i := range Lanes {
			mem[dst+i] = join(mem[src+i], mem[src+c.Partner+i])
		}
	}
}
