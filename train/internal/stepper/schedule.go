package stepper

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/train/options"
)

// decayFraction is the part of a run over which the linear schedule's rate falls.
const decayFraction = 0.7

// Schedule is the length of a run, and the update that each of its steps makes. Steps count from 1.
// A budget's pacer changes its ends while the run goes on.
type Schedule struct {
	PerEpoch  int // An epoch has so many steps.
	MaxEpochs float64
	MaxIters  int                  // It stops a run without changing the rates.
	Earlier   []options.EarlierEnd // A linear schedule had these ends before MaxEpochs.

	planned options.Options
}

// NewSchedule returns the schedule that valid options describe.
func NewSchedule(o options.Options, perEpoch int) Schedule {
	earlier, _ := options.ParseReplanned(o.Replanned)
	return Schedule{PerEpoch: perEpoch, MaxEpochs: o.MaxEpochs, MaxIters: o.MaxIters, Earlier: earlier, planned: o}
}

// Describe returns o with the ends that s has now. Had a run been given those at its start, it would have
// taken the same steps.
func (s Schedule) Describe(o options.Options) options.Options {
	var earlier []string
	for _, e := range s.Earlier {
		earlier = append(earlier, fmt.Sprintf("%d:%d", e.Until, e.End))
	}
	o.MaxEpochs, o.MaxIters, o.Replanned = s.MaxEpochs, s.MaxIters, strings.Join(earlier, ",")
	return o
}

// EpochSteps is the steps in MaxEpochs.
func (s Schedule) EpochSteps() int {
	// The margin keeps a product such as 0.29 * 100 from rounding down to 28.
	return int(min(max(s.MaxEpochs*float64(s.PerEpoch)+1e-6, 1), math.MaxInt32))
}

// LastStep is the step that the run ends with.
func (s Schedule) LastStep() int {
	if s.MaxIters > 0 {
		return min(s.EpochSteps(), s.MaxIters)
	}
	return s.EpochSteps()
}

// WithEnd returns a schedule of another length, which has the same rates up to a step.
func (s Schedule) WithEnd(maxEpochs float64, step int) Schedule {
	revised := s
	revised.MaxEpochs = maxEpochs
	rateHasFallen := len(s.Earlier) > 0 || s.linearDecay(step) < 1 || revised.linearDecay(step) < 1
	if s.planned.Schedule == "linear" && rateHasFallen {
		revised.Earlier = append(slices.Clip(s.Earlier), options.EarlierEnd{Until: step, End: s.EpochSteps()})
	}
	return revised
}

// linearDecay is the linear schedule. After each change of its end, the rate falls straight from
// where it was to zero at the new end.
func (s Schedule) linearDecay(step int) float64 {
	share, from := 1.0, 0
	for i := 0; from < step; i++ {
		part := options.EarlierEnd{Until: step, End: s.EpochSteps()}
		if i < len(s.Earlier) {
			part = s.Earlier[i]
		}
		falling := decayFraction * float64(part.End)
		if from > 0 {
			falling = max(float64(part.End-from+1), 1)
		}
		share *= min(max(float64(part.End-min(step, part.Until)+1), 0)/falling, 1)
		from = part.Until
	}
	return share
}

// StepDecay is the step schedule.
func (s Schedule) StepDecay(step int) float64 {
	ended := float64((step - 1) / s.PerEpoch)
	firstToDecay := max(math.Ceil(s.planned.LearningRateDecayAfter), 1)
	return math.Pow(s.planned.LearningRateDecay, max(ended-firstToDecay+1, 0))
}

// Rate is a step's learning rate.
func (s Schedule) Rate(step int) float64 {
	warm := min(float64(step)/float64(max(s.planned.Warmup, 1)), 1)
	if s.planned.Schedule == "linear" {
		return s.planned.LearningRate * (warm * s.linearDecay(step))
	}
	return s.planned.LearningRate * (warm * s.StepDecay(step))
}

// Update is what the optimizer does in a step.
func (s Schedule) Update(step int) session.Optimizer {
	o := &s.planned
	return session.Optimizer{
		Step: uint64(step), Rate: float32(s.Rate(step)),
		EmbeddingRate: float32(o.EmbeddingRate), BiasRate: float32(o.BiasRate),
		DecoderDecay: float32(o.DecoderDecay),
		Decay:        float32(o.DecayRate), WeightDecay: float32(o.WeightDecay), Clip: float32(o.GradClip),
		Norm: float32(o.GradNorm * float64(o.SeqLength)), // A Session's gradient is a sum over time.
	}
}
