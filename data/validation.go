package data

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// loadVal reads o.Val as c was read, and gives both texts one vocabulary. If frequent is not nil, it has all the symbols to keep.
func (c *Corpus) loadVal(ctx context.Context, o LoadOptions, frequent map[rune]bool) error {
	o.Expected = c.Encoding
	if c.Vocab.bytes {
		o.Encoding = encodingBytes
	}
	val, err := loadOne(ctx, o.Val, o)
	if err != nil {
		return err
	}
	if val.Vocab.bytes != c.Vocab.bytes {
		return fmt.Errorf("%s was read as bytes, and the corpus as characters; convert it to UTF-8, or use -encoding bytes", Describe(val.Source))
	}
	if frequent != nil {
		if err := val.keepOnly(frequent, o.MinCount, o.Notify); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(val.Vocab.labels, func(label string) bool { return !slices.Contains(c.Vocab.labels, label) }); i >= 0 {
		return fmt.Errorf("%s has the label %s, which the corpus lacks; use the same labels in both", Describe(val.Source), quoteStart(val.Vocab.labels[i]))
	}
	if val.Len() < 2 {
		return fmt.Errorf("%s has one symbol, which leaves none to predict; give a longer text", Describe(val.Source))
	}
	both, err := c.Vocab.Extend(val.Vocab)
	if err != nil {
		return err
	}
	c.Val = val
	return c.Remap(both.Sorted())
}

var errStdinTwice = errors.New("standard input cannot be both the corpus and the validation text; name a file for one of them")

// splitWithVal trains on all of c, and validates on all of c.Val.
func (c *Corpus) splitWithVal(rows, steps int) (Splits, error) {
	if c.list != nil {
		return Splits{Train: c.listBatches(c.list.items, rows, steps), Val: c.Val.heldOutItems(c.Val.list.items, rows, steps)}, nil
	}
	if c.Len() < 2 {
		return Splits{}, fmt.Errorf("%s has one symbol, which leaves none to predict; give a longer text", Describe(c.Source))
	}
	return Splits{Train: c.trainingText(contiguous(0, c.Len()), rows, steps), Val: c.Val.heldOutText(contiguous(0, c.Val.Len()), rows, steps)}, nil
}
