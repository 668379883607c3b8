package open_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/open"
	"github.com/charrnn/charrnn/backends/selftest"
	"github.com/charrnn/charrnn/backends/session"
)

func noDriver() ([]gpu.Device, error) { return nil, errors.New("no library; install a driver") }

// A Mac's OpenCL offers a card, a smaller GPU and the processor, each with its own limit.
func TestEachDeviceOfAMacKeepsItsOwnLimit(t *testing.T) {
	mac := []*fake{
		newFake("Radeon", gpu.Discrete, 256), newFake("Iris", gpu.Integrated, 128), newFake("Core i7", gpu.CPU, 1024),
	}
	mac[2].kernelMaxGroup = 1
	plugIn(t, mac...)
	for id, kernels := range []string{"group256", "group64", "group1"} {
		listed, f := backends.Devices()[id], mac[id]
		got := start(t, listed.Target()).Device()
		if got.Name != f.Name || got.GPUID != id || got.MaxGroup != f.MaxGroup ||
			listed.MaxGroup != f.MaxGroup || got.Kernels[0] != kernels {
			t.Errorf("device %d is listed as %#v and opens as %#v", id, listed, got)
		}
		if f.largestGroup == 0 || f.largestGroup > f.MaxGroup {
			t.Errorf("%s allows groups of %d, and got one of %d", f.Name, f.MaxGroup, f.largestGroup)
		}
	}
}

