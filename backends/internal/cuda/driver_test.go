//go:build !cu

package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/ptxsim"
	"github.com/charrnn/charrnn/backends/internal/testenv"
	"github.com/charrnn/charrnn/model"
)

func inToolkit(t *testing.T, path, pack string) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(ptxsim.Toolkit(), "targets", "*", path))
	testenv.Need(t, len(found) > 0,
		fmt.Sprintf("%s under %s (conda-forge: %s), or CHARRNN_CUDA", path, ptxsim.Toolkit(), pack))
	return found[0]
}

func tempFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestConstantsAndSymbolsMatchTheHeader(t *testing.T) {
	header := inToolkit(t, "include/cuda.h", "cuda-cudart-dev")
	var source []byte
	for _, file := range []string{"constants.go", "api_constants.go"} {
		text, err := os.ReadFile(file)
		must(t, err)
		source = append(source, text...)
	}
	constants := regexp.MustCompile(`= (\d+) +// (CU\w+)`).FindAllStringSubmatch(string(source), -1)
	if len(constants) != strings.Count(string(source), "=") {
		t.Fatal("a constant lacks the name that it has in cuda.h")
	}
	var checks strings.Builder
	for _, c := range constants {
		fmt.Fprintf(&checks, "_Static_assert(%s == %s, %q);\n", c[1], c[2], c[2])
	}
	// The plain name must stand for the version of the function that is bound.
	checks.WriteString("#define PASTE(a, b) a##b\n#define BOUND(name) PASTE(bound_, name)\n")
	for symbol := range new(api).symbols() {
		plain := strings.TrimSuffix(symbol, "_v2")
		fmt.Fprintf(&checks, "enum { bound_%s = sizeof &%s, check_%s = BOUND(%s) };\n", symbol, symbol, symbol, plain)
	}
	output, err := testenv.CC(t, "-fsyntax-only", "-include", header, tempFile(t, "checks.c", checks.String()))
	if err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
}

func TestLibrariesThatAreNoUse(t *testing.T) {
	if !dl.Supported {
		t.Skip(dl.ErrUnsupported)
	}
	t.Run("missing", func(t *testing.T) {
		_, err := load("libabsent.so.1", "/absent/libcuda.so.1")
		wantError(t, err, "no CUDA driver (tried libabsent.so.1, /absent/libcuda.so.1)", "no toolkit is needed")
	})
	t.Run("stub", func(t *testing.T) {
		_, err := load(inToolkit(t, "lib/stubs/libcuda.so", "cuda-driver-dev"))
		wantError(t, err, "cuInit returned", "34", "the toolkit's stub")
	})
	t.Run("without newer symbols", func(t *testing.T) {
		_, err := load(testenv.BuildLibrary(t, tempFile(t, "old.c",
			"int cuDriverGetVersion(int *version) { *version = 10020; "+
				"return 0; }\nint cuGetErrorName(void) { return 1; }\n")))
		wantError(t, err, "the driver for CUDA 10.2 is too old", " lacks cu", "470")
	})
}

func openCard(t *testing.T, ordinal int) *driver {
	t.Helper()
	devices, err := Devices()
	must(t, err)
	opened, err := devices[ordinal].Open()
	must(t, err)
	return opened.(*driver)
}

func TestCardsHaveTheirOwnLimits(t *testing.T) {
	if !ptxsim.On(t, "sm_86,sm_61,sm_90", "CUDA_VISIBLE_DEVICES=1,0") {
		return
	}
	devices, err := Devices()
	must(t, err)
	var got []string
	for _, d := range devices {
		got = append(got,
			fmt.Sprintf("sm_%d, %d KiB, %s, %s", d.Capability, d.LocalBytes>>10, d.Driver, d.Kernels()[0].Name))
	}
	want := []string{"sm_61, 48 KiB, CUDA 12.9, group256", "sm_86, 99 KiB, CUDA 12.9, mma-bf16"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// onNewThread runs f on a thread that ends with it, and so was never left with a context.
func onNewThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- f()
	}()
	return <-done
}

func TestCopiesSurviveOtherThreadsCardsAndAFullRing(t *testing.T) {
	if !ptxsim.On(t, "sm_86,sm_61") {
		return
	}
	d, other := openCard(t, 0), openCard(t, 1)
	for _, words := range []int{0, 1, slotWords, (stagingSlots+1)*slotWords + 3} {
		want, got := make([]uint32, words), make([]uint32, words)
		for i := range want {
			want[i] = uint32(i + words)
		}
		buffer, err := d.Alloc(words)
		must(t, err)
		sent := slices.Clone(want)
		must(t, onNewThread(func() error { return d.Upload(buffer, sent) }))
		clear(sent)
		must(t, onNewThread(func() error {
			_, err := other.Alloc(1)
			return cmp.Or(err, d.Download(got, buffer))
		}))
		if !slices.Equal(got, want) {
			t.Errorf("%d words came back changed", words)
		}
	}
	must(t, errors.Join(onNewThread(d.Close), other.Close(), d.Close()))
}

var tiny = engine.Spec{
	Model: model.Config{Cell: model.LSTM, Vocab: 3, Hidden: 4, Layers: 1},
	Rows:  1, TotalRows: 1, Steps: 2, Training: true,
}

func openEngine(t *testing.T) (*gpu.Engine, error) {
	t.Helper()
	devices, err := Devices()
	must(t, err)
	return newEngine(devices[0])
}

func newEngine(device gpu.Device) (*gpu.Engine, error) {
	return gpu.New(device, device.Kernels()[0].Rotated(device.Info, tiny, 0))
}

