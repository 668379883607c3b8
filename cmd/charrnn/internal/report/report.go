// Package report makes one self-contained web page about a model: its losses, samples of its text,
// and a text shaded by the model's surprise and by each of its units.
package report

import (
	"context"
	"embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"path/filepath"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/sample"
)

// Report describes a page to make.
type Report struct {
	Name       string // of the checkpoint
	Checkpoint *checkpoints.Checkpoint
	Target     backends.Target
	Seed       int64 // of the samples
	// Text is the text to shade. If it is nil, held-out text is taken, or failing that a sample.
	Text   io.Reader
	Notify func(string) // receives one-line notices
}

// Source says where the shaded text came from.
type Source string

// The sources.
const (
	Given   Source = "given"
	HeldOut Source = "held-out"
	Sampled Source = "sampled"
)

var temperatures = []float64{0.4, 0.7, 1, 1.3}

// A sample has this many symbols, or for a list, items.
const (
	sampleLength = 400
	sampleItems  = 30
)

//go:embed page.html page.css page.js
var files embed.FS

// page is what page.html shows. The template escapes all of it but Curves.
type page struct {
	Name    string
	Facts   []fact
	Curves  template.HTML
	Samples []sampleText
	IsList  bool // of lines
	Source  Source
	Bits    float64 // the mean surprise of the text
	Script  struct {
		Glyphs []glyph `json:"glyphs"`
		Units  []unit  `json:"units"`
	}
}

type fact struct{ Name, Value string }

type sampleText struct {
	Temperature float64
	Text        string
}

// Lines are the items of a list's sample.
func (s sampleText) Lines() []string { return strings.Split(strings.TrimSuffix(s.Text, "\n"), "\n") }

// Write writes the page to w.
func (r Report) Write(ctx context.Context, w io.Writer) (Source, error) {
	c := r.Checkpoint
	ids, source, err := r.chooseText(ctx)
	if err != nil {
		return "", err
	}
	t, err := traceText(c, r.Target, ids)
	if err != nil {
		return "", err
	}
	p := page{Name: visible(r.Name), Facts: facts(c), IsList: c.List != nil && !c.Vocab.Multiline(), Source: source, Bits: t.meanBits()}
	p.Script.Glyphs, p.Script.Units = t.glyphs, rankUnits(c.Model, t)
	if p.Curves, err = drawCurves(c.Run); err != nil {
		return "", err
	}
	for _, temperature := range temperatures {
		texts, err := r.sample(ctx, temperature, sampleLength, sampleItems)
		if err != nil {
			return "", err
		}
		var shown []string
		for _, text := range texts {
			shown = append(shown, visible(text.Text))
		}
		separator := "\n-----\n"
		if p.IsList {
			separator = "\n"
		}
		p.Samples = append(p.Samples, sampleText{temperature, strings.Join(shown, separator)})
	}
	layout, err := template.ParseFS(files, "page.html", "page.css", "page.js")
	if err != nil {
		return "", err
	}
	return source, layout.Execute(w, p)
}

// sample generates a text of some length, or from the model of a list, a number of items.
func (r Report) sample(ctx context.Context, temperature float64, length, items int) (texts []sample.Text, err error) {
	const linesPerItem = 10 // about a poem's
	options := sample.Options{Length: length, Temperature: temperature, Seed: r.Seed}
	if r.Checkpoint.List != nil {
		options.N = items
	}
	if r.Checkpoint.List != nil && r.Checkpoint.Vocab.Multiline() {
		options.N = items / linesPerItem
	}
	model := sample.NewModel(r.Checkpoint, r.Target)
	defer model.Close()
	err = model.GenerateEach(ctx, options, func(text sample.Text) error {
		texts = append(texts, text)
		return nil
	})
	return texts, err
}

func facts(c *checkpoints.Checkpoint) []fact {
	m, symbols := c.Model, "characters"
	if c.Vocab.Bytes() {
		symbols = "bytes"
	}
	all := []fact{
		{"model", fmt.Sprintf("%s, %d × %d", strings.ToUpper(string(m.Cell)), m.Layers, m.Hidden)},
		{"parameters", message.NewPrinter(language.English).Sprint(len(c.Params))},
		{"vocabulary", fmt.Sprintf("%d %s", m.Vocab, symbols)},
	}
	if run := c.Run; run != nil {
		if run.Corpus != "" && run.Corpus != "-" {
			all = append(all, fact{"corpus", visible(filepath.Base(data.Describe(run.Corpus)))}) // its folder is private
		}
		all = append(all, fact{"trained", fmt.Sprintf("%d steps, %.1f epochs", run.Step, run.Epoch)})
	}
	if loss, ok := c.ValLoss(); ok {
		all = append(all, fact{"validation loss", fmt.Sprintf("%.4f nats, %.2f bits", loss, loss/math.Ln2)})
	}
	return all
}
