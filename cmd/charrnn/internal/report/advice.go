package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/data/quote"
	"github.com/charrnn/charrnn/train"
	"github.com/charrnn/charrnn/train/options"
)

// adviser words the next step for a run.
type adviser struct {
	run          *checkpoints.Run
	options      train.Options // They are the run's, with a word in capitals for whatever is missing or private.
	path, folder string        // The first names the run, and the second is free for a new one.
	moved        string        // These flags name the texts that are no longer where they were.
	canResume    bool
	isFile       bool
	hasHashes    bool
}

func (s subject) newAdviser(ctx context.Context) adviser {
	c := s.Checkpoint
	a := adviser{run: cmp.Or(s.History, new(checkpoints.Run)), path: s.Operand, hasHashes: c.List.Len() > 0}
	a.options, _ = s.Options() // Defaults stand in for what cannot be read.
	a.canResume, a.isFile = c.Run != nil && len(c.Run.Moments) > 0, s.Operand == s.Source
	o := &a.options
	o.Data = a.run.Corpus
	if _, ok := corpus.LocalSize(ctx, o.Data); !ok || !s.IsOurs() {
		o.Data, a.moved = "FILE", " -data FILE"
	}
	if _, ok := corpus.LocalSize(ctx, o.ValData); !ok && o.ValData != "" {
		o.ValData, a.moved = "VAL_FILE", a.moved+" -val_data VAL_FILE"
	}
	stem := filepath.Clean(s.Operand)
	if base := filepath.Base(stem); a.isFile || base == "." || base == ".." {
		stem = train.Defaults().CheckpointDir
	}
	for i := 2; a.folder == "" || exists(a.folder); i++ {
		a.folder = fmt.Sprint(stem, "-", i)
	}
	return a
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// forPage hides the folders that the run lies in, and unless the corpus may be shown, all that names it.
func (a adviser) forPage(name string, showCorpus bool) adviser {
	a.folder = name + a.folder[strings.LastIndex(a.folder, "-"):]
	if a.isFile {
		a.folder = "NEW_FOLDER"
	}
	a.path = name
	o := &a.options
	for word, value := range map[string]*string{"FILE": &o.Data, "VAL_FILE": &o.ValData, "MODEL": &o.InitFrom} {
		if *value != "" {
			*value = word
		}
	}
	for word, value := range map[string]*string{
		"COLUMN": &o.Column, "LABEL": &o.Label, "WEIGHT": &o.Weight, "SHEET": &o.Sheet, "PROGRAM": &o.JQ,
		"SEPARATOR": &o.Separator,
	} {
		if *value != "" && *value != "file" && !showCorpus {
			*value = word
		}
	}
	return a
}

func (a adviser) verdict(e evidence) Verdict {
	kind, grounds := e.judge()
	advice, command := a.advise(kind, e)
	if a.moved != "" && strings.HasPrefix(command, "train") {
		advice += ", with its text as FILE"
	}
	return Verdict{kind, grounds + e.standing() + " " + advice + ":", "charrnn " + command}
}

func (a adviser) advise(kind string, e evidence) (advice, command string) {
	model, elsewhere := quote.Path(a.path), " -checkpoint_dir "+quote.Path(a.folder)
	budget := fmt.Sprintf(" -budget %.0fm", max(2, math.Ceil(min(a.run.Seconds, 1e7)/30))) // That is twice its time.
	// A new run with a budget keeps only the corpus, and any model that this one started from.
	anew := "train " + a.options.Flags(func(f options.Field) bool {
		return f.Is(options.Corpus) || f.Name == "data" || f.Name == "init_from"
	}) + budget + elsewhere
	hadBudget := len(a.run.Chosen) > 0
	switch {
	case kind == unstable:
		o := a.options
		o.LearningRate, _ = strconv.ParseFloat(fmt.Sprintf("%.2g", o.LearningRate/10), 64) // It is a number.
		isNeeded := func(f options.Field) bool { return !slices.Contains(idleOptions, f.Name) }
		return "Start again with a lower learning rate", "train " + o.Flags(isNeeded) + elsewhere
	case kind == copying && a.hasHashes:
		return "More items would help. To get only new ones", "sample " + model + " -novel"
	case kind == copying:
		return "More text would help. A higher temperature copies less", "sample " + model + " -temperature 1.3"
	case kind == overfitting && hadBudget:
		return "Its budget had allowed for that, so only more text would help. To use the best checkpoint",
			"sample " + model
	case kind == overfitting:
		return "More text would help most. A budget starts again with a size, length and dropout that suit it", anew
	case kind == levelledOff && e.ngram > 0 && e.best.Loss > e.ngram && !hadBudget:
		return "A budget starts again with a model that suits the text", anew
	case kind == levelledOff:
		return "More steps would gain little, though more text or a larger model may. To use it", "sample " + model
	case kind == unknown && e.validations == 0:
		return "Score a text that is new to it, as FILE", "eval " + model + " FILE"
	case !a.canResume:
		return "Train it for longer", "train -init_from " + model + a.moved + budget + elsewhere
	case a.isFile: // Its folder may hold later steps.
		return "Train it for longer", "train -resume " + model + a.moved + budget + elsewhere
	}
	return "Train it for longer", "train -resume " + model + a.moved + budget
}
