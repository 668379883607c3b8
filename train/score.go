package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
)

// ScoreSplit returns c's mean loss, in nats, on the "val" or "test" split of the corpus that
// j.Options describes, and the number of symbols scored. It works as validation does, so with the
// options that Recorded returns it repeats c's validation loss; but it scores all of a huge split,
// and always in fp32. Text that c is known to have been trained on is not scored.
// It runs on the CPU unless j.Target names a device.
func (j Job) ScoreSplit(ctx context.Context, c *checkpoints.Checkpoint, split string) (loss float64, symbols int, err error) {
	if split != "val" && split != "test" {
		return 0, 0, &OptionError{"split", fmt.Sprintf("must be val or test, not %q", split)}
	}
	j.Options.setArchitecture(c.Model)
	j.Options.readLike(c)
	j.Options.normalizeItems()
	j.Options.Precision, j.Options.Variant = "fp32", cmp.Or(j.Target.Variant, untuned)
	if err := j.Options.Validate(); err != nil {
		return 0, 0, err
	}
	corpus, err := j.loadCorpus(ctx, c)
	if err != nil {
		return 0, 0, err
	}
	was, err := Recorded(c)
	if err != nil {
		return 0, 0, err
	}
	if corpus.Val != nil && c.Run != nil && j.Options.ValData == was.ValData && corpus.SHA256 != c.Run.CorpusSHA256 {
		corpus.Val, j.Options.ValData = nil, "" // the run's validation text is no split of another corpus
	}
	if isOwnCorpus(c, corpus) && was.holdsOutStrips() && j.Options.HoldoutBatch == "" {
		j.Options.HoldoutBatch = formatShape(was.stripShape()) // Another batch must not move the strips.
	}
	if err := corpus.Remap(c.Vocab); err != nil {
		return 0, 0, err
	}
	if err := j.fitCorpus(corpus); err != nil {
		return 0, 0, err
	}
	if j.Target.Auto() {
		j.Target.Backend = "cpu"
	}
	w, err := openWorker(j.Target, &j.Options, corpus, checkpoints.HeldOut{PartsLabels: heldOutOf(c).PartsLabels}, false)
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, w.session.Close()) }()

	batches := w.splits.Val
	if split == "test" {
		batches = w.splits.Test
	}
	if batches.Len() == 0 && corpus.Val != nil {
		return 0, 0, errors.New("with -val_data there is no test split; to score a test text, give it with -val_data and -split val")
	}
	if batches.Len() == 0 {
		return 0, 0, fmt.Errorf("the %s split is empty with -train_frac %v and -val_frac %v; give fractions that leave it a share",
			split, j.Options.TrainFrac, j.Options.ValFrac)
	}
	batches, err = j.unseenPart(c, corpus, batches, w.splits.Train, split)
	if err != nil {
		return 0, 0, err
	}
	if err := w.session.Write(backends.Params, c.Params); err != nil {
		return 0, 0, err
	}
	return w.score(ctx, batches, batches.Len(), func(done float64) { j.report(Event{Kind: Validating, Done: done}) })
}
