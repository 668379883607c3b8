package train

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// This file keeps a validation loss to text that the weights have never seen.

// IsHeldOut reports whether c has a validation loss that is known to rest on no text that its weights were trained on.
// That cannot be known after starting from weights with no record of their text, such as a bare export.
func IsHeldOut(c *checkpoints.Checkpoint) bool {
	_, hasLoss := c.ValLoss()
	return hasLoss && heldOutOf(c).Unseen
}

// heldOutOf returns c's record or, for a file that has none, what its other records tell. Seen is then incomplete.
func heldOutOf(c *checkpoints.Checkpoint) checkpoints.HeldOut {
	if c.Run == nil {
		return checkpoints.HeldOut{}
	}
	if c.Run.HeldOut != nil {
		return *c.Run.HeldOut
	}
	was, err := Recorded(c)
	return checkpoints.HeldOut{Unseen: err == nil && was.InitFrom == "", PartsLabels: was.Label != ""}
}

// hasOwnBytes reports whether corpus comes from the same bytes as that of c's run, or at least has the same content.
func hasOwnBytes(c *checkpoints.Checkpoint, corpus *data.Corpus) bool {
	if c.Run == nil {
		return false
	}
	return corpus.SHA256 == c.Run.CorpusSHA256 || corpus.FileSHA256 == cmp.Or(c.Run.FileSHA256, c.Run.CorpusSHA256)
}

// isOwnCorpus reports whether corpus is the one that c's run read, in the same way.
func isOwnCorpus(c *checkpoints.Checkpoint, corpus *data.Corpus) bool {
	return c.Run != nil && c.Run.CorpusSHA256 == corpus.SHA256 && (c.List != nil) == (corpus.ItemCount() > 0)
}

// hasOwnSplits reports whether o gives corpus the very splits that c's run had.
func (o Options) hasOwnSplits(c *checkpoints.Checkpoint, corpus *data.Corpus) bool {
	was, err := Recorded(c)
	changed, _, _ := o.splitChange(was)
	sameVal := corpus.Val == nil || c.Run != nil && c.Run.ValSHA256 == corpus.Val.SHA256
	return err == nil && isOwnCorpus(c, corpus) && changed == "" && sameVal
}

// seenBy returns what c's weights have seen. A file without that record can still tell of its own corpus,
// which o has read.
func (o Options) seenBy(c *checkpoints.Checkpoint, corpus *data.Corpus) (data.Seen, error) {
	held := heldOutOf(c)
	if !isOwnCorpus(c, corpus) || c.Run.HeldOut != nil {
		return held.Seen, nil
	}
	was, err := Recorded(c)
	if err != nil {
		return data.Seen{}, err
	}
	alone := *corpus
	alone.Val = nil
	if was.ValData != "" || was.Unique != o.Unique {
		// All of the corpus was trained on, or its items are now in another order, so that any of them may have been.
		was.TrainFrac, was.ValFrac, was.Holdout = 1, 0, "tail"
	}
	splits, err := was.split(&alone, held)
	if err != nil {
		return data.Seen{}, err
	}
	return data.Seen{Complete: held.Unseen}.With(splits.Train), nil
}

// holdOut decides what a new run scores. It starts from the weights in source, if that is not nil.
// The Seen of the result lacks the run's own training split.
func (j Job) holdOut(corpus *data.Corpus, source *checkpoints.Checkpoint) (held checkpoints.HeldOut, err error) {
	held.Seen.Complete = true
	inherits := source != nil && j.Options.hasOwnSplits(source, corpus)
	switch {
	case inherits:
		held = heldOutOf(source)
		held.Seen.Complete = held.Seen.Complete || source.Run.HeldOut == nil && held.Unseen
	case source != nil:
		err = j.Options.checkKeepsSplits(source, corpus)
		if err == nil {
			held.Seen, err = j.Options.seenBy(source, corpus)
		}
	}
	if err != nil {
		return held, err
	}
	splits, err := j.Options.split(corpus, checkpoints.HeldOut{PartsLabels: held.PartsLabels})
	if err != nil {
		return held, err
	}
	// A run with the same splits has already decided this, so its losses and the new ones compare.
	if !inherits || source.Run.HeldOut == nil {
		held.Scored, held.Unseen = splits.Val.Unseen(splits.Train, held.Seen)
	}
	j.noteUnscored(splits.Val, held.Scored)
	return held, nil
}

