package checkpoints

import (
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/data"
)

// This file must never change. It has all that version 3 adds.
const version3 = "testdata/version3.safetensors"

func version3Example(t *testing.T) *Checkpoint {
	t.Helper()
	c := example(t)
	c.Run.TrainLosses, c.Run.LossStride = []float32{2.5, 2}, 2
	c.Run.FileSHA256, c.Run.Chosen = strings.Repeat("6b", 32), []string{"dropout"}
	c.Run.HeldOut = &HeldOut{
		Seen:   data.Seen{Complete: true, Marks: []int64{-1 << 60, 0x1234_01}},
		Scored: []data.Span{{From: 10, To: 90}, {From: 200, To: 300}},
		Unseen: true, PartsLabels: true,
	}
	return c
}

func TestVersion3OpensWhole(t *testing.T) {
	got, err := Load(version3)
	must(t, err)
	wantEqual(t, got, version3Example(t))
	if !strings.Contains(string(encoded(t, got)), `"charrnn.version":"3"`) {
		t.Error("an older release would take the file for one that it can resume")
	}
}

func TestNothingScoredDiffersFromAllScored(t *testing.T) {
	for _, scored := range [][]data.Span{nil, {}} {
		want := version3Example(t)
		want.Run.HeldOut.Scored = scored
		got, err := Decode(encoded(t, want))
		must(t, err)
		wantEqual(t, got, want)
	}
}

func TestAHistoryStopsGrowing(t *testing.T) {
	const steps, bestStep = 500_000, 123_450
	var run, earlier Run
	for run.Step < steps {
		run.Step++
		run.Seconds = float64(run.Step)
		run.AddLoss(float32(run.Step))
		if run.Step%10 == 0 {
			run.AddValidation(max(float64(run.Step-bestStep), float64(bestStep-run.Step)))
		}
		if run.Step == 5000 {
			earlier = run
			earlier.TrainLosses = slices.Clone(run.TrainLosses)
		}
	}
	losses, validations := len(run.TrainLosses), len(run.Validations)
	isNear := func(count, limit int) bool { return count <= limit && count >= limit/2 }
	if !isNear(losses, maxTrainLosses) || !isNear(validations, maxValidations) {
		t.Errorf("it has %d training losses and %d validations", losses, validations)
	}
	for i, loss := range run.TrainLosses {
		if int(loss) != run.LossStep(i) {
			t.Fatalf("the loss of step %v is kept as that of step %d", loss, run.LossStep(i))
		}
	}
	for i, v := range run.Validations {
		if run.ValSeconds[i] != float64(v.Step) {
			t.Fatalf("step %d has the time of step %v", v.Step, run.ValSeconds[i])
		}
	}
	if !slices.Contains(run.Validations, Validation{bestStep, 0}) || run.Validations[validations-1].Step != steps {
		t.Error("the best or the latest validation is gone")
	}
	descends := run.continuesLosses(&earlier)
	earlier.TrainLosses[run.LossStride/earlier.LossStride]++
	if !descends || run.continuesLosses(&earlier) {
		t.Error("a run must know its own earlier losses from those of another attempt")
	}
}
