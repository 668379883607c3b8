package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/charrnn/charrnn/checkpoints"
)

// These are the kinds of Verdict.
const (
	unstable    = "unstable"
	barelyBegun = "barely begun"
	copying     = "copying"
	overfitting = "overfitting"
	falling     = "still falling"
	levelledOff = "levelled off"
	unknown     = "unknown"
)

// Verdict is where a run stands, and what to do next.
type Verdict struct {
	Kind    string `json:"kind"`
	Text    string `json:"text"`    // It ends by introducing the command.
	Command string `json:"command"` // It has FILE in place of a text that is not at hand.
}

// evidence is what a verdict weighs.
type evidence struct {
	yardsticks
	// These are of the validations. earlier is the best before the last quarter of the steps, or else zero.
	best, last, earlier checkpoints.Validation
	// These are means of the training loss: near the best validation, three quarters through, and at the end.
	// lowest is the least such mean. They are 0 if unknown.
	trainAtBest, trainEarlier, trainLast, trainLowest float64

	validations int
	steps       int
	epochs      float64 // It is 0 if it is unknown.
	passes      float64 // It is how often each training symbol or distinct item was read, on average.
	copyShares
}

// gather reads the curves of a run, which may be nil.
func gather(run *checkpoints.Run, y yardsticks, copied copyShares) evidence {
	e := evidence{yardsticks: y, copyShares: copied}
	if run == nil {
		return e
	}
	e.steps, e.epochs, e.passes = run.Step, run.Epoch, run.Epoch
	if run.ImportedFrom != "" {
		e.passes = cmp.Or(e.passes, 1) // torch-rnn records no epoch.
	}
	points := slices.Clone(run.Validations)
	points = slices.DeleteFunc(points, func(v checkpoints.Validation) bool { return !isDrawable(v.Loss) })
	e.validations = len(points)
	byLoss := func(a, b checkpoints.Validation) int { return cmp.Compare(a.Loss, b.Loss) }
	if len(points) > 0 {
		e.best, e.last = slices.MinFunc(points, byLoss), points[len(points)-1]
	}
	if len(points) > 1 {
		early := 1
		for early < len(points)-1 && points[early].Step <= e.last.Step/4*3 {
			early++
		}
		e.earlier = slices.MinFunc(points[:early], byLoss)
	}
	const windows = 10 // Each mean is over a tenth of the run.
	trainBefore := func(step int) float64 {
		end := len(run.TrainLosses)
		for end > 1 && run.LossStep(end-1) > step {
			end--
		}
		window, sum := run.TrainLosses[max(end-len(run.TrainLosses)/windows-1, 0):end], 0.0
		for _, loss := range window {
			sum += float64(loss)
		}
		return sum / float64(max(len(window), 1))
	}
	e.trainAtBest, e.trainEarlier = trainBefore(e.best.Step), trainBefore(run.Step/4*3)
	e.trainLast = trainBefore(run.Step)
	e.trainLowest = e.trainLast
	for i := 1; i < windows; i++ {
		e.trainLowest = min(e.trainLowest, trainBefore(run.Step/windows*i))
	}
	return e
}

