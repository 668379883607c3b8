package bench

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/train/options"
)

func TestABusyMachineIsNamed(t *testing.T) {
	for _, c := range []struct {
		steps              int
		slowest, coreShare float64
		want               string
	}{
		{200, 11, 0.98, ""},
		{200, 11, 0.5, "took 50% of its cores"},
		{200, 18, 0.98, "2.0 times as long"},
		{5, 18, 0.98, ""},
	} {
		got := Timing{MsPerBatch: 10, MsMin: 9, MsMax: c.slowest}.busy(c.steps, c.coreShare)
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

func TestRandomTextIsLikeTinyShakespeare(t *testing.T) {
	text := randomText(1, false)
	kinds := len(slices.Compact(slices.Sorted(slices.Values(text))))
	if len(text) != 1_115_394 || kinds != 65 {
		t.Errorf("got %d symbols of %d kinds", len(text), kinds)
	}
	if !bytes.Equal(text, randomText(1, false)) || bytes.Equal(text, randomText(2, false)) {
		t.Error("the text is not a function of the seed")
	}
}

func TestADefaultStepsWork(t *testing.T) {
	job := Job{Options: options.Defaults(), Given: []string{"precision"}, Steps: 1}
	job.Target = backends.Target{Backend: "cpu"}
	timings, err := job.Run(t.Context())
	if err != nil || len(timings) != 1 {
		t.Fatal(timings, err)
	}
	got := timings[0]
	flops := math.Round(got.GFLOPS * got.MsPerBatch * 1e6)
	if flops != 3_073_920_000 || got.BatchesPerEpoch != 423 {
		t.Errorf("a step counts as %v FLOPs in %+v", flops, got)
	}
}
