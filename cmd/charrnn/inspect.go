package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"gorgonia.org/tensor"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
	"github.com/charrnn/charrnn/train"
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
	Vocab    []string       `json:"vocab"`           // a byte appears as the character with its number, and a special symbol as ""
	Items    int            `json:"items,omitempty"` // of the list that it was trained on
	Labels   map[string]int `json:"labels,omitempty"`
	ValLoss  *float64       `json:"val_loss,omitempty"`
	HeldOut  *bool          `json:"held_out,omitempty"` // false if ValLoss may rest on trained text
	*runSummary
	Tensors []tensorSummary `json:"tensors"`
}

// runSummary is the part of an inspection that a file of weights alone does not have.
type runSummary struct {
	RunID        string                     `json:"run_id"`
	Started      time.Time                  `json:"started,omitzero"`
	ImportedFrom string                     `json:"imported_from,omitempty"`
	Step         int                        `json:"step"`
	Epoch        float64                    `json:"epoch"`
	Corpus       string                     `json:"corpus"`
	CorpusSHA256 string                     `json:"corpus_sha256"`
	Backend      string                     `json:"backend"`
	Device       string                     `json:"device"`
	Options      map[string]json.RawMessage `json:"options"`
	LossStride   int                        `json:"loss_stride"` // the steps between two TrainLosses
	TrainLosses  []float32                  `json:"train_losses"`
	Validations  []validation               `json:"validations"`
}

type validation struct {
	Step int     `json:"step"`
	Loss float64 `json:"val_loss"`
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
	checkpoint, path, err := load(operands[0], checkpoints.Best)
	if err != nil {
		return err
	}
	found, err := inspect(checkpoint, path)
	if err != nil {
		return err
	}
	if f.json {
		c.stdout.json(found)
	} else {
		found.print(c.stdout)
		// A budget goes on changing its plan after the best checkpoint.
		if latest, _, err := load(operands[0], checkpoints.Latest); path != operands[0] && err == nil {
			checkpoint = latest
		}
		printRepeatCommand(c.stdout, checkpoint)
	}
	return nil
}

func printRepeatCommand(out *output, c *checkpoints.Checkpoint) {
	if o, err := train.Recorded(c); err == nil && c.Run != nil && c.Run.ImportedFrom == "" {
		out.printf("\nTo repeat this run, unless it was resumed with other flags:\n  %s\n", repeatCommand(o, backends.Device{Backend: c.Run.Backend, GPUID: c.Run.GPUID}))
	}
}

func inspect(c *checkpoints.Checkpoint, path string) (*inspection, error) {
	found := &inspection{Path: path, Config: c.Model, Params: len(c.Params), Encoding: c.Encoding, Bytes: c.Vocab.Bytes(), Items: c.List.Len()}
	for _, symbol := range c.Vocab.Symbols() {
		text := ""
		if symbol >= 0 {
			text = string(symbol)
		}
		found.Vocab = append(found.Vocab, text)
	}
	if c.List != nil {
		found.Labels = c.List.Labels
	}
	if loss, ok := c.ValLoss(); ok {
		found.ValLoss, found.HeldOut = &loss, new(train.IsHeldOut(c))
	}
	if run := c.Run; run != nil {
		found.runSummary = &runSummary{
			RunID: run.ID, Started: run.Started, ImportedFrom: run.ImportedFrom, Step: run.Step, Epoch: run.Epoch,
			Corpus: run.Corpus, CorpusSHA256: run.CorpusSHA256, Backend: run.Backend, Device: run.Device,
			TrainLosses: run.TrainLosses, LossStride: max(run.LossStride, 1), Validations: []validation{},
		}
		for _, v := range run.Validations {
			found.Validations = append(found.Validations, validation{v.Step, v.Loss})
		}
		if len(run.Options) > 0 {
			if err := json.Unmarshal(run.Options, &found.Options); err != nil {
				return nil, fmt.Errorf("the options in %s cannot be read: %w", path, err)
			}
		}
	}
	// Sums over millions of weights need float64.
	flat := make([]float64, len(c.Params))
	for i, x := range c.Params {
		flat[i] = float64(x)
	}
	for _, t := range c.Model.Layout().Tensors() {
		summary, err := summarize(t, flat)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.Name, err)
		}
		found.Tensors = append(found.Tensors, summary)
	}
	return found, nil
}

