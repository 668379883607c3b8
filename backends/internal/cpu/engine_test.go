package cpu

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/data/memory"
	"github.com/charrnn/charrnn/model"
)

// The arithmetic is tested by the conformance suite, in package selftest.

func testSpec(cell model.Cell, layers, hidden, rows, steps int) engine.Spec {
	return engine.Spec{
		Model: model.Config{Cell: cell, Vocab: 65, Hidden: hidden, Layers: layers},
		Rows:  rows, TotalRows: rows, Steps: steps, Training: true,
	}
}

// stepper returns a function that trains for one step on random text.
func stepper(tb testing.TB, spec engine.Spec, kernels string, threads int) func() {
	_, step := open(tb, spec, kernels, threads)
	return step
}

func open(tb testing.TB, spec engine.Spec, kernels string, threads int) (*Engine, func()) {
	e, err := New(spec, kernels, threads)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = e.Close() })
	_ = e.Write(engine.Params, spec.Model.Init(1))
	random, text := rand.New(rand.NewPCG(1, 2)), make([]int32, (spec.Steps+1)*spec.Rows)
	for i := range text {
		text[i] = random.Int32N(int32(spec.Model.Vocab))
	}
	var norm float32
	if spec.Method == engine.Muon {
		norm = 1
	}
	losses := make([]float32, 0, 1)
	batch := engine.Batch{Inputs: text[:len(text)-spec.Rows], Targets: text[spec.Rows:]}
	for i := 0; spec.Resets && i < len(batch.Inputs); i++ {
		batch.Resets = append(batch.Resets, i%4 == 0)
	}
	return e, func() {
		e.Backward(batch, 1)
		e.Update(engine.Optimizer{Rate: 2e-3, Decay: 0.95, Clip: 5, Norm: norm, Step: 1})
		_, _ = e.Losses(losses)
	}
}

// The mean of many steps rounds away what the runtime allocates for new threads.
func TestStepAllocatesNothing(t *testing.T) {
	for i, cell := range []model.Cell{model.LSTM, model.GRU, model.RNN} {
		spec := testSpec(cell, 2, 20, 7, 3)
		spec.Dropout, spec.Method = 0.2, []string{engine.RMSprop, engine.AdamW, engine.Muon}[i]
		for _, kernels := range Kernels() {
			if n := testing.AllocsPerRun(20, stepper(t, spec, kernels, 2)); n > 0 {
				t.Errorf("%s on %s: %g allocations a step", cell, kernels, n)
			}
		}
	}
	if n := testing.AllocsPerRun(20, stepper(t, budgetSpec(20, 3), "", 0)); n > 0 {
		t.Errorf("%g allocations a step in chunks", n)
	}
	if n := testing.AllocsPerRun(20, stepper(t, testSpec(model.LSTM, 1, 272, 2, 2), "", 2)); n > 0 {
		t.Errorf("%g allocations a step in a team", n)
	}
}

// TestSplitKeepsThreadsBusy checks what a small machine cannot time.
func TestSplitKeepsThreadsBusy(t *testing.T) {
	for _, hidden := range []int{128, 200, 256, 512, 1000} {
		for threads := 1; threads <= 64; threads++ {
			spec := testSpec(model.LSTM, 2, hidden, 50, 50)
			p := planner{&arena{}, spec, 1}
			e := &Engine{spec: spec, packing: 1, network: p.network()}
			e.crew = &crew{split: p.split(threads), gradientTasks: e.divideGradients(threads)}
			owners, largest := make([]int, spec.Rows*vecBlocks(hidden)), 0
			for _, s := range e.shards {
				largest = max(largest, s.rows.len()*s.vecBlocks.len())
				for i := range s.rows.len() * s.vecBlocks.len() {
					owners[(s.rows.first+i%s.rows.len())*vecBlocks(hidden)+s.vecBlocks.first+i/s.rows.len()]++
				}
			}
			if len(e.shards) > threads || slices.Min(owners) != 1 || slices.Max(owners) != 1 {
				t.Fatalf("hidden %d, %d threads: %d shards do not cover the batch once", hidden, threads, len(e.shards))
			}
			least := 0.5
			if threads <= 16 {
				least = 0.72
			}
			if busy := float64(len(owners)) / float64(threads*largest); busy < least {
				t.Errorf("hidden %d: %d threads are %.0f%% busy", hidden, threads, 100*busy)
			}
			if len(e.gradientTasks) < min(4*threads, 64) {
				t.Errorf("hidden %d: %d threads have %d blocks of the gradient", hidden, threads, len(e.gradientTasks))
			}
		}
	}
}

