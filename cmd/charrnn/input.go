package main

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/sample"
	"github.com/charrnn/charrnn/train"
	"github.com/charrnn/charrnn/train/options"
)

// input is the files that a command scores, which are read with train's flags.
type input struct {
	corpus.Scan
	console *console
	meter   *term.Meter
}

// newInput takes the options that are given. With no files it reads stdin.
func newInput(c *console, from *checkpoints.Checkpoint, o train.Options, given, files []string) (input, error) {
	o.Data = cmp.Or(strings.Join(files, corpus.SourceSeparator), "-")
	request, err := options.NewRequest(o, given)
	if err != nil {
		return input{}, err
	}
	base := train.Defaults()
	if was, _ := train.Recorded(from); was.Format == "text" && from.Run != nil {
		base.Format = was.Format // It has learnt files as they are, whatever their ending.
	}
	o, err = request.ForCorpus(context.Background()).Over(base)
	if o.Label == "file" && !request.Has("lines", "items") && !o.ChoosesValues() && from.List != nil {
		o.Lines = false // That only followed from the label, and the model knows what its items are.
	}
	if from.Vocab.Bytes() && o.Encoding == data.Auto {
		o.Encoding = data.Bytes
	}
	in := input{corpus.Scan{Options: o.Options, Stdin: c.Stdin}, c, c.NewMeter(true)}
	return in, cmp.Or(err, o.Options.Validate())
}

func (in input) run(ctx context.Context) error {
	if in.Data == "-" && term.IsTerminal(in.Stdin) {
		in.console.Notice("reading from the keyboard, until the end of input")
	}
	return in.Run(ctx)
}

// withText passes use the files' text, decoded.
func (in input) withText(use func(text io.Reader) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	text, writer := io.Pipe()
	in.Text = writer
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		writer.CloseWithError(in.run(ctx))
	}()
	err := use(text)
	cancel()
	_ = text.Close()
	<-ended // Its temporary files are gone by then.
	return err
}

// withItems passes use the items in order, as many at a time as fill a batch well or have arrived.
// It returns the unseen symbols that use has found among them.
func (in input) withItems(use func([]sample.Item) (sample.Unseen, error)) (unseen sample.Unseen, err error) {
	const batchBytes = 256 << 10
	var items []sample.Item
	var held, passed int // The first counts bytes, and the second symbols.
	var failure error    // It is kept, since Run would take it for a fault of the file.
	in.Pause = func() error {
		if len(items) == 0 || failure != nil {
			return failure
		}
		var found sample.Unseen
		found, failure = use(items)
		unseen.Add(found, passed)
		for _, item := range items {
			passed += in.symbolsIn(item.Text) + 1
		}
		in.meter.Add(held)
		items, held = items[:0], 0
		return failure
	}
	in.Item = func(text, label string) error {
		items, held = append(items, sample.Item{Text: text, Label: label}), held+len(text)+1
		if held < batchBytes {
			return nil
		}
		return in.Pause()
	}
	err = in.run(context.Background())
	err = cmp.Or(in.Pause(), err)
	in.meter.Clear()
	return unseen, err
}

func (in input) symbolsIn(text string) int {
	if in.Encoding == data.Bytes {
		return len(text)
	}
	return len([]rune(text))
}
