package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/data/quote"
	"github.com/charrnn/charrnn/train/internal/stepper"
)

var errNoCorpus = errors.New("the checkpoint does not name its corpus; give a text with -data")

// load reads the corpus that o describes. A model of bytes reads any corpus as bytes, even one that is valid text.
func (p *planner) load(ctx context.Context, o Options) error {
	if p.from != nil && p.from.Vocab.Bytes() && o.Encoding == data.Auto {
		o.Encoding = data.Bytes
	}
	return p.Load(ctx, o.Options)
}

// loadAsRecorded reads a corpus in the encoding that the checkpoint's turned out to have, unless o names another.
func (p *planner) loadAsRecorded(ctx context.Context, o Options) error {
	// Where rare symbols are dropped, no vocabulary would show that bytes had been replaced, so the reading is strict.
	hidesDamage := o.MinCount > 1 && o.Encoding == data.Auto && p.from.Encoding == data.UTF8
	if (o.Encoding == data.Auto || o.Encoding == p.was.Encoding) && !hidesDamage {
		o.Encoding = cmp.Or(p.from.Encoding, o.Encoding)
	}
	return p.load(ctx, o)
}

// Reload reads the corpus of c's run again, numbered as c's vocabulary is. It fails unless that gives the very
// text that the run had. It does not read standard input.
func Reload(ctx context.Context, c *checkpoints.Checkpoint) (*corpus.Corpus, error) {
	was, err := Recorded(c)
	if err != nil {
		return nil, err
	}
	if c.Run == nil || c.Run.CorpusSHA256 == "" {
		return nil, errNoCorpus
	}
	p := planner{Setup: stepper.Setup{Notify: func(string) {}}, from: c, was: was}
	was.Data = c.Run.Corpus
	if err := p.reload(ctx, was); err != nil {
		return nil, err
	}
	return p.Corpus, nil
}

// reload loads the corpus of the checkpoint's run, from where o says that it is now.
func (p *planner) reload(ctx context.Context, o Options) error {
	const upgrade = "convert it to UTF-8, or name the flags that read it (-encoding, -format, -delimiter, -header), " +
		"and go on with -init_from"
	recorded := p.from.Run
	find := "if the run's corpus has moved, give its new place with -data, and its validation text's with -val_data"
	if p.ReadsStdin(o.Options) {
		find = "pipe in the text that this run read from standard input, or name its file with -data or -val_data"
		file, isFile := p.Stdin.(*os.File)
		if p.Stdin == nil || isFile && term.IsTerminal(int(file.Fd())) {
			return errors.New(find)
		}
	}
	err := p.loadAsRecorded(ctx, o)
	text := p.Corpus
	switch {
	case err != nil && isAtHand(ctx, o.Data) && (o.ValData == "" || isAtHand(ctx, o.ValData)):
		return fmt.Errorf("%w\nthe run's corpus can no longer be read as it was; %s", err, upgrade)
	case err != nil:
		return fmt.Errorf("%w\n%s", err, find)
	case !hasOwnBytes(p.from, text) && recorded.FileSHA256 == "" && text.SHA256 != text.FileSHA256:
		// Such a record has only the hash of the items, so the bytes may yet be the same.
		return fmt.Errorf("%s does not give the items that this run was trained on: it has changed, or is read "+
			"otherwise now, as indented items and labels in two letter cases are\ngive the original with -data, "+
			"and any -header or -delimiter that reads it as before, or go on with -init_from",
			corpus.Describe(text.Source))
	case !hasOwnBytes(p.from, text):
		return fmt.Errorf("the corpus has changed: %s is not the text that this run was trained on%s\n"+
			"give the original with -data, or go on with -init_from",
			corpus.Describe(text.Source), changedFiles(recorded.CorpusFiles, text.Files))
	case text.Val != nil && text.Val.SHA256 != recorded.ValSHA256:
		return errors.New("the validation text has changed, so its losses would not compare with the earlier ones\n" +
			"give the original with -val_data, or go on with -init_from")
	}
	// A text's hash is that of its bytes, so only the symbols can show that those are decoded otherwise now.
	// Unless the run has inherited some, its vocabulary has just those of its corpus.
	lostSymbols := p.was.InitFrom == "" && text.Vocab.Size() != p.from.Vocab.Size()
	if text.SHA256 != recorded.CorpusSHA256 || lostSymbols || text.Remap(p.from.Vocab) != nil {
		return fmt.Errorf("%s can no longer be read as it was: the same bytes now give another text\n%s",
			corpus.Describe(text.Source), upgrade)
	}
	return nil
}

func isAtHand(ctx context.Context, source string) bool {
	_, ok := corpus.LocalSize(ctx, source)
	return ok
}

