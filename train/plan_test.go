package train

import (
	"testing"
)

func TestAProgramFineTunesAsTheCommandDoes(t *testing.T) {
	first := smallJob(t)
	first.Options.Items, first.Options.MaxIters = "word", 1
	first.Text = "a b c d e f g h i j k l m n o p q r s t u v w x y z aa bb cc dd ee ff gg hh ii jj kk ll mm nnnnnnnnnn"
	job := tuned(t, finishAt(t, first))
	job.Text = "other words"
	if o := planned(t, job).planned; o.Dropout != first.Options.Dropout || o.Items != "word" {
		t.Errorf("the new run has %+v", o)
	}
	job.Given = []string{"dropout"}
	if o := planned(t, job).planned; o.Dropout != 0 {
		t.Errorf("a given dropout of 0 becomes %v", o.Dropout)
	}
}

func TestATargetsPrecisionIsNotIgnored(t *testing.T) {
	job := smallJob(t)
	job.Target.Precision = "bf16"
	_, err := job.Run(t.Context())
	wantError(t, err, "belong in its Options")
}
