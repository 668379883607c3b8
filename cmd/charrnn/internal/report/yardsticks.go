package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/charrnn/charrnn/data/batch"
)

// yardsticks are the losses of simple models on the text that a run has scored. Those that are unknown are 0.
type yardsticks struct {
	blind, unigram, ngram float64
	counted               int // If only a part of the training text was counted, it had so many symbols.
}

// measure counts the run's training text, if that is at hand, and scores what the run scored.
func (s subject) measure() yardsticks {
	c, text := s.Checkpoint, s.corpus
	choices := c.Model.Vocab - len(c.Vocab.Labels())
	y := yardsticks{blind: math.Log(float64(choices))}
	if text.err != nil {
		return y
	}
	model, training := newNgram(c.Model.Vocab, choices, text.whole.Len()), text.splits.Train.Once()
	text.walk(training, training.Len(), func(h *history, id int32) bool {
		model.add(h, id)
		return !model.isFull()
	})
	if model.isFull() {
		y.counted = model.symbols
	}
	scored := 0.0
	text.walk(text.splits.Val, text.scoredBatches, func(h *history, id int32) bool {
		y.unigram, y.ngram, scored = y.unigram+model.unigramLoss(id), y.ngram+model.loss(h, id), scored+1
		return true
	})
	y.unigram, y.ngram = y.unigram/max(scored, 1), y.ngram/max(scored, 1)
	return y
}

// walk passes visit each target of the first few batches with the symbols before it, for as long as it returns true.
func (text runCorpus) walk(batches batch.Batches, count int, visit func(h *history, id int32) bool) {
	size := text.rows * text.steps
	inputs, targets, resets := make([]int32, size), make([]int32, size), make([]bool, size)
	histories := slices.Repeat([]history{newHistory()}, text.rows)
	for i := range count {
		batches.Fill(i, inputs, targets, resets)
		for k, id := range targets {
			h := &histories[k%text.rows]
			if resets[k] {
				*h = newHistory()
			}
			h.push(inputs[k])
			if id != batch.NoTarget && !visit(h, id) {
				return
			}
		}
	}
}

// bar is one bar of the chart that compares losses on the held-out text.
type bar struct {
	Name    string
	Loss    float64
	Percent float64 // The largest bar has 100.
	IsModel bool
}

func (y yardsticks) bars(loss float64) []bar {
	all := []bar{{Name: "a blind guess", Loss: y.blind}}
	if y.ngram > 0 {
		all = append(all, bar{Name: "symbol frequencies", Loss: y.unigram},
			bar{Name: fmt.Sprintf("a %d-gram", ngramOrder), Loss: y.ngram})
	}
	all = append(all, bar{Name: "this model", Loss: loss, IsModel: true})
	for i := range all {
		all[i].Percent = math.Round(100 * all[i].Loss / max(y.blind, y.unigram, y.ngram, loss, 1e-9))
	}
	return all
}

// explain says what the n-gram is, or why there is none.
func (y yardsticks) explain(text runCorpus) string {
	if text.err != nil {
		return fmt.Sprintf("There is no n-gram to compare with, since %s.", text.cause())
	}
	counted := "the training text"
	if y.counted > 0 {
		counted = withCommas(y.counted) + " symbols of the training text"
	}
	return fmt.Sprintf("The %d-gram (Kneser-Ney) only counts what follows each %d symbols in %s.",
		ngramOrder, ngramOrder-1, counted)
}
