package train

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/train/internal/budget"
	"github.com/charrnn/charrnn/train/internal/stepper"
	"github.com/charrnn/charrnn/train/options"
)

// planner turns a Job into a run. It holds what the options lead to; they themselves pass from step to step as values.
type planner struct {
	stepper.Setup
	job     Job
	request options.Request
	resumes bool

	// A run may start from a checkpoint, whose own run had the options was.
	from     *checkpoints.Checkpoint
	fromPath string
	was      Options
}

func (j Job) newPlanner() (*planner, error) {
	if j.Target.Precision != "" || j.Target.Variant != "" {
		return nil, errors.New("a run's Precision and Variant belong in its Options, not in its Target")
	}
	request, err := options.NewRequest(j.Options, j.Given)
	setup := stepper.Setup{Target: j.Target, Text: j.Text, Stdin: j.Stdin, Notify: j.notifier()}
	return &planner{Setup: setup, job: j, request: request}, err
}

// plan decides every option, and returns a run that is ready for its next step. The defaults give way to the
// checkpoint, those to the budget, and all to the given options. Only a corpus that is too small, or a device that
// has gone, outranks those. Afterwards no option changes.
func (j Job) plan(ctx context.Context, resumes bool, checkpoint string) (*run, error) {
	p, err := j.newPlanner()
	if err != nil {
		return nil, err
	}
	p.resumes = resumes
	if !resumes {
		p.request = p.request.ForCorpus(ctx)
	}
	r := &run{job: j, ranks: p.Ranks(), notify: p.Notify, saveEvery: saveEvery}
	r.began, err = r.ranks.Now()
	if err != nil {
		return nil, err
	}
	given, timed := p.request.Given, j.Budget > 0

	// The checkpoint and the given options say how the corpus is read.
	var o Options
	switch {
	case resumes:
		o, err = p.optionsToResume(ctx, checkpoint)
	case j.Options.InitFrom != "":
		o, err = p.optionsToFineTune(ctx, j.Options.InitFrom)
	default:
		o, err = p.optionsToStart(ctx)
	}
	if err != nil {
		return nil, err
	}
	if err := p.Agree(o, given, j.Budget, cmp.Or(p.from, &checkpoints.Checkpoint{}).Params); err != nil {
		return nil, err
	}

	// The corpus limits the batch. Both decide what is held out, whose validation a budget must allow for.
	choices := p.newBudget(ctx, o, r.began)
	if timed && !resumes {
		o = choices.ChooseFirstBatch(o)
	}
	o, err = o.Fit(p.Corpus, p.Notify)
	if err != nil {
		return nil, err
	}
	if resumes {
		// This check follows the fit, so that the flags that started a shrunken run also resume it.
		if err := o.CheckResumes(p.was); err != nil {
			return nil, err
		}
		o = p.returnToDevice(o)
		r.state, r.model.List = *p.from.Run, p.from.List
		r.state.Chosen = given.Without(r.state.Chosen)
		p.HeldOut, err = p.resumeHeldOut(o)
	} else {
		r.state, r.model.List = checkpoints.Run{ID: rand.Text(), Started: time.Now().UTC()}, p.newList(o)
		p.HeldOut, err = p.holdOut(o)
	}

	// A budget times the device, and chooses what is still open.
	switch {
	case err != nil || !timed:
	case resumes:
		o, r.pacer, err = choices.Extend(o, r.state.Step, r.state.Chosen)
	default:
		o, r.pacer, err = choices.Choose(ctx, o)
		o.InitFrom = p.fromPath // When the run is repeated, a folder may stand for another checkpoint.
		r.state.Chosen = given.Without(budget.Regularizers)
	}
	if err := cmp.Or(err, o.Validate()); err != nil {
		return nil, err
	}

	// The record says what the options turned out to mean.
	r.stepper, err = p.open(o)
	if err != nil {
		return nil, err
	}
	device := r.stepper.Device()
	o.Data, o.Precision = p.Corpus.Source, device.Precisions[0]
	if p.Corpus.Val != nil {
		o.ValData = p.Corpus.Val.Source
	}
	if r.ranks.Size() == 1 { // Several ranks have each their own variant, and never time them.
		o.Variant = device.Variant
	}
	r.planned = o
	if err := p.prepare(r); err != nil {
		return nil, errors.Join(err, r.stepper.Close())
	}
	return r, nil
}