// judge returns the kind of verdict, and a sentence with its grounds.
func (e evidence) judge() (kind, grounds string) {
	const (
		minFall, minRise = 0.003, 0.01 // A change counts if it is this share of the loss.
		manyPasses       = 10
		mostlyCopied     = 0.5
		wideGap          = 0.8 // A training loss under this share of the validation loss comes of learning by heart.
		settlingSteps    = 100 // By then any sound run has learnt the symbols' frequencies.
	)
	loss, last := e.best.Loss, e.last.Loss
	weakest := cmp.Or(e.unigram, e.blind)
	hasRisen := last > loss*(1+minRise)
	fitsBetter := e.passes > 1 && e.trainLast <= e.trainAtBest
	hasGap := e.passes > 2 && e.trainLast > 0 && e.trainLast < wideGap*last
	isStuck := e.trainLast > 1.05*weakest && (e.steps >= settlingSteps || e.trainLast > 1.05*e.blind)
	couldLearn := e.passes >= 3 && e.ngram > 0 && e.ngram < 0.8*e.unigram // There was time, and something to learn.
	halfWay := cmp.Or((e.unigram+e.ngram)/2, 0.7*e.blind)                 // It lies between the two yardsticks.
	knowsLittle := loss > halfWay && loss > e.ngram && e.passes < 3
	isEarly := e.passes < 0.5 && e.ngram > 0 && loss > 1.25*e.ngram
	fall := minFall
	if e.passes >= manyPasses { // By then a falling learning rate alone gives a little.
		fall = minRise
	}
	isFalling := loss < e.earlier.Loss*(1-fall) || e.validations == 1 && e.trainLast < e.trainEarlier*(1-fall)
	switch {
	case isStuck || e.trainLast > 0.9*weakest && (e.trainLast > 1.2*e.trainLowest || couldLearn):
		return unstable, fmt.Sprintf("Training was unstable: its own loss ended at %.3f, where it had been %.3f,"+
			" and simple guessing gives %.3f.", e.trainLast, e.trainLowest, weakest)
	case hasRisen && !fitsBetter:
		return unstable, fmt.Sprintf("Training was unstable: validation loss rose from %.3f to %.3f,"+
			" and the model had not learnt its text by heart.", loss, last)
	case e.copied-e.recurring >= max(mostlyCopied*(1-e.recurring), 0.1):
		return copying, "The model is copying its training text, whatever its loss says."
	case e.validations == 0:
		return unknown, "No validation loss is recorded, so there is no telling whether training was done."
	case hasRisen:
		return overfitting, fmt.Sprintf("The model was overfitting: validation loss rose from %.3f at step %s to %.3f,"+
			" while training loss fell.", loss, withCommas(e.best.Step), last)
	case hasGap && (e.validations == 1 || e.ngram > 0 && loss > e.ngram):
		return overfitting, fmt.Sprintf("The model was overfitting: its loss is %.3f on its training text,"+
			" but %.3f on held-out text.", e.trainLast, last)
	case knowsLittle || isEarly:
		return barelyBegun, fmt.Sprintf("The model has barely begun, with a loss of %.3f%s.", loss, e.after())
	case hasGap && e.passes >= manyPasses:
		return levelledOff, fmt.Sprintf("Validation loss had levelled off at %.3f, in that the model already does"+
			" far better on its training text, at %.3f.", loss, e.trainLast)
	case isFalling || e.passes < 1:
		return falling, fmt.Sprintf("The loss was still falling, and had reached %.3f%s.", loss, e.after())
	case e.validations == 1:
		return unknown, fmt.Sprintf("One validation, at %.3f, cannot show whether training was done.", loss)
	}
	return levelledOff, fmt.Sprintf("Validation loss had levelled off near %.3f.", loss)
}

func (e evidence) after() string {
	if e.epochs == 0 {
		return ""
	}
	return fmt.Sprintf(" at epoch %.3g", e.epochs)
}

// standing sets the loss beside the n-gram's, and says how much is copied.
func (e evidence) standing() (text string) {
	lead := e.ngram - e.best.Loss
	switch {
	case e.ngram == 0 || e.validations == 0:
	case lead > 0:
		text = fmt.Sprintf(" It is %.3f ahead of an n-gram, which only counts.", lead)
	default:
		text = fmt.Sprintf(" It is %.3f behind an n-gram, which only counts.", -lead)
	}
	if !math.IsNaN(e.copied) {
		text += fmt.Sprintf(" At temperature 1, %.0f%% of what it writes is copied.", 100*e.copied)
	}
	if e.recurring >= 0.05 {
		text += fmt.Sprintf(" Of the corpus itself, %.0f%% recurs.", 100*e.recurring)
	}
	return text
}
