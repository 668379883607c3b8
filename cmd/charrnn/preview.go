package main

import (
	"context"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/sample"
)

const (
	previewLines, previewIndent, maxPreviewWidth = 2, "    ", 100
	// The wait for a preview is the longest of minPreviewGap, a share of the run so far, and previewCostFactor times
	// what the last one took. So previews come often while the text changes most, and take at most 2% of the time.
	minPreviewGap, previewGapDivisor, previewCostFactor = 2 * time.Second, 3, 50
	maxPreviewGap                                       = 5 * time.Minute
)

// preview samples from a model while it trains.
type preview struct {
	snapshot   func() (*checkpoints.Checkpoint, error)
	began, due time.Time
}

func newPreview(snapshot func() (*checkpoints.Checkpoint, error)) *preview {
	now := time.Now()
	return &preview{snapshot: snapshot, began: now, due: now.Add(minPreviewGap / 2)}
}

// next returns a few lines for a terminal, or "" if none are due or the run is about to end with a sample of its own.
func (p *preview) next(columns int, timeLeft time.Duration) string {
	start := time.Now()
	if p == nil || start.Before(p.due) || timeLeft < minPreviewGap {
		return ""
	}
	columns = max(min(columns, maxPreviewWidth)-len(previewIndent)-1, 2)
	text := p.sample(previewLines * columns)
	gap := min(start.Sub(p.began)/previewGapDivisor, maxPreviewGap)
	p.due = start.Add(max(minPreviewGap, gap, previewCostFactor*time.Since(start)))
	if text == "" {
		return ""
	}
	return wrap(term.Printable(strings.NewReplacer("\n", "↵", "\t", " ").Replace(text)), columns)
}

// sample uses one seed throughout, so that what changes is the model. A failure is for training to report.
func (p *preview) sample(length int) string {
	const items, itemLength = 24, 60
	c, err := p.snapshot()
	if err != nil {
		return ""
	}
	options := sample.Options{Length: length, Temperature: sampleTemperature, Seed: defaultSeed}
	if c.List != nil && !c.Vocab.Multiline() {
		options.N, options.Length = items, itemLength
	}
	var texts []string
	model := sample.NewModel(c, backends.Target{Threads: 1})
	defer model.Close()
	_ = model.GenerateEach(context.Background(), options, func(text sample.Text) error {
		texts = append(texts, text.Text)
		return nil
	})
	return strings.Join(texts, ", ")
}

// wrap cuts a text into previewLines indented lines, and drops the rest.
func wrap(text string, columns int) string {
	lines := strings.Split(runewidth.Wrap(text, columns), "\n")
	return previewIndent + strings.Join(lines[:min(len(lines), previewLines)], "\n"+previewIndent) + "\n"
}
