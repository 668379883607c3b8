package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data/corpus"
)

// baseline is one bar of the chart that compares losses on the held-out text.
type baseline struct {
	Name    string
	Loss    float64
	Percent float64 // The largest bar has 100.
	IsModel bool
}

// baselines compares a model's validation loss with those of a uniform and a unigram model.
func (s subject) baselines() []baseline {
	c := s.Checkpoint
	loss, ok := c.ValLoss()
	if !ok {
		return nil
	}
	all := []baseline{{Name: "a blind guess", Loss: math.Log(float64(c.Model.Vocab - len(c.Vocab.Labels())))}}
	if s.corpus.err == nil {
		all = append(all, baseline{Name: "symbol frequencies", Loss: s.unigramLoss()})
	}
	all = append(all, baseline{Name: "this model", Loss: loss, IsModel: true})
	for i := range all {
		all[i].Percent = math.Round(100 * all[i].Loss / max(all[0].Loss, loss, 1e-9))
	}
	return all
}

// unigramLoss scores the held-out text by how often each symbol occurs in the corpus, plus one.
func (s subject) unigramLoss() float64 {
	text := s.corpus.whole
	counts, symbols := text.SymbolCounts(), text.LenWithRepeats()
	if text.List != nil {
		end, _ := text.Vocab.EndID()
		counts[end] += corpus.Occurrences(text.List.Items)
	}
	total, scored := 0.0, 0
	for _, id := range s.corpus.heldOut {
		if id != gap && !isLabel(text.Vocab, id) {
			total -= math.Log(float64(counts[id]+1) / float64(symbols+len(counts)))
			scored++
		}
	}
	return total / float64(scored)
}

// verdict says whether more training would have helped.
func verdict(run *checkpoints.Run) string {
	// A change counts if it is this fraction of the loss. It is judged over the last quarter of the steps.
	const minPoints, minFall, minRise = 3, 0.003, 0.01
	var points []checkpoints.Validation
	if run != nil {
		points = slices.Clone(run.Validations)
	}
	points = slices.DeleteFunc(points, func(v checkpoints.Validation) bool { return !isDrawable(v.Loss) })
	if len(points) < minPoints {
		return fmt.Sprintf("There are too few validations (%d) to tell whether training was done."+
			" A lower -eval_val_every gives more.", len(points))
	}
	byLoss := func(a, b checkpoints.Validation) int { return cmp.Compare(a.Loss, b.Loss) }
	last, best, early := points[len(points)-1], slices.MinFunc(points, byLoss), 1
	for early < len(points)-1 && points[early].Step <= last.Step/4*3 {
		early++
	}
	before := slices.MinFunc(points[:early], byLoss)
	switch {
	case last.Loss > best.Loss*(1+minRise):
		return fmt.Sprintf("Validation loss was lowest at step %s, and then rose from %.3f to %.3f:"+
			" the model was overfitting. More text or -dropout would help, and more steps would not.",
			withCommas(best.Step), best.Loss, last.Loss)
	case best.Loss < before.Loss*(1-minFall):
		return fmt.Sprintf("Validation loss was still falling, by %.3f since step %s,"+
			" so a longer run should do better.", before.Loss-best.Loss, withCommas(points[early-1].Step))
	}
	return fmt.Sprintf("Validation loss had levelled off near %.3f, so more steps alone would gain little.", best.Loss)
}
