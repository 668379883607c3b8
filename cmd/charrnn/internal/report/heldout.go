package report

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/train"
)

// largestCorpus, in bytes, takes a few seconds to read.
const largestCorpus = 500_000_000

// heldOut returns up to limit ids of c's validation split, or why it cannot. A checkpoint may name
// any file as its corpus, so only one with the recorded hash gets onto the page.
func heldOut(ctx context.Context, c *checkpoints.Checkpoint, limit int) ([]int32, error) {
	if c.Run == nil || c.Run.CorpusSHA256 == "" {
		return nil, errors.New("the checkpoint does not identify its corpus")
	}
	o, err := train.Recorded(c)
	if err != nil {
		return nil, err
	}
	source, sum, options := c.Run.Corpus, c.Run.CorpusSHA256, o.LoadOptions()
	options.Expected = c.Encoding
	if o.ValData != "" { // of which -min_count has left only what the model knows
		source, sum, options.Val, options.MinCount = o.ValData, c.Run.ValSHA256, "", 0
	}
	switch size, ok := data.LocalSize(ctx, source); {
	case !ok:
		return nil, errors.New("the corpus is not at hand")
	case size > largestCorpus:
		return nil, errors.New("the corpus would take long to read")
	}
	corpus, err := data.Load(ctx, source, options)
	if err != nil || corpus.SHA256 != sum || corpus.Remap(c.Vocab) != nil {
		return nil, fmt.Errorf("%q is no longer the text that the run used", data.Describe(source))
	}
	if o.ValData != "" {
		corpus.Val = corpus // only the validation split is read, so the training text need not be at hand
	}
	if c.List != nil { // its splits are the same in batches of any shape
		o.BatchSize, o.SeqLength = 1, limit
	}
	splits, err := o.Split(corpus)
	if err != nil || splits.Val.Len() == 0 {
		return nil, errors.New("the run held no text out")
	}
	rows := readRows(splits.Val, o.BatchSize, o.SeqLength, limit, c)
	newline, hasLines := c.Vocab.EndID()
	var ids []int32
	for _, row := range rows {
		if len(ids) >= limit*3/4 {
			break
		}
		row = row[:min(len(row), limit-len(ids))]
		if hasLines {
			row = wholeLines(row, newline, c.List != nil)
		}
		ids = append(append(ids, row...), gap)
	}
	return ids[:len(ids)-1], nil
}

// readRows returns the targets of each row that has any, from the batches that hold the first limit
// of them. A row of a text ends where its first passage does. An item's label comes before it.
func readRows(batches data.Batches, rowCount, steps, limit int, c *checkpoints.Checkpoint) [][]int32 {
	rows := make([][]int32, rowCount)
	inputs, targets, resets := make([]int32, rowCount*steps), make([]int32, rowCount*steps), make([]bool, rowCount*steps)
	for i := 0; i < batches.Len() && i*steps < limit; i++ {
		if batches.FillWithResets(i, inputs, targets, resets); resets[0] && c.List == nil {
			break
		}
		for k, id := range targets {
			if id != data.NoTarget && resets[k] && isLabel(c.Vocab, inputs[k]) {
				rows[k%rowCount] = append(rows[k%rowCount], inputs[k])
			}
			if id != data.NoTarget {
				rows[k%rowCount] = append(rows[k%rowCount], id)
			}
		}
	}
	return slices.DeleteFunc(rows, func(row []int32) bool { return len(row) == 0 })
}

func isLabel(vocab data.Vocab, id int32) bool {
	end, _ := vocab.EndID()
	return id != gap && id != end && len(vocab.Append(nil, id)) == 0
}

// wholeLines drops the broken lines at the ends of a passage, where they are a small part of it.
func wholeLines(ids []int32, newline int32, startsWhole bool) []int32 {
	small := len(ids) / 4
	if first := slices.Index(ids[:small], newline); !startsWhole {
		ids = ids[first+1:]
	}
	for end := len(ids); end > len(ids)-small; end-- {
		if ids[end-1] == newline {
			return ids[:end]
		}
	}
	return ids
}