func TestWhatATargetNames(t *testing.T) {
	cards, pocl := list(t, newCard("A"), newCard("B")), list(t, newFake("P", gpu.CPU, 4096))
	mixed := list(t, newCard("C"), newCard("D"), newCard("E"), newFake("P", gpu.CPU, 4096))
	for _, c := range []struct {
		cuda, opencl func() ([]gpu.Device, error)
		backend      string
		gpuid        *int
		want         string
	}{
		{cards, mixed, "cuda", nil, "cuda 0 (A)"},
		{cards, mixed, "opencl", new(3), "opencl 3 (P)"},
		{cards, mixed, "auto", new(1), "cuda 1 (B)"},
		{cards, mixed, "", new(2), "there is no GPU 2\n" +
			"use -backend cuda -gpuid 0 (A) or -backend cuda -gpuid 1 (B) or -backend opencl -gpuid 0 (C)"},
		{cards, mixed, "", new(-1), "cpu ("},
		{cards, mixed, "cpu", new(0), "the cpu back end has no device 0"},
		{cards, mixed, "opencl", new(-1), "there is no opencl device -1"},
		{noDriver, mixed, "", new(2), "opencl 2 (E)"},
		{noDriver, mixed, "", new(3), "there is no GPU 3"},
		{noDriver, pocl, "opencl", nil, "opencl 0 (P)"},
		{noDriver, pocl, "opencl", new(1),
			"there is no opencl device 1\nuse -backend opencl -gpuid 0 (P) or -backend cpu"},
		{noDriver, pocl, "", new(0), "there is no GPU 0"},
		{nil, noDriver, "opencl", nil, "there is no opencl device: no library; install a driver\nuse -backend cpu"},
		{nil, pocl, "cuda", nil, "this build has no cuda back end\nuse -backend opencl -gpuid 0"},
	} {
		open.UseBackends(t, c.cuda, c.opencl)
		devices, err := backends.Target{Backend: c.backend, GPUID: c.gpuid}.Devices()
		got := fmt.Sprint(err)
		if len(devices) == 1 {
			got = devices[0].String()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAMissingBackendSaysWhy(t *testing.T) {
	open.UseBackends(t, noDriver, list(t, newCard("A")))
	want := []backends.MissingBackend{{Backend: "cuda", Reason: "no library; install a driver"}}
	if got := backends.Missing(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheCPULoadsNoDriver(t *testing.T) {
	open.UseBackends(t, nil, func() ([]gpu.Device, error) {
		t.Error("a driver was loaded")
		return noDriver()
	})
	if got := start(t, backends.Target{Backend: "cpu", Threads: 3}).Device(); got.Threads != 3 {
		t.Errorf("3 threads are reported as %d", got.Threads)
	}
	stream, err := session.OpenStream(backends.Target{}, small.Model, small.Model.Init(1), 1, 4)
	must(t, err)
	must(t, stream.Close())

	job := smallJob(t, onCPU)
	c := finish(t, job)
	job.Target, job.Options.MaxIters = backends.Target{}, job.Options.MaxIters+1
	_, _, err = job.ScoreSplit(t.Context(), c, "val")
	must(t, err)
	_, err = job.Resume(t.Context(), job.Options.CheckpointDir)
	must(t, err)
}

// faults each make a card useless.
var faults = []struct {
	name  string
	plant func(*fake)
	opens int // one for each kernel set that is tried
	want  string
}{
	{"memory", func(f *fake) { f.Memory = 20 << 10 }, 0, "iB of memory on card, but 20.0 KiB is available"},
	{"one buffer", func(f *fake) { f.MaxBuffer = 2 << 10 }, 0,
		"iB of memory in one buffer on card, but 2.00 KiB is available"},
	{"local memory", func(f *fake) { f.LocalBytes = 1024 }, 0,
		"too small for any kernels, with 256 threads and 1024 bytes"},
	{"out of memory", func(f *fake) { f.allocErr = errors.New("CL_OUT_OF_RESOURCES") }, 1, "CL_OUT_OF_RESOURCES"},
	{"build", func(f *fake) { f.buildErr = errors.New("CL_BUILD_PROGRAM_FAILURE") }, 3, "CL_BUILD_PROGRAM_FAILURE"},
	{"lost", func(f *fake) { f.lost = true }, 3, errLost.Error()},
	{"wrong", func(f *fake) { f.spoil = spoiling(engine.Grads, shifted) }, 1, "opencl 0 (card) computes wrongly"},
}

func TestAFaultyDeviceIsRefusedOrPassedOver(t *testing.T) {
	for _, fault := range faults {
		t.Run(fault.name, func(t *testing.T) {
			card := newCard("card")
			fault.plant(card)
			plugIn(t, card)
			wantText(t, refusal(t, onOpenCL), fault.want)
			if card.opens != fault.opens {
				t.Errorf("the device was opened %d times", card.opens)
			}
			s := start(t, backends.Target{})
			wantText(t, s.Device(), "cpu (")
			wantText(t, s.Notices(), "not using opencl 0 (card)", fault.want)
		})
	}
}

func TestAKernelsOwnLimitTakesTheNextSet(t *testing.T) {
	card := newCard("card")
	card.kernelMaxGroup = 128
	plugIn(t, card)
	s := start(t, onOpenCL)
	wantText(t, s.Device().Kernels, "[group64]")
	wantText(t, s.Notices(), "not using the group256 kernels: ", "allows 128 threads")
	wantText(t, start(t, backends.Target{Backend: "opencl", Kernels: "group1"}).Device().Kernels, "[group1]")
	err := refusal(t, backends.Target{Backend: "opencl", Kernels: "group256"})
	if !errors.Is(err, backends.ErrKernelLimit) {
		t.Errorf("a named set that is too large gives %v", err)
	}
	wantText(t, refusal(t, backends.Target{Backend: "opencl", Kernels: "avx2"}),
		"no kernel set avx2; use one of group256")
}

func TestTheCheckSeesEveryResult(t *testing.T) {
	toNaN := func(float32) float32 { return float32(math.NaN()) }
	for region, what := range map[engine.Region]string{
		lossRegion: "the training loss", engine.Carry: "the training state",
		engine.Grads:   "the gradient of decoder.bias",
		engine.Moments: "the optimizer's state", engine.Params: "the update of decoder.bias",
		engine.EvalCarry: "the evaluation state", engine.LogProbs: "the predictions",
	} {
		for _, change := range []func(float32) float32{shifted, toNaN} {
			card := newCard("card")
			card.spoil = spoiling(region, change)
			plugIn(t, card)
			wantText(t, refusal(t, backends.Target{Backend: "opencl", Kernels: "group64"}),
				"in "+what, "charrnn selftest -backend opencl -gpuid 0")
		}
	}
}

func TestAStreamIsCheckedToo(t *testing.T) {
	card := newCard("card")
	card.spoil = spoiling(engine.LogProbs, shifted)
	plugIn(t, card)
	_, err := session.OpenStream(onOpenCL, small.Model, small.Model.Init(1), 1, 2)
	wantText(t, err, "computes wrongly: in the predictions")
}

func TestTheSuiteSeesTheUncheckedEngine(t *testing.T) {
	card := newCard("card")
	card.inert = true
	plugIn(t, card)
	for result := range selftest.Run(onOpenCL) {
		wantText(t, result.Err, "the loss after 1 batches: loss[0]: got NaN")
		return
	}
	t.Error("no case ran")
}

func wantZeros(t *testing.T, s *session.Session) {
	t.Helper()
	for r := session.Params; r <= session.EvalCarry; r++ {
		values, err := s.Read(r)
		must(t, err)
		if slices.ContainsFunc(values, func(x float32) bool { return x != 0 }) {
			t.Errorf("region %d on %s does not start as zeros", r, s.Device())
		}
	}
	if losses, err := s.Losses(nil); len(losses) > 0 || err != nil {
		t.Errorf("a new session has losses %v and error %v", losses, err)
	}
}

func TestTheCheckLeavesNothingBehind(t *testing.T) {
	plugIn(t, newCard("card"))
	wantZeros(t, start(t, onOpenCL))
}

func TestAutoTakesTheFastest(t *testing.T) {
	for cpuTime, want := range map[time.Duration]string{
		time.Millisecond: "cpu (", 9 * time.Millisecond: "opencl 2 (fast)",
	} {
		t.Run(want, func(t *testing.T) {
			slow, busy, fast, twin := newCard("slow"), newCard("fast"), newCard("fast"), newCard("fast")
			busy.allocErr = errors.New("CL_OUT_OF_RESOURCES")
			processor := newFake("processor", gpu.CPU, 4096)
			plugIn(t, slow, busy, fast, twin, processor)
			open.UseStepTimes(t, func(d backends.Device) time.Duration {
				return map[int]time.Duration{-1: cpuTime, 0: 5 * time.Millisecond, 2: 2 * time.Millisecond}[d.GPUID]
			})
			s := start(t, backends.Target{})
			wantText(t, s.Device(), want)
			wantText(t, s.Notices(), "not using opencl 1 (fast): CL_OUT",
				"chose "+want, "5.00 ms on opencl 0 (slow), 2.00 ms on opencl 2 (fast)")
			wantZeros(t, s)
			if twin.opens+processor.opens > 0 || slow.closes != 1 {
				t.Errorf("the twin was opened %d times and the processor %d; the loser was closed %d",
					twin.opens, processor.opens, slow.closes)
			}
		})
	}
}

func TestAutoWithoutAGPUTimesAndSaysNothing(t *testing.T) {
	open.UseBackends(t, noDriver, list(t, newFake("processor", gpu.CPU, 4096)))
	open.UseStepTimes(t, func(d backends.Device) time.Duration {
		t.Errorf("%s was timed", d)
		return 0
	})
	if s := start(t, backends.Target{}); s.Device().Backend != "cpu" || len(s.Notices()) > 0 {
		t.Errorf("got %s with notices %q", s.Device(), s.Notices())
	}
}

func TestALimitThatShowsOnlyAtLaunchGetsSmallerKernels(t *testing.T) {
	card := newCard("card")
	card.launchMaxGroup = 64
	plugIn(t, card)
	s, err := session.Open(onOpenCL, small)
	must(t, err)
	if got := s.Device().Kernels[0]; got != "group64" {
		t.Errorf("got %s, want group64", got)
	}
	must(t, s.Close())
}

func TestAutoLeavesOutAGPUThatAllowsOnlyOneThread(t *testing.T) {
	card := newCard("card")
	card.kernelMaxGroup = 32
	plugIn(t, card)
	open.UseStepTimes(t, func(d backends.Device) time.Duration { return time.Duration(1 - d.GPUID) })
	s := start(t, backends.Target{})
	wantText(t, s.Device(), "cpu (")
	wantText(t, s.Notices(), "only the group1 kernels are left", "not using the group256", "not using the group64")
	wantText(t, start(t, onOpenCL).Device().Kernels, "[group1]")
}

func TestASoundCUDACardKeepsOpenCLUnloaded(t *testing.T) {
	for _, sound := range []bool{true, false} {
		card, loaded := newCard("card"), false
		card.lost = !sound
		open.UseBackends(t, list(t, card), func() ([]gpu.Device, error) {
			loaded = true
			return noDriver()
		})
		start(t, backends.Target{})
		if loaded == sound {
			t.Errorf("with a card that is sound (%v), OpenCL was loaded (%v)", sound, loaded)
		}
	}
}

func TestADeviceFarBehindIsTimedOnce(t *testing.T) {
	card, batches := newCard("card"), 0
	card.spoil = func(map[engine.Region][]float32) {
		batches++
		time.Sleep(60 * time.Millisecond)
	}
	plugIn(t, card)
	spec := small
	spec.TotalRows, spec.Training = spec.Rows, true
	running, err := open.Request{Target: onOpenCL}.Open(spec)
	must(t, err)
	batches = 0
	_, err = open.MeasureStep(running, spec, time.Nanosecond)
	must(t, errors.Join(err, running.Close()))
	if batches != 1 {
		t.Errorf("it ran %d batches", batches)
	}
}

func TestASettledTargetIsNotTimedAgainUnlessItFails(t *testing.T) {
	card, timings := newCard("card"), 0
	plugIn(t, card)
	open.UseStepTimes(t, func(d backends.Device) time.Duration {
		timings++
		return time.Duration(1 - d.GPUID)
	})
	settled := start(t, backends.Target{}).Target()
	if again := start(t, settled); again.Device().Name != "card" || timings != 2 {
		t.Errorf("got %s after %d timings", again.Device(), timings)
	}
	card.allocErr = errors.New("CL_OUT_OF_RESOURCES")
	wantText(t, start(t, settled).Device(), "cpu (")
}
