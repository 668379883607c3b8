package report

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/sample"
)

const (
	// A sample has this many symbols, or for a list, items.
	sampleLength, sampleItems = 400, 20
	// The share that is copied is measured on this many times as much.
	surveyFactor = 10
	// Items of up to so many symbols stand in columns.
	shortItem = 16
)

// sampleText is one box of generated text.
type sampleText struct {
	Temperature float64
	Items       []sampleItem // A text is one item.
	InColumns   bool
}

type sampleItem struct {
	Label    string
	Passages []passage
	IsCut    bool   // The model had not ended it.
	After    string // This parts it from the next.
}

type passage struct {
	Text   string
	Copied bool // It is set if the corpus has the text.
}

// samples is what a model writes at some temperatures.
type samples struct {
	shown []sampleText
	copyShares
	legend string // It says what is marked, and what was not sought.
}

// sample generates a text of some length, or from the model of a list, a number of whole items.
func (s subject) sample(ctx context.Context, temperature float64, length, items int) (texts []sample.Text, err error) {
	const linesPerItem, maxItemLength = 10, 20_000 // The first is about a poem's.
	options := sample.Options{Length: length, Temperature: temperature, Seed: s.Seed}
	if list := s.Checkpoint.List; list != nil {
		options.N, options.Length = items, min(max(sample.Defaults().Length, 2*list.Longest), maxItemLength)
	}
	if s.Checkpoint.List != nil && s.Checkpoint.Vocab.Multiline() {
		options.N = items / linesPerItem
	}
	model := sample.NewModel(s.Checkpoint, s.Target)
	defer model.Close()
	err = model.GenerateEach(ctx, options, func(text sample.Text) error {
		texts = append(texts, text)
		return nil
	})
	return texts, err
}

// markedSamples returns a sample for each temperature, in which what is copied is marked.
func (s subject) markedSamples(ctx context.Context, temperatures ...float64) (result samples, err error) {
	c, groups := s.Checkpoint, make([][]sample.Text, len(temperatures))
	for i, temperature := range temperatures {
		groups[i], err = s.sample(ctx, temperature, sampleLength, sampleItems)
		if err != nil {
			return result, err
		}
	}
	var survey []sample.Text
	if slices.Contains(temperatures, 1) && (c.List.Len() > 0 || s.corpus.whole != nil) {
		survey, err = s.sample(ctx, 1, surveyFactor*sampleLength, surveyFactor*sampleItems)
	}
	finder := newCopyFinder(c.Vocab)
	if s.corpus.whole != nil {
		for _, text := range append(slices.Concat(groups...), survey...) {
			finder.seek(text.Text)
		}
		for _, excerpt := range excerpts(s.corpus.whole) {
			finder.seek(excerpt)
		}
		finder.scan(s.corpus.whole)
		result.recurring = finder.recurringShare(s.corpus.whole)
	}
	for i, texts := range groups {
		result.shown = append(result.shown, s.mark(texts, temperatures[i], finder))
	}
	result.copied, result.legend = copiedShare(s.mark(survey, 1, finder).Items), s.legend(finder)
	return result, err
}

func (s subject) mark(texts []sample.Text, temperature float64, finder *copyFinder) sampleText {
	c, separator := s.Checkpoint, "\n"
	if c.Vocab.Multiline() {
		separator = "\n-----\n"
	}
	shown := sampleText{Temperature: temperature, InColumns: c.List != nil && !c.Vocab.Multiline()}
	for i, text := range texts {
		item := sampleItem{Label: s.showLabel(text.Label), IsCut: c.List != nil && text.Stopped == "length"}
		item.Passages = []passage{{term.Printable(text.Text), true}}
		if !c.List.Has(text.Text) {
			item.Passages = finder.split(text.Text, 1)
		}
		if i+1 < len(texts) {
			item.After = separator
		}
		shown.Items = append(shown.Items, item)
		shown.InColumns = shown.InColumns && utf8.RuneCountInString(text.Label+text.Text) <= shortItem
	}
	return shown
}

// showLabel numbers the labels that are the names of the corpus's files, unless the corpus may be shown.
func (s subject) showLabel(label string) string {
	if o, _ := s.Options(); label != "" && o.Label == "file" && !s.ShowCorpus {
		return fmt.Sprint("#", 1+slices.Index(s.Checkpoint.Vocab.Labels(), label))
	}
	return term.Printable(label)
}

// copiedShare is the mean share of an item that is copied, and NaN for no items.
func copiedShare(items []sampleItem) float64 {
	if len(items) == 0 {
		return math.NaN()
	}
	sum := 0.0
	for _, item := range items {
		bytes := map[bool]float64{}
		for _, part := range item.Passages {
			bytes[part.Copied] += float64(len(part.Text))
		}
		sum += bytes[true] / max(bytes[true]+bytes[false], 1)
	}
	return sum / float64(len(items))
}

func (s subject) legend(finder *copyFinder) string {
	var marked []string
	if s.Checkpoint.List.Len() > 0 {
		marked = append(marked, "items that are in the list")
	}
	if s.corpus.whole != nil {
		marked = append(marked, fmt.Sprintf("passages of %d symbols or more that are in the corpus", finder.length))
	}
	legend := ""
	if marked != nil {
		legend = "Any " + strings.Join(marked, ", and any ") + " are marked as copied. "
	}
	if s.corpus.whole == nil {
		legend += fmt.Sprintf("Copied passages were not sought, since %s.", s.corpus.cause())
	}
	return strings.TrimSpace(legend)
}