// checkKeepsSplits refuses options that would move the validation split within the corpus of c's own run.
func (o Options) checkKeepsSplits(c *checkpoints.Checkpoint, corpus *data.Corpus) error {
	was, err := Recorded(c)
	if err != nil {
		return err
	}
	_, valFrac := o.shares()
	isOtherColumn := was.Column != "" && o.Column != "" && !strings.EqualFold(o.Column, was.Column)
	name, before, now := o.splitChange(was)
	if valFrac == 0 || !hasOwnBytes(c, corpus) || isOtherColumn || name == "" {
		return nil
	}
	change := fmt.Sprintf("cannot change from %#v to %#v", before, now)
	if name == "val_data" {
		change = "cannot be dropped"
	}
	return &OptionError{name, change + " on the checkpoint's own corpus, since trained text would be scored\n" +
		"leave the split as it was, give new text with -val_data, or go without validation by -val_frac 0"}
}

func (j Job) noteUnscored(heldOut data.Batches, scored []data.Span) {
	all, left := heldOut.Symbols(), heldOut.Only(scored).Symbols()
	switch left {
	case all:
	case 0:
		j.notify("there is no validation, since the model trains or has trained on nearly all of the held-out text; " +
			"for a loss, remove what the corpus repeats, or give new text with -val_data")
	default:
		j.notify(fmt.Sprintf("scoring %d of the %d held-out symbols, since the model trains or has trained on the rest",
			left, all))
	}
}

// resumeHeldOut returns the record for the rest of c's run. A run that has none goes on scoring all that it did.
func (o Options) resumeHeldOut(c *checkpoints.Checkpoint, corpus *data.Corpus) (checkpoints.HeldOut, error) {
	held := heldOutOf(c)
	if c.Run.HeldOut != nil {
		return held, nil
	}
	held.Seen.Complete = held.Unseen
	splits, err := o.split(corpus, held)
	if err != nil {
		return held, err
	}
	scored, _ := splits.Val.Unseen(splits.Train, data.Seen{})
	held.Unseen = held.Unseen && scored == nil
	return held, nil
}

// sketchTrainingText adds the training split to what the weights have seen. On a huge corpus that takes seconds,
// so it goes on beside the first steps.
func (t *trainer) sketchTrainingText() {
	if !t.job.ranks().isRoot() {
		return
	}
	sketch, seen, trained := make(chan data.Seen, 1), t.state.HeldOut.Seen, t.worker.splits.Train
	go func() { sketch <- seen.With(trained) }()
	t.sketch = sketch
}

// unseenPart returns what may be scored of a split, "val" or "test", under c's weights. Trained is the training split
// beside it.
func (j Job) unseenPart(
	c *checkpoints.Checkpoint, corpus *data.Corpus, heldOut, trained data.Batches, split string,
) (data.Batches, error) {
	isOwn := j.Options.hasOwnSplits(c, corpus)
	var scored []data.Span
	sure := true
	switch {
	case isOwn && split == "val":
		scored, sure = heldOutOf(c).Scored, heldOutOf(c).Unseen
	case isOwn && j.Options.InitFrom == "":
		scored, _ = heldOut.Unseen(trained, data.Seen{})
	default:
		seen, err := j.Options.seenBy(c, corpus)
		if err != nil {
			return heldOut, err
		}
		scored, sure = heldOut.Unseen(data.Batches{}, seen)
	}
	if heldOut.Only(scored).Len() == 0 {
		return heldOut, errors.New("the model was trained on nearly all of that split, so its loss would say nothing; " +
			"give text that it has not seen, or score any text as a FILE")
	}
	j.noteUnscored(heldOut, scored)
	if !sure {
		j.notify("the checkpoint cannot rule out that the model was trained on this text")
	}
	return heldOut.Only(scored), nil
}