// Engines come and go on several goroutines, each of which lists the cards for itself.
func TestEnginesShareOneContextAndItsModules(t *testing.T) {
	if !ptxsim.On(t, "sm_86", ptxsim.File(t, "PTXSIM_SETUP_LOG")) {
		return
	}
	var engines sync.WaitGroup
	for range 4 {
		engines.Go(func() {
			if err := cmp.Or(useEveryCall(), useEveryCall()); err != nil {
				t.Error(err)
			}
		})
	}
	engines.Wait()
	want := "context\n" + strings.Repeat("module\n", len(openCard(t, 0).card.modules))
	if got := ptxsim.Take(t, "PTXSIM_SETUP_LOG"); got != want || !strings.Contains(got, "module") {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAStepAllocatesNothingAndCanBeTimed(t *testing.T) {
	if !ptxsim.On(t, "sm_61") {
		return
	}
	e, err := openEngine(t)
	must(t, err)
	batch, optimizer := engine.Batch{
		Inputs: []int32{0, 1}, Targets: []int32{1, 2},
	}, engine.Optimizer{Rate: 0.01, Decay: 0.95, Clip: 5}
	allocations := testing.AllocsPerRun(2*stagingSlots, func() {
		e.Backward(batch, 1)
		e.Update(optimizer)
	})
	if allocations > 0 && !testenv.UnderRace() { // under which sync.Pool drops what it is given
		t.Errorf("a step allocates %v times", allocations)
	}
	profile, err := e.Profile(batch, 2, optimizer)
	must(t, err)
	if len(profile) == 0 || slices.ContainsFunc(profile, func(k gpu.KernelTime) bool { return k.Time <= 0 }) {
		t.Errorf("the profile is %v", profile)
	}
	must(t, e.Close())
}

func TestEveryFailingCallIsNamed(t *testing.T) {
	// The rest come before there is a card to name, or only serve another call's message.
	early := []string{"cuInit", "cuDriverGetVersion", "cuGetErrorName", "cuDeviceGetCount", "cuMemGetInfo_v2"}
	for symbol := range new(api).symbols() {
		if slices.Contains(early, symbol) {
			continue
		}
		t.Run(symbol, func(t *testing.T) {
			if ptxsim.On(t, "sm_86", "PTXSIM_FAIL="+symbol+":12345") {
				wantError(t, useEveryCall(), symbol+" returned code 12345",
					"CUDA failed on ", "(driver for CUDA 12.9)", "-backend cpu")
			}
		})
	}
}

func useEveryCall() error {
	devices, err := Devices()
	if err != nil {
		return err
	}
	e, err := newEngine(devices[0])
	if err != nil {
		return err
	}
	_, err = e.Profile(engine.Batch{Inputs: []int32{0, 1}, Targets: []int32{1, 2}}, 1, engine.Optimizer{})
	_, lossErr := e.Losses(nil)
	return cmp.Or(err, lossErr, e.Close())
}

func TestARefusedLaunchIsALimit(t *testing.T) {
	if ptxsim.On(t, "sm_61", "PTXSIM_FAIL=cuLaunchKernel:701") {
		if _, err := openEngine(t); !errors.Is(err, gpu.ErrLimit) {
			t.Errorf("got %v", err)
		}
	}
}

func TestACrashedKernelIsAFault(t *testing.T) {
	if !ptxsim.On(t, "sm_86", "PTXSIM_EDIT=dynamic_shared;=>0x100000;", ptxsim.File(t, "PTXSIM_FAULTS")) {
		return
	}
	for range 2 { // the context stays spoilt
		if err := useEveryCall(); !errors.Is(err, gpu.ErrFault) {
			t.Errorf("got %v", err)
		}
	}
}

func TestWhichCodesAreFaults(t *testing.T) {
	faults := []status{214, 700, 702, 710, 714, 715, 716, 717, 718, 719}
	for code := range status(1000) {
		err := explain(gpu.Info{}, "waiting", callError{code: code})
		if errors.Is(err, gpu.ErrFault) != slices.Contains(faults, code) ||
			errors.Is(err, gpu.ErrLimit) != (code == 701) {
			t.Errorf("code %d is of the wrong kind", code)
		}
	}
}

func TestAdviceWithoutTheFabricManager(t *testing.T) {
	if ptxsim.On(t, "sm_90", "PTXSIM_FAIL=cuInit:802") {
		_, err := Devices()
		wantError(t, err, "CUDA_ERROR_SYSTEM_NOT_READY (802)", "nvidia-fabricmanager")
	}
}

func TestAdviceOnAJetson(t *testing.T) {
	if !ptxsim.On(t, "") {
		return
	}
	must(t, os.Unsetenv("CUDA_VISIBLE_DEVICES"))
	for release, want := range map[string][]string{
		"5.15.148-tegra\n":   {"--runtime nvidia", "group video"},
		"6.8.0-45-generic\n": {"--gpus all", "nvidia-smi"},
	} {
		kernelReleaseFile = tempFile(t, "osrelease", release)
		_, err := load("libabsent.so.1")
		wantError(t, err, want[0])
		_, err = start()
		wantError(t, err, append(want, "CUDA_ERROR_NO_DEVICE")...)
	}
}

func TestTheCompilersLogIsShown(t *testing.T) {
	if ptxsim.On(t, "sm_61", "PTXSIM_EDIT=ret;=>frobnicate;") {
		_, err := openEngine(t)
		wantError(t, err, "while compiling ", "cuModuleLoadDataEx returned CUDA_ERROR_INVALID_PTX (218)", "frobnicate")
	}
}
