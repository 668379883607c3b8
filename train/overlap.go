package train

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

const (
	// Some of any corpus recurs, such as a licence at the top of each file.
	minRepeatedShare = 0.1
	// Of text that a checkpoint was trained on, less is worth a notice.
	minTrainedShare = 0.02
	// maxEarlierCorpus, in bytes, takes a fraction of a second to read.
	maxEarlierCorpus = 32_000_000
)

// noteOverlap warns if a new run, or the checkpoint that it starts from, trains on its validation text.
func (j Job) noteOverlap(ctx context.Context, corpus *data.Corpus, source *checkpoints.Checkpoint) {
	if !j.ranks().isRoot() || source == nil && !j.Options.canRepeat() {
		return
	}
	splits, err := j.Options.Split(corpus)
	if err != nil {
		return // opening the device reports it
	}
	j.noteRepeats(splits.Val, splits.Train)
	if source != nil {
		j.noteTrainedOn(ctx, source, corpus, splits.Val)
	}
}

// canRepeat is false for a list that is split by itself, since it has each item once.
func (o Options) canRepeat() bool { return !o.Lines || o.ValData != "" }

// noteRepeats warns if much of a held-out split also occurs in the training split.
func (j Job) noteRepeats(heldOut, trained data.Batches) {
	if !j.Options.canRepeat() {
		return
	}
	if share := heldOut.Overlap(trained); share >= minRepeatedShare {
		j.notify(fmt.Sprintf("%.0f%% of the held-out text also occurs in the training text, so its loss will be too low; "+
			"remove what is repeated, or give other text with -val_data", 100*share))
	}
}

// noteTrainedOn warns if the run that wrote c has trained on some of heldOut, a split of corpus.
func (j Job) noteTrainedOn(ctx context.Context, c *checkpoints.Checkpoint, corpus *data.Corpus, heldOut data.Batches) {
	was, err := Recorded(c)
	if err != nil || c.Run == nil || heldOut.Len() == 0 {
		return
	}
	sameText, changed := corpus.SHA256 == c.Run.CorpusSHA256, j.Options.flagsToHoldOutAs(was)
	if sameText && len(changed) == 0 {
		return // the run held this text out too
	}
	trained, ok := trainingSplit(ctx, c, was, corpus)
	if !ok {
		return
	}
	share := heldOut.Overlap(trained)
	if share < minTrainedShare {
		return
	}
	advice := "for a fair one, give text that it has not seen with -val_data"
	if sameText && was.ValData == "" && j.Options.ValData == "" && was.ValFrac > 0 {
		advice = "to hold out what its run did, give " + strings.Join(changed, " ")
	}
	j.notify(fmt.Sprintf("the checkpoint was trained on %.0f%% of this held-out text, so the loss on it is too low; %s", 100*share, advice))
}

// trainingSplit returns what the run that wrote c trained on, with options was, if its corpus is
// the loaded one or is quick to read.
func trainingSplit(ctx context.Context, c *checkpoints.Checkpoint, was Options, loaded *data.Corpus) (data.Batches, bool) {
	corpus := new(*loaded)
	if corpus.SHA256 != c.Run.CorpusSHA256 || (corpus.ItemCount() > 0) != was.Lines {
		if size, ok := data.LocalSize(ctx, c.Run.Corpus); !ok || size > maxEarlierCorpus {
			return data.Batches{}, false
		}
		var err error
		options := was.LoadOptions()
		options.Expected, options.Val = c.Encoding, ""
		corpus, err = data.Load(ctx, c.Run.Corpus, options)
		if err != nil || c.Run.CorpusSHA256 != "" && corpus.SHA256 != c.Run.CorpusSHA256 { // char-rnn records no hash
			return data.Batches{}, false
		}
	}
	if corpus.Val = nil; was.ValData != "" {
		was.TrainFrac, was.ValFrac, was.Holdout = 1, 0, "tail"
	}
	splits, err := was.Split(corpus)
	return splits.Train, err == nil
}

// flagsToHoldOutAs lists the flags that would give o the same splits of a corpus as was.
func (o Options) flagsToHoldOutAs(was Options) (flags []string) {
	if o.Lines != was.Lines {
		flags = append(flags, fmt.Sprint("-lines=", was.Lines))
	}
	if o.ValData != was.ValData {
		flags = append(flags, fmt.Sprintf("-val_data %q", was.ValData))
	}
	if o.TrainFrac != was.TrainFrac || o.ValFrac != was.ValFrac {
		flags = append(flags, fmt.Sprint("-train_frac ", was.TrainFrac, " -val_frac ", was.ValFrac))
	}
	if (o.Holdout == "tail") != (was.Holdout == "tail") && !was.Lines {
		flags = append(flags, "-holdout "+cmp.Or(was.Holdout, "strips"))
	}
	if shape := formatShape(was.stripShape()); shape != formatShape(o.stripShape()) && was.holdsOutStrips() {
		flags = append(flags, "-holdout_batch "+shape)
	}
	return flags
}