func TestTeamsGiveTheSameBits(t *testing.T) {
	for i, cell := range []model.Cell{model.GRU, model.LSTM} {
		spec := testSpec(cell, 2, []int{270, 325}[i], 3, []int{3, minChunk}[i])
		spec.Dropout, spec.Resets, spec.Method = 0.2, true, engine.Muon
		params := func(threads int) []float32 {
			e, step := open(t, spec, Default(Precisions()[0]), threads)
			if threads > 1 && e.teamSize == 1 {
				t.Errorf("%d threads form no teams", threads)
			}
			step()
			step()
			return e.region(engine.Params)[:spec.Size(engine.Params)]
		}
		want := params(1)
		for _, threads := range []int{2, 3, 6} {
			if !slices.Equal(params(threads), want) {
				t.Errorf("%s: %d threads differ from one", cell, threads)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	t.Setenv("CHARRNN_ISA", "mmx")
	small := testSpec(model.LSTM, 1, 1, 1, 1)
	check := func(spec engine.Spec, kernels string, threads int, want string) {
		if _, err := New(spec, kernels, threads); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	check(small, "", 0, "CHARRNN_ISA=mmx cannot run on this processor; use one of")
	check(small, "generic", -1, "threads must be from 1")
	if memory.Available() > 0 {
		check(testSpec(model.LSTM, 2, 200000, 50, 50), "generic", 0, "TiB of memory, but")
	}
}

func BenchmarkStep(b *testing.B) {
	chinese := testSpec(model.LSTM, 2, 128, 50, 50)
	chinese.Model.Vocab = 5000
	for _, spec := range []engine.Spec{
		testSpec(model.LSTM, 2, 128, 50, 50),
		testSpec(model.LSTM, 2, 256, 50, 50),
		testSpec(model.LSTM, 3, 512, 50, 50),
		testSpec(model.GRU, 2, 128, 50, 50),
		testSpec(model.RNN, 2, 128, 50, 50),
		budgetSpec(144, 24),
		chinese,
	} {
		m := spec.Model
		for _, kernels := range Kernels() {
			b.Run(fmt.Sprintf("%s%dx%d,%d/%s", m.Cell, m.Layers, m.Hidden, m.Vocab, kernels), func(b *testing.B) {
				step := stepper(b, spec, kernels, runtime.GOMAXPROCS(0))
				step()
				for b.Loop() {
					step()
				}
			})
		}
	}
}

func TestRowsFollowTheThreadsSpeeds(t *testing.T) {
	for _, c := range []struct {
		speeds []float64
		want   []int
	}{
		{[]float64{3, 2}, []int{30, 20}}, {[]float64{1e-9, 1, 1}, []int{1, 24, 25}},
		{[]float64{1e-9, 1e-9, 1}, []int{1, 15, 34}},
	} {
		e, err := New(testSpec(model.LSTM, 1, 8, 50, 2), "", len(c.speeds))
		if err != nil {
			t.Fatal(err)
		}
		for i, speed := range c.speeds {
			e.shards[i].speed = speed
		}
		e.rebalance()
		next := 0
		for i, s := range e.shards {
			if s.rows != (span{next, next + c.want[i]}) || s.tiles[0].first != next ||
				s.tiles[len(s.tiles)-1].end != s.rows.end {
				t.Errorf("at speeds %v, shard %d has rows %v in tiles %v; want %d rows",
					c.speeds, i, s.rows, s.tiles, c.want[i])
			}
			next = s.rows.end
		}
		_ = e.Close()
	}
}
