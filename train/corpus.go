package train

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// LoadOptions says how a run with these options reads its corpus.
func (o Options) LoadOptions() data.LoadOptions {
	return data.LoadOptions{
		Encoding: o.Encoding, Recursive: o.Recursive, MinCount: o.MinCount, Val: o.ValData,
		Lines: o.Lines, Column: o.Column, Items: o.Items, Separator: o.Separator, Label: o.Label, Unique: o.Unique,
	}
}

// normalizeItems gives one spelling to options that mean the same. Lines is then set for every list.
func (o *Options) normalizeItems() {
	o.Lines = o.LoadOptions().IsList()
	if o.Items == "line" && o.Column == "" && o.Separator == "" {
		o.Items = ""
	}
	o.Unique = o.Unique && o.Lines
}

// readingFlags is the options that choose a corpus's content from its files, by their JSON names.
func (o Options) readingFlags() map[string]any {
	return map[string]any{
		"lines": o.Lines, "recursive": o.Recursive, "min_count": o.MinCount, "unique": o.Unique,
		"column": o.Column, "items": o.Items, "separator": o.Separator, "label": o.Label,
	}
}

// loadCorpus loads the corpus for the model in c, or if that is nil, for a new one.
func (j Job) loadCorpus(ctx context.Context, c *checkpoints.Checkpoint) (*data.Corpus, error) {
	options := j.Options.LoadOptions()
	options.Stdin, options.Notify = j.Stdin, j.notify
	if c != nil {
		options.Expected = c.Encoding
	}
	if j.Text != "" {
		j.Options.Data, options.Stdin = "-", strings.NewReader(j.Text)
	} else if err := j.ranks().checkStdin("data", j.Options.Data); err != nil {
		return nil, err
	}
	if err := j.ranks().checkStdin("val_data", j.Options.ValData); err != nil {
		return nil, err
	}
	return data.Load(ctx, j.Options.Data, options)
}

// reloadCorpus loads the corpus, which must be the one that c was trained on.
func (j Job) reloadCorpus(ctx context.Context, c *checkpoints.Checkpoint) (*data.Corpus, error) {
	was, err := Recorded(c)
	if err != nil {
		return nil, err
	}
	recorded, now := was.readingFlags(), j.Options.readingFlags()
	for _, name := range slices.Sorted(maps.Keys(recorded)) {
		if now[name] != recorded[name] {
			return nil, cannotChange(name, recorded[name], now[name])
		}
	}
	ifMissing, ifChanged := "if the run's corpus has moved, give its new place with -data", "give the original with -data"
	if j.Options.Data == "-" && j.Text == "" {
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
		return nil, fmt.Errorf("the corpus has changed: %s is not the text that this run was trained on%s\n"+
			"%s, or start a new run from these weights with -init_from", data.Describe(corpus.Source), changedFile(c.Run.CorpusFiles, corpus.Files), ifChanged)
	}
	if corpus.Val != nil && corpus.Val.SHA256 != c.Run.ValSHA256 {
		return nil, errors.New("the validation text has changed, so its losses would not compare with the run's earlier ones\n" +
			"give the original with -val_data, or start a new run from these weights with -init_from")
	}
	return corpus, nil
}

// changedFile ends a sentence by naming the first few files that differ between two data.Corpus.Files, if both are known.
func changedFile(was, now map[string]string) string {
	const shown = 3
	if was == nil || now == nil {
		return ""
	}
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if hash, known := was[name]; !known {
			changes = append(changes, name+" is new")
		} else if hash != now[name] {
			changes = append(changes, name+" has changed")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(was)) {
		if now[name] == "" {
			changes = append(changes, name+" is gone")
		}
	}
	if len(changes) > shown {
		changes = append(changes[:shown], fmt.Sprintf("and %d more files differ", len(changes)-shown))
	}
	if len(changes) == 0 {
		return ""
	}
	return " (" + strings.Join(changes, ", ") + ")"
}

// newList is what a checkpoint keeps of a list, and of those that an earlier model was trained on. It is nil for a text.
func (o Options) newList(corpus *data.Corpus, earlier *checkpoints.List) *checkpoints.List {
	const longItem = 1000 // see checkpoints.List.Longest
	if !o.Lines {
		return nil
	}
	longest := 0
	list := checkpoints.NewList(func(yield func(string) bool) {
		for item := range allItems(corpus) {
			length := len(item)
			if !corpus.Vocab.Bytes() {
				length = utf8.RuneCountInString(item)
			}
			if longest = max(longest, length); !yield(item) {
				return
			}
		}
	})
	if longest > longItem {
		list.Longest = longest
	}
	list.Include(earlier)
	list.Separator, list.Labels = o.Separator, corpus.LabelCounts()
	if list.Items = o.Items; o.Items == "" && o.Column == "" && o.Separator == "" && corpus.Vocab.Multiline() {
		list.Items = "line" // which goes without saying unless an earlier list had longer items
	}
	return list
}

// checkSavable refuses, before any training, a run whose first save would fail.
func (o Options) checkSavable(corpus *data.Corpus, list *checkpoints.List) error {
	options, err := json.Marshal(o)
	if err != nil {
		return err
	}
	run := &checkpoints.Run{Options: options, Corpus: corpus.Source, CorpusFiles: corpus.Files}
	err = (&checkpoints.Checkpoint{Vocab: corpus.Vocab, List: list, Run: run}).CheckRecords()
	switch {
	case err == nil:
		return nil
	case len(corpus.Vocab.Labels()) > 0:
		return fmt.Errorf("the labels are too long to save: %w; give -label a column of short names", err)
	}
	return fmt.Errorf("the run could not be saved: %w; give the files' folder in place of their names", err)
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
