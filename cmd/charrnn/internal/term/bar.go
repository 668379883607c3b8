package term

import (
	"cmp"
	"io"
	"strings"

	"github.com/schollz/progressbar/v3"
)

const (
	barSteps       = 100
	barFrame       = 12 // The percentage, the bar's ends, spaces and the last column, which may wrap, take so many.
	maxBarWidth    = 12
	defaultColumns = 80 // This is for a terminal that does not say.
)

// Bar is a progress bar that stays on one line of a terminal, however narrow that is or becomes.
// A terminal that cannot show it is no reason to stop training, so it returns no errors.
type Bar struct {
	out     io.Writer
	Columns func() int

	shown   *progressbar.ProgressBar
	madeFor int // the columns that shown fits
}

// NewBar returns a Bar that is yet to be drawn.
func NewBar(terminal *Output) *Bar {
	return &Bar{out: terminal.W, Columns: func() int { return cmp.Or(terminal.Width(), defaultColumns) }}
}

// Draw shows the share of the work that is done, and as many of the first parts of a status as fit.
func (b *Bar) Draw(done float64, status ...string) {
	columns := b.Columns()
	width := min(columns/6, maxBarWidth)
	room := columns - barFrame - width
	if room < 0 {
		return
	}
	if columns != b.madeFor {
		// A bar erases as many columns as it has ever drawn, which may now be too many.
		if columns > b.madeFor {
			b.Clear()
		} else {
			_, _ = io.WriteString(b.out, "\r"+strings.Repeat(" ", columns-1))
		}
		b.madeFor, b.shown = columns, progressbar.NewOptions(barSteps,
			progressbar.OptionSetWriter(b.out),
			progressbar.OptionSetWidth(width),
			progressbar.OptionSetPredictTime(false), // Its estimate would count the steps before a resume.
			progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionClearOnFinish())
	}
	// A full bar would count as finished, and not show the last validation.
	_ = b.shown.Set(min(int(done*barSteps), barSteps-1))
	for len(strings.Join(status, "  ")) > room {
		status = status[:len(status)-1]
	}
	b.shown.Describe(strings.Join(status, "  "))
}

// Clear takes the bar, if there is one, off the screen until it is next drawn.
func (b *Bar) Clear() {
	if b != nil && b.shown != nil {
		_ = b.shown.Clear()
	}
}
