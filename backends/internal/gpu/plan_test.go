package gpu

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// The arithmetic is tested by the conformance suite, in package selftest.

func testSpec(cell model.Cell, hidden int) engine.Spec {
	return engine.Spec{
		Model: model.Config{Cell: cell, Vocab: 65, Hidden: hidden, Layers: 2},
		Rows:  50, TotalRows: 50, Steps: 50, Training: true,
	}
}

var h100 = Info{
	Memory: 1 << 40, MaxBuffer: 1 << 40, LocalBytes: 227 << 10,
	MaxGroup: 1024, Units: 132, Capability: 90, CacheBytes: 50 << 20,
}

func usual(kernels *Kernels, info Info, spec engine.Spec) Variant {
	return kernels.variant(info, spec, func(c Choice) string { return c.Value })
}

// recorder is a Driver that computes nothing, and counts what it is asked to do.
type recorder struct {
	buffers, uploads, downloads, runs, open int
	launches                                []Launch // These belong to the last run.
}

type recording struct {
	*recorder
	Sequence // nil: these tests do not call Time
	prepared []Launch
}

func (r *recorder) Alloc(int) (Buffer, error)       { r.buffers++; return Buffer(r.buffers), nil }
func (r *recorder) Upload(Buffer, []uint32) error   { r.uploads++; return nil }
func (r *recorder) Download([]uint32, Buffer) error { r.downloads++; return nil }
func (r *recorder) Prepare(launches []Launch) (Sequence, error) {
	r.open++
	return &recording{recorder: r, prepared: launches}, nil
}
func (r *recorder) Close() error  { return nil }
func (r *recording) Run() error   { r.runs++; r.launches = r.prepared; return nil }
func (r *recording) Close() error { r.open--; return nil }

// record opens an engine on a recorder, and returns a function that trains for a step.
func record(t *testing.T, v Variant) (*recorder, *Engine, func()) {
	r := &recorder{}
	spec := v.Spec
	e, err := New(Device{h100, func() (Driver, error) { return r, nil }}, v)
	if err != nil {
		t.Fatal(err)
	}
	*r = recorder{open: r.open}
	text := make([]int32, spec.Rows*spec.Steps)
	return r, e, func() {
		e.Backward(engine.Batch{Inputs: text, Targets: text}, 1)
		e.Update(engine.Optimizer{})
	}
}

func TestDefaultStepIsOneShortSequenceWithoutWaiting(t *testing.T) {
	for _, kernels := range append(h100.Kernels(), portableKernels[1]) {
		r, _, step := record(t, usual(kernels, h100, testSpec(model.LSTM, 128)))
		step()
		if r.uploads != 1 || r.runs != 1 || r.downloads != 0 || len(r.launches) > 14 {
			t.Errorf("%s: %d uploads, %d runs, %d downloads, %d launches",
				kernels.Name, r.uploads, r.runs, r.downloads, len(r.launches))
		}
		if n := testing.AllocsPerRun(50, step); n > 0 {
			t.Errorf("%s: %g allocations a step", kernels.Name, n)
		}
	}
}

func TestBatchesOfManyLengthsDoNotPileUp(t *testing.T) {
	spec := testSpec(model.RNN, 8)
	r, e, _ := record(t, usual(portableKernels[0], h100, spec))
	for steps := range spec.Steps {
		text := make([]int32, (steps+1)*spec.Rows)
		e.Eval(engine.Batch{Inputs: text, Targets: text})
	}
	if r.runs != spec.Steps || r.open > maxSequences {
		t.Errorf("%d runs left %d sequences open", r.runs, r.open)
	}
}

// A driver cannot tell an offset from a pointer of the wrong kind, so this compares each launch
// with its kernel's declaration.
func TestArgumentsMatchTheKernels(t *testing.T) {
	macro := regexp.MustCompile(`#define (\w+_PARAMETERS) +((?:.*\\\n)*.*)`)
	for turn := range Turns {
		spec := testSpec(model.GRU, 128)
		spec.Method = []string{engine.RMSprop, engine.AdamW, engine.Muon}[turn%3]
		r, _, step := record(t, portableKernels[0].Rotated(h100, spec, turn))
		step()
		for _, launch := range slices.CompactFunc(r.launches, func(a, b Launch) bool { return a.Kernel == b.Kernel }) {
			source := launch.Module.Source()
			_, declared, _ := strings.Cut(source, "KERNEL "+launch.Kernel+"(")
			declared, _, _ = strings.Cut(declared, ")")
			for _, m := range macro.FindAllStringSubmatch(source, -1) {
				declared = strings.Replace(declared, m[1], m[2], 1)
			}
			if !slices.EqualFunc(strings.Split(declared, ","), launch.Args, func(parameter string, arg Arg) bool {
				return strings.Contains(parameter, "*") == (arg.Buffer != 0)
			}) {
				t.Errorf("%s(%s) is given %v", launch.Kernel, declared, launch.Args)
			}
		}
	}
}

