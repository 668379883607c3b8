package train

import (
	"testing"
)

func TestEachHoldoutResumesAndScoresInAnyBatch(t *testing.T) {
	for name, set := range map[string]func(*Options){
		"holdout_batch": func(o *Options) { o.HoldoutBatch = "12x5" },
		"tail":          func(o *Options) { o.Holdout = "tail" },
		"val_data": func(o *Options) {
			o.ValData, o.TrainFrac, o.ValFrac = writeText(t, "some other words", 1700), 0.95, 0.05
		},
	} {
		job := smallJob(t)
		job.Options.Data = writeText(t, someWords, 7000)
		set(&job.Options)
		want := finish(t, job)
		wantLoss, _ := want.ValLoss()

		first := job
		first.Options.MaxIters = 11
		result, err := job.Resume(t.Context(), finishAt(t, first))
		must(t, err)
		wantSameState(t, load(t, result.Latest), want)

		for _, shape := range [][2]int{{1, 9}, {12, 5}, {20, 3}} {
			job.Options.BatchSize, job.Options.SeqLength = shape[0], shape[1]
			loss, _, err := job.ScoreSplit(t.Context(), want, "val")
			if err != nil || !near(loss, wantLoss, 1e-5) {
				t.Errorf("%s: batches of %v give a loss of %v (%v), and the run %v", name, shape, loss, err, wantLoss)
			}
		}
	}
}
