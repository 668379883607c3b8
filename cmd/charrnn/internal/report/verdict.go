package report

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data/quote"
)

// These are the kinds of Verdict.
const (
	unstable    = "unstable"
	barelyBegun = "barely begun"
	copying     = "copying"
	overfitting = "overfitting"
	falling     = "still falling"
	levelledOff = "levelled off"
	unvalidated = "unknown"
)

// Verdict is where a run stands, and what to do next.
type Verdict struct {
	Kind    string `json:"kind"`
	Text    string `json:"text"`    // It ends by introducing the command.
	Command string `json:"command"` // It has FILE in place of a corpus that is not at hand.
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
	passes      float64 // It is how often each training symbol or distinct item was read, on average.
	copied      float64 // This share of the samples at temperature 1 is copied, or it is NaN if that is unknown.
}

// gather reads the curves of a run, which may be nil.
func gather(run *checkpoints.Run, y yardsticks, copied float64) evidence {
	e := evidence{yardsticks: y, copied: copied}
	if run == nil {
		return e
	}
	e.passes = run.Epoch
	if run.ImportedFrom != "" {
		e.passes = cmp.Or(e.passes, 1) // torch-rnn records no epoch.
	}
	points := slices.Clone(run.Validations)
	points = slices.DeleteFunc(points, func(v checkpoints.Validation) bool { return !isDrawable(v.Loss) })
	e.validations = len(points)
	if len(points) == 0 {
		return e
	}
	byLoss := func(a, b checkpoints.Validation) int { return cmp.Compare(a.Loss, b.Loss) }
	e.best, e.last = slices.MinFunc(points, byLoss), points[len(points)-1]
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
	e.trainAtBest, e.trainEarlier = trainBefore(e.best.Step), trainBefore(e.last.Step/4*3)
	e.trainLast = trainBefore(e.last.Step)
	e.trainLowest = e.trainLast
	for i := 1; i < windows; i++ {
		e.trainLowest = min(e.trainLowest, trainBefore(e.last.Step/windows*i))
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
	isStuck := e.trainLast > 1.05*weakest && (e.last.Step >= settlingSteps || e.trainLast > 1.05*e.blind)
	halfWay := cmp.Or((e.unigram+e.ngram)/2, 0.7*e.blind) // It lies between the two yardsticks.
	knowsLittle := loss > halfWay && loss > e.ngram && e.passes < 3
	isEarly := e.passes < 0.5 && e.ngram > 0 && loss > 1.25*e.ngram
	fall := minFall
	if e.passes >= manyPasses { // By then a falling learning rate alone gives a little.
		fall = minRise
	}
	isFalling := loss < e.earlier.Loss*(1-fall) || e.validations == 1 && e.trainLast < e.trainEarlier*(1-fall)
	switch {
	case e.validations > 0 && (isStuck || e.trainLast > 1.2*e.trainLowest && e.trainLast > e.ngram):
		return unstable, fmt.Sprintf("Training was unstable: its own loss ended at %.3f, where it had been %.3f,"+
			" and simple guessing gives %.3f.", e.trainLast, e.trainLowest, weakest)
	case hasRisen && !fitsBetter:
		return unstable, fmt.Sprintf("Training was unstable: validation loss rose from %.3f to %.3f,"+
			" and the model had not learnt its text by heart.", loss, last)
	case e.copied >= mostlyCopied:
		return copying, "The model is copying its training text, whatever its loss says."
	case e.validations == 0:
		return unvalidated, "No validation loss is recorded, so there is no telling whether training was done."
	case hasRisen:
		return overfitting, fmt.Sprintf("The model was overfitting: validation loss rose from %.3f at step %s to %.3f,"+
			" while training loss fell.", loss, withCommas(e.best.Step), last)
	case hasGap && (e.validations == 1 || e.ngram > 0 && loss > e.ngram):
		return overfitting, fmt.Sprintf("The model was overfitting: its loss is %.3f on its training text,"+
			" but %.3f on held-out text.", e.trainLast, last)
	case knowsLittle || isEarly:
		return barelyBegun, fmt.Sprintf("The model has barely begun, with a loss of %.3f after %.2g epochs.", loss, e.passes)
	case hasGap && e.passes >= manyPasses:
		return levelledOff, fmt.Sprintf("Validation loss had levelled off at %.3f, in that the model already does"+
			" far better on its training text, at %.3f.", loss, e.trainLast)
	case isFalling || e.passes < 1:
		return falling, fmt.Sprintf("The loss was still falling, and had reached %.3f after %.3g epochs.", loss, e.passes)
	}
	return levelledOff, fmt.Sprintf("Validation loss had levelled off near %.3f.", loss)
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
	return text
}

// verdict weighs the evidence. Its command names the run by a path.
func (s subject) verdict(e evidence, path string) Verdict {
	kind, grounds := e.judge()
	advice, command := s.advise(kind, e, path)
	return Verdict{kind, grounds + e.standing() + " " + advice, "charrnn " + command}
}

func (s subject) advise(kind string, e evidence, path string) (advice, command string) {
	run, model := cmp.Or(s.History, new(checkpoints.Run)), quote.Path(path)
	budget := fmt.Sprintf("-budget %.0fm", max(2, math.Ceil(min(run.Seconds, 1e7)/30))) // That is twice the run's time.
	corpus, onText := "", ":"
	if s.corpus.whole == nil && !errors.Is(s.corpus.err, errLarge) {
		corpus, onText = " -data FILE", ", with its text as FILE:"
	}
	folder := strings.TrimSuffix(strings.TrimSuffix(filepath.Clean(path), ".safetensors"), ".t7") + "-next"
	if base := filepath.Base(path); base == "." || base == ".." {
		folder = filepath.Join(path, "next")
	}
	newRun := func(flags string) string {
		return fmt.Sprintf("train -init_from %s%s %s -checkpoint_dir %s", model, corpus, flags, quote.Path(folder))
	}
	goOn := fmt.Sprintf("train -resume %s%s %s", model, corpus, budget)
	if len(cmp.Or(s.Checkpoint.Run, run).Moments) == 0 {
		goOn = newRun(budget)
	}
	switch kind {
	case unstable:
		o, _ := s.Options() // Defaults stand in for what cannot be read.
		rate := strconv.FormatFloat(o.LearningRate/10, 'g', 2, 64)
		return "Lower the learning rate" + onText,
			newRun(fmt.Sprintf("-optim %s -learning_rate %s -max_iters %d", quote.Shell(o.Optim), rate, max(run.Step, 500)))
	case barelyBegun, falling:
		return "Train it for longer" + onText, goOn
	case overfitting:
		return "More text would help most. A budget goes on from the best checkpoint with dropout" + onText, newRun(budget)
	case unvalidated:
		return "Score a text that is new to it, as FILE:", "eval " + model + " FILE"
	case copying:
		if s.Checkpoint.List.Len() > 0 {
			return "More items would help. To get only new ones:", "sample " + model + " -novel"
		}
		return "More text would help. A higher temperature copies less:", "sample " + model + " -temperature 1.3"
	}
	if e.ngram > 0 && e.best.Loss > e.ngram {
		return "The model may be too small, and a new run with -budget chooses a size. To see what this one writes:",
			"sample " + model
	}
	return "More steps would gain little, though more text or a larger model may. To use it:", "sample " + model
}
