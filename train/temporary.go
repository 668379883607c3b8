package train

import (
	"fmt"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

// OptionError is TEMPORARY.
type OptionError = model.FieldError

// Splits is TEMPORARY.
func Splits(c *checkpoints.Checkpoint, o Options, corpus *data.Corpus) (data.Splits, error) {
	h := data.Holdout{TrainFrac: o.TrainFrac, ValFrac: o.ValFrac, Tail: o.Holdout == "tail"}
	h.PartsLabels, h.Rows, h.Steps = heldOutOf(c).PartsLabels, o.BatchSize, o.SeqLength
	_, _ = fmt.Sscanf(o.HoldoutBatch, "%dx%d", &h.Rows, &h.Steps)
	splits, err := corpus.SplitBy(o.BatchSize, o.SeqLength, h)
	splits.Val = splits.Val.Only(heldOutOf(c).Scored)
	return splits, err
}
