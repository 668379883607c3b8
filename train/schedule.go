package train

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
)

// decayFraction is the part of a run over which the linear schedule's rate falls.
const decayFraction = 0.7

// epochSteps is the steps in MaxEpochs, when an epoch has the given number.
func (o Options) epochSteps(perEpoch int) int {
	// The margin keeps a product such as 0.29 * 100 from rounding down to 28.
	return int(min(max(o.MaxEpochs*float64(perEpoch)+1e-6, 1), math.MaxInt32))
}

// lastStep is the step that the run ends with. MaxIters stops a run without changing its schedule.
func (o Options) lastStep(perEpoch int) int {
	if o.MaxIters > 0 {
		return min(o.epochSteps(perEpoch), o.MaxIters)
	}
	return o.epochSteps(perEpoch)
}

// constantUntil reports whether MaxEpochs has had no bearing on the rate up to a step.
func (o Options) constantUntil(step, perEpoch int) bool {
	return o.Schedule != "linear" || o.Replanned == "" && o.linearDecayFactor(step, perEpoch) == 1
}

// earlierPlan is an entry of Options.Replanned: up to the step until, the run was to end at the step end.
type earlierPlan struct{ until, end int }

// nextPlan reads the first entry of Options.Replanned. It allocates nothing, since every step calls it.
func nextPlan(list string) (plan earlierPlan, rest string, ok bool) {
	entry, rest, _ := strings.Cut(list, ",")
	untilText, endText, _ := strings.Cut(entry, ":")
	until, untilErr := strconv.Atoi(untilText)
	end, endErr := strconv.Atoi(endText)
	return earlierPlan{until, end}, rest, untilErr == nil && endErr == nil
}

func validReplanned(list string) bool {
	for last := 0; list != ""; {
		plan, rest, ok := nextPlan(list)
		if !ok || plan.until <= last || plan.end < plan.until {
			return false
		}
		last, list = plan.until, rest
	}
	return true
}

// replanned returns o with another end, and the same rates up to a step.
func (o Options) replanned(step, perEpoch int, maxEpochs float64) Options {
	revised := o
	revised.MaxEpochs = maxEpochs
	if !o.constantUntil(step, perEpoch) || !revised.constantUntil(step, perEpoch) {
		revised.Replanned = strings.TrimPrefix(fmt.Sprintf("%s,%d:%d", o.Replanned, step, o.epochSteps(perEpoch)), ",")
	}
	return revised
}

// dropOldPlans gives a run that is resumed with another length the plain schedule of that length.
// Otherwise its rate could never rise from what was meant for its last steps.
func (o *Options) dropOldPlans(c *checkpoints.Checkpoint) {
	if was, err := Recorded(c); err == nil && o.MaxEpochs != was.MaxEpochs && o.Replanned == was.Replanned {
		o.Replanned = ""
	}
}

// linearDecayFactor is the linear schedule. After each change of plan, the rate falls straight from
// where it was to zero at the new end.
func (o Options) linearDecayFactor(step, perEpoch int) float64 {
	share, from := 1.0, 0
	for list := o.Replanned; ; {
		plan := earlierPlan{step, o.epochSteps(perEpoch)}
		if list != "" {
			plan, list, _ = nextPlan(list) // Validate has checked it
		}
		falling := decayFraction * float64(plan.end)
		if from > 0 {
			falling = max(float64(plan.end-from+1), 1)
		}
		share *= min(max(float64(plan.end-min(step, plan.until)+1), 0)/falling, 1)
		if from = plan.until; step <= from {
			return share
		}
	}
}

// learningRateFactor is the part of LearningRate that a step takes.
func (o Options) learningRateFactor(step, perEpoch int) float64 {
	warm := min(float64(step)/float64(max(o.Warmup, 1)), 1)
	if o.Schedule == "linear" {
		return warm * o.linearDecayFactor(step, perEpoch)
	}
	return warm * o.stepDecayFactor(step, perEpoch)
}

// stepDecayFactor is the step schedule.
func (o Options) stepDecayFactor(step, perEpoch int) float64 {
	ended := float64((step - 1) / perEpoch)
	firstToDecay := max(math.Ceil(o.LearningRateDecayAfter), 1)
	return math.Pow(o.LearningRateDecay, max(ended-firstToDecay+1, 0))
}

func (o Options) learningRate(step, perEpoch int) float64 {
	return o.LearningRate * o.learningRateFactor(step, perEpoch)
}

// optimizer is the update of a step, counted from 1.
func (o Options) optimizer(step, perEpoch int) backends.Optimizer {
	return backends.Optimizer{
		Rate: float32(o.learningRate(step, perEpoch)), Decay: float32(o.DecayRate), Clip: float32(o.GradClip),
		Norm:        float32(o.GradNorm * float64(o.SeqLength)), // a Session's gradient is a sum over time
		WeightDecay: float32(o.WeightDecay), Step: uint64(step), EmbeddingRate: float32(o.EmbeddingRate),
	}
}
