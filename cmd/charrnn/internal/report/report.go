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
	"slices"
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
	Operand    string                  `json:"-"` // It is the file or folder that was asked for.
	Source     string                  `json:"source"`

	// Report.Write fills in the rest. A run without a validation loss has no group either.
	ValLoss *float64 `json:"val_loss"`
	Group   *int     `json:"group"`
	Rank    *int     `json:"rank"` // It is the place within the group, from 1.
	HeldOut bool     `json:"held_out"`
	// Scored is the share of the held-out text that ValLoss covers. It is nil if that is unknown.
	Scored *float64 `json:"scored"`
	// Differs has the options in which several runs differ. One that the run does not record is nil.
	Differs map[string]any `json:"differs,omitempty"`
}

// Summary is what a page says, for a terminal or a program.
type Summary struct {
	Best      int      // It is the index of the run that the page shows in full.
	Shaded    string   // The shaded text is "given", "held-out" or "sampled".
	NgramLoss *float64 // It is nil unless that run's corpus is at hand.
	Verdict   Verdict
	Ranking   []Standing // It is nil for one run.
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
	run := Run{Name: filepath.Base(absolute), Checkpoint: c, History: c.Run, Operand: operand, Source: path}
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

// sharesAFolderName reports whether the run's name is a part of its corpus's path, as when it was saved beside that.
func (r Run) sharesAFolderName() bool {
	isSeparator := func(char rune) bool { return strings.ContainsRune(`/\`+corpus.SourceSeparator, char) }
	return r.History != nil && filepath.IsAbs(r.History.Corpus) &&
		slices.Contains(strings.FieldsFunc(r.History.Corpus, isSeparator), r.Name)
}

// caveat says why the validation loss is not that of all the held-out text, unseen, or is "".
func (r Run) caveat() string {
	var caveats []string
	if !r.HeldOut {
		caveats = append(caveats, "may rest on trained text")
	}
	if r.Scored == nil {
		caveats = append(caveats, "may cover only a part of the held-out text")
	} else if *r.Scored < 1 {
		caveats = append(caveats, fmt.Sprintf("on %.0f%% of the held-out text", math.Ceil(99**r.Scored)))
	}
	return strings.Join(caveats, ", and ")
}

// scoredShare returns the value of Scored. Only a run that limits its validations needs its corpus for that.
func (r Run) scoredShare(ctx context.Context) *float64 {
	if o, _ := train.Recorded(r.Checkpoint); o.EvalIters == 0 {
		return new(1.0)
	}
	text := findCorpus(ctx, r.Checkpoint)
	if text.err != nil {
		return nil
	}
	return new(text.scoredShare())
}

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

	Name          string
	Facts         []fact
	Chart         *chart // It is nil if no losses are recorded.
	Verdict       Verdict
	HidesNames    bool // The verdict's command has other words in place of some paths or names.
	Baselines     []bar
	Yardstick     string // It explains the n-gram.
	Samples       []sampleText
	Copying       string // It says what the marks in the samples mean, and what was not sought.
	HasShortItems bool
	Source        string
	Bits          float64 // This is the mean surprise of the text.
	Script        struct {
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

// Write writes the page to w.
func (r Report) Write(ctx context.Context, w io.Writer) (summary Summary, err error) {
	for i, run := range r.Runs {
		if !r.ShowCorpus && run.sharesAFolderName() {
			r.Runs[i].Name = fmt.Sprint("RUN", i+1)
		}
		if loss, ok := run.Checkpoint.ValLoss(); ok {
			r.Runs[i].ValLoss, r.Runs[i].HeldOut = &loss, IsHeldOut(ctx, run.Checkpoint)
			r.Runs[i].Scored = run.scoredShare(ctx)
		}
	}
	rows, groups := r.rank()
	summary.Best = rows[0].Index
	best := &r.Runs[summary.Best]
	p := page{Name: term.Printable(filepath.Base(best.Source))}
	if len(r.Runs) > 1 {
		p.Name = term.Printable(best.Name)
		p.Comparison, err = r.compare(ctx, rows, groups)
		if err != nil {
			return summary, err
		}
		summary.Ranking = p.Comparison.standings(r.Runs)
	}
	text := findCorpus(ctx, best.Checkpoint)
	if best.ValLoss != nil && text.err == nil {
		best.Scored = new(text.scoredShare()) // A huge text is cut short without any flag.
	}
	if err := (subject{r, *best, text}).describe(ctx, &p, &summary); err != nil {
		return summary, err
	}
	layout := template.Must(template.ParseFS(files, "page.html", "page.css", "page.js"))
	return summary, layout.Execute(w, p)
}

// describe fills in the part of the page that is about one model.
func (s subject) describe(ctx context.Context, p *page, summary *Summary) error {
	c := s.Checkpoint
	ids, source, err := s.chooseText(ctx)
	if err != nil {
		return err
	}
	t, err := traceText(c, s.Target, ids)
	if err != nil {
		return err
	}
	for i := range t {
		if t[i].Label != "" {
			t[i].Label = s.showLabel(t[i].Label)
		}
	}
	written, err := s.markedSamples(ctx, temperatures...)
	if err != nil {
		return err
	}
	p.Facts, p.Chart, p.Samples, p.Copying = s.facts(), lossChart(s.History), written.shown, written.legend
	p.Source, p.Bits, p.Script.Glyphs, p.Script.Units = source, t.meanBits(), t, rankUnits(c.Model, t)
	p.HasShortItems = c.List != nil && !c.Vocab.Multiline() && t.meanLine() <= shortItem

	y := s.measure()
	if s.ValLoss != nil {
		p.Baselines, p.Yardstick = y.bars(*s.ValLoss), y.explain(s.corpus)
	}
	if y.ngram > 0 {
		summary.NgramLoss = &y.ngram
	}
	e := gather(s.History, y, written.copyShares)
	if text := s.corpus.whole; text != nil {
		e.passes *= float64(text.LenWithRepeats()) / float64(text.Len())
	}
	next := s.newAdviser(ctx)
	summary.Shaded, summary.Verdict = source, next.verdict(e)
	p.Verdict = next.forPage(term.Printable(s.Name), s.ShowCorpus).verdict(e)
	p.HidesNames = p.Verdict.Command != summary.Verdict.Command
	return nil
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
		if caveat := s.caveat(); caveat != "" {
			value += " (" + caveat + ")"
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
