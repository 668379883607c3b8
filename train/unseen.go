package train

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/batch"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/train/options"
)

// This file keeps a validation loss to text that the weights have never seen.

// IsHeldOut reports whether c has a validation loss that is known to rest on no text that its weights were trained on.
// That cannot be known after starting from weights with no record of their text, such as a bare export.
func IsHeldOut(c *checkpoints.Checkpoint) bool {
	_, hasLoss := c.ValLoss()
	return hasLoss && heldOutOf(c).Unseen
}

// Split cuts what Reload gives into the batches of c's run, whose options are o. The validation split has only
// what the run scored.
func Split(c *checkpoints.Checkpoint, o Options, text *corpus.Corpus) (batch.Splits, error) {
	return o.Split(text, heldOutOf(c))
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

// hasOwnBytes reports whether a corpus comes from the same bytes as that of c's run, or has the same content.
func hasOwnBytes(c *checkpoints.Checkpoint, text *corpus.Corpus) bool {
	if c.Run == nil {
		return false
	}
	return text.SHA256 == c.Run.CorpusSHA256 || text.FileSHA256 == cmp.Or(c.Run.FileSHA256, c.Run.CorpusSHA256)
}

// isOwnCorpus reports whether a corpus is the one that c's run read, in the same way.
func isOwnCorpus(c *checkpoints.Checkpoint, text *corpus.Corpus) bool {
	return c.Run != nil && c.Run.CorpusSHA256 == text.SHA256 && (c.List != nil) == (text.List != nil)
}

// hasOwnSplits reports whether o gives the corpus the very splits that the checkpoint's run had.
func (p *planner) hasOwnSplits(o Options) bool {
	changed, _ := o.SplitChange(p.was)
	val := p.Corpus.Val
	return isOwnCorpus(p.from, p.Corpus) && changed == "" && (val == nil || val.SHA256 == p.from.Run.ValSHA256)
}

// seenBefore returns what the checkpoint's weights have seen. A file without that record can still tell of its
// own corpus, which o has read.
func (p *planner) seenBefore(o Options) (data.Seen, error) {
	held := heldOutOf(p.from)
	if !isOwnCorpus(p.from, p.Corpus) || p.from.Run.HeldOut != nil {
		return held.Seen, nil
	}
	was, alone := p.was, *p.Corpus
	alone.Val = nil
	if was.ValData != "" || was.Unique != o.Unique {
		// All of the corpus was trained on, or its items are now in another order, so that any of them may have been.
		was.TrainFrac, was.ValFrac, was.Holdout = 1, 0, "tail"
	}
	splits, err := was.Split(&alone, held)
	if err != nil {
		return data.Seen{}, err
	}
	return splits.Train.Sketch(data.Seen{Complete: held.Unseen}), nil
}

// holdOut decides what a new run scores. The Seen of the result lacks the run's own training split.
func (p *planner) holdOut(o Options) (held checkpoints.HeldOut, err error) {
	held.Seen.Complete = true
	isDecided := false
	switch {
	case p.from == nil:
	case p.hasOwnSplits(o):
		// A run with the same splits has already decided this, so its losses and the new ones compare.
		held, isDecided = heldOutOf(p.from), p.from.Run.HeldOut != nil
		held.Seen.Complete = held.Seen.Complete || !isDecided && held.Unseen
	default:
		held.Seen, err = p.seenBefore(o)
		if err := cmp.Or(p.checkKeepsSplits(o), err); err != nil {
			return held, err
		}
	}
	splits, err := o.Split(p.Corpus, checkpoints.HeldOut{PartsLabels: held.PartsLabels})
	if err != nil {
		return held, err
	}
	if !isDecided {
		held.Scored, held.Unseen = splits.Val.Unseen(splits.Train, held.Seen)
	}
	p.noteUnscored(splits.Val, held.Scored)
	return held, nil
}

// checkKeepsSplits refuses options that would move the validation split within the checkpoint's own corpus.
func (p *planner) checkKeepsSplits(o Options) error {
	_, valFrac := o.Shares()
	isOtherColumn := p.was.Column != "" && o.Column != "" && !strings.EqualFold(o.Column, p.was.Column)
	name, how := o.SplitChange(p.was)
	if valFrac == 0 || !hasOwnBytes(p.from, p.Corpus) || isOtherColumn || name == "" {
		return nil
	}
	return options.Invalid(name, "%s on the checkpoint's own corpus, since trained text would be scored\n"+
		"leave the split as it was, give new text with -val_data, or go without validation by -val_frac 0", how)
}

func (p *planner) noteUnscored(heldOut batch.Batches, scored []data.Span) {
	all, left := heldOut.Symbols(), heldOut.Only(scored).Symbols()
	note := fmt.Sprintf("scoring %d of the %d held-out symbols, since the model trains or has trained on the rest",
		left, all)
	if left == 0 {
		note = "there is no validation, since the model trains or has trained on nearly all of the held-out text; " +
			"for a loss, remove what the corpus repeats, or give new text with -val_data"
	}
	if left < all {
		p.Notify(note)
	}
}

// resumeHeldOut returns the record for the rest of a resumed run. One that has none goes on scoring all that it did.
func (p *planner) resumeHeldOut(o Options) (checkpoints.HeldOut, error) {
	held := heldOutOf(p.from)
	if p.from.Run.HeldOut != nil {
		return held, nil
	}
	splits, err := o.Split(p.Corpus, held)
	if err != nil {
		return held, err
	}
	scored, _ := splits.Val.Unseen(splits.Train, data.Seen{})
	held.Seen.Complete = held.Unseen
	held.Unseen = held.Unseen && scored == nil
	return held, nil
}

// unseenPart returns what may be scored of a split, "val" or "test", under the checkpoint's weights.
// Trained is the training split beside it.
func (p *planner) unseenPart(o Options, heldOut, trained batch.Batches, split string) (batch.Batches, error) {
	var scored []data.Span
	sure, isOwn := true, p.hasOwnSplits(o)
	switch {
	case isOwn && split == "val":
		scored, sure = heldOutOf(p.from).Scored, heldOutOf(p.from).Unseen
	case isOwn && o.InitFrom == "":
		scored, _ = heldOut.Unseen(trained, data.Seen{})
	default:
		seen, err := p.seenBefore(o)
		if err != nil {
			return heldOut, err
		}
		scored, sure = heldOut.Unseen(batch.Batches{}, seen)
	}
	if heldOut.Only(scored).Len() == 0 {
		return heldOut, errors.New("the model was trained on nearly all of that split, so its loss would say " +
			"nothing; give text that it has not seen, or score any text as a FILE")
	}
	p.noteUnscored(heldOut, scored)
	if !sure {
		p.Notify("the checkpoint cannot rule out that the model was trained on this text")
	}
	return heldOut.Only(scored), nil
}
