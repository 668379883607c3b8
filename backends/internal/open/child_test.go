package open_test

import (
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/child"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/open"
	"github.com/charrnn/charrnn/backends/internal/testenv"
)

// These tests have real child processes, in which a fake card misbehaves as these variables say.
const (
	childrenVariable = "FAKE_CHILDREN" // a folder in which each child leaves a file
	faultVariable    = "FAKE_FAULT"    // a key of childFaults
	// The fault strikes while a variant with this setting is timed or, if there is none, while a module is built.
	settingVariable = "FAKE_SETTING"
)

var childFaults = map[string]func(){
	"":      func() {},
	"crash": func() { os.Exit(3) },
	"hang":  func() { time.Sleep(time.Hour) },
	"kill":  func() { signalSelf(os.Kill) },
	"interrupt": func() {
		if signal.Ignored(os.Interrupt) { // On Windows, an interrupt that is ignored is still fatal.
			os.Exit(3)
		}
		signalSelf(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	},
}

func signalSelf(signals ...os.Signal) {
	self, _ := os.FindProcess(os.Getpid())
	for _, s := range signals {
		_ = self.Signal(s)
	}
	time.Sleep(20 * time.Millisecond) // Another thread may be the one to receive them.
}

// serveFakeCard reports whether this process was a child of one of these tests, and has done its work.
func serveFakeCard() bool {
	children := os.Getenv(childrenVariable)
	if children == "" {
		return false
	}
	_, _ = os.CreateTemp(children, "") // The test misses a file that was not made.
	card, fault, setting := newCard("card"), childFaults[os.Getenv(faultVariable)], os.Getenv(settingVariable)
	if setting == "" {
		card.onBuild = fault
	}
	open.UseInChild(card.device(), func(v gpu.Variant) time.Duration {
		if strings.Contains(v.String(), setting) {
			fault()
		}
		if strings.Contains(v.String(), "dinput=128x64") { // the last choice that is tried
			return time.Millisecond
		}
		return 2 * time.Millisecond
	})
	return backends.IsolateDrivers(os.Stdin, os.Stdout)
}

// isolateFakeCard is testenv.Rerun, with a card that children try first.
func isolateFakeCard(t *testing.T, fault string) bool {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot send itself a signal")
	}
	if !testenv.Rerun(t, "GORACE=atexit_sleep_ms=0") { // IsolateDrivers cannot be undone.
		return false
	}
	backends.IsolateDrivers(nil, nil)
	plugIn(t, newCard("card"))
	t.Setenv(childrenVariable, t.TempDir())
	t.Setenv(faultVariable, fault)
	return true
}

// wantChildren checks how many children have started since the last call.
func wantChildren(t *testing.T, want int) {
	t.Helper()
	started, err := os.ReadDir(os.Getenv(childrenVariable))
	must(t, err)
	if len(started) != want {
		t.Errorf("%d children were started, want %d", len(started), want)
	}
	t.Setenv(childrenVariable, t.TempDir())
}

// fakeSets is the number of kernel sets that a fake card can run.
const fakeSets = 3

func TestAnInterruptInAChildIsNoCrash(t *testing.T) {
	if !isolateFakeCard(t, "interrupt") {
		return
	}
	for _, children := range []int{1, 0} {
		s := start(t, onOpenCL)
		if s.Device().Kernels[0] != "group256" || len(s.Notices()) > 0 {
			t.Errorf("it took %v, and said %q", s.Device().Kernels, s.Notices())
		}
		wantChildren(t, children)
	}
}

func TestANamedDeviceIsTriedAgainAfterACrash(t *testing.T) {
	if !isolateFakeCard(t, "crash") {
		return
	}
	wantText(t, refusal(t, onOpenCL), "crashed (exit status 3) while building")
	wantChildren(t, fakeSets)

	t.Setenv(faultVariable, "")
	wantText(t, start(t, onOpenCL).Notices(), "not using the group256 kernels", "in an earlier run")
	wantChildren(t, 1)
}

func TestATimeOutIsRememberedOnlyByItsOwnRun(t *testing.T) {
	if !isolateFakeCard(t, "hang") {
		return
	}
	t.Setenv(child.TimeoutVariable, "50ms")
	for range 2 {
		for _, children := range []int{fakeSets, 0} {
			wantText(t, refusal(t, onOpenCL), "hung (no answer in ")
			wantChildren(t, children)
		}
		open.ForgetTimeouts()
	}
}

// A child that is killed from outside fails as one that times out does. It stands for that here, since under a short
// time-out a busy machine would also fail the variants that are sound.
func TestATuningGoesOnAfterATimeOut(t *testing.T) {
	if !isolateFakeCard(t, "kill") {
		return
	}
	t.Setenv(settingVariable, "loop=rows2")
	open.LimitTuning(t, time.Hour)
	wantText(t, start(t, onOpenCL).Notices(), "tuning stopped")

	// The variant is still faulty, so this run must leave it out.
	second := start(t, onOpenCL)
	wantText(t, second.Device().Variant, "dinput=128x64")
	if notices := start(t, onOpenCL).Notices(); len(notices) > 0 {
		t.Errorf("the third run said %q", notices)
	}
}

func TestATuningThatCannotGetFurtherIsGivenUp(t *testing.T) {
	if !isolateFakeCard(t, "") {
		return
	}
	for _, c := range []struct {
		fault, setting string
		runs           int
	}{
		{"crash", "loop=rows2", 1},
		{"kill", "loop=rows1", 2}, // This is the default, so no run times anything.
	} {
		t.Setenv(faultVariable, c.fault)
		t.Setenv(settingVariable, c.setting)
		open.LimitTuning(t, time.Hour)
		for range c.runs {
			wantText(t, start(t, onOpenCL).Notices(), "tuning stopped")
		}
		if notices := start(t, onOpenCL).Notices(); len(notices) > 0 {
			t.Errorf("after a %s in %d runs, the next said %q", c.fault, c.runs, notices)
		}
	}
}
