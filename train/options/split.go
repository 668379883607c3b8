package options

import (
	"cmp"
	"fmt"
	"math"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data/batch"
	"github.com/charrnn/charrnn/data/corpus"
)

// Split cuts a corpus into a run's batches. The validation split has only what held says to score.
func (o Options) Split(text *corpus.Corpus, held checkpoints.HeldOut) (batch.Splits, error) {
	shape := batch.Shape{Rows: o.BatchSize, Steps: o.SeqLength, Shuffle: o.Shuffle, Seed: uint64(o.Seed)}
	holdout := batch.Holdout{
		TrainFrac: o.TrainFrac, ValFrac: o.ValFrac, Tail: o.Holdout == "tail", PartsLabels: held.PartsLabels,
	}
	holdout.Rows, holdout.Steps = o.stripShape()
	splits, err := batch.Split(text, shape, holdout)
	splits.Val = splits.Val.Only(held.Scored)
	return splits, err
}

// ValBatches is how many of the validation split's batches each validation scores.
func (o Options) ValBatches(all int) int {
	const maxSymbols = 2_500_000 // More would hardly change a loss.
	return min(all, cmp.Or(o.EvalIters, max(maxSymbols/o.BatchSize/o.SeqLength, 1)))
}

// SplitChange returns an option by which o holds out another part of a corpus than was does, and says how.
// The name is "" if the splits are the same. Two validation texts count as the same.
func (o Options) SplitChange(was Options) (name, how string) {
	bearing := func(o Options) Options {
		o = o.withStripShape()
		o.TrainFrac, o.ValFrac = o.Shares()
		if !o.holdsOutStrips() {
			o.Holdout, o.HoldoutBatch = "tail", ""
		}
		return o
	}
	switch {
	case o.IsList() != was.IsList():
		return "lines", fmt.Sprintf("cannot change from %v to %v", was.IsList(), o.IsList())
	case (o.ValData == "") != (was.ValData == ""):
		return "val_data", "cannot be dropped"
	}
	return bearing(o).change(bearing(was), Split)
}

// Shares is TrainFrac and ValFrac, as they apply to the corpus.
func (o Options) Shares() (train, val float64) {
	if o.ValData != "" {
		return 1, 0
	}
	return o.TrainFrac, o.ValFrac
}

// NeedsResets reports whether any batch starts a row from a zero state.
func (o Options) NeedsResets() bool {
	strips, _ := o.stripShape()
	return o.Shuffle > 0 || !o.holdsOutStrips() || strips > o.BatchSize
}

// PinStrips returns options whose held-out text stays where it is, whatever becomes of their batch.
func (o Options) PinStrips() Options {
	if o.holdsOutStrips() {
		return o.withStripShape()
	}
	return o
}

// holdsOutStrips reports whether the held-out text depends on a batch's shape.
func (o Options) holdsOutStrips() bool { return !o.IsList() && o.Holdout != "tail" && o.ValData == "" }

// stripShape is the batch by which strips are cut.
func (o Options) stripShape() (rows, steps int) {
	if rows, steps, ok := parseShape(o.HoldoutBatch); ok {
		return rows, steps
	}
	return o.BatchSize, o.SeqLength
}

func (o Options) withStripShape() Options {
	o.HoldoutBatch = formatShape(o.stripShape())
	return o
}

// Shape is the batch, written as HoldoutBatch is.
func (o Options) Shape() string { return formatShape(o.BatchSize, o.SeqLength) }

func formatShape(rows, steps int) string { return fmt.Sprintf("%dx%d", rows, steps) }

func parseShape(text string) (rows, steps int, ok bool) {
	_, err := fmt.Sscanf(text, "%dx%d", &rows, &steps)
	return rows, steps, err == nil && rows > 0 && steps > 0 && text == formatShape(rows, steps)
}

const (
	// With fewer batches than this, the one that validation takes is too much of the text.
	minValidated = 5
	// A batch that must shrink does so until there are shrunkBatches, of at least shrunkSymbols each.
	shrunkBatches, shrunkSymbols = 10, 10
	// With fewer items than this, a twentieth of a list is not even one.
	minItems = 20
)

// Fit shrinks a batch that a corpus cannot fill, and says so. It refuses a corpus that is too small to learn from.
// Options that it has fitted once are left alone the next time.
func (o Options) Fit(text *corpus.Corpus, notify func(string)) (Options, error) {
	items, symbols := text.ItemCount(), text.LenWithRepeats()
	if o.IsList() && items < minItems {
		if o.InitFrom == "" {
			return o, fmt.Errorf("a list needs at least %d distinct items, and the corpus has %d; give a longer one, "+
				"fine-tune a trained model with -init_from, or learn it as one text", minItems, items)
		}
		if o.ValData == "" && o.TrainFrac < 1 {
			notify(fmt.Sprintf("the list has too few items (%d) to hold any out, so there is no validation", items))
			o.TrainFrac, o.ValFrac = 1, 0
		}
	}
	if o.IsList() && o.InitFrom != "" {
		// One short item will do, since a list's batches are padded.
		symbols = max(symbols, shrunkBatches*shrunkSymbols)
	}
	if o.HoldoutBatch != "" && o.holdsOutStrips() {
		rows, steps := o.stripShape()
		rows, steps, err := o.fitShape(symbols, rows, steps)
		if err != nil {
			return o, err
		}
		o.HoldoutBatch = formatShape(rows, steps)
	}
	rows, steps, err := o.fitShape(symbols, o.BatchSize, o.SeqLength)
	if o.IsList() {
		trainFrac, _ := o.Shares()
		rows = min(rows, max(int(trainFrac*float64(items)), 1))
	}
	if err == nil && (rows != o.BatchSize || steps != o.SeqLength) {
		notify(fmt.Sprintf("the corpus is too small for batches of %d x %d, so they shrink to -batch_size %d "+
			"-seq_length %d", o.BatchSize, o.SeqLength, rows, steps))
		o.BatchSize, o.SeqLength = rows, steps
	}
	return o, err
}

// fitShape returns the shape that a batch of rows x steps takes for a corpus of the given length.
func (o Options) fitShape(symbols, rows, steps int) (fittedRows, fittedSteps int, err error) {
	batches := func() float64 { return float64(symbols / rows / steps) }

	trainFrac, valFrac := o.Shares()
	needed := math.Ceil(1 / trainFrac)
	if valFrac > 0 {
		needed = max(needed, min(minValidated, math.Ceil(1/valFrac)))
	}
	if batches() >= needed {
		return rows, steps, nil
	}
	wanted := max(needed, shrunkBatches)
	least := wanted * shrunkSymbols
	if float64(symbols) < least {
		advice := "give a longer text with -data"
		if needed > shrunkBatches {
			advice += ", or raise -train_frac"
		}
		return 0, 0, fmt.Errorf("the corpus has %d symbols, and training needs at least %.0f; %s",
			symbols, least, advice)
	}
	for batches() < wanted {
		// Rows go first, since the length of a sequence limits what can be learnt.
		if rows > steps/2 {
			rows /= 2
		} else {
			steps /= 2
		}
	}
	return rows, steps, nil
}
