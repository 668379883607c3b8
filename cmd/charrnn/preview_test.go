package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/train"
)

func TestPreviewsAndRequestedSavesLeaveTheWeightsAlone(t *testing.T) {
	var previews []string
	finalWeights := func(watched bool) (weights []float32, saves int) {
		o := train.Defaults()
		o.RNNSize, o.BatchSize, o.SeqLength, o.MaxIters, o.Dropout = 8, 4, 10, 9, 0.1
		o.CheckpointDir, o.AccurateGPUTiming = t.TempDir(), true
		var p *preview
		requests := make(chan os.Signal, 1)
		job := train.Job{Options: o, Text: string(words(2000)), Target: backends.Target{Backend: "cpu"}}
		job.SaveRequests = requests
		job.Report = func(e train.Event) {
			switch {
			case e.Kind == train.Started:
				p = newPreview(e.Plan.Snapshot)
			case e.Kind == train.Saved:
				saves++
			case e.Kind == train.Stepped && watched && e.Step%4 == 0:
				p.due = time.Time{}
				previews = append(previews, p.next(40, time.Hour)+p.next(40, time.Hour))
				requests <- os.Interrupt
			}
		}
		result, err := job.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		c, err := checkpoints.Load(result.Latest)
		if err != nil {
			t.Fatal(err)
		}
		return c.Params, saves
	}
	want, _ := finalWeights(false)
	if got, saves := finalWeights(true); !slices.Equal(got, want) || saves != 3 {
		t.Errorf("the weights differ, or there were %d saves and not 3", saves)
	}
	for _, text := range previews {
		lines := strings.Split(text, "\n")
		if len(lines) != previewLines+1 || len([]rune(lines[0])) != 39 {
			t.Errorf("a preview for 40 columns is %q", text)
		}
	}
}

func TestThreeDigits(t *testing.T) {
	for x, want := range map[float64]string{0.004126: "0.00413", 0.09996: "0.100", 12.34: "12.3", 81749: "81700"} {
		if got := threeDigits(x); got != want {
			t.Errorf("%v is %s, want %s", x, got, want)
		}
	}
}
