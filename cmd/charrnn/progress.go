package main

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/train"
)

const (
	redrawEvery = 100 * time.Millisecond // a terminal's bar
	lineEvery   = time.Second            // a pipe's lines
	// The bar's loss and speed are means that forget the past over about this many steps.
	smoothing = 20
)

// progress shows a run's events: as JSON on stdout, or on stderr as a bar or plain lines.
type progress struct {
	console    *console
	json       bool
	printEvery int // 0 leaves it to the kind of output

	// opening is a notice that waits for the first event, so that a command which fails at once says only why.
	opening string

	plan    *train.Plan
	bar     *term.Bar // nil unless stderr is a terminal
	preview *preview  // nil without a bar
	shownAt time.Time

	steps         int // taken since the start
	loss, seconds float64
}

type startEvent struct {
	Event        string         `json:"event"`
	Backend      string         `json:"backend"`
	Device       string         `json:"device"`
	Params       int            `json:"params"`
	VocabSize    int            `json:"vocab_size"`
	TrainBatches int            `json:"train_batches"`
	ValBatches   int            `json:"val_batches"`
	TestBatches  int            `json:"test_batches"`
	Symbols      int            `json:"symbols"`
	Items        int            `json:"items,omitempty"`
	Labels       map[string]int `json:"labels,omitempty"`
	RankRows     []int          `json:"rank_rows,omitempty"`
}

// stepEvent is any later event, each of which has some of the fields.
type stepEvent struct {
	Event        string   `json:"event"`
	Step         int      `json:"step"`
	Epoch        float64  `json:"epoch,omitempty"`
	TrainLoss    *float32 `json:"train_loss,omitempty"`
	LearningRate *float32 `json:"learning_rate,omitempty"`
	ValLoss      *float64 `json:"val_loss,omitempty"`
	Seconds      *float64 `json:"seconds,omitempty"`
	Path         string   `json:"path,omitempty"`
}

func roundedSeconds(e train.Event) *float64 { return new(math.Round(e.Seconds*1000) / 1000) }

func (p *progress) report(e train.Event) {
	if p.opening != "" {
		p.console.Notice(p.opening)
		p.opening = ""
	}
	switch e.Kind {
	case train.Notice:
		p.bar.Clear()
		p.console.Notice(e.Message)
	case train.Started:
		p.start(e)
	case train.Stepped:
		p.step(e)
	case train.Validating:
		p.validating(e)
	case train.Validated:
		p.print(stepEvent{Event: "eval", Step: e.Step, ValLoss: &e.Loss, Seconds: roundedSeconds(e)},
			"step %d, epoch %.2f: validation loss %.4f", e.Step, e.Epoch, e.Loss)
	case train.Saved:
		p.print(stepEvent{Event: "checkpoint", Step: e.Step, Path: e.Path}, "saved %s", e.Path)
	}
}

// print shows one event, as JSON or as a line.
func (p *progress) print(event any, format string, args ...any) {
	if p.json {
		p.console.Stdout.JSON(event)
		return
	}
	p.bar.Clear()
	p.console.Stderr.Printf(format+"\n", args...)
}

func (p *progress) start(e train.Event) {
	plan, stderr := e.Plan, p.console.Stderr
	p.plan = plan
	stderr.Printf("%s\n", strings.Join(plan.Summary, "\n"))
	if p.json {
		p.console.Stdout.JSON(startEvent{
			Event: "start", Backend: plan.Device.Backend, Device: plan.Device.Name,
			Params: plan.Model.Layout().Size, VocabSize: plan.Model.Vocab,
			TrainBatches: plan.TrainBatches, ValBatches: plan.ValBatches, TestBatches: plan.TestBatches,
			Symbols: plan.Symbols, Items: plan.Items, Labels: plan.Labels, RankRows: plan.RankRows,
		})
	}
	if e.Step >= e.LastStep {
		stderr.Printf("this run has already reached step %d; to train further, raise -max_epochs or -max_iters, "+
			"or give -budget\n", e.Step)
		return
	}
	if e.Step > 0 {
		stderr.Printf("resuming after step %d of %d\n", e.Step, e.LastStep)
	}
	// JSON lines on the same terminal would leave no room for a bar.
	if term.IsTerminal(stderr.W) && (!p.json || !term.IsTerminal(p.console.Stdout.W)) {
		p.bar, p.preview = term.NewBar(stderr), newPreview(plan.Snapshot)
	}
}

func (p *progress) step(e train.Event) {
	const longest = 1e9 // So many seconds are well within a Duration.
	p.steps++
	weight := 1 / float64(min(p.steps, smoothing))
	p.loss += weight * (e.Loss - p.loss)
	p.seconds += weight * (e.StepTime.Seconds() - p.seconds)
	left := time.Duration(min(p.seconds*float64(e.LastStep-e.Step), longest)+0.5) * time.Second

	show := p.json
	if p.printEvery > 0 {
		show = e.Step%p.printEvery == 0
	} else if !p.json && p.bar == nil {
		show = p.due(lineEvery) || e.Step == e.LastStep
	}
	if show {
		event := stepEvent{
			Event: "step", Step: e.Step, Epoch: e.Epoch, Seconds: roundedSeconds(e),
			TrainLoss: new(float32(e.Loss)), LearningRate: new(float32(e.LearningRate)),
		}
		p.print(event, "step %d/%d, epoch %.3f: loss %.4f, %.1f ms/batch, %s left",
			e.Step, e.LastStep, e.Epoch, e.Loss, e.StepTime.Seconds()*1000, left)
	}
	if p.bar == nil || !p.due(redrawEvery) {
		return
	}
	text := p.preview.next(p.bar.Columns(), left)
	if text != "" {
		p.bar.Clear()
		p.console.Stderr.Printf("step %d, loss %.3f:\n%s", e.Step, p.loss, text)
	}
	symbols := float64(p.plan.Options.BatchSize * p.plan.Options.SeqLength)
	p.bar.Draw(float64(e.Step)/float64(e.LastStep),
		fmt.Sprintf("loss %.3f", p.loss),
		fmt.Sprintf("%s left", left),
		fmt.Sprintf("epoch %.2f", e.Epoch),
		fmt.Sprintf("%.0fk chars/s", symbols/max(p.seconds, 1e-9)/1000))
}

func (p *progress) validating(e train.Event) {
	switch {
	case e.Done == 1:
	case p.bar != nil:
		p.bar.Draw(float64(e.Step)/float64(e.LastStep), fmt.Sprintf("validating %.0f%%", 100*e.Done))
	case p.due(lineEvery):
		p.console.Stderr.Printf("validating: %.0f%%\n", 100*e.Done)
	}
}

// due reports whether the interval has passed since it was last true.
func (p *progress) due(interval time.Duration) bool {
	if time.Since(p.shownAt) < interval {
		return false
	}
	p.shownAt = time.Now()
	return true
}
