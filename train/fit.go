package train

import (
	"fmt"
	"math"

	"github.com/charrnn/charrnn/data"
)

const (
	// With fewer batches than this, the one that validation takes is too much of the text.
	minValidated = 5
	// Once a batch must shrink, it shrinks until there are this many,
	shrunkBatches = 10
	// but a text that cannot give each of them this many symbols is refused.
	shrunkSymbols = 10
	// With fewer items than this, a twentieth of a list is not even one.
	minItems = 20
)

// skipValidationIfFew lets a trained model be fine-tuned on a list that has no item to spare.
func (j *Job) skipValidationIfFew(corpus *data.Corpus) {
	o, items := &j.Options, corpus.ItemCount()
	if o.InitFrom != "" && o.Lines && items < minItems && o.ValData == "" && o.TrainFrac < 1 {
		j.notify(fmt.Sprintf("the list has too few items (%d) to hold any out, so there is no validation", items))
		o.TrainFrac, o.ValFrac = 1, 0
	}
}

// fitCorpus shrinks a batch that the corpus cannot fill, and refuses a corpus that is too small to learn from.
func (j *Job) fitCorpus(corpus *data.Corpus) error {
	o, items, symbols := &j.Options, corpus.ItemCount(), corpus.LenWithRepeats()
	if o.Lines && o.InitFrom != "" {
		symbols = max(symbols, shrunkBatches*shrunkSymbols) // one short item will do, since a list's batches are padded
	} else if o.Lines && items < minItems {
		return fmt.Errorf("a list needs at least %d distinct items, and the corpus has %d; give a longer one (200 items or more work well), "+
			"fine-tune a trained model with -init_from, or leave out %s to learn it as one text", minItems, items, o.listFlag())
	}
	if err := j.fit(symbols); err != nil {
		return err
	}
	trainFrac, _ := o.shares()
	if rows := max(int(trainFrac*float64(items)), 1); o.Lines && o.BatchSize > rows {
		j.notify(fmt.Sprintf("%d items are too few for %d rows, so batches shrink to -batch_size %d", items, o.BatchSize, rows))
		o.BatchSize = rows
	}
	return nil
}

// listFlag names the flag that has made the corpus a list.
func (o Options) listFlag() string {
	for _, name := range []string{"column", "items", "separator", "label"} {
		if o.readingFlags()[name] != "" {
			return "-" + name
		}
	}
	return "-lines"
}

// fit shrinks the batch, and the one that cuts strips, if a corpus of the given length is too small
// for it. Options that it has fitted once are left alone the next time.
func (j *Job) fit(symbols int) error {
	o := &j.Options
	if o.HoldoutBatch != "" && o.holdsOutStrips() {
		rows, steps := o.stripShape()
		rows, steps, err := o.fitShape(symbols, rows, steps)
		if err != nil {
			return err
		}
		o.HoldoutBatch = formatShape(rows, steps)
	}
	rows, steps, err := o.fitShape(symbols, o.BatchSize, o.SeqLength)
	if err != nil || rows == o.BatchSize && steps == o.SeqLength {
		return err
	}
	j.notify(fmt.Sprintf("the corpus has too few symbols for batches of %d x %d, so they shrink to -batch_size %d -seq_length %d",
		o.BatchSize, o.SeqLength, rows, steps))
	o.BatchSize, o.SeqLength = rows, steps
	return nil
}

// fitShape returns the shape that a batch of rows x steps takes for a corpus of the given length.
func (o Options) fitShape(symbols, rows, steps int) (fittedRows, fittedSteps int, err error) {
	batches := func() float64 { return float64(symbols / rows / steps) }

	trainFrac, valFrac := o.shares()
	needed := math.Ceil(1 / trainFrac)
	if valFrac > 0 {
		needed = max(needed, min(minValidated, math.Ceil(1/valFrac)))
	}
	if batches() >= needed {
		return rows, steps, nil
	}
	wanted := max(needed, shrunkBatches)
	if float64(symbols) < wanted*shrunkSymbols {
		advice := "give a longer text with -data"
		if needed > shrunkBatches {
			advice += ", or raise -train_frac"
		}
		return 0, 0, fmt.Errorf("the corpus has %d symbols, and training needs at least %.0f; %s", symbols, wanted*shrunkSymbols, advice)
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
