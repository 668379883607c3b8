package report

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/batch"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/train"
)

// A corpus of so many bytes takes a few seconds to read.
const maxCorpusBytes = 500_000_000

// runCorpus is a run's text, if that is at hand, numbered as the model's vocabulary is.
type runCorpus struct {
	whole   *corpus.Corpus
	splits  batch.Splits
	heldOut []int32 // These are the ids that a validation scores, as targetsOf gives them.
	err     error   // It says why there is no validation split.

	rows, steps   int // They are the shape of the batches.
	scoredBatches int // A validation scores so many of splits.Val.
}

var (
	errUnidentified = errors.New("the checkpoint does not identify its corpus")
	errNotAtHand    = errors.New("the corpus is not at hand")
	errLarge        = errors.New("the corpus would take long to read")
	errNoneHeldOut  = errors.New("the run held no text out")
)

// cause words err for the page, which may hold no path.
func (text runCorpus) cause() string {
	if slices.Contains([]error{errUnidentified, errNotAtHand, errLarge, errNoneHeldOut}, text.err) {
		return text.err.Error()
	}
	return "the corpus has changed, or cannot be read as it was"
}

// scoredShare is how much of the held-out text each validation has scored.
func (text runCorpus) scoredShare() float64 {
	if text.err != nil || text.scoredBatches == text.splits.Val.Len() {
		return 1
	}
	targets := func(batches int) (count float64) {
		text.walk(text.splits.Val, batches, func(*history, int32) bool {
			count++
			return true
		})
		return count
	}
	return targets(text.scoredBatches) / max(targets(text.splits.Val.Len()), 1)
}

// reload reads a run's corpus, if that is quick and needs no download. A checkpoint may name any file, which must
// not get onto the page, so only a text with the recorded hash is returned.
func reload(ctx context.Context, c *checkpoints.Checkpoint) (*corpus.Corpus, error) {
	o, err := train.Recorded(c)
	if err != nil || c.Run == nil || c.Run.CorpusSHA256 == "" {
		return nil, errUnidentified
	}
	for _, source := range []string{c.Run.Corpus, cmp.Or(o.ValData, c.Run.Corpus)} {
		size, ok := corpus.LocalSize(ctx, source)
		if !ok {
			return nil, errNotAtHand
		}
		if size > maxCorpusBytes {
			return nil, errLarge
		}
	}
	return train.Reload(ctx, c)
}

func findCorpus(ctx context.Context, c *checkpoints.Checkpoint) runCorpus {
	whole, err := reload(ctx, c)
	if err != nil {
		return runCorpus{err: err}
	}
	o, _ := train.Recorded(c) // reload has read them.
	o.Shuffle = 0             // It does not move the splits, and would only take context from the n-gram.
	splits, err := train.Split(c, o, whole)
	if err != nil || splits.Val.Len() == 0 {
		return runCorpus{whole: whole, err: errNoneHeldOut}
	}
	text := runCorpus{
		whole: whole, splits: splits, rows: o.BatchSize, steps: o.SeqLength,
		scoredBatches: o.ValBatches(splits.Val.Len()),
	}
	if c.List != nil {
		o.BatchSize, o.SeqLength = 1, defaultLength // Its splits are the same in batches of any shape.
		splits, text.err = train.Split(c, o, whole)
	}
	text.heldOut = targetsOf(splits.Val, o.BatchSize, o.SeqLength, c)
	return text
}

// targetsOf returns the targets of some batches, row after row. A gap follows each passage of a text, and stands for
// whatever the run did not score. An item's label comes before it.
func targetsOf(batches batch.Batches, rowCount, steps int, c *checkpoints.Checkpoint) []int32 {
	const maxScored = 2_500_000 // That fills the first row, or a page, however many rows there are.
	rows, size := make([][]int32, rowCount), rowCount*steps
	inputs, targets, resets := make([]int32, size), make([]int32, size), make([]bool, size)
	for i, scored := 0, 0; i < batches.Len() && scored < maxScored; i++ {
		batches.Fill(i, inputs, targets, resets)
		for k, id := range targets {
			r := k % rowCount
			if id == batch.NoTarget || resets[k] && c.List == nil {
				rows[r] = append(rows[r], gap)
			} else if resets[k] && isLabel(c.Vocab, inputs[k]) {
				rows[r] = append(rows[r], inputs[k])
			}
			if id != batch.NoTarget {
				rows[r] = append(rows[r], id)
				scored++
			}
		}
	}
	ids := []int32{gap}
	for _, row := range rows {
		ids = append(append(ids, row...), gap)
	}
	ids = slices.CompactFunc(ids, func(a, b int32) bool { return a == gap && b == gap })
	return ids[1:max(len(ids)-1, 1)]
}

// IsHeldOut is like train.IsHeldOut. But a run that kept no record of its held-out text scored all of it, so if its
// corpus is at hand, IsHeldOut also looks for that text in the training split.
func IsHeldOut(ctx context.Context, c *checkpoints.Checkpoint) bool {
	if !train.IsHeldOut(c) || c.Run.HeldOut != nil {
		return train.IsHeldOut(c)
	}
	found := findCorpus(ctx, c)
	if found.err != nil {
		return true
	}
	parts, _ := found.splits.Val.Unseen(found.splits.Train, data.Seen{})
	return parts == nil // Nil stands for all of it.
}
