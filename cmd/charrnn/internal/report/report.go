// Package report makes one self-contained web page about a model: its losses, samples of its text,
// and a text shaded by the model's surprise and by each of its units. Given several runs, it
// compares them, and then shows all that for the best.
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

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/train"
)

// Report describes a page to make.
type Report struct {
	Runs   []Run // at least one
	Target backends.Target
	Seed   int64 // of the samples
	// Text is the text to shade. If it is nil, a sample is shaded.
	Text io.Reader
	// ShowCorpus shades held-out text in place of a sample, and lets the page name files and columns.
	// Without it, the page holds neither the corpus's text nor any part of its path.
	ShowCorpus bool
	Notify     func(string) // receives one-line notices
}

// Run is a model, and the run that it comes from.
type Run struct {
	Name       string
	Checkpoint *checkpoints.Checkpoint
	History    *checkpoints.Run // which may go on past the checkpoint; nil if there is none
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

//go:embed page.html page.css page.js
var files embed.FS

// page is what page.html shows.
type page struct {
	Comparison *comparison // nil for one run

	Name      string
	Facts     []fact
	Chart     *chart // nil if no losses are recorded
	Verdict   string
	Baselines []baseline
	Samples   []sampleText
	Copying   string // what the marks in the samples mean; "" if none could be made
	IsList    bool   // of lines
	Source    Source
	Bits      float64 // the mean surprise of the text
	Script    struct {
		Glyphs []glyph `json:"glyphs"`
		Units  []unit  `json:"units"`
	}
}

type fact struct{ Name, Value string }

// subject is one run of a Report, with as much of its corpus as is at hand.
type subject struct {
	Report
	Run
	corpus runCorpus
}

// Write writes the page to w, and returns the index of the run that it shows in detail.
// It notes in a checkpoint if its corpus shows that its loss rests on trained text.
func (r Report) Write(ctx context.Context, w io.Writer) (best int, source Source, err error) {
	for _, run := range r.Runs {
		doubtIfRepeated(ctx, run.Checkpoint)
	}
	var p page
	if len(r.Runs) > 1 {
		if p.Comparison, err = r.compare(ctx); err != nil {
			return 0, "", err
		}
		best = p.Comparison.Rows[0].Index
	}
	if err := r.subject(ctx, best).describe(ctx, &p); err != nil {
		return 0, "", err
	}
	layout, err := template.ParseFS(files, "page.html", "page.css", "page.js")
	if err != nil {
		return 0, "", err
	}
	return best, p.Source, layout.Execute(w, p)
}

func (r Report) subject(ctx context.Context, i int) subject {
	return subject{r, r.Runs[i], findCorpus(ctx, r.Runs[i].Checkpoint)}
}

// describe fills in the part of the page that is about one model.
func (s subject) describe(ctx context.Context, p *page) error {
	c := s.Checkpoint
	ids, source, err := s.chooseText(ctx)
	if err != nil {
		return err
	}
	t, err := traceText(c, s.Target, ids)
	if err != nil {
		return err
	}
	p.Name, p.Facts, p.IsList = visible(s.Name), s.facts(), c.List != nil && !c.Vocab.Multiline()
	p.Chart, p.Verdict, p.Baselines = lossChart(s.History), verdict(s.History), s.baselines()
	p.Source, p.Bits, p.Script.Glyphs, p.Script.Units = source, t.meanBits(), t.glyphs, rankUnits(c.Model, t)
	p.Samples, p.Copying, err = s.markedSamples(ctx, temperatures...)
	return err
}

func (s subject) facts() []fact {
	c, symbols := s.Checkpoint, "characters"
	if c.Vocab.Bytes() {
		symbols = "bytes"
	}
	all := []fact{
		{"model", describeModel(c)},
		{"parameters", withCommas(len(c.Params))},
		{"vocabulary", fmt.Sprintf("%d %s", c.Model.Vocab-len(c.Vocab.Labels()), symbols)},
	}
	if run := c.Run; run != nil {
		if s.ShowCorpus && run.Corpus != "" && run.Corpus != "-" {
			all = append(all, fact{"corpus", withoutFolder(run.Corpus)})
		}
		if trained := describeTraining(run); trained != "" {
			all = append(all, fact{"trained", trained})
		}
	}
	if loss, ok := c.ValLoss(); ok {
		value := fmt.Sprintf("%.4f nats, %.2f bits", loss, loss/math.Ln2)
		if !train.IsHeldOut(c) {
			value += " (may rest on trained text)"
		}
		all = append(all, fact{"validation loss", value})
	}
	return all
}

func describeModel(c *checkpoints.Checkpoint) string {
	return fmt.Sprintf("%s, %d × %d", strings.ToUpper(string(c.Model.Cell)), c.Model.Layers, c.Model.Hidden)
}

// describeTraining leaves out what is unknown, as some of it is for an imported model.
func describeTraining(run *checkpoints.Run) string {
	var parts []string
	if run.Step > 0 {
		parts = append(parts, withCommas(run.Step)+" steps")
	}
	if run.Epoch >= 0.005 {
		parts = append(parts, fmt.Sprintf("%.2f epochs", run.Epoch))
	}
	if run.Seconds >= 0.5 {
		parts = append(parts, fmt.Sprintf("%.0f s", run.Seconds))
	}
	return strings.Join(parts, ", ")
}

// withoutFolder names a source without giving away where it lies.
func withoutFolder(source string) string { return visible(filepath.Base(data.Describe(source))) }

func withCommas(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}
