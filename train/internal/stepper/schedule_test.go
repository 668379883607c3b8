package stepper

import (
	"math"
	"testing"

	"github.com/charrnn/charrnn/train/options"
)

func TestTheStepSchedule(t *testing.T) {
	o := options.Defaults()
	o.LearningRate, o.LearningRateDecay = 1, 0.5
	for _, c := range []struct {
		after float64
		step  int
		rate  float32
	}{
		{10, 1, 1}, {10, 1000, 1}, {10, 1001, 0.5}, {10, 1100, 0.5}, {10, 1101, 0.25},
		{0, 100, 1}, {0, 101, 0.5}, {1.5, 101, 1}, {1.5, 201, 0.5},
	} {
		o.LearningRateDecayAfter = c.after
		if got := NewSchedule(o, 100).Update(c.step).Rate; got != c.rate {
			t.Errorf("%+v: the rate is %v", c, got)
		}
	}
}

func TestTheLastStep(t *testing.T) {
	for _, c := range []struct {
		epochs      float64
		iters, last int
	}{{0.29, 0, 29}, {1e-9, 0, 1}, {2, 150, 150}, {2, 250, 200}, {1e30, 0, math.MaxInt32}} {
		if got := (Schedule{PerEpoch: 100, MaxEpochs: c.epochs, MaxIters: c.iters}).LastStep(); got != c.last {
			t.Errorf("%+v: the last step is %d", c, got)
		}
	}
}
