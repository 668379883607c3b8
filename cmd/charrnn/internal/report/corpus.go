package report

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/train"
)

// maxCorpusBytes, in bytes, takes a few seconds to read.
const maxCorpusBytes = 500_000_000

// runCorpus is as much of a run's text as is at hand, numbered as the model's vocabulary is.
type runCorpus struct {
	whole *data.Corpus // nil if only the validation text is at hand, or nothing

	val         data.Batches
	rows, steps int   // of its batches
	err         error // why there is no val
}

func findCorpus(ctx context.Context, c *checkpoints.Checkpoint) (found runCorpus) {
	if c.Run == nil || c.Run.CorpusSHA256 == "" {
		return runCorpus{err: errors.New("the checkpoint does not identify its corpus")}
	}
	o, err := train.Recorded(c)
	if err != nil {
		return runCorpus{err: err}
	}
	options := o.LoadOptions()
	options.Val = ""
	found.whole, found.err = loadUnchanged(ctx, c, c.Run.Corpus, c.Run.CorpusSHA256, options)
	split := found.whole
	if options.MinCount = 0; o.ValData != "" {
		if split, found.err = loadUnchanged(ctx, c, o.ValData, c.Run.ValSHA256, options); found.err == nil {
			split.Val = split // only the validation split is read, so the training text need not be at hand
		}
	}
	if found.err != nil {
		return found
	}
	if c.List != nil { // its splits are the same in batches of any shape
		o.BatchSize, o.SeqLength = 1, defaultLength
	}
	splits, err := train.Splits(c, o, split)
	if found.val, found.rows, found.steps = splits.Val, o.BatchSize, o.SeqLength; err != nil || splits.Val.Len() == 0 {
		found.err = errors.New("the run held no text out")
	}
	return found
}

// doubtIfRepeated checks a run that kept no record of its held-out text, and so scored all of it. If its corpus is at
// hand and has that text in the training split too, the run gets a record that says so.
func doubtIfRepeated(ctx context.Context, c *checkpoints.Checkpoint) {
	if !train.IsHeldOut(c) || c.Run.HeldOut != nil {
		return
	}
	o, _ := train.Recorded(c) // IsHeldOut has read them.
	_, isValAtHand := data.LocalSize(ctx, o.ValData)
	if o.ValData != "" && !isValAtHand {
		return
	}
	corpus, err := loadUnchanged(ctx, c, c.Run.Corpus, c.Run.CorpusSHA256, o.LoadOptions())
	if err != nil {
		return
	}
	splits, err := train.Splits(c, o, corpus)
	if err != nil {
		return
	}
	scored, _ := splits.Val.Unseen(splits.Train, data.Seen{})
	if scored != nil {
		c.Run.HeldOut = &checkpoints.HeldOut{PartsLabels: o.Label != ""}
	}
}

// loadUnchanged insists on the recorded hash. A checkpoint may name any file, which must not get onto the page.
func loadUnchanged(ctx context.Context, c *checkpoints.Checkpoint, source, sum string, options data.LoadOptions) (*data.Corpus, error) {
	switch size, ok := data.LocalSize(ctx, source); {
	case !ok:
		return nil, errors.New("the corpus is not at hand")
	case size > maxCorpusBytes:
		return nil, errors.New("the corpus would take long to read")
	}
	options.Expected = c.Encoding
	corpus, err := data.Load(ctx, source, options)
	if err != nil || corpus.SHA256 != sum || corpus.Remap(c.Vocab) != nil {
		return nil, fmt.Errorf("%q is no longer the text that the run used", data.Describe(source))
	}
	return corpus, nil
}

// targetsOf yields the targets of batches of the given size. With one row, they are in the order of the text.
func targetsOf(batches data.Batches, size int) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		inputs, targets := make([]int32, size), make([]int32, size)
		for i := range batches.Len() {
			batches.Fill(i, inputs, targets)
			for _, id := range targets {
				if id != data.NoTarget && !yield(id) {
					return
				}
			}
		}
	}
}
