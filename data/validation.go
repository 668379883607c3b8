package data

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// loadVal reads o.Val as c was read, and gives both texts one vocabulary.
func (c *Corpus) loadVal(ctx context.Context, o LoadOptions) error {
	source := o.Val
	o.Val, o.Expected = "", c.Encoding
	if c.Vocab.bytes {
		o.Encoding = encodingBytes
	}
	val, err := Load(ctx, source, o)
	if err != nil {
		return err
	}
	if val.Vocab.bytes != c.Vocab.bytes {
		return fmt.Errorf("%s was read as bytes, and the corpus as characters; convert it to UTF-8, or use -encoding bytes", describe(val.Source))
	}
	if val.Len() < 2 {
		return fmt.Errorf("%s has one symbol, which leaves none to predict; give a longer text", describe(val.Source))
	}
	both, err := c.Vocab.Extend(val.Vocab)
	if err != nil {
		return err
	}
	c.Val = val
	return c.Remap(vocabOf(slices.Sorted(slices.Values(both.symbols)), both.bytes))
}

var errStdinTwice = errors.New("standard input cannot be both the corpus and the validation text; name a file for one of them")

// splitWithVal trains on all of c, and validates on all of c.Val.
func (c *Corpus) splitWithVal(rows, steps int) (Splits, error) {
	if c.list != nil {
		return Splits{Train: c.listBatches(c.list.items, rows, steps), Val: c.Val.heldOutItems(c.Val.list.items, rows, steps)}, nil
	}
	if c.Len() < 2 {
		return Splits{}, fmt.Errorf("%s has one symbol, which leaves none to predict; give a longer text", describe(c.Source))
	}
	return Splits{Train: c.trainingText(contiguous(0, c.Len()), rows, steps), Val: c.Val.heldOutText(contiguous(0, c.Val.Len()), rows, steps)}, nil
}
