package open_test

import (
	"strings"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/open"
	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/backends/timing"
)

const windowsTick = 15600 * time.Microsecond

// useClock replaces the clock with one that has the given tick. It moves only when it is read, and through
// the function that is returned.
func useClock(t *testing.T, tick time.Duration) (pass func(time.Duration)) {
	t.Cleanup(func() { timing.Now = time.Now })
	var passed time.Duration
	timing.Now = func() time.Time {
		passed += 10 * time.Microsecond
		return time.Time{}.Add(passed.Truncate(tick))
	}
	return func(d time.Duration) { passed += d }
}

func TestShortStepsAreToldApartOnACoarseClock(t *testing.T) {
	pass := useClock(t, windowsTick)
	slow, fast := newCard("slow"), newCard("fast")
	slow.spoil = func(map[engine.Region][]float32) { pass(3 * time.Millisecond) }
	fast.spoil = func(map[engine.Region][]float32) { pass(2 * time.Millisecond) }
	slow.Capability, slow.LocalBytes = 86, 99<<10
	fast.Capability, fast.LocalBytes = 86, 99<<10
	open.UseBackends(t, list(t, slow, fast), nil)
	// The CPU's steps would take no time on this clock, so the precision rules it out.
	wantText(t, start(t, backends.Target{Precision: "tf32"}).Notices(), "chose cuda 1 (fast)")
}

func TestTheTunerFindsAShorterStepOnACoarseClock(t *testing.T) {
	pass := useClock(t, windowsTick)
	card := newCard("card")
	card.onRun = func(s fakeSequence) {
		pass(2 * time.Millisecond)
		if s.args("step_forward") == nil {
			pass(time.Millisecond / 2)
		}
	}
	plugIn(t, card)
	open.LimitTuning(t, time.Hour)
	wantText(t, start(t, onOpenCL).Device().Variant, "loop=steps")
}

func TestCompilingDoesNotUseUpATuning(t *testing.T) {
	pass := useClock(t, 1)
	card := newCard("card")
	plugIn(t, card)
	timed := speedUp(t, "dinput=128x64") // the last choice that is tried
	compiled := false
	card.onBuild = func() {
		if *timed > 0 && !compiled {
			compiled = true
			pass(3 * time.Second)
		}
	}
	open.LimitTuning(t, time.Second)
	wantText(t, start(t, onOpenCL).Device().Variant, "dinput=128x64")
	if !compiled {
		t.Error("the tuning compiled nothing")
	}
}

func TestASlowCompilerCutsATuningShort(t *testing.T) {
	const limit, perModule = 2500 * time.Millisecond, 3 * time.Second
	pass := useClock(t, 1)
	card := newCard("card")
	plugIn(t, card)
	timed := speedUp(t, "loop=steps", "dinput=128x64")
	var compiling time.Duration
	card.onBuild = func() {
		if *timed > 0 { // The default's modules are built before the tuning.
			compiling += perModule
			pass(perModule)
		}
	}
	open.LimitTuning(t, limit)
	last := start(t, onOpenCL)
	wantText(t, last.Notices(), "the next run will time more")
	// The variant that passes the limit is finished, and has at most two new modules.
	if compiling < 4*limit || compiling >= 4*limit+2*perModule {
		t.Errorf("the first run compiled for %v", compiling)
	}
	for runs := 1; len(last.Notices()) > 0; runs++ {
		if runs == 20 {
			t.Fatal("the tuning does not end")
		}
		last = start(t, onOpenCL)
	}
	wantText(t, last.Device().Variant, "dinput=128x64")
}

func TestATuningThatIsAskedForWaitsForAnyCompiler(t *testing.T) {
	pass := useClock(t, 1)
	card := newCard("card")
	card.onBuild = func() { pass(time.Hour) }
	plugIn(t, card)
	speedUp(t, "dinput=128x64")
	open.LimitTuning(t, time.Second)
	wantText(t, start(t, backends.Target{Backend: "opencl", Variant: "tune"}).Device().Variant, "dinput=128x64")
}

func TestATuningThatIsCutShortGoesOnLater(t *testing.T) {
	pass := useClock(t, 1)
	plugIn(t, newCard("card"))
	timed := map[string]int{}
	open.UseVariantTimes(t, func(v gpu.Variant) (time.Duration, error) {
		pass(time.Second)
		timed[v.String()]++
		if strings.Contains(v.String(), "dinput=128x64") {
			return time.Millisecond, nil
		}
		return 2 * time.Millisecond, nil
	})
	open.LimitTuning(t, 2500*time.Millisecond)
	first := start(t, onOpenCL)
	last, runs := first, 1
	for ; len(last.Notices()) > 0 && runs < 20; runs++ {
		last = start(t, onOpenCL)
	}
	wantText(t, last.Device().Variant, "dinput=128x64")
	if runs < 3 || runs == 20 {
		t.Errorf("the tuning took %d runs", runs-1)
	}
	for variant, times := range timed {
		if times > 1 && variant != first.Device().Variant {
			t.Errorf("%s was timed %d times, though it never led", variant, times)
		}
	}
}

func TestOnlyATrialSkipsACheckThatHasPassed(t *testing.T) {
	card := newCard("card")
	plugIn(t, card)
	openTrial := func() error {
		trial, err := session.OpenTrial(onOpenCL, small)
		if err != nil {
			return err
		}
		if _, err := trial.Read(session.Params); err == nil {
			t.Error("a trial's weights were read")
		}
		return trial.Close()
	}
	wrong := spoiling(engine.Grads, shifted)
	card.spoil = wrong
	wantText(t, openTrial(), "computes wrongly")
	card.spoil = nil
	must(t, openTrial())

	card.spoil = wrong
	must(t, openTrial())
	wantText(t, refusal(t, onOpenCL), "computes wrongly")
	wantText(t, openTrial(), "computes wrongly")
}

func TestTheChecksMemoryIsNotTheEngines(t *testing.T) {
	plugIn(t, newCard("card"))
	unchecked, err := session.New(open.Request{Target: onOpenCL, Unchecked: true}, small)
	must(t, err)
	if got, want := start(t, onOpenCL).HostBytes(), unchecked.HostBytes(); got != want || want == 0 {
		t.Errorf("an engine takes %d bytes after the check, and %d without it", got, want)
	}
	must(t, unchecked.Close())
}

func TestACardsMemoryIsNotTheHosts(t *testing.T) {
	plugIn(t, newCard("card"), newFake("processor", gpu.CPU, 256))
	card, processor := start(t, onOpenCL), start(t, backends.Target{Backend: "opencl", GPUID: new(1)})
	// Parameters, gradients and mean squares take four bytes each.
	if state := uint64(3 * 4 * card.Size(session.Params)); processor.HostBytes() < card.HostBytes()+state {
		t.Errorf("a card takes %d bytes of the host, and a processor %d", card.HostBytes(), processor.HostBytes())
	}
}
