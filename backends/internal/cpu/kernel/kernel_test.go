package kernel

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// eachSet runs a test on every assembly set.
func eachSet(t *testing.T, test func(t *testing.T, set *Set)) {
	if len(assemblySets()) == 0 {
		t.Skip("this processor has no assembly kernels")
	}
	for _, set := range assemblySets() {
		t.Run(set.Name, func(t *testing.T) { test(t, set) })
	}
}

func noise() []float32 {
	random, mem := rand.New(rand.NewPCG(1, 2)), make([]float32, 8000)
	for i := range mem {
		mem[i] = random.Float32()*4 - 2
	}
	return mem
}

func near(got, want float32, tolerance float64) bool {
	if math.IsNaN(float64(want)) {
		return math.IsNaN(float64(got))
	}
	return got == want || math.Abs(float64(got-want))/max(1, math.Abs(float64(want))) <= tolerance
}

// agree runs a kernel and its twin on copies of mem. It compares all of it, so a stray write shows.
func agree[Args any](t *testing.T, kernel, twin func([]float32, *Args), mem []float32, args Args) (got, want Args) {
	t.Helper()
	gotMem, wantMem := slices.Clone(mem), slices.Clone(mem)
	got, want = args, args
	kernel(gotMem, &got)
	twin(wantMem, &want)
	for i := range mem {
		if !near(gotMem[i], wantMem[i], 5e-6) {
			t.Fatalf("%+v: mem[%d] = %g, want %g", args, i, gotMem[i], wantMem[i])
		}
	}
	return got, want
}

func TestEveryTileOfMatmul(t *testing.T) {
	eachSet(t, func(t *testing.T, set *Set) {
		kernel, twin, mem := set.Matmul, matmul, noise()
		if set.Precision == engine.BF16 {
			kernel, twin = set.MatmulPairs, matmulPairs
			for i := range mem[:len(mem)-1] {
				mem[i] = join(mem[i], mem[i+1])
			}
		}
		for shape := range MaxRows * MaxVecBlocks {
			for _, c := range []struct{ aStep, first, second int }{
				{1, 11, 0}, {1, 9, 1}, {1, 3, 5}, {1, 4, 5}, {1, 8, 0}, {2, 5, 1},
			} {
				agree(t, kernel, twin, mem, Matmul{
					Rows: 1 + shape/MaxVecBlocks, VecBlocks: 1 + shape%MaxVecBlocks,
					Start: [MaxRows]int{7, 300, 7, 150, 41, 222},
					Out:   1001, OutRow: 150, OutVecBlock: 35,
					Segments: [2]Segment{
						{A: 2000, ARow: 13, AStep: c.aStep, B: 3000, BVecBlock: 200, BStep: Lanes, Depth: c.first},
						{A: 4000, ARow: 1, AStep: 9, B: 5000, BVecBlock: Lanes, BStep: 70, Depth: c.second},
					},
					Ahead: 1 << 28, AheadStep: 1 << 20,
				})
			}
		}
	})
}

func TestConversionsGiveTheSameBits(t *testing.T) {
	eachSet(t, func(t *testing.T, set *Set) {
		if set.Precision != engine.BF16 {
			return
		}
		c := Convert{Rows: 3, VecBlocks: 2, Src: 5, SrcRow: 100, Partner: 40, Dst: 1000, DstRow: 17, DstVecBlock: 200}
		for _, kernels := range [][2]func([]float32, *Convert){{set.Narrow, narrow}, {set.Pair, pair}} {
			got := noise()
			copy(got[5:], []float32{1 + 0x1p-8, 1 + 0x3p-8, float32(math.NaN()), math.MaxFloat32})
			want := slices.Clone(got)
			kernels[0](got, &c)
			kernels[1](want, &c)
			for i := range got {
				if got, want := math.Float32bits(got[i]), math.Float32bits(want[i]); got != want {
					t.Fatalf("mem[%d] = %#08x, want %#08x", i, got, want)
				}
			}
		}
	})
}

func testCell(rows, vecBlocks int) Cell {
	return Cell{
		Rows: rows, VecBlocks: vecBlocks, Gates: 3, GatesRow: 290, GateStride: 70, Row: 67,
		H: 2000, C: 2500, NextH: 3000, NextC: 3500, Aux: 4000, DOut: 4500, DNext: 5000, DCell: 5500,
	}
}

func TestEpilogues(t *testing.T) {
	extreme := noise()
	for i, x := range []float64{0, 20, -20, 90, -90, 1e30, -1e30, math.Inf(1), math.Inf(-1), math.NaN()} {
		for gate := range 4 {
			extreme[3+gate*70+i] = float32(x)
		}
	}
	eachSet(t, func(t *testing.T, set *Set) {
		for epilogue := range model.Epilogues {
			for _, cell := range []Cell{testCell(1, 1), testCell(MaxRows, 1), testCell(5, MaxVecBlocks)} {
				agree(t, set.Forward[epilogue], generic.Forward[epilogue], extreme, cell)
				agree(t, set.Backward[epilogue], generic.Backward[epilogue], noise(), cell)
			}
		}
	})
}

