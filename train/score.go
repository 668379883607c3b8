package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/train/internal/budget"
	"github.com/charrnn/charrnn/train/options"
)

// ScoreSplit returns c's mean loss, in nats, on the "val" or "test" split of its run's corpus, and the number of
// symbols scored. Given options replace those of the run, and may name another corpus. It works as validation does,
// but scores all of a huge split, and always in fp32. Text that c is known to have been trained on is not scored.
// It runs on the CPU unless j.Target names a device.
func (j Job) ScoreSplit(
	ctx context.Context, c *checkpoints.Checkpoint, split string,
) (loss float64, symbols int, err error) {
	if split != "val" && split != "test" {
		return 0, 0, options.Invalid("split", "must be val or test, not %q", split)
	}
	if j.Target.Auto() {
		j.Target.Backend = "cpu"
	}
	p, err := j.newPlanner()
	if err != nil {
		return 0, 0, err
	}
	o, err := p.planScore(ctx, c)
	if err != nil {
		return 0, 0, err
	}
	s, err := p.Open(o)
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	batches := s.Splits.Val
	if split == "test" {
		batches = s.Splits.Test
	}
	switch {
	case batches.Len() == 0 && o.ValData != "":
		return 0, 0, errors.New("with -val_data there is no test split; " +
			"to score a test text, give it with -val_data and -split val")
	case batches.Len() == 0:
		return 0, 0, fmt.Errorf("the %s split is empty with -train_frac %v and -val_frac %v; "+
			"give fractions that leave it a share", split, o.TrainFrac, o.ValFrac)
	}
	batches, err = p.unseenPart(o, batches, s.Splits.Train, split)
	if err := cmp.Or(err, s.Write(session.Params, c.Params)); err != nil {
		return 0, 0, err
	}
	return s.Score(ctx, batches, batches.Len(), func(done float64) { j.report(Event{Kind: Validating, Done: done}) })
}

// planScore lays the request over the record of c's run, and loads the corpus.
func (p *planner) planScore(ctx context.Context, c *checkpoints.Checkpoint) (o Options, err error) {
	p.from, p.HeldOut.PartsLabels = c, heldOutOf(c).PartsLabels
	p.was, err = Recorded(c)
	if err != nil {
		return o, err
	}
	o, err = p.over(p.was)
	o.Precision, o.Variant = "fp32", budget.Untuned
	isImplied := !p.request.Has("data") && p.job.Text == ""
	switch {
	case err != nil:
		return o, err
	case isImplied && !namesCorpus(o.Data):
		return o, errNoCorpus
	case isImplied && o.Options == p.was.Options && c.Run.CorpusSHA256 != "":
		err = p.reload(ctx, o)
	default:
		err = p.load(ctx, o)
		if err != nil && p.recognise(ctx, o) {
			err = nil
		}
	}
	if err != nil {
		return o, err
	}
	if o.ValData != "" && !p.request.Has("val_data") && p.Corpus.SHA256 != c.Run.CorpusSHA256 {
		p.Corpus.Val, o.ValData = nil, "" // The run's validation text is no split of another corpus.
	}
	if isOwnCorpus(c, p.Corpus) && o.HoldoutBatch == "" {
		o.HoldoutBatch = p.was.PinStrips().HoldoutBatch // Another batch must not move the strips.
	}
	if err := p.Corpus.Remap(c.Vocab); err != nil {
		return o, err
	}
	return o.Fit(p.Corpus, p.Notify)
}
