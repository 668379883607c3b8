package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"gorgonia.org/tensor"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/report"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/data/quote"
	"github.com/charrnn/charrnn/model"
)

var inspectCommand = command{
	name:     "inspect",
	operands: "[CHECKPOINT]",
	summary:  "Show a checkpoint's options, vocabulary, losses and tensors",
	examples: []string{"charrnn inspect cv", "charrnn inspect old.t7 -json"},
	run:      runInspect,
}

type inspection struct {
	Path string `json:"path"`
	model.Config
	Params   int            `json:"params"`
	Encoding string         `json:"encoding"`
	Bytes    bool           `json:"bytes"`
	Vocab    []string       `json:"vocab"` // A byte is the character with its number, and a special symbol is "".
	Items    int            `json:"items,omitempty"`
	Labels   map[string]int `json:"labels,omitempty"`
	ValLoss  *float64       `json:"val_loss,omitempty"`
	HeldOut  *bool          `json:"held_out,omitempty"`
	*runSummary
	Tensors []tensorSummary `json:"tensors"`
}

// runSummary is the part of an inspection that a file of weights alone does not have: the training record, with
// the losses that a file keeps in tensors.
type runSummary struct {
	*checkpoints.Run
	RunID       string                   `json:"run_id"`
	LossStride  int                      `json:"loss_stride"`
	TrainLosses []float32                `json:"train_losses"`
	Validations []checkpoints.Validation `json:"validations"`
}

type tensorSummary struct {
	Name  string  `json:"name"`
	Shape []int   `json:"shape"`
	Min   float64 `json:"min"`
	Max   float64 `json:"max"`
	Mean  float64 `json:"mean"`
	Std   float64 `json:"std"`
}

func runInspect(c *console, f *flags) error {
	operands, err := parseCheckpoints(f, 1)
	if err != nil {
		return err
	}
	run, err := report.Open(operands[0])
	if err != nil {
		return err
	}
	found, err := inspect(run.Checkpoint, run.Source)
	if err != nil {
		return err
	}
	if f.json {
		c.Stdout.JSON(found)
		return nil
	}
	found.print(c.Stdout, run.Checkpoint.Vocab)
	// A budget goes on changing its plan after the best checkpoint, so the whole run's options count.
	if o, err := run.Options(); err == nil && run.IsOurs() {
		if encoding := run.Checkpoint.Encoding; encoding != "" && (encoding != data.UTF8 || o.Encoding != data.Auto) {
			o.Encoding = encoding
		}
		command := o.Command(run.History.Backend, run.History.GPUID)
		c.Stdout.Printf("\nTo repeat this run, unless it was resumed with other flags:\n  %s\n", command)
	}
	return nil
}

func inspect(c *checkpoints.Checkpoint, path string) (*inspection, error) {
	found := &inspection{
		Path: path, Config: c.Model, Params: len(c.Params), Encoding: c.Encoding, Bytes: c.Vocab.Bytes(),
	}
	for _, symbol := range c.Vocab.Symbols() {
		text := ""
		if symbol >= 0 {
			text = string(symbol)
		}
		found.Vocab = append(found.Vocab, text)
	}
	if c.List != nil {
		found.Items, found.Labels = c.List.Len(), c.List.Labels
	}
	if loss, ok := c.ValLoss(); ok {
		found.ValLoss, found.HeldOut = &loss, new(report.IsHeldOut(context.Background(), c))
	}
	if run := c.Run; run != nil {
		validations := append([]checkpoints.Validation{}, run.Validations...) // JSON gets a list, even if it is empty.
		found.runSummary = &runSummary{run, run.ID, max(run.LossStride, 1), run.TrainLosses, validations}
	}
	for _, t := range c.Model.Layout().Tensors() {
		summary, err := summarize(t, t.In(c.Params))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.Name, err)
		}
		found.Tensors = append(found.Tensors, summary)
	}
	return found, nil
}

