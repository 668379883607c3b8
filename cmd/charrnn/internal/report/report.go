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

	"github.com/dustin/go-humanize"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/train"
)

// Report describes a page to make.
type Report struct {
	Runs   []Run // There must be at least one.
	Target backends.Target
	Seed   int64 // It seeds the samples.
	// Text is the text to shade. If it is nil, a sample is shaded.
	Text     io.Reader
	Encoding string // Text is in this encoding.
	// ShowCorpus shades held-out text in place of a sample, and lets the page name files and columns.
	// Without it, the page holds neither the corpus's text nor any part of its path.
	ShowCorpus bool
	Notify     func(string) // It receives one-line notices.
}

// Run is a model, and the run that it comes from.
type Run struct {
	Name       string                  `json:"-"` // It stands for the run in a comparison.
	Checkpoint *checkpoints.Checkpoint `json:"-"`
	History    *checkpoints.Run        `json:"-"` // It may go on past the checkpoint, and is nil if there is none.
	Source     string                  `json:"source"`

	// Report.Write fills in the rest. A run without a validation loss has no group either.
	ValLoss *float64 `json:"val_loss"`
	Group   *int     `json:"group"`
	HeldOut bool     `json:"held_out"`
}

// Open loads a file, or a folder's best checkpoint with the record of its whole run.
func Open(operand string) (Run, error) {
	path, err := checkpoints.Best(operand)
	if err != nil {
		return Run{}, err
	}
	c, err := checkpoints.Load(path)
	if err != nil {
		return Run{}, err
	}
	absolute, _ := filepath.Abs(operand) // This gives "." a name.
	run := Run{Name: filepath.Base(absolute), Checkpoint: c, History: c.Run, Source: path}
	if last, err := checkpoints.Latest(operand); err == nil && last != path {
		// A run that is under way may have pruned that file meanwhile, or a newer run may have begun.
		if latest, err := checkpoints.Load(last); err == nil && isSameRun(latest.Run, c.Run) {
			run.History = latest.Run
			run.History.Moments = nil // They would only take memory.
		}
	}
	return run, nil
}

func isSameRun(a, b *checkpoints.Run) bool { return a != nil && b != nil && a.ID == b.ID }

// IsOurs reports whether there is a record of the run, and charrnn made it.
func (r Run) IsOurs() bool { return r.History != nil && r.History.ImportedFrom == "" }

// Options returns the options that the whole run ended with.
func (r Run) Options() (train.Options, error) {
	c := *r.Checkpoint
	c.Run = r.History
	return train.Recorded(&c)
}

var temperatures = []float64{0.4, 0.7, 1, 1.3}

//go:embed page.html page.css page.js
var files embed.FS

// page is what page.html shows.
type page struct {
	Comparison *comparison // It is nil for one run.

	Name      string
	Facts     []fact
	Chart     *chart // It is nil if no losses are recorded.
	Verdict   string
	Baselines []baseline
	Samples   []sampleText
	Copying   string // It says what the marks in the samples mean, if any could be made.
	IsList    bool   // It is set only for a list of lines.
	Source    string
	Bits      float64 // This is the mean surprise of the text.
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

// Write writes the page to w, and returns the index of the run that it shows in detail, and where the shaded
// text came from.
func (r Report) Write(ctx context.Context, w io.Writer) (best int, source string, err error) {
	for i, run := range r.Runs {
		if loss, ok := run.Checkpoint.ValLoss(); ok {
			r.Runs[i].ValLoss, r.Runs[i].HeldOut = &loss, IsHeldOut(ctx, run.Checkpoint)
		}
	}
	rows, groups := r.rank()
	best = rows[0].Index
	p := page{Name: term.Printable(filepath.Base(r.Runs[best].Source))}
	if len(r.Runs) > 1 {
		p.Name = term.Printable(r.Runs[best].Name)
		p.Comparison, err = r.compare(ctx, rows, groups)
		if err != nil {
			return 0, "", err
		}
	}
	s := subject{r, r.Runs[best], findCorpus(ctx, r.Runs[best].Checkpoint)}
	if err := s.describe(ctx, &p); err != nil {
		return 0, "", err
	}
	layout := template.Must(template.ParseFS(files, "page.html", "page.css", "page.js"))
	return best, p.Source, layout.Execute(w, p)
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
	p.Facts, p.IsList = s.facts(), c.List != nil && !c.Vocab.Multiline()
	p.Chart, p.Verdict, p.Baselines = lossChart(s.History), verdict(s.History), s.baselines()
	p.Source, p.Bits, p.Script.Glyphs, p.Script.Units = source, t.meanBits(), t, rankUnits(c.Model, t)
	p.Samples, p.Copying, err = s.markedSamples(ctx, temperatures...)
	return err
}

func (s subject) facts() []fact {
	c, symbols := s.Checkpoint, "characters"
	if c.Vocab.Bytes() {
		symbols = "bytes"
	}
	all := []fact{
		{"model", fmt.Sprintf("%s, %d × %d", strings.ToUpper(string(c.Model.Cell)), c.Model.Layers, c.Model.Hidden)},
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
	if s.ValLoss != nil {
		value := fmt.Sprintf("%.4f nats, %.2f bits", *s.ValLoss, *s.ValLoss/math.Ln2)
		if !s.HeldOut {
			value += " (may rest on trained text)"
		}
		all = append(all, fact{"validation loss", value})
	}
	return all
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
func withoutFolder(source string) string {
	return term.Printable(filepath.Base(corpus.Describe(source)))
}

func withCommas(n int) string { return humanize.Comma(int64(n)) }