// optionsToStart lays the request over the defaults, and loads the corpus.
func (p *planner) optionsToStart(ctx context.Context) (Options, error) {
	o, err := p.over(Defaults())
	if err != nil {
		return o, err
	}
	if err := p.load(ctx, o); err != nil {
		return o, err
	}
	return o, p.Corpus.CheckApart()
}

// optionsToFineTune lays the request over what a checkpoint passes on, and loads the corpus.
func (p *planner) optionsToFineTune(ctx context.Context, from string) (Options, error) {
	if err := p.loadCheckpoint(from, checkpoints.Best); err != nil {
		return Options{}, err
	}
	o, err := p.loadToFineTune(ctx)
	if err != nil {
		return o, err
	}
	asked, _ := p.request.Over(o) // Its faults have been found already.
	if asked.Config(0) != o.Config(0) {
		p.Notify(fmt.Sprintf("-init_from sets -model %s -rnn_size %d -num_layers %d", o.Model, o.RNNSize, o.NumLayers))
	}
	vocab, err := p.from.Vocab.Extend(p.Corpus.Vocab)
	if err != nil {
		return o, err
	}
	return o, cmp.Or(p.Corpus.CheckApart(), p.Corpus.Remap(vocab))
}

// optionsToResume lays the request over the run's record, and loads its corpus again.
func (p *planner) optionsToResume(ctx context.Context, from string) (Options, error) {
	if err := p.loadCheckpoint(from, checkpoints.Latest); err != nil {
		return Options{}, err
	}
	if p.from.Run == nil || len(p.from.Run.Moments) == 0 {
		return Options{}, errors.New("the checkpoint holds weights but no run to resume; " +
			"start a new run from it with -init_from")
	}
	base := p.was
	base.CheckpointDir = filepath.Dir(p.fromPath) // The recorded one may have moved, or be relative to elsewhere.
	if p.request.Has("max_epochs") {
		base.MaxIters = 0
		if p.job.Options.MaxEpochs != p.was.MaxEpochs {
			base.Replanned = "" // Otherwise the rate could never rise from what was meant for the last steps.
		}
	}
	o, err := p.over(base)
	if err != nil {
		return o, err
	}
	// All but the batch, which is yet to be fitted, can be checked before the corpus is read.
	batchOptions := options.Given{"batch_size", "seq_length", "holdout_batch"}
	if err := batchOptions.Copy(o, p.was).CheckResumes(p.was); err != nil {
		return o, err
	}
	return o, p.reload(ctx, o)
}

// over lays the request over base, and over those choices of a new run's budget that need no corpus.
func (p *planner) over(base Options) (Options, error) {
	o, err := p.request.Over(base)
	if p.from != nil && !p.resumes {
		o = o.WithModel(p.from.Model)
	}
	if p.job.Budget > 0 && !p.resumes {
		o = budget.ChooseOptimizer(o, p.request.Given)
		err = cmp.Or(err, budget.Check(o, p.request.Given))
	}
	return o, cmp.Or(err, o.Validate())
}

// loadCheckpoint loads a file, or the one that pick takes from a folder.
func (p *planner) loadCheckpoint(operand string, pick func(string) (string, error)) (err error) {
	p.fromPath, err = pick(operand)
	if err != nil {
		return err
	}
	p.from, err = checkpoints.Load(p.fromPath)
	if err != nil {
		return err
	}
	p.was, err = Recorded(p.from)
	return err
}

// newBudget returns nil for a job without one.
func (p *planner) newBudget(ctx context.Context, o Options, began time.Time) *budget.Budget {
	if p.job.Budget <= 0 {
		return nil
	}
	given := p.request.Given
	if p.from != nil {
		given = append(slices.Clip(given), "rnn_size", "num_layers")
	}
	b := &budget.Budget{Time: p.job.Budget, Began: began, Ranks: p.Ranks().Size()}
	b.Trial = func(o Options, rough bool) (budget.Speed, error) { return p.trial(ctx, o, rough) }
	b.Start(p.Corpus, o, given)
	return b
}