func summarize(t model.Tensor, weights []float32) (tensorSummary, error) {
	values := make([]float64, len(weights)) // Sums over millions of weights need float64.
	for i, x := range weights {
		values[i] = float64(x)
	}
	view := tensor.New(tensor.WithShape(len(values)), tensor.WithBacking(values))
	sum, sumErr := view.Sum()
	squares, err := view.Inner(view)
	if err := cmp.Or(sumErr, err); err != nil {
		return tensorSummary{}, err
	}
	n := float64(len(values))
	mean := sum.GetF64(0) / n
	std := math.Sqrt(max(squares.(float64)/n-mean*mean, 0))
	return tensorSummary{t.Name, t.Shape, slices.Min(values), slices.Max(values), mean, std}, nil
}

func (in *inspection) print(out *term.Output, vocab data.Vocab) {
	var symbols []byte
	for id := range int32(vocab.Size()) {
		symbols = vocab.Append(symbols, id)
	}
	out.Printf("checkpoint: %s\nmodel: %s, %d x %d, %d parameters\n", in.Path, in.Cell, in.Layers, in.Hidden, in.Params)
	out.Printf("vocabulary: %d symbols, read as %s: %q\n", len(in.Vocab), term.Printable(in.Encoding), symbols)
	if in.Items > 0 {
		out.Printf("list: %d items, kept as hashes\n", in.Items)
	}
	if len(in.Labels) > 0 {
		labels := slices.Sorted(maps.Keys(in.Labels))
		slices.SortStableFunc(labels, func(a, b string) int { return in.Labels[b] - in.Labels[a] })
		counted := func(label string) string { return fmt.Sprint(quote.Start(label), " ", in.Labels[label]) }
		out.Printf("labels: %s\n", quote.Some(labels, 20, ", ", counted))
	}
	if in.runSummary != nil {
		in.runSummary.print(out)
	}
	if in.HeldOut != nil && !*in.HeldOut {
		out.Printf("The validation loss may rest on text that the weights were trained on.\n")
	}
	rows := []string{"\ntensor\tshape\tmin\tmax\tmean\tstd"}
	for _, t := range in.Tensors {
		const layout = "%s\t%v\t%.4f\t%.4f\t%.4f\t%.4f"
		rows = append(rows, fmt.Sprintf(layout, t.Name, t.Shape, t.Min, t.Max, t.Mean, t.Std))
	}
	out.Table(rows)
}

func (run *runSummary) print(out *term.Output) {
	origin := fmt.Sprintf("run: %s, started %s on %s (%s)\ncorpus: %s, SHA-256 %s", cmp.Or(run.RunID, "exported"),
		run.Started.Format(time.RFC3339), run.Device, run.Backend, corpus.Describe(run.Corpus), run.CorpusSHA256)
	if run.ImportedFrom != "" {
		origin = "trained by: " + run.ImportedFrom
	}
	out.Printf("%s\nstep: %d", term.Printable(origin), run.Step)
	if run.Epoch > 0 { // torch-rnn records none.
		out.Printf(", epoch %.2f", run.Epoch)
	}
	out.Printf("\n")
	if n := len(run.TrainLosses); n > 0 {
		out.Printf("training loss: %.4f at first, %.4f at last\n", run.TrainLosses[0], run.TrainLosses[n-1])
	}
	rows := []string{"\noption\tvalue"}
	var options map[string]json.RawMessage
	_ = json.Unmarshal(run.Options, &options) // Anything but an object has no rows.
	for _, name := range slices.Sorted(maps.Keys(options)) {
		rows = append(rows, term.Printable(fmt.Sprintf("%s\t%s", name, options[name])))
	}
	if len(run.Validations) > 0 {
		rows = append(rows, "\nstep\tvalidation loss")
	}
	for _, v := range run.Validations {
		rows = append(rows, fmt.Sprintf("%d\t%.4f", v.Step, v.Loss))
	}
	out.Table(rows)
}
