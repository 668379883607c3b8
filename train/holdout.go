package train

import (
	"cmp"
	"fmt"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// Splits cuts a corpus into the batches of the run that wrote c, with the given options of that run. The validation
// split has only what the run scored. The corpus must be the run's own.
func Splits(c *checkpoints.Checkpoint, o Options, corpus *data.Corpus) (data.Splits, error) {
	return o.split(corpus, heldOutOf(c))
}

func (o Options) split(corpus *data.Corpus, held checkpoints.HeldOut) (data.Splits, error) {
	h := data.Holdout{TrainFrac: o.TrainFrac, ValFrac: o.ValFrac, Tail: o.Holdout == "tail"}
	h.PartsLabels = held.PartsLabels
	h.Rows, h.Steps = o.stripShape()
	splits, err := corpus.SplitBy(o.BatchSize, o.SeqLength, h)
	splits.Val = splits.Val.Only(held.Scored)
	return splits, err
}

// splitChange returns an option by which o cuts a corpus otherwise than was does, with both its values.
// The name is empty if the splits are the same. Validation texts count as equal if both have one.
func (o Options) splitChange(was Options) (name string, before, now any) {
	switch {
	case o.Lines != was.Lines:
		return "lines", was.Lines, o.Lines
	case o.Separator != was.Separator:
		return "separator", was.Separator, o.Separator
	case o.Items != was.Items:
		return "items", was.Items, o.Items
	case o.Unique != was.Unique:
		return "unique", was.Unique, o.Unique
	case (o.ValData == "") != (was.ValData == ""):
		return "val_data", was.ValData, o.ValData
	case o.ValData != "":
	case o.ValFrac != was.ValFrac:
		return "val_frac", was.ValFrac, o.ValFrac
	case o.TrainFrac != was.TrainFrac:
		return "train_frac", was.TrainFrac, o.TrainFrac
	case o.holdsOutStrips() != was.holdsOutStrips():
		return "holdout", cmp.Or(was.Holdout, "strips"), cmp.Or(o.Holdout, "strips")
	case o.holdsOutStrips() && formatShape(o.stripShape()) != formatShape(was.stripShape()):
		return "holdout_batch", formatShape(was.stripShape()), formatShape(o.stripShape())
	}
	return "", nil, nil
}

// holdsOutStrips reports whether the held-out text depends on a batch's shape.
func (o Options) holdsOutStrips() bool { return !o.Lines && o.Holdout != "tail" && o.ValData == "" }

// stripShape is the batch by which strips are cut.
func (o Options) stripShape() (rows, steps int) {
	if rows, steps, ok := parseShape(o.HoldoutBatch); ok {
		return rows, steps
	}
	return o.BatchSize, o.SeqLength
}

// needsResets reports whether any batch starts a row from a zero state.
func (o Options) needsResets() bool {
	strips, _ := o.stripShape()
	return o.Shuffle > 0 || !o.holdsOutStrips() || strips > o.BatchSize
}

// shares is TrainFrac and ValFrac, as they apply to the corpus.
func (o Options) shares() (train, val float64) {
	if o.ValData != "" {
		return 1, 0
	}
	return o.TrainFrac, o.ValFrac
}

func formatShape(rows, steps int) string { return fmt.Sprintf("%dx%d", rows, steps) }

func parseShape(text string) (rows, steps int, ok bool) {
	_, err := fmt.Sscanf(text, "%dx%d", &rows, &steps)
	return rows, steps, err == nil && rows > 0 && steps > 0 && text == formatShape(rows, steps)
}
