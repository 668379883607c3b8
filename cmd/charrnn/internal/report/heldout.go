package report

import (
	"slices"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/batch"
)

// heldOut returns up to limit ids of the validation split, or why it cannot.
func (s subject) heldOut(limit int) ([]int32, error) {
	if s.corpus.err != nil {
		return nil, s.corpus.err
	}
	c := s.Checkpoint
	newline, hasLines := c.Vocab.EndID()
	var ids []int32
	for _, row := range readRows(s.corpus.splits.Val, s.corpus.rows, s.corpus.steps, limit, c) {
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

// readRows returns the targets of each row that has any, until one has limit of them. A row of a text ends where its
// first passage does, and has a gap where the run did not score it. An item's label comes before it.
func readRows(batches batch.Batches, rowCount, steps, limit int, c *checkpoints.Checkpoint) [][]int32 {
	rows, skipped, longest, size := make([][]int32, rowCount), make([]bool, rowCount), 0, rowCount*steps
	inputs, targets, resets := make([]int32, size), make([]int32, size), make([]bool, size)
	for i := 0; i < batches.Len() && longest < limit; i++ {
		batches.Fill(i, inputs, targets, resets)
		if resets[0] && c.List == nil && longest > 0 {
			break
		}
		for k, id := range targets {
			r := k % rowCount
			if id == batch.NoTarget {
				skipped[r] = len(rows[r]) > 0
				continue
			}
			if skipped[r] {
				rows[r], skipped[r] = append(rows[r], gap), false
			}
			if resets[k] && isLabel(c.Vocab, inputs[k]) {
				rows[r] = append(rows[r], inputs[k])
			}
			rows[r] = append(rows[r], id)
			longest = max(longest, len(rows[r]))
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
	if !startsWhole {
		ids = ids[slices.Index(ids[:small], newline)+1:]
	}
	for end := len(ids); end > len(ids)-small; end-- {
		if ids[end-1] == newline {
			return ids[:end]
		}
	}
	return ids
}
