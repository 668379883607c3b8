package main

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/rows"
	"github.com/charrnn/charrnn/sample"
	"github.com/charrnn/charrnn/train"
)

var classifyCommand = command{
	name:     "classify",
	operands: "CHECKPOINT [FILE...]",
	summary:  "Give each item its likeliest label, by the model of a labelled list",
	examples: []string{
		"charrnn classify cv surnames.txt",
		"charrnn classify cv posts.csv -column title -label topic",
		"echo Murphy | charrnn classify cv -json",
	},
	run: runClassify,
}

func runClassify(c *console, f *flags) error {
	o := train.Defaults()
	f.options = o.Declare(f.FlagSet, f.command.name)
	f.Lookup("label").Usage = "the `NAME` or number of the column with the true labels, or file for the files' names"
	priorName := f.String("prior", "counts", "how likely a label is beforehand: `counts|uniform`")
	var target backends.Target
	addDeviceFlags(f, &target)
	operands, err := f.parse(1, len(f.args))
	if err != nil {
		return err
	}
	priors := map[string]sample.Prior{"counts": sample.ByCounts, "uniform": sample.Uniform}
	prior, ok := priors[strings.ToLower(*priorName)]
	if !ok {
		return usagef("-prior must be counts or uniform, not %q", *priorName)
	}
	given, err := givenOptions(f)
	if err != nil {
		return err
	}
	checkpoint, _, err := load(operands[0])
	if err != nil {
		return err
	}
	model, err := sample.NewModel(checkpoint, target).WithEncoding(o.Encoding)
	if err != nil {
		return err
	}
	defer model.Close()
	// A model that cannot classify is refused before any input is awaited.
	if _, _, err := model.Classify(context.Background(), nil, prior); err != nil {
		return err
	}
	labels := model.Labels()
	in, err := newInput(c, checkpoint, o, given, operands[1:])
	if err != nil {
		return err
	}
	in.Splitter = model.Splitter()

	out, outcome, classified := rows.NewWriter(c.Stdout, f.json), rows.Confusion{}, 0
	unseen, err := in.withItems(func(items []sample.Item) (sample.Unseen, error) {
		texts := make([]string, len(items))
		for i, item := range items {
			texts[i] = item.Text
		}
		classes, unseen, err := model.Classify(context.Background(), texts, prior)
		for i, class := range classes {
			truth := checkpoint.Vocab.SpellLabel(items[i].Label)
			err = cmp.Or(err, outcome.Add(truth, class.Label))
			out.Class(texts[i], truth, class, labels)
		}
		classified += len(classes)
		return unseen, cmp.Or(err, out.Flush())
	})
	c.noticeUnseen(unseen, "the items", 0)
	switch {
	case err != nil:
		return err
	case classified == 0:
		return errors.New("there is no item to classify")
	case len(outcome) > 0:
		out.Confusion(outcome, labels)
	}
	return out.Flush()
}
