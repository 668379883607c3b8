package main

import (
	"io"
	"os"
	"slices"
	"strings"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const (
	barFrame       = 12 // columns: the percentage, the bar's ends, spaces, and the last one, which may wrap
	maxBarWidth    = 12
	defaultColumns = 80 // of a terminal that does not say
)

// bar is a progress bar that stays on one line of a terminal, however narrow that is or becomes.
// A terminal that cannot show it is no reason to stop training, so it returns no errors.
type bar struct {
	out     io.Writer
	steps   int
	columns func() int

	shown   *progressbar.ProgressBar
	madeFor int // the columns that shown fits
}

// barField is a part of the bar's status. Those of the lowest rank go first when room is short.
type barField struct {
	text string
	rank int
}

func newBar(terminal *os.File, steps int) *bar {
	return &bar{out: terminal, steps: steps, columns: func() int {
		if columns, _, err := term.GetSize(int(terminal.Fd())); err == nil && columns > 0 {
			return columns
		}
		return defaultColumns
	}}
}

func (b *bar) draw(step int, status ...barField) {
	columns := b.columns()
	width := min(columns/6, maxBarWidth)
	room := columns - barFrame - width
	if room < 0 {
		return
	}
	if columns != b.madeFor {
		// A bar erases as many columns as it has ever drawn, which may now be too many.
		if columns > b.madeFor {
			b.clear()
		} else {
			_, _ = io.WriteString(b.out, "\r"+strings.Repeat(" ", columns-1))
		}
		b.madeFor, b.shown = columns, progressbar.NewOptions(b.steps,
			progressbar.OptionSetWriter(b.out),
			progressbar.OptionSetWidth(width),
			progressbar.OptionSetPredictTime(false), // its estimate would count the steps before a resume
			progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionClearOnFinish())
	}
	// A full bar would count as finished, and not show the last validation.
	_ = b.shown.Set(min(step, b.steps-1))
	b.shown.Describe(fitStatus(status, room))
}

func fitStatus(status []barField, room int) string {
	for {
		var texts []string
		for _, figure := range status {
			texts = append(texts, figure.text)
		}
		if line := strings.Join(texts, "  "); len(line) <= room {
			return line
		}
		lowest := slices.MinFunc(status, func(a, b barField) int { return a.rank - b.rank })
		status = slices.DeleteFunc(status, func(figure barField) bool { return figure == lowest })
	}
}

// clear takes the bar, if there is one, off the screen until it is next drawn.
func (b *bar) clear() {
	if b != nil && b.shown != nil {
		_ = b.shown.Clear()
	}
}
