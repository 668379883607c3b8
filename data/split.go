package data

import (
	"cmp"
	"fmt"
	"math"
)

// Splits divides a corpus's batches by purpose. Val and Test may be empty.
type Splits struct {
	Train, Val, Test Batches
}

// Batches is a series of batches for truncated backpropagation through time: each row continues the same
// row of the batch before, so the hidden state can be kept between them.
type Batches struct {
	corpus      *Corpus
	rows, steps int
	count       int

	text    passages    // of a text
	heldOut bool        // whether text is laid out for scoring
	chunks  *chunkOrder // nil unless text is shuffled
	scored  []Span      // nil unless only some of a held-out text is; see Only

	packing *packing // of a list; else nil
	seed    uint64   // of a list's order
}

// Holdout says which part of a corpus is kept from training.
type Holdout struct {
	TrainFrac, ValFrac float64 // as for Split
	// Tail cuts a text by symbols, as nanoGPT does: the first floor(TrainFrac*Len) train.
	Tail bool
	// Without Tail, a text's splits hold what Split gives them for batches of this shape. 0 stands
	// for the batches' own.
	Rows, Steps int
	// PartsLabels lets a list's cut fall between two labels of one text. Runs in checkpoints of format 2 were cut so.
	PartsLabels bool
}

// fractionSlack absorbs rounding, such as that of a train_frac computed as 1 - val_frac.
const fractionSlack = 1e-9

// Split cuts c into batches as char-rnn does. The text is cut to a multiple of rows*steps and
// viewed as that many rows, whose columns make n batches. The first floor(trainFrac*n) train.
// Validation takes the rest if the fractions add up to 1, and otherwise floor(valFrac*n), but
// at least one unless valFrac is 0. Test takes what is left.
//
// For a list, n counts distinct items instead. The rarest are held out, and a text with several labels
// stays on one side. Each split's items lie end to end in its rows, and one that a batch cuts off goes on in the next.
//
// A corpus with a Val trains whole, whatever the fractions.
func (c *Corpus) Split(rows, steps int, trainFrac, valFrac float64) (Splits, error) {
	return c.SplitBy(rows, steps, Holdout{TrainFrac: trainFrac, ValFrac: valFrac})
}

// SplitBy is like Split, but the held-out text need not depend on the batches' shape. No symbol of it
// is a target in training, and each is a target once in its own split.
func (c *Corpus) SplitBy(rows, steps int, h Holdout) (Splits, error) {
	if rows < 1 || steps < 1 {
		return Splits{}, fmt.Errorf("batch_size and seq_length must be at least 1, not %d and %d", rows, steps)
	}
	if h.Rows < 0 || h.Steps < 0 {
		return Splits{}, fmt.Errorf("holdout_batch cannot be %dx%d", h.Rows, h.Steps)
	}
	if possible := h.TrainFrac > 0 && h.ValFrac >= 0 && h.TrainFrac+h.ValFrac <= 1+fractionSlack; !possible {
		return Splits{}, fmt.Errorf("train_frac must be above 0, val_frac at least 0, and their sum at most 1, not %g and %g", h.TrainFrac, h.ValFrac)
	}
	switch {
	case c.Val != nil:
		return c.splitWithVal(rows, steps)
	case c.list != nil:
		return c.splitList(rows, steps, h)
	}
	h.Rows, h.Steps = cmp.Or(h.Rows, rows), cmp.Or(h.Steps, steps)
	cut := c.splitColumns
	if h.Tail {
		cut = c.splitTail
	}
	train, val, test, err := cut(h)
	if err != nil {
		return Splits{}, err
	}
	return Splits{Train: c.trainingText(train, rows, steps), Val: c.heldOutText(val, rows, steps), Test: c.heldOutText(test, rows, steps)}, nil
}

// splitColumns gives each split the same columns of every row.
func (c *Corpus) splitColumns(h Holdout) (train, val, test passages, err error) {
	n := c.Len() / h.Rows / h.Steps
	if needed := minParts(h.TrainFrac, h.ValFrac); float64(n) < needed {
		return train, val, test, fmt.Errorf("%s is too small: read %d symbols, and batches of %d x %d need %.0f; use more text, or lower -batch_size and -seq_length",
			Describe(c.Source), c.Len(), h.Rows, h.Steps, needed*float64(h.Rows)*float64(h.Steps))
	}
	columns := func(first, count int) passages {
		return passages{first: first * h.Steps, stride: n * h.Steps, length: count * h.Steps, total: h.Rows * count * h.Steps, wrap: h.Rows * n * h.Steps}
	}
	trained, validated := splitSizes(n, h.TrainFrac, h.ValFrac)
	return columns(0, trained), columns(trained, validated), columns(trained+validated, n-trained-validated), nil
}

// splitTail gives each split one run of symbols.
func (c *Corpus) splitTail(h Holdout) (train, val, test passages, err error) {
	n := c.Len()
	trained, validated := splitSizes(n, h.TrainFrac, h.ValFrac)
	if trained < 2 {
		return train, val, test, fmt.Errorf("%s is too small: read %d symbols, which leaves none to train on; use more text, or raise -train_frac", Describe(c.Source), n)
	}
	return contiguous(0, trained), contiguous(trained, trained+validated), contiguous(trained+validated, n), nil
}

// splitSizes divides n batches, symbols or items.
func splitSizes(n int, trainFrac, valFrac float64) (train, val int) {
	train = min(int(trainFrac*float64(n)), n)
	if valFrac > 0 {
		train = min(train, n-1)
		val = max(int(valFrac*float64(n)), 1)
		if trainFrac+valFrac >= 1-fractionSlack {
			val = n - train
		}
	}
	return train, val
}

// minParts is the smallest n for which training gets at least one part, and so does validation if valFrac
// is positive.
func minParts(trainFrac, valFrac float64) float64 {
	n := math.Floor(1 / trainFrac)
	if n*trainFrac < 1 {
		n++
	}
	if valFrac > 0 {
		return max(n, 2)
	}
	return n
}

// Len is the number of batches.
func (b Batches) Len() int { return b.count }

// WithSeed returns b with another order for a list's items, or for a Shuffled text's chunks.
func (b Batches) WithSeed(seed uint64) Batches {
	b.seed = seed
	return b
}

// Fill writes batch i into inputs and targets. Both hold steps*rows ids, indexed by
// time*rows + row. A target is the symbol after its input; after the last symbol of the last row
// comes the first of the text. Batch Len begins the second epoch. Fill allocates no buffers.
//
// A list is shuffled for each epoch. An item's first input is its label or Vocab.EndID, where the
// state must be reset, and its last target is Vocab.EndID. After a row's last item, targets are NoTarget.
// A list's Fill must not be called concurrently.
func (b Batches) Fill(i int, inputs, targets []int32) { b.FillWithResets(i, inputs, targets, nil) }

// FillWithResets is like Fill, but also marks in resets, unless that is nil, the positions before
// which a row's hidden state must be zeroed. Those are the starts of a list's items, of the pieces of an
// item that is too long for one row, and of held-out passages that follow another in their row.
// Held-out text may have NoTarget too.
func (b Batches) FillWithResets(i int, inputs, targets []int32, resets []bool) {
	clear(resets)
	switch {
	case b.packing != nil:
		b.fillItems(i, inputs, targets, resets)
	case b.heldOut:
		b.fillHeldOutText(i%b.count, inputs, targets, resets)
	default:
		b.fillTrainingText(i, inputs, targets, resets)
	}
}
