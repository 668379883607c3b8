package main

import (
	"context"
	"strings"
	"time"

	"golang.org/x/text/width"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/sample"
)

const (
	previewLines, previewIndent, maxPreviewWidth = 2, "    ", 100
	// The wait for a preview is minPreviewGap, a share of the run so far, or previewCostFactor times what the last one
	// took, whichever is longest. So previews are frequent while the text changes most, and take at most 2% of the time.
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
	return wrap(printable(strings.NewReplacer("\n", "↵", "\t", " ").Replace(text)), columns)
}

// sample uses one seed throughout, so that what changes is the model. A failure is for training to report.
func (p *preview) sample(length int) string {
	const items, itemLength = 24, 60
	c, err := p.snapshot()
	if err != nil {
		return ""
	}
	options := sample.Options{Length: length, Temperature: finalSampleTemperature, Seed: defaultSeed}
	if c.List != nil && !c.Vocab.Multiline() {
		options.N, options.Length = items, itemLength
	}
	var texts []string
	_ = sample.GenerateEach(context.Background(), c, backends.Target{Threads: 1}, options, func(text string) error {
		texts = append(texts, text)
		return nil
	})
	return strings.Join(texts, ", ")
}

// wrap cuts a text into previewLines indented lines, and drops the rest.
func wrap(text string, columns int) string {
	var lines []string
	used := columns
	for _, r := range text {
		size := 1
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			size = 2
		}
		if used += size; used > columns && len(lines) == previewLines {
			break
		} else if used > columns {
			lines, used = append(lines, previewIndent), size
		}
		lines[len(lines)-1] += string(r)
	}
	if lines == nil {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}
