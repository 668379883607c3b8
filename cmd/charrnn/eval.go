package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/rows"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/sample"
	"github.com/charrnn/charrnn/train"
	"github.com/charrnn/charrnn/train/options"
)

var evalCommand = command{
	name:     "eval",
	operands: "CHECKPOINT [FILE...]",
	summary:  "Measure a model's loss on a file, on stdin, or on a split of a corpus",
	examples: []string{
		"charrnn eval cv chapter.txt",
		`echo "To be, or not to be" | charrnn eval cv -json`,
		"charrnn eval cv -data input.txt -split val",
		"charrnn eval cv names.txt -by line",
		"charrnn eval cv new.csv -column name -by line",
		`printf "To be, or n" | charrnn eval cv -next`,
	},
	run: runEval,
}

func runEval(c *console, f *flags) error {
	progress := &progress{console: c, shownAt: time.Now()}
	job := train.Job{Options: train.Defaults(), Stdin: c.Stdin, Report: progress.report}
	addOptionFlags(f, &job.Options)
	f.Lookup("label").Usage = "score items under the label of this `NAME`, or each under its own from such a column"
	f.Lookup("encoding").Usage = "the `NAME` of the encoding of the text or corpus, if that is not UTF-8"
	split := f.String("split", "val", "score the val or test split, cut as in the run unless flags say otherwise")
	by := f.String("by", "", "give a row for each `line|char`")
	unseenCost := f.String("unseen", "cost", "whether an unseen symbol is charged more than a blind guess: `cost|skip`")
	next := f.Bool("next", false, "give the probability of each symbol after the text")
	addDeviceFlags(f, &job.Target)
	operands, err := f.parse(1, len(f.args))
	if err != nil {
		return err
	}
	job.Given, err = givenOptions(f)
	ofSplit := f.given("data", "data_dir", "val_data", "split")
	splitOnly := slices.IndexFunc(job.Given, func(name string) bool { return !options.IsFor("classify", name) })
	switch {
	case err != nil:
		return err
	case *by != "" && *by != "line" && *by != "char":
		return usagef("-by must be line or char, not %q", *by)
	case *unseenCost != "cost" && *unseenCost != "skip":
		return usagef("-unseen must be cost or skip, not %q", *unseenCost)
	case f.given("unseen") && *unseenCost == "cost" && *next:
		return usagef("-next scores nothing, so it leaves out unseen symbols as a prompt does; leave out -unseen")
	case *next && *by != "":
		return usagef("-next and -by print different things; give one of them")
	case ofSplit && (*next || *by != ""):
		return usagef("-by and -next take a FILE or stdin, not a split of a corpus; leave out -data and -split")
	case ofSplit && len(operands) > 1:
		return usagef("eval scores either FILE or a split of a corpus; leave out %s, or -data and -split", operands[1])
	case !ofSplit && splitOnly >= 0:
		return usagef("-%s describes a split; give -split too, and any other corpus with -data", job.Given[splitOnly])
	}
	checkpoint, _, err := load(operands[0])
	if err != nil {
		return err
	}

	out := rows.NewWriter(c.Stdout, f.json)
	if ofSplit {
		if _, err := checkpoint.Vocab.LabelID(job.Options.Label); err == nil {
			return usagef("a split has each item under its own label; to score under one label, give a FILE")
		}
		loss, symbols, err := job.ScoreSplit(context.Background(), checkpoint, *split)
		if err != nil {
			return err
		}
		return out.Score(sample.Score{Loss: loss, Symbols: symbols})
	}

	return evaluation{rows: out, by: *by, next: *next, skipsUnseen: *unseenCost == "skip" || *next}.
		ofFiles(c, f, checkpoint, job, operands[1:])
}

// evaluation is what eval is to print for some files.
type evaluation struct {
	rows              rows.Writer
	by                string
	next, skipsUnseen bool
}

func (e evaluation) ofFiles(c *console, f *flags, from *checkpoints.Checkpoint, job train.Job, files []string) error {
	o := job.Options
	model, err := sample.NewModel(from, job.Target).WithEncoding(o.Encoding)
	if err != nil {
		return err
	}
	defer model.Close()
	fromFiles := o.Column != "" || o.Label == "file" // The files may then give the labels.
	if _, unknown := from.Vocab.LabelID(o.Label); f.given("label") && (unknown == nil || !fromFiles) {
		model, err = model.WithLabel(o.Label)
		if err != nil {
			return err
		}
		o.Label, job.Given = "", options.Given{"label"}.Without(job.Given)
	}
	if e.skipsUnseen {
		model = model.SkippingUnseen()
	}
	in, err := newInput(c, from, o, job.Given, files)
	if err != nil {
		return err
	}
	var unseen sample.Unseen
	defer func() { c.noticeUnseen(unseen, "the text", model.UnseenLoss()) }()
	in.meter = c.NewMeter(e.by != "")
	score := func(text io.Reader) (err error) {
		if file, ok := text.(*os.File); ok {
			if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
				in.meter.Total = info.Size()
			}
		}
		defer in.meter.Clear()
		unseen, err = e.ofText(model, in.meter.Reader(text))
		return err
	}
	if in.IsPlain(context.Background()) {
		return c.withText(in.Data, "the text to score", score)
	}
	model, _ = model.WithEncoding(data.Auto) // The text comes decoded, and any model takes that name.
	switch {
	case !in.IsList() && (from.List == nil || e.next):
		return in.withText(score)
	case e.next:
		return usagef("-next reads one prompt, and not a list of items; leave it out, or give the prompt as a text")
	}
	in.Splitter = model.Splitter()
	unseen, err = e.ofItems(model, in)
	return err
}

// ofItems scores the items that a table, or another flag, gives.
func (e evaluation) ofItems(model *sample.Model, in input) (sample.Unseen, error) {
	ctx := context.Background()
	var total sample.Score
	number, sum := 0, 0.0
	unseen, err := in.withItems(func(items []sample.Item) (sample.Unseen, error) {
		if e.by == "char" {
			return model.ScoreItemSymbols(ctx, items, e.rows.Surprises)
		}
		lines, unseen, err := model.ScoreItems(ctx, items)
		for _, line := range lines {
			number, sum, total.Symbols = number+1, sum+line.Loss*float64(line.Symbols), total.Symbols+line.Symbols
			if e.by == "line" {
				e.rows.Line(number, line)
			}
		}
		return unseen, cmp.Or(err, e.rows.Flush())
	})
	switch {
	case err != nil || e.by != "":
		return unseen, err
	case total.Symbols == 0:
		return unseen, errors.New("scoring needs at least one item, and there is none")
	}
	total.Loss, total.Unseen = sum/float64(total.Symbols), unseen
	return unseen, e.rows.Score(total)
}

func (e evaluation) ofText(model *sample.Model, text io.Reader) (sample.Unseen, error) {
	ctx, w := context.Background(), e.rows
	switch {
	case e.next:
		predictions, unseen, err := model.Next(ctx, text)
		return unseen, cmp.Or(err, w.Predictions(predictions))
	case e.by == "char":
		return model.ScoreSymbols(ctx, text, w.Surprises)
	case e.by == "line":
		number := 0
		return model.ScoreLines(ctx, text, func(lines []sample.Line) error {
			for _, line := range lines {
				number++
				w.Line(number, line)
			}
			return w.Flush()
		})
	}
	score, err := model.ScoreText(ctx, text)
	if err == nil {
		err = w.Score(score)
	}
	return score.Unseen, err
}