// stepLaunches is a training step's launches on an H100, in bf16.
func stepLaunches(t *testing.T, layers, hidden int, method string) []Launch {
	spec := testSpec(model.LSTM, hidden)
	spec.Model.Layers, spec.Method = layers, method
	r, _, step := record(t, usual(h100.Kernels()[0], h100, spec))
	step()
	return r.launches
}

func TestLargerModelsTakeFewLaunches(t *testing.T) {
	plain, muon := len(stepLaunches(t, 3, 512, engine.RMSprop)), len(stepLaunches(t, 3, 512, engine.Muon))
	if plain > 140 || muon-plain > 20 {
		t.Errorf("a step is %d launches, and %d with Muon", plain, muon)
	}
}

func TestTheHotKernelsFillALargeCard(t *testing.T) {
	for layers, hidden := range map[int]int{2: 256, 3: 512} {
		widest := map[string]int{}
		for _, l := range stepLaunches(t, layers, hidden, engine.Muon) {
			widest[l.Kernel] = max(widest[l.Kernel], l.Groups[0]*l.Groups[1]*l.Groups[2])
		}
		for _, kernel := range []string{"weight_gradient", "muon_multiply", "muon_polynomial", "muon_step"} {
			if 4*widest[kernel] < 3*h100.Units {
				t.Errorf("at %dx%d, %s has %d groups", layers, hidden, kernel, widest[kernel])
			}
		}
	}
}

func TestATimeStepsDefaultsGoByWavesAndTheCache(t *testing.T) {
	rtx3060 := h100
	rtx3060.Units, rtx3060.Capability, rtx3060.CacheBytes = 28, 86, 3<<20
	spec := testSpec(model.LSTM, 512)
	spec.Model.Layers = 3
	for _, c := range []struct {
		info Info
		want string
	}{
		{h100, "overlap=on,backward=64x32,forward=64x128"}, // 80 groups each, where the next smaller tiles have 160
		{rtx3060, "overlap=off"},                           // one matrix fits its cache, and five do not
	} {
		if got := usual(c.info.Kernels()[0], c.info, spec).String(); !strings.Contains(got, c.want) {
			t.Errorf("with %d compute units the default is %s, want %s in it", c.info.Units, got, c.want)
		}
	}
}

func TestAVariantKeepsALargeCardsWavesBusy(t *testing.T) {
	spec := testSpec(model.LSTM, 512)
	spec.Model.Layers = 3
	v, err := h100.Variant("mma-bf16", spec, Settings{"overlap": "off"})
	if err != nil {
		t.Fatal(err)
	}
	r, _, step := record(t, v)
	step()
	for _, l := range r.launches {
		groups := l.Groups[0] * l.Groups[1] * l.Groups[2]
		busy := 100 * groups / (ceilDiv(groups, h100.Units) * h100.Units)
		if (l.Kernel == "step_forward" || l.Kernel == "step_backward") && busy < 85 {
			t.Fatalf("%s keeps %d%% busy", l.Kernel, busy)
		}
	}
}

func TestTheTurnsReachEveryModule(t *testing.T) {
	for _, kernels := range append(h100.Kernels(), portableKernels...) {
		reached := map[string]bool{}
		for turn := range Turns {
			for _, cell := range model.Cells() {
				spec := testSpec(cell, 8)
				spec.Method = engine.Muon
				for _, name := range kernels.Rotated(h100, spec, turn).ModuleNames() {
					reached[name] = true
				}
			}
		}
		if len(reached) != len(kernels.Modules()) {
			t.Errorf("%s: %d of %d modules are reached", kernels.Name, len(reached), len(kernels.Modules()))
		}
	}
}
