package selftest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/testenv"
	"github.com/charrnn/charrnn/model"
)

var openCLKernels = []string{"group256", "group64", "group1"}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("compiles and runs OpenCL kernels")
	}
}

// onlyOpenCLDevice returns the device that package testenv has set up.
func onlyOpenCLDevice(t *testing.T) backends.Device {
	t.Helper()
	devices := backends.Devices()
	i := slices.IndexFunc(devices, func(d backends.Device) bool { return d.Backend == "opencl" })
	if i < 0 {
		t.Fatalf("no OpenCL device: %v", backends.Missing())
	}
	return devices[i]
}

func TestPoCLConforms(t *testing.T) {
	skipIfShort(t)
	for _, limit := range []struct {
		maxGroup int // 0 is PoCL's own
		kernels  []string
	}{{256, openCLKernels}, {64, openCLKernels[1:]}, {1, openCLKernels[2:]}, {0, openCLKernels}} {
		t.Run(fmt.Sprint("limit", limit.maxGroup), func(t *testing.T) {
			t.Parallel()
			if !testenv.OnPoCL(t, limit.maxGroup) {
				return
			}
			device := onlyOpenCLDevice(t)
			if !slices.Equal(device.Kernels, limit.kernels) || limit.maxGroup > 0 && device.MaxGroup != limit.maxGroup {
				t.Fatalf("groups of %d and kernels %v, want kernels %v", device.MaxGroup, device.Kernels, limit.kernels)
			}
			if limit.maxGroup == 0 { // it has the kernels of the first limit
				keepOneCell(0)
			}
			conforms(t, onOpenCL(limit.kernels[0]), false)
		})
	}
}

// conforms runs every case with one variant of target's kernels each, or if exhaustive with all. If
// mayRefuse, cases whose kernels the driver finds too big are passed over.
func conforms(t *testing.T, target backends.Target, mayRefuse bool) {
	t.Helper()
	for turn := 0; turn == 0 || turn < gpu.Turns && testenv.Exhaustive(); turn++ {
		for result := range run(unchecked(target).inTurn(turn)) {
			switch {
			case mayRefuse && errors.Is(result.Err, backends.ErrKernelLimit):
				t.Logf("%s: %v", result.Name, result.Err)
			case result.Err != nil:
				t.Errorf("%s, from turn %d: %v", result.Name, turn, result.Err)
			}
		}
	}
}

// keepOneCell leaves the other cells out of this process's runs, unless the tests are exhaustive. Each cell has
// modules of its own, and compiling is most of a test's time. PoCL runs every cell in every set.
func keepOneCell(i int) {
	if !testenv.Exhaustive() {
		cells = cells[i%len(cells):][:1]
	}
}

func onOpenCL(kernels string) backends.Target {
	return backends.Target{Backend: "opencl", Kernels: kernels}
}

func TestIntelsRuntimeConforms(t *testing.T) {
	skipIfShort(t)
	for i, kernels := range openCLKernels {
		t.Run(kernels, func(t *testing.T) {
			t.Parallel()
			if testenv.OnIntel(t) {
				keepOneCell(i)
				conforms(t, onOpenCL(kernels), false)
			}
		})
	}
}

// Mesa 22 allows a kernel 32 threads on llvmpipe, which leaves only group1.
func TestRusticlConforms(t *testing.T) {
	skipIfShort(t)
	for _, kernels := range openCLKernels {
		t.Run(kernels, func(t *testing.T) {
			t.Parallel()
			if testenv.OnRusticl(t) {
				keepOneCell(slices.Index(cells, model.GRU)) // A GRU has the most stages.
				conforms(t, onOpenCL(kernels), kernels != "group1")
			}
		})
	}
}

// These reach every kernel, in few enough instructions for an interpreter.
var (
	wholeLoop = testCase{"a small layer", 5, 9, 2, 3, 3, everything, trainAndEval}
	stepwise  = testCase{"a launch for each step", 3, 130, 1, 2, 2, everything, oneBatch}
	muonStep  = testCase{"muon", 3, 9, 1, 1, 1, quickMuon, func(t *trial) {
		t.write(engine.Grads, t.uniform(t.size(engine.Grads), 1))
		t.update(engine.Optimizer{Rate: 0.01, Decay: 0.9, Clip: 1, Norm: 2, Step: 1})
	}}
)

func trainAndEval(t *trial) {
	oneBatch(t)
	t.update(optimizer)
	t.eval(t.batch(2))
}

// widestLoop fills the persistent kernels' local arrays.
var widestLoop = testCase{"the widest time loop", 3, 128, 1, 1, 2, everything, oneBatch}

// grind is one case on Oclgrind.
type grind struct {
	kernels       string
	cell          model.Cell
	uninitialised bool // whether to look for such values too, which is several times slower
	turn          int  // This chooses the variant.
	testCase
}

// grinds chooses what Oclgrind runs; package testenv describes the levels.
func grinds(level string) []grind {
	var chosen []grind
	add := func(wanted bool, g grind) {
		if wanted {
			chosen = append(chosen, g)
		}
	}
	all := level != ""
	for i, kernels := range openCLKernels {
		add(all, grind{kernels, model.LSTM, false, 0, widestLoop})
		add(all, grind{kernels, model.GRU, false, 0, stepwise})
		add(all || i > 0, grind{kernels, model.RNN, false, 0, muonStep})
		add(i == 0, grind{kernels, model.RNN, false, 2, muonStep})
		for turn := range gpu.Turns {
			for j, cell := range cells {
				// The smaller sets have one tile for each job.
				due := j == (i+turn/2+turn)%len(cells) && (i == 0 || turn < 2)
				add(all || due, grind{kernels, cell, false, turn, wholeLoop})
				add(due && (all || kernels == "group64" && turn == 0), grind{kernels, cell, true, turn, wholeLoop})
			}
		}
		for j, cell := range cells {
			for k, c := range cases {
				add(level == "product" || all && i == 0 && j == (k+2)%len(cells),
					grind{kernels, cell, false, j + k/len(cells), c})
			}
		}
	}
	return chosen
}

func TestCleanUnderOclgrind(t *testing.T) {
	skipIfShort(t)
	level := os.Getenv("CHARRNN_OCLGRIND")
	if !slices.Contains([]string{"", "all", "product"}, level) {
		t.Fatalf("CHARRNN_OCLGRIND is %q; use all or product, or unset it", level)
	}
	for _, g := range grinds(level) {
		name := fmt.Sprint(g.kernels, " ", g.cell, " ", g.name, " turn ", g.turn)
		if g.uninitialised {
			name += " uninitialised"
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report, inside := testenv.OnOclgrind(t, g.uninitialised)
			if report != "" {
				t.Errorf("Oclgrind reports:\n%.4000s", report)
			}
			if !inside {
				return
			}
			target := onlyOpenCLDevice(t).Target()
			target.Kernels = g.kernels
			if err := g.run(unchecked(target).inTurn(g.turn), g.cell); err != nil {
				t.Error(err)
			}
		})
	}
}