func TestTanhIsPreciseAtEveryScale(t *testing.T) {
	eachSet(t, func(t *testing.T, set *Set) {
		mem, cell := noise(), testCell(1, 1)
		for x := float32(1e-20); x < 100; x *= -1.003 {
			mem[cell.Gates] = x
			set.Forward[model.RNNStep](mem, &cell)
			if got := mem[cell.NextH]; !near(got/tanh(x), 1, 1e-6) {
				t.Fatalf("tanh(%g) = %g, want %g", x, got, tanh(x))
			}
		}
	})
}

func TestPointwiseKernels(t *testing.T) {
	eachSet(t, func(t *testing.T, set *Set) {
		for vecBlocks := 1; vecBlocks <= 5; vecBlocks++ {
			mem, mask := noise(), engine.NewMask(0.4)
			agree(t, set.Dropout, dropout, mem,
				Dropout{Src: 5, Dst: 500, VecBlocks: vecBlocks, Key: 77, Threshold: mask.Threshold, Scale: mask.Scale})
			agree(t, set.Scatter, scatter, mem,
				Scatter{Src: 5, SrcRow: 90, Dst: 900, DstRow: 85, VecBlocks: vecBlocks, Index: []int32{3, 0, 3, 7}})

			for i := range mem[1000:1100] {
				mem[1000+i] *= mem[1000+i]
			}
			mem[501], mem[502], mem[1002] = float32(math.NaN()), 1e-8, 0
			agree(t, set.RMSprop, rmsprop, mem, RMSprop{
				Params: 5, Grads: 500, Moments: 1000, VecBlocks: vecBlocks,
				LearningRate: 0.1, Decay: 0.9, Clip: 1.5, Scale: 0.9,
			})
			agree(t, set.AdamW, adamW, mem, AdamW{
				Params: 5, Grads: 500, Squares: 1000, Momenta: 2001, VecBlocks: vecBlocks,
				LearningRate: 0.1, Keep: 0.8, Decay: 0.7, SquareCorrection: 2, Clip: 1.5, Scale: 0.9,
			})
			agree(t, set.Momentum, momentum, mem,
				Momentum{Grads: 500, Momenta: 2001, Dst: 5, VecBlocks: vecBlocks, Clip: 1.5, Scale: 0.9})
			agree(t, set.Combine, combine, mem,
				Combine{Dst: 5, Src: 500, VecBlocks: vecBlocks, DstScale: 0.3, SrcScale: -2})
		}
	})
}

func TestSoftmaxFindsTheLargestInAnyLane(t *testing.T) {
	eachSet(t, func(t *testing.T, set *Set) {
		for lane := range 3 * Lanes {
			mem := noise()
			mem[5+lane], mem[5+(lane+1)%(3*Lanes)] = 3, float32(math.Inf(-1))
			got, want := agree(t, set.Softmax, softmax, mem,
				Softmax{Src: 5, Dst: 5 + lane%2*100, VecBlocks: 3, Scale: 7})
			if got.Max != want.Max || !near(got.Sum, want.Sum, 1e-6) {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
	})
}

func TestFlushDenormalsIsUndone(t *testing.T) {
	eachSet(t, func(t *testing.T, set *Set) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		shrink := func() float32 {
			mem := slices.Repeat([]float32{1e-20}, Lanes)
			set.Dropout(mem, &Dropout{VecBlocks: 1, Scale: 1e-20})
			return mem[0]
		}
		mode := FlushDenormals()
		flushed := shrink()
		mode.Restore()
		if restored := shrink(); flushed != 0 || restored == 0 {
			t.Errorf("1e-40 became %g when flushing, and %g afterwards", flushed, restored)
		}
	})
}

// BenchmarkPeak is the rate of a tile whose operands never leave the first-level cache:
// as near as the matmul comes to one core's FMA peak.
func BenchmarkPeak(b *testing.B) {
	const depth = 2000
	for _, set := range Sets() {
		b.Run(set.Name, func(b *testing.B) {
			mem := make([]float32, 1<<16) // large enough to start on a page
			p := Matmul{
				Rows: MaxRows, VecBlocks: MaxVecBlocks, Out: 1024, OutVecBlock: Lanes,
				Segments: [2]Segment{{BVecBlock: Lanes, Depth: depth}},
			}
			kernel, packing := set.Matmul, 1.0
			if set.Precision == engine.BF16 {
				kernel, packing = set.MatmulPairs, 2
			}
			for b.Loop() {
				kernel(mem, &p)
			}
			b.ReportMetric(2*packing*MaxRows*MaxVecBlocks*Lanes*depth*float64(b.N)/float64(b.Elapsed().Nanoseconds()),
				"GFLOP/s")
		})
	}
}
