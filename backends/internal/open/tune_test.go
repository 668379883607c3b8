package open_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/backends/internal/gpu"
	"github.com/charrnn/charrnn/backends/internal/open"
)

// speedUp makes each of some settings save a tenth of a step, and counts the variants that are timed.
func speedUp(t *testing.T, settings ...string) *int {
	timed := new(int)
	open.UseVariantTimes(t, func(v gpu.Variant) (time.Duration, error) {
		*timed++
		took := 10 * time.Millisecond
		for _, setting := range settings {
			if strings.Contains(v.Name+","+v.String(), setting) {
				took -= time.Millisecond
			}
		}
		return took, nil
	})
	return timed
}

func TestTheFastestVariantIsTimedOnce(t *testing.T) {
	plugIn(t, newCard("card"))
	timed := speedUp(t, "loop=steps", "backward=32x32", "dweight=128x64")
	first := start(t, onOpenCL)
	wantText(t, first.Device().Variant, "loop=steps", "backward=32x32", "dweight=128x64")
	wantText(t, first.Notices(), "a step takes 7 ms, where the default takes 10")

	*timed = 0
	again := start(t, onOpenCL)
	if *timed > 0 || again.Device().Variant != first.Device().Variant || len(again.Notices()) > 0 {
		t.Errorf("the second run timed %d variants, took %s, and said %q",
			*timed, again.Device().Variant, again.Notices())
	}
	for variant, want := range map[string]string{
		"default": "loop=rows1", "loop=rows2,overlap=on": "loop=rows2,overlap=on,",
	} {
		wantText(t, start(t, backends.Target{Backend: "opencl", Variant: variant}).Device().Variant, want)
		if *timed > 0 {
			t.Errorf("-variant %s timed others", variant)
		}
	}
	start(t, backends.Target{Backend: "opencl", Variant: "tune"})
	if *timed == 0 {
		t.Error("-variant tune timed nothing")
	}
}

func TestAutoTakesThePrecisionThatIsFastest(t *testing.T) {
	card := newCard("card")
	card.Capability, card.LocalBytes = 86, 99<<10
	open.UseBackends(t, list(t, card), nil)
	speedUp(t, "resident")
	for precision, want := range map[string]string{"auto": "[fp32]", "tf32": "[tf32]"} {
		wantText(t, start(t, backends.Target{Backend: "cuda", Precision: precision}).Device().Precisions, want)
	}
}

func TestAFastVariantThatIsWrongIsNotUsed(t *testing.T) {
	card := newCard("card")
	card.spoil, card.spoilOnly = spoiling(engine.Grads, shifted), "step_backward"
	plugIn(t, card)
	speedUp(t, "loop=steps")
	s := start(t, onOpenCL)
	wantText(t, s.Device().Variant, "loop=rows1")
	wantText(t, s.Notices(), "that were timed as the fastest: opencl 0 (card) computes wrongly")
}

func TestTuningGoesOnPastAVariantThatIsRefused(t *testing.T) {
	plugIn(t, newCard("card"))
	open.UseVariantTimes(t, func(v gpu.Variant) (time.Duration, error) {
		switch settings := v.String(); {
		case strings.Contains(settings, "loop=rows2"):
			return 0, errors.New("CL_OUT_OF_RESOURCES")
		case strings.Contains(settings, "overlap=on"):
			return time.Millisecond, nil
		}
		return 2 * time.Millisecond, nil
	})
	wantText(t, start(t, onOpenCL).Device().Variant, "overlap=on")
}

func TestAnUnknownVariantListsTheChoices(t *testing.T) {
	plugIn(t, newCard("card"))
	wantText(t, refusal(t, backends.Target{Backend: "cpu", Variant: "fast"}), `"fast" is not NAME=VALUE`,
		"loop, overlap")
	err := refusal(t, backends.Target{Backend: "opencl", Variant: "linear=3x3"})
	wantText(t, err, "use 128x64 or 64x64")
	if strings.Contains(fmt.Sprint(err), "group1") {
		t.Errorf("it advises the slowest set's tiles: %v", err)
	}
}

func TestAutoAndANamedPrecisionDoNotShareAChoice(t *testing.T) {
	for _, order := range [][]string{{"auto", "bf16"}, {"bf16", "auto"}} {
		card := newCard("card")
		card.Capability, card.LocalBytes = 86, 99<<10
		open.UseBackends(t, list(t, card), nil)
		speedUp(t, "resident")
		for _, precision := range order {
			want := map[string]string{"auto": "[fp32]", "bf16": "[bf16]"}[precision]
			wantText(t, start(t, backends.Target{Backend: "cuda", Precision: precision}).Device().Precisions, want)
		}
	}
}

func TestTuningALaterSetDoesNotHideTheFirst(t *testing.T) {
	card := newCard("card")
	card.kernelMaxGroup = 64
	plugIn(t, card)
	timed := speedUp(t, "overlap=on")
	for range 2 {
		*timed = 0
		s := start(t, onOpenCL)
		wantText(t, s.Device().Kernels, "group64")
		wantText(t, s.Device().Variant, "overlap=on")
		wantText(t, s.Notices(), "not using the group256 kernels")
	}
	if *timed > 0 {
		t.Errorf("the second run timed %d variants", *timed)
	}
	card.kernelMaxGroup = 0
	wantText(t, start(t, onOpenCL).Device().Kernels, "group256")
}
