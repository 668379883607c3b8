package main

import (
	"io"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/train"
)

func TestTheBarNeverWraps(t *testing.T) {
	var screen strings.Builder
	var columns int
	p := &progress{
		console: newConsole(nil, io.Discard, &screen),
		plan:    &train.Plan{Options: train.Defaults()},
		bar:     term.NewBar(&term.Output{W: &screen}),
	}
	p.bar.Columns = func() int { return columns }
	for columns = 120; columns > 0; columns-- { // a window that is being narrowed
		screen.Reset()
		p.shownAt = time.Time{}
		e := train.Event{Step: 500_000, LastStep: 1_000_000, Epoch: 25, Loss: 1.5, StepTime: 10 * time.Millisecond}
		e.Kind = train.Stepped
		p.report(e)
		e.Kind, e.Done = train.Validating, 0.5
		p.report(e)
		for line := range strings.SplitSeq(screen.String(), "\r") {
			if utf8.RuneCountInString(line) >= columns {
				t.Fatalf("%d columns got %q", columns, line)
			}
		}
		shownFrom := map[string]int{"250k chars/s": 80, "1h23m20s left": 45, "loss 1.500": 30, "validating 50%": 35}
		for want, from := range shownFrom {
			if columns >= from && !strings.Contains(screen.String(), want) {
				t.Errorf("%d columns lack %q: %q", columns, want, screen.String())
			}
		}
	}
}

func TestALongValidationShowsProgressInAPipe(t *testing.T) {
	for _, asJSON := range []bool{false, true} {
		var stdout, stderr strings.Builder
		p := &progress{console: newConsole(nil, &stdout, &stderr), json: asJSON}
		p.report(train.Event{Kind: train.Validating, Done: 0.25})
		if stdout.String() != "" || stderr.String() != "validating: 25%\n" {
			t.Errorf("with JSON %v, stdout is %q and stderr %q", asJSON, &stdout, &stderr)
		}
	}
}