// summarize takes the statistics of a tensor through a view on the flat buffer.
func summarize(t model.Tensor, flat []float64) (tensorSummary, error) {
	summary := tensorSummary{Name: t.Name, Shape: t.Shape}
	view := tensor.New(tensor.WithShape(t.Len()), tensor.WithBacking(flat[t.Offset:t.Offset+t.Len()]))
	var sum float64
	for into, reduce := range map[*float64]func(...int) (*tensor.Dense, error){
		&summary.Min: view.Min, &summary.Max: view.Max, &sum: view.Sum,
	} {
		scalar, err := reduce()
		if err != nil {
			return summary, err
		}
		*into = scalar.GetF64(0)
	}
	squares, err := view.Inner(view)
	if err != nil {
		return summary, err
	}
	n := float64(t.Len())
	summary.Mean = sum / n
	summary.Std = math.Sqrt(max(squares.(float64)/n-summary.Mean*summary.Mean, 0))
	return summary, nil
}

func (in *inspection) print(out *output) {
	var symbols []byte
	for _, symbol := range in.Vocab {
		if in.Bytes && symbol != "" {
			symbols = append(symbols, byte([]rune(symbol)[0]))
		} else {
			symbols = append(symbols, symbol...)
		}
	}
	out.printf("checkpoint: %s\nmodel: %s, %d x %d, %d parameters\nvocabulary: %d symbols, read as %s: %q\n",
		in.Path, in.Cell, in.Layers, in.Hidden, in.Params, len(in.Vocab), printable(in.Encoding), symbols)
	if in.Items > 0 {
		out.printf("list: %d items, kept as hashes\n", in.Items)
	}
	if len(in.Labels) > 0 {
		out.printf("labels: %s\n", describeLabels(in.Labels))
	}
	if in.runSummary != nil {
		in.runSummary.print(out)
	}
	if in.HeldOut != nil && !*in.HeldOut {
		out.printf("The validation loss may rest on text that the weights were trained on.\n")
	}
	rows := []string{"\ntensor\tshape\tmin\tmax\tmean\tstd"}
	for _, t := range in.Tensors {
		rows = append(rows, fmt.Sprintf("%s\t%v\t%.4f\t%.4f\t%.4f\t%.4f", t.Name, t.Shape, t.Min, t.Max, t.Mean, t.Std))
	}
	out.table(rows)
}

func (run *runSummary) print(out *output) {
	origin := fmt.Sprintf("run: %s, started %s on %s (%s)\ncorpus: %s, SHA-256 %s",
		cmp.Or(run.RunID, "exported"), run.Started.Format(time.RFC3339), run.Device, run.Backend, data.Describe(run.Corpus), run.CorpusSHA256)
	if run.ImportedFrom != "" {
		origin = "trained by: " + run.ImportedFrom
	}
	out.printf("%s\nstep: %d", printable(origin), run.Step)
	if run.Epoch > 0 { // torch-rnn records none
		out.printf(", epoch %.2f", run.Epoch)
	}
	out.printf("\n")
	if n := len(run.TrainLosses); n > 0 {
		out.printf("training loss: %.4f at first, %.4f at last\n", run.TrainLosses[0], run.TrainLosses[n-1])
	}
	rows := []string{"\noption\tvalue"}
	for _, name := range slices.Sorted(maps.Keys(run.Options)) {
		rows = append(rows, printable(fmt.Sprintf("%s\t%s", name, run.Options[name])))
	}
	if len(run.Validations) > 0 {
		rows = append(rows, "\nstep\tvalidation loss")
	}
	for _, v := range run.Validations {
		rows = append(rows, fmt.Sprintf("%d\t%.4f", v.Step, v.Loss))
	}
	out.table(rows)
}
