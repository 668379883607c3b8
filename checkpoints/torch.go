package checkpoints

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/charrnn/charrnn/checkpoints/internal/t7"
	"github.com/charrnn/charrnn/data"
)

const torchExtension = ".t7"

var errNoTorchModel = fmt.Errorf("is not a checkpoint: %w", t7.ErrNoModel)

// decodeTorch converts a checkpoint of char-rnn or torch-rnn. Neither saves its optimizer's
// state, so the Run cannot be resumed.
func decodeTorch(file *io.SectionReader) (*Checkpoint, error) {
	opened, err := t7.Open(file)
	if err != nil {
		return nil, torchError(err, file.Size())
	}
	m, err := opened.Model()
	if err != nil {
		return nil, torchError(err, file.Size())
	}
	c := &Checkpoint{Model: m.Config, Params: m.Params, Encoding: "utf-8"}
	if m.Bytes {
		c.Encoding = "bytes"
	}
	if c.Vocab, err = data.NewVocab(m.Symbols, m.Bytes); err != nil {
		return nil, damaged(err)
	}
	if c.Run, err = torchRun(opened.History(), m.Dropout); err != nil {
		return nil, damaged(err)
	}
	return checked(c)
}

func torchRun(h t7.History, dropout float64) (run *Run, err error) {
	run = &Run{ImportedFrom: h.Program, Step: h.Step, Epoch: h.Epoch, Corpus: h.Corpus, TrainLosses: h.TrainLosses}
	for _, step := range h.ValSteps() {
		run.Validations = append(run.Validations, Validation{Step: step, Loss: h.ValLosses[step]})
	}
	options := map[string]any{"dropout": dropout}
	for name, value := range h.Options {
		options[name] = value
	}
	if h.Corpus != "" {
		options["data"] = h.Corpus
	}
	run.Options, err = json.Marshal(options)
	return run, err
}

// readTorchEntry tells a Torch checkpoint's vocabulary, step and loss without reading its weights.
func readTorchEntry(file *io.SectionReader) (Entry, error) {
	if !t7.Is(file) {
		return Entry{}, damaged(errors.New("it does not begin as a Torch file does"))
	}
	opened, err := t7.Open(file)
	if err != nil {
		return Entry{}, torchError(err, file.Size())
	}
	h := opened.History()
	entry := Entry{RunID: strings.Join(opened.Tokens(), ""), Step: h.Step}
	if loss, ok := h.ValLosses[h.Step]; ok {
		entry.ValLoss = &loss
	}
	return entry, nil
}

// torchError words an error of package t7 like those of our own format.
func torchError(err error, size int64) error {
	switch {
	case errors.Is(err, t7.ErrTruncated):
		return truncated(size, "inside a Torch object")
	case errors.Is(err, t7.ErrNoModel):
		return errNoTorchModel
	case errors.Is(err, t7.ErrUnsupported):
		return fmt.Errorf("%w; only the original programs' networks can be read", err)
	case errors.Is(err, t7.ErrLimit), errors.Is(err, t7.ErrUnreadable):
		return err
	}
	return damaged(err)
}