// changedFiles ends a sentence by naming a few files that differ between two Corpus.Files, if both are known.
func changedFiles(was, now map[string]string) string {
	if was == nil || now == nil || maps.Equal(was, now) {
		return ""
	}
	all := maps.Clone(was)
	maps.Copy(all, now)
	maps.DeleteFunc(all, func(name, _ string) bool { return was[name] == now[name] })
	return " (" + quote.Some(slices.Sorted(maps.Keys(all)), 3, ", ", func(name string) string {
		switch {
		case was[name] == "":
			return name + " is new"
		case now[name] == "":
			return name + " is gone"
		}
		return name + " has changed"
	}) + ")"
}

// loadToFineTune loads the corpus of a new run that starts from the checkpoint, and returns that run's options.
// The corpus of the checkpoint's own run, known by its place or by its bytes, is read and split as it was then.
func (p *planner) loadToFineTune(ctx context.Context) (Options, error) {
	recorded := cmp.Or(p.from.Run, &checkpoints.Run{})
	o, err := p.over(p.request.Inherit(p.was, false))
	own, ownErr := p.over(p.request.Inherit(p.was, true))
	isImplied := o.Data == "" && p.Text == ""
	if isImplied {
		o.Data, own.Data = recorded.Corpus, recorded.Corpus
		if !namesCorpus(o.Data) || p.ReadsStdin(corpus.Options{Data: o.Data}) {
			return o, errNoCorpus
		}
	}
	if own.ValData != "" && !p.request.Has("val_data") && !isAtHand(ctx, own.ValData) {
		ownErr = fmt.Errorf("the checkpoint's run validated on %s, which is not at hand; give that text with "+
			"-val_data, or go without validation by -val_frac 0", corpus.Describe(own.ValData))
	}
	// An imported run has no hash, and does not record its options in our terms.
	hasRecord := recorded.CorpusSHA256 != ""
	if hasRecord && p.Text == "" && isSamePlace(o.Data, recorded.Corpus) {
		o, err = own, ownErr
	}
	if err != nil {
		return o, err
	}

	err = p.load(ctx, o)
	switch {
	case err == nil && !hasOwnBytes(p.from, p.Corpus):
		return o, nil
	case err == nil && (o.Options == own.Options || ownErr != nil):
		return own, ownErr
	case err == nil && p.ReadsStdin(o.Options):
		return o, errors.New("standard input holds the checkpoint's own corpus, which its run read with other " +
			"flags; name the file, or give the flags that charrnn inspect shows")
	case err == nil:
		return own, p.load(ctx, own)
	case isImplied && !isAtHand(ctx, o.Data):
		return o, fmt.Errorf("%w\nthat is the checkpoint's corpus; if it has moved, give its new place with -data", err)
	case hasRecord && ownErr == nil && p.recognise(ctx, own):
		return own, nil
	}
	return o, err
}

// recognise loads a corpus that could not be read as it was asked for, if it is the checkpoint's own, and the run's
// options and encoding still give symbols that the model knows.
func (p *planner) recognise(ctx context.Context, own Options) bool {
	isLoaded := !p.ReadsStdin(own.Options) && p.loadAsRecorded(ctx, own) == nil
	return isLoaded && hasOwnBytes(p.from, p.Corpus) && p.Corpus.Remap(p.from.Vocab) == nil
}

// namesCorpus reports whether a recorded source says what the text was. An export hides its folder.
func namesCorpus(source string) bool {
	return source != "" && !strings.HasPrefix(source, checkpoints.HiddenFolder)
}

// isSamePlace reports whether a source names the files of a recorded one. Standard input is no place.
func isSamePlace(source, recorded string) bool {
	samePart := func(part, was string) bool {
		path, err := filepath.Abs(part)
		return part != "-" && (part == was || err == nil && path == was)
	}
	parts := strings.Split(source, corpus.SourceSeparator)
	return slices.EqualFunc(parts, strings.Split(recorded, corpus.SourceSeparator), samePart)
}

// newList is what a new run's checkpoints keep of a list, and of those that the weights were trained on before.
// It is nil for a text.
func (p *planner) newList(o Options) *checkpoints.List {
	const longItem = 1000 // See checkpoints.List.Longest.
	if !o.IsList() {
		return nil
	}
	longest, hashes := 0, make([]int64, 0, p.Corpus.ItemCount())
	for part := p.Corpus; part != nil; part = part.Val {
		for _, item := range part.List.Items {
			longest = max(longest, item.Length)
			hashes = append(hashes, int64(bits.ReverseBytes64(item.Hash))) // A checkpoint reads it as little-endian.
		}
	}
	list := checkpoints.NewList(hashes)
	if longest > longItem {
		list.Longest = longest
	}
	if p.from != nil {
		list.Include(p.from.List)
	}
	list.Items, list.Separator, list.Labels = o.Items, o.Separator, p.Corpus.LabelCounts()
	if o.Lines && o.JQ == "" && p.Corpus.Vocab.Multiline() {
		list.Items = "line" // That goes without saying, unless an earlier list had longer items.
	}
	return list
}
