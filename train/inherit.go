package train

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// inherited is the options that read and split a corpus. Those of a group only make sense together.
var inherited = [][]string{
	{"lines", "items", "separator", "column", "label"},
	{"train_frac", "val_frac", "val_data"},
	{"encoding"}, {"recursive"}, {"min_count"}, {"unique"}, {"holdout"}, {"holdout_batch"},
}

// loadNewCorpus loads the corpus of a new run, which starts from the weights in source unless that is nil.
// If it is the corpus of source's run, by its place or by its bytes, it is read and split as it was then.
func (j *Job) loadNewCorpus(ctx context.Context, source *checkpoints.Checkpoint) (*data.Corpus, error) {
	if source == nil {
		return j.loadCorpus(ctx, nil)
	}
	isImplied := j.Options.Data == "" && j.Text == ""
	if isImplied {
		if source.Run == nil || !canFindAgain(source.Run.Corpus) {
			return nil, errors.New("the checkpoint does not name its corpus; give the text to train on with -data")
		}
		j.Options.Data = source.Run.Corpus
	}
	// An imported run has no hash, and does not record its options in our terms.
	hasRecord := source.Run != nil && source.Run.CorpusSHA256 != ""
	samePlace := hasRecord && j.Text == "" && isSamePlace(j.Options.Data, source.Run.Corpus)
	if samePlace {
		if err := j.inherit(ctx, source); err != nil {
			return nil, err
		}
	}
	j.Options.readLike(source)
	corpus, err := j.loadCorpus(ctx, source)
	if err != nil && isImplied {
		return nil, fmt.Errorf("%w\nthat is the checkpoint's corpus; if it has moved, give its new place with -data", err)
	}
	if err != nil || samePlace || !hasOwnBytes(source, corpus) {
		return corpus, err
	}
	reading := j.Options.LoadOptions()
	if err := j.inherit(ctx, source); err != nil {
		return nil, err
	}
	j.Options.readLike(source)
	switch {
	case readsAlike(reading, j.Options.LoadOptions()):
		return corpus, nil
	case j.Text == "" && slices.Contains(strings.Split(j.Options.Data, data.SourceSeparator), "-"):
		return nil, errors.New("standard input holds the checkpoint's own corpus, which its run read with other " +
			"flags; name the file, or give the flags that charrnn inspect shows")
	}
	return j.loadCorpus(ctx, source)
}

// canFindAgain reports whether a source that a run has recorded says where its text is.
func canFindAgain(source string) bool {
	return source != "" && source != "-" && !strings.HasPrefix(source, checkpoints.HiddenFolder)
}

// readsAlike leaves out the encoding, in which a model's own corpus is expected anyway.
func readsAlike(a, b data.LoadOptions) bool {
	a.Encoding, b.Encoding = "", ""
	return reflect.DeepEqual(a, b)
}

// isSamePlace reports whether a source names the files of a recorded one. Standard input is no place.
func isSamePlace(source, recorded string) bool {
	samePart := func(part, was string) bool {
		path, err := filepath.Abs(part)
		return part != "-" && (part == was || err == nil && path == was)
	}
	parts := strings.Split(source, data.SourceSeparator)
	return slices.EqualFunc(parts, strings.Split(recorded, data.SourceSeparator), samePart)
}

// inherit takes each group of inherited options from c's run, unless one of them is given with another value.
func (j *Job) inherit(ctx context.Context, c *checkpoints.Checkpoint) error {
	was, err := Recorded(c)
	if err != nil {
		return err
	}
	if was.holdsOutStrips() {
		was.HoldoutBatch = formatShape(was.stripShape()) // so that the strips stay, whatever the new batch
	}
	now, before, defaults := j.Options.byName(), was.byName(), Defaults().byName()
	contradicts := func(name string) bool {
		isGiven := slices.Contains(j.Given, name) || !bytes.Equal(now[name], defaults[name])
		return isGiven && !bytes.Equal(now[name], before[name])
	}
	changes := map[string]json.RawMessage{}
	for _, group := range inherited {
		if slices.ContainsFunc(group, contradicts) {
			continue
		}
		for _, name := range group {
			changes[name] = before[name]
		}
	}
	if changes["val_data"] != nil && was.ValData != j.Options.ValData {
		_, isAtHand := data.LocalSize(ctx, was.ValData)
		if !isAtHand && was.ValData != "" {
			return fmt.Errorf("the checkpoint's run validated on %s, which is not at hand; give that text with "+
				"-val_data, or go without validation by -val_frac 0", data.Describe(was.ValData))
		}
	}
	text, err := json.Marshal(changes)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &j.Options); err != nil {
		return err
	}
	j.Options.normalizeItems()
	return j.Options.Validate()
}
