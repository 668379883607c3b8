package train

import (
	"fmt"

	"github.com/charrnn/charrnn/data"
)

// Split cuts a corpus into the batches of a run with these options, which are as it recorded them.
func (o Options) Split(corpus *data.Corpus) (data.Splits, error) {
	h := data.Holdout{TrainFrac: o.TrainFrac, ValFrac: o.ValFrac, Tail: o.Holdout == "tail"}
	h.Rows, h.Steps = o.stripShape()
	return corpus.SplitBy(o.BatchSize, o.SeqLength, h)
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
