package train

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// start prepares a new run.
func (j Job) start(ctx context.Context) (*trainer, error) {
	began := j.now()
	j.Report = withoutRepeats(j.Report)
	if j.Budget.Time > 0 {
		given(j.Budget.Given).chooseMethod(&j.Options)
		if err := j.Budget.check(j.Options); err != nil {
			return nil, err
		}
	}
	if err := j.Options.Validate(); err != nil {
		return nil, err
	}
	source, err := j.adoptSource()
	if err != nil {
		return nil, err
	}
	corpus, err := j.loadCorpus(ctx, source)
	if err != nil {
		return nil, err
	}
	if err := j.agree(corpus, source); err != nil {
		return nil, err
	}
	if corpus.LooksLikeList() {
		j.notify("this text looks like a list; with -lines, each line is learnt as an item of its own")
	}
	if source != nil {
		if err := j.extendVocab(corpus, source.Vocab); err != nil {
			return nil, err
		}
	}
	if j.Budget.Time > 0 {
		j.chooseFirstBatch(corpus)
	}
	if err := j.fitCorpus(corpus); err != nil {
		return nil, err
	}
	j.noteOverlap(ctx, corpus, source) // before a budget is planned, which must allow for its time
	var pace *pacer
	if j.Budget.Time > 0 {
		if pace, err = j.planBudget(ctx, corpus, began); err != nil {
			return nil, err
		}
	}
	run := checkpoints.Run{ID: rand.Text(), Started: time.Now().UTC()}
	t, err := j.newTrainer(corpus, run, func(w *worker) error {
		params := j.Options.firstParams(w.config)
		if source != nil {
			transplant(params, w.config, corpus.Vocab, source)
		}
		return w.session.Write(backends.Params, params)
	})
	if err != nil {
		return nil, err
	}
	t.pacer = pace
	t.noteOtherRuns()
	return t, nil
}

// restart prepares the rest of the run that wrote c.
func (j Job) restart(ctx context.Context, c *checkpoints.Checkpoint) (*trainer, error) {
	if c.Run == nil || len(c.Run.Moments) == 0 {
		return nil, errNoRun
	}
	if err := j.Options.Validate(); err != nil {
		return nil, err
	}
	if was := c.List != nil; j.Options.Lines != was { // the corpus would not even be fitted alike
		return nil, cannotChange("lines", was, j.Options.Lines)
	}
	corpus, err := j.reloadCorpus(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := j.agree(corpus, c); err != nil {
		return nil, err
	}
	// Fitting comes first, so that the flags that started a shrunken run also resume it.
	if err := j.fitCorpus(corpus); err != nil {
		return nil, err
	}
	if err := j.Options.checkResumes(c); err != nil {
		return nil, err
	}
	if err := corpus.Remap(c.Vocab); err != nil {
		return nil, err
	}
	j.Options.dropOldPlans(c)
	j.returnToDevice(c.Run)
	j.settlePrecision(c)
	j.settleVariant(c)
	run := *c.Run
	run.TrainLosses, run.Validations = slices.Clone(run.TrainLosses), slices.Clone(run.Validations)
	run.Moments, run.Carry = nil, nil
	return j.newTrainer(corpus, run, func(w *worker) error {
		if err := w.session.Write(backends.Params, c.Params); err != nil {
			return err
		}
		if err := w.session.Write(backends.Moments, c.Run.Moments); err != nil {
			return err
		}
		return w.session.Write(backends.Carry, c.Run.Carry)
	})
}

// newTrainer opens the device, lets load fill its memory, and only then touches the folder.
func (j Job) newTrainer(corpus *data.Corpus, run checkpoints.Run, load func(*worker) error) (*trainer, error) {
	w, err := j.open(j.Options, corpus)
	if err != nil {
		return nil, err
	}
	device := w.session.Device()
	j.Options.Data, j.Options.Precision = corpus.Source, device.Precisions[0]
	if corpus.Val != nil {
		j.Options.ValData, run.ValSHA256 = corpus.Val.Source, corpus.Val.SHA256
	}
	if j.Target.Group.Size() == 1 { // ranks have each their own, and never time them
		j.Options.Variant = device.Variant
	}
	if run.Options, err = json.Marshal(j.Options); err == nil {
		err = load(w)
	}
	if err == nil && j.leads() {
		err = checkpoints.Prepare(j.Options.CheckpointDir)
	}
	if err != nil {
		return nil, errors.Join(err, w.session.Close())
	}
	run.Corpus, run.CorpusSHA256 = corpus.Source, corpus.SHA256
	run.Backend, run.GPUID, run.Device = device.Backend, device.GPUID, device.Name
	t := &trainer{job: j, corpus: corpus, worker: w, state: run, saveEvery: saveEvery}
	if j.leads() && j.Options.Keep > 0 {
		t.pruner = checkpoints.NewPruner(j.Options.CheckpointDir, j.Options.Savefile, &run)
	}
	if j.Options.Lines {
		t.list = checkpoints.NewList(allItems(corpus))
	}
	return t, nil
}

// allItems yields the items of a list, and of the one that it is validated on.
func allItems(corpus *data.Corpus) iter.Seq[string] {
	return func(yield func(string) bool) {
		for list := corpus; list != nil; list = list.Val {
			for item := range list.Items() {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// loadCorpus loads the corpus for the model in c, or if that is nil, for a new one.
func (j Job) loadCorpus(ctx context.Context, c *checkpoints.Checkpoint) (*data.Corpus, error) {
	if j.Options.Data == "-" && j.Target.Group.Size() > 1 {
		return nil, stdinShared("data")
	}
	if j.Options.ValData == "-" && j.Target.Group.Size() > 1 {
		return nil, stdinShared("val_data")
	}
	options := data.LoadOptions{Encoding: j.Options.Encoding, Lines: j.Options.Lines, Val: j.Options.ValData, Stdin: j.Stdin, Notify: j.notify}
	if c != nil {
		options.Expected = c.Encoding
	}
	return data.Load(ctx, j.Options.Data, options)
}

// reloadCorpus loads the corpus, which must be the one that c was trained on.
func (j Job) reloadCorpus(ctx context.Context, c *checkpoints.Checkpoint) (*data.Corpus, error) {
	ifMissing, ifChanged := "if the run's corpus has moved, give its new place with -data", "give the original with -data"
	if j.Options.Data == "-" {
		j.notify("reading the run's corpus from standard input")
		ifMissing = "pipe in the text that this run was trained on, or name its file with -data"
		ifChanged = ifMissing
	}
	switch had := c.Run.ValSHA256 != ""; {
	case had != (j.Options.ValData != ""):
		return nil, &OptionError{"val_data", "cannot be added or dropped in a resumed run; leave it out, or start a new run"}
	case had:
		ifMissing += "; the validation text's flag is -val_data"
	}
	if j.Options.ValData == "-" {
		j.notify("reading the run's validation text from standard input")
	}
	corpus, err := j.loadCorpus(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, ifMissing)
	}
	if corpus.SHA256 != c.Run.CorpusSHA256 {
		name := corpus.Source
		if name == "-" {
			name = "standard input"
		}
		return nil, fmt.Errorf("the corpus has changed: %s is not the text that this run was trained on\n"+
			"%s, or start a new run from these weights with -init_from", name, ifChanged)
	}
	if corpus.Val != nil && corpus.Val.SHA256 != c.Run.ValSHA256 {
		return nil, errors.New("the validation text has changed, so its losses would not compare with the run's earlier ones\n" +
			"give the original with -val_data, or start a new run from these weights with -init_from")
	}
	return corpus, nil
}
