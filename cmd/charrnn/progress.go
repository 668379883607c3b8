package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/charrnn/charrnn/data"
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

	// opening is notices that wait for the first event, so that a command which fails at once says only why.
	opening []string

	plan    *train.Plan
	bar     *bar // nil unless stderr is a terminal
	shownAt time.Time
	preview *preview // nil without a bar

	benched string // what bench is timing

	steps         int // taken since the start
	loss, seconds float64
}

func (p *progress) announce(notice string) { p.opening = append(p.opening, notice) }

func (p *progress) report(e train.Event) {
	for _, notice := range p.opening {
		p.console.notice(notice)
	}
	p.opening = nil
	switch e.Kind {
	case train.Notice:
		p.bar.clear()
		p.console.notice(e.Message)
	case train.Started:
		p.start(e)
	case train.Stepped:
		p.step(e)
	case train.Validating:
		p.validating(e)
	case train.Benching:
		p.benching(e)
	case train.Validated:
		p.print(evalEvent{"eval", e.Step, e.Loss, toMilliseconds(e.Seconds)}, "step %d, epoch %.2f: validation loss %.4f", e.Step, e.Epoch, e.Loss)
	case train.Saved:
		p.print(checkpointEvent{"checkpoint", e.Step, e.Path}, "saved %s", e.Path)
	}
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

type stepEvent struct {
	Event        string  `json:"event"`
	Step         int     `json:"step"`
	Epoch        float64 `json:"epoch"`
	TrainLoss    float32 `json:"train_loss"`
	LearningRate float32 `json:"learning_rate"`
	Seconds      float64 `json:"seconds"`
}

type evalEvent struct {
	Event   string  `json:"event"`
	Step    int     `json:"step"`
	ValLoss float64 `json:"val_loss"`
	Seconds float64 `json:"seconds"`
}

type checkpointEvent struct {
	Event string `json:"event"`
	Step  int    `json:"step"`
	Path  string `json:"path"`
}

func toMilliseconds(seconds float64) float64 { return math.Round(seconds*1000) / 1000 }

// print shows one event, as JSON or as a line.
func (p *progress) print(event any, format string, args ...any) {
	if p.json {
		p.console.stdout.json(event)
		return
	}
	p.bar.clear()
	p.console.stderr.printf(format+"\n", args...)
}

func (p *progress) start(e train.Event) {
	p.plan = e.Plan
	plan, config := e.Plan, e.Plan.Model
	params := config.Layout().Size
	corpus, read := data.Describe(plan.Corpus), "begins: "+strings.Join(plan.Examples, "")
	if plan.Items > 0 {
		corpus += fmt.Sprintf(", a list of %d items", plan.Items)
		read = "items: " + strings.Join(plan.Examples, ", ")
	}
	if plan.Repeats > 0 {
		read += fmt.Sprintf("\nrepeats: %d; an item counts as often as it occurs, or once with -unique", plan.Repeats)
	}
	if len(plan.Labels) > 0 {
		read += "\nlabels: " + describeLabels(plan.Labels)
	}
	event := startEvent{
		Event: "start", Backend: plan.Device.Backend, Device: plan.Device.Name, Params: params, VocabSize: config.Vocab,
		TrainBatches: plan.TrainBatches, ValBatches: plan.ValBatches, TestBatches: plan.TestBatches,
		Symbols: plan.Symbols, Items: plan.Items, Labels: plan.Labels, RankRows: plan.RankRows,
	}
	p.print(event,
		"corpus: %s, %d symbols, %d distinct\n%s\nbatches: %d training, %d validation, %d test, each %d x %d\nmodel: %s, %d x %d, %d parameters\ndevice: %s",
		corpus, plan.Symbols, config.Vocab, read,
		plan.TrainBatches, plan.ValBatches, plan.TestBatches, plan.Options.BatchSize, plan.Options.SeqLength,
		config.Cell, config.Layers, config.Hidden, params, describeDevice(plan.Device))

	switch {
	case e.Step >= plan.LastStep:
		limit := "-max_epochs"
		if plan.LastStep == plan.Options.MaxIters {
			limit = "-max_iters"
		}
		p.console.notice(fmt.Sprintf("this run has already reached step %d; to train further, raise %s or give -budget",
			e.Step, limit))
		return
	case e.Step > 0:
		p.console.notice(fmt.Sprintf("resuming after step %d of %d", e.Step, plan.LastStep))
	}
	// JSON lines on the same terminal would leave no room for a bar.
	if isTerminal(p.console.stderr.w) && (!p.json || !isTerminal(p.console.stdout.w)) {
		p.bar = newBar(p.console.stderr.w.(*os.File), plan.LastStep)
		p.preview = newPreview(plan.Snapshot)
	}
}

// describeLabels lists the commonest labels with their counts.
func describeLabels(counts map[string]int) string {
	const shown = 20
	labels := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
	var parts []string
	for _, label := range labels[:min(len(labels), shown)] {
		parts = append(parts, fmt.Sprintf("%.40q %d", label, counts[label]))
	}
	if len(labels) > shown {
		parts = append(parts, fmt.Sprintf("and %d more", len(labels)-shown))
	}
	return strings.Join(parts, ", ")
}

func (p *progress) step(e train.Event) {
	p.steps++
	weight := 1 / float64(min(p.steps, smoothing))
	p.loss += weight * (e.Loss - p.loss)
	p.seconds += weight * (e.StepTime.Seconds() - p.seconds)

	var show bool
	switch {
	case p.printEvery > 0:
		show = e.Step%p.printEvery == 0
	case p.json:
		show = true
	case p.bar == nil:
		show = p.due(lineEvery) || e.Step == e.LastStep
	}
	if show {
		p.print(stepEvent{"step", e.Step, e.Epoch, float32(e.Loss), float32(e.LearningRate), toMilliseconds(e.Seconds)}, "step %d/%d, epoch %.3f: loss %.4f, %.1f ms/batch, %s left",
			e.Step, e.LastStep, e.Epoch, e.Loss, e.StepTime.Seconds()*1000, p.timeLeft(e))
	}
	if p.bar != nil && p.due(redrawEvery) {
		if text := p.preview.next(p.bar.columns(), p.timeLeft(e)); text != "" {
			p.bar.clear()
			p.console.stderr.printf("step %d, loss %.3f:\n%s", e.Step, p.loss, text)
		}
		symbols := float64(p.plan.Options.BatchSize * p.plan.Options.SeqLength)
		p.bar.draw(p.onBar(e),
			barField{fmt.Sprintf("epoch %.2f", e.Epoch), 1},
			barField{fmt.Sprintf("loss %.3f", p.loss), 3},
			barField{fmt.Sprintf("%.0fk chars/s", symbols/max(p.seconds, 1e-9)/1000), 0},
			barField{fmt.Sprintf("%s left", p.timeLeft(e)), 2})
	}
}

func (p *progress) validating(e train.Event) {
	switch {
	case e.Done == 1:
	case p.bar != nil:
		p.bar.draw(p.onBar(e), barField{fmt.Sprintf("epoch %.2f", e.Epoch), 0}, barField{fmt.Sprintf("validating %.0f%%", 100*e.Done), 1})
	case p.due(lineEvery):
		p.console.stderr.printf("validating: %.0f%%\n", 100*e.Done)
	}
}

// benching shows a bar on a terminal. A pipe gets a line for each device and precision, unless it is for a program.
func (p *progress) benching(e train.Event) {
	const barSteps = 100
	if p.bar == nil && isTerminal(p.console.stderr.w) {
		p.bar = newBar(p.console.stderr.w.(*os.File), barSteps)
	}
	switch {
	case p.bar != nil:
		p.bar.draw(int(barSteps*e.Done), barField{"timing " + e.Message, 0})
	case !p.json && e.Message != p.benched:
		p.console.stderr.printf("timing %s\n", e.Message)
	}
	p.benched = e.Message
}

// onBar scales a step to the bar, which is as long as the run was first planned to be.
func (p *progress) onBar(e train.Event) int {
	return int(float64(e.Step) / float64(e.LastStep) * float64(p.plan.LastStep))
}

// due reports whether the interval has passed since it was last true.
func (p *progress) due(interval time.Duration) bool {
	if time.Since(p.shownAt) < interval {
		return false
	}
	p.shownAt = time.Now()
	return true
}

func (p *progress) timeLeft(e train.Event) time.Duration {
	const longest = 1e9 // seconds, well within a Duration
	return time.Duration(min(p.seconds*float64(e.LastStep-e.Step), longest)+0.5) * time.Second
}
