package train

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/timing"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// start prepares a new run.
func (j Job) start(ctx context.Context) (*trainer, error) {
	began, err := j.ranks().broadcastTime()
	if err != nil {
		return nil, err
	}
	j.Report = withoutRepeats(j.Report)
	j.Options.normalizeItems()
	if j.Budget.Time > 0 {
		given(j.Budget.Given).chooseOptimizer(&j.Options)
		if err := j.Budget.check(j.Options); err != nil {
			return nil, err
		}
	}
	if err := j.Options.Validate(); err != nil {
		return nil, err
	}
	source, err := j.loadInitFrom()
	if err != nil {
		return nil, err
	}
	corpus, err := j.loadNewCorpus(ctx, source)
	if err != nil {
		return nil, err
	}
	if err := j.checkRanksAgree(corpus, source); err != nil {
		return nil, err
	}
	if err := corpus.CheckApart(); err != nil {
		return nil, err
	}
	for _, advice := range corpus.Advice() {
		j.notify(advice)
	}
	var earlier *checkpoints.List
	if source != nil {
		earlier = source.List
		if err := j.extendVocab(corpus, source.Vocab); err != nil {
			return nil, err
		}
	}
	j.skipValidationIfFew(corpus)
	list := j.Options.newList(corpus, earlier)
	if err := j.Options.checkSavable(corpus, list); err != nil {
		return nil, err
	}
	if j.Budget.Time > 0 {
		j.chooseFirstBatch(corpus)
	}
	if err := j.fitCorpus(corpus); err != nil {
		return nil, err
	}
	held, err := j.holdOut(corpus, source) // before a budget is planned, which must allow for its time
	if err != nil {
		return nil, err
	}
	run := checkpoints.Run{ID: rand.Text(), Started: time.Now().UTC(), HeldOut: &held}
	var pace *pacer
	if j.Budget.Time > 0 {
		if pace, err = j.planBudget(ctx, corpus, held, began); err != nil {
			return nil, err
		}
		run.Chosen = pace.given.without(regularizers)
	}
	t, err := j.newTrainer(corpus, list, run, func(w *worker) error {
		params := j.Options.initialParams(w.config)
		if source != nil {
			copyWeights(params, w.config, corpus.Vocab, source)
		}
		return w.session.Write(backends.Params, params)
	})
	if err != nil {
		return nil, err
	}
	t.pacer, t.began = pace, began
	t.sketchTrainingText()
	t.noteOtherRuns()
	return t, nil
}

// restart prepares the rest of the run that wrote c.
func (j Job) restart(ctx context.Context, c *checkpoints.Checkpoint) (*trainer, error) {
	if c.Run == nil || len(c.Run.Moments) == 0 {
		return nil, errNoRun
	}
	began, err := j.ranks().broadcastTime()
	if err != nil {
		return nil, err
	}
	j.Report = withoutRepeats(j.Report)
	j.Options.normalizeItems()
	if err := j.Options.Validate(); err != nil {
		return nil, err
	}
	corpus, err := j.reloadCorpus(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := j.checkRanksAgree(corpus, c); err != nil {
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
	j.resolvePrecision(c)
	j.resolveVariant(c)
	run := withOwnHistory(*c.Run)
	run.Options, run.Moments, run.Carry = nil, nil, nil
	held, err := j.Options.resumeHeldOut(c, corpus)
	if err != nil {
		return nil, err
	}
	run.HeldOut = &held
	run.Chosen = given(slices.Concat(j.Given, j.Budget.Given)).without(run.Chosen)
	var pace *pacer
	if j.Budget.Time > 0 {
		if pace, err = j.planExtension(ctx, corpus, &run, began); err != nil {
			return nil, err
		}
	}
	t, err := j.newTrainer(corpus, c.List, run, func(w *worker) error {
		if err := w.session.Write(backends.Params, c.Params); err != nil {
			return err
		}
		if err := w.session.Write(backends.Moments, c.Run.Moments); err != nil {
			return err
		}
		return w.session.Write(backends.Carry, c.Run.Carry)
	})
	if err != nil {
		return nil, err
	}
	t.pacer = pace
	if c.Run.HeldOut == nil {
		t.sketchTrainingText()
	}
	return t, nil
}

// newTrainer opens the device, lets load fill its memory, and only then touches the folder.
func (j Job) newTrainer(corpus *data.Corpus, list *checkpoints.List, run checkpoints.Run, load func(*worker) error) (*trainer, error) {
	w, err := j.open(&j.Options, corpus, *run.HeldOut, false)
	if err != nil {
		return nil, err
	}
	device := w.session.Device()
	j.Options.Data, j.Options.Precision = corpus.Source, device.Precisions[0]
	if corpus.Val != nil {
		j.Options.ValData, run.ValSHA256 = corpus.Val.Source, corpus.Val.SHA256
	}
	if j.ranks().count() == 1 { // ranks have each their own, and never time them
		j.Options.Variant = device.Variant
	}
	if err = load(w); err == nil && j.ranks().isRoot() {
		err = checkpoints.Prepare(j.Options.CheckpointDir)
	}
	if err != nil {
		return nil, errors.Join(err, w.session.Close())
	}
	run.Corpus, run.CorpusSHA256, run.CorpusFiles = corpus.Source, corpus.SHA256, corpus.Files
	run.FileSHA256 = corpus.FileSHA256
	run.Backend, run.GPUID, run.Device = device.Backend, device.GPUID, device.Name
	t := &trainer{job: &j, corpus: corpus, list: list, worker: w, state: run, saveEvery: saveEvery}
	t.began = timing.Now().Add(-time.Duration(run.Seconds * float64(time.Second)))
	if j.ranks().isRoot() && j.Options.Keep > 0 {
		t.saver.pruner = checkpoints.NewPruner(j.Options.CheckpointDir, j.Options.Savefile, &run)
	}
	return t, nil
}
