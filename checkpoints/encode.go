package checkpoints

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/charrnn/charrnn/checkpoints/internal/container"
	"github.com/charrnn/charrnn/checkpoints/internal/onnx"
	"github.com/charrnn/charrnn/data/atomicfile"
)

// These tensors lie beside the weights. All are vectors, and are left out when empty.
const (
	tensorListHashes  = "list.hashes"
	tensorTrainLosses = "run.train_losses"
	tensorValSteps    = "run.val_steps"
	tensorValLosses   = "run.val_losses"
	tensorValSeconds  = "run.val_seconds"
	tensorMoments     = "run.moments"
	tensorCarry       = "run.carry"
	tensorSeen        = "run.seen"
	tensorScored      = "run.scored"
)

type storedVocab struct {
	Bytes   bool     `json:"bytes"`
	Symbols []rune   `json:"symbols"`
	Labels  []string `json:"labels,omitempty"`
}

// storedRun adds to a Run's JSON what the header says of its tensors.
type storedRun struct {
	Run
	ValLoss *float64       `json:"val_loss,omitempty"` // With this, headers alone can rank a folder.
	HeldOut *storedHeldOut `json:"held_out,omitempty"`
}

type storedHeldOut struct {
	HeldOut
	SeenComplete bool `json:"seen_complete"`
	Partial      bool `json:"partial,omitempty"` // This tells an empty Scored from a nil one.
}

// Save writes c to path, replacing any file there. Even after a crash, path holds the old file
// or the whole new one. Weights that are NaN or infinite are refused.
func Save(path string, c *Checkpoint) error {
	if err := atomicfile.Write(path, c.Encode); err != nil {
		return fmt.Errorf("cannot save the checkpoint %w", err)
	}
	return nil
}

// Encode writes c's file straight from c's buffers. Equal checkpoints give equal bytes.
func (c *Checkpoint) Encode(w io.Writer) error {
	if err := c.validate(); err != nil {
		return err
	}
	metadata, err := c.metadata()
	if err != nil {
		return err
	}
	return container.Write(w, metadata, c.tensors())
}

// EncodeONNX writes c's model and vocabulary as an ONNX file, for other programs to run. Load cannot read it.
// docs/export.md gives its inputs and outputs.
func (c *Checkpoint) EncodeONNX(w io.Writer) error {
	if err := c.validate(); err != nil {
		return err
	}
	metadata, err := c.Bare().metadata()
	if err != nil {
		return err
	}
	delete(metadata, container.KeyVersion)
	metadata["charrnn.list"] = strconv.FormatBool(c.List != nil)
	return onnx.Write(w, c.Model, c.Params, metadata)
}

// CheckRecords returns an error if c's vocabulary, labels and training record would not fit a file's header.
// It needs no weights, so a run can ask before it trains.
func (c *Checkpoint) CheckRecords() error {
	const room = container.MaxHeaderSize - 1<<20 // The rest is ample for the table of tensors.
	metadata, err := c.metadata()
	if err != nil {
		return err
	}
	text, err := json.Marshal(metadata)
	if err == nil && len(text) > room {
		return fmt.Errorf("a checkpoint has room for %s of labels, symbols and file names, and these take %s",
			humanize.IBytes(room), humanize.IBytes(uint64(len(text))))
	}
	return err
}

// version is the oldest format that holds c. Version 2 added special symbols, and version 3 parts of a run without
// which an older release would resume it wrongly. Each only adds to the one before, so all are read alike.
func (c *Checkpoint) version() int {
	switch {
	case c.Run != nil && (c.Run.HeldOut != nil || c.Run.LossStride > 1):
		return 3
	case c.Vocab.Multiline() || len(c.Vocab.Labels()) > 0:
		return 2
	}
	return 1
}

func (c *Checkpoint) metadata() (map[string]string, error) {
	records := map[string]any{
		container.KeyModel: c.Model,
		container.KeyVocab: storedVocab{c.Vocab.Bytes(), c.Vocab.Symbols(), c.Vocab.Labels()},
	}
	if c.List != nil {
		records[container.KeyItems] = c.List
	}
	if c.Run != nil {
		run := storedRun{Run: *c.Run}
		run.Started = run.Started.UTC()
		if loss, ok := c.ValLoss(); ok {
			run.ValLoss = &loss
		}
		if h := c.Run.HeldOut; h != nil {
			run.HeldOut = &storedHeldOut{HeldOut: *h, SeenComplete: h.Seen.Complete, Partial: h.Scored != nil}
		}
		records[container.KeyRun] = run
	}
	metadata := map[string]string{container.KeyVersion: strconv.Itoa(c.version()), container.KeyEncoding: c.Encoding}
	for key, record := range records {
		text, err := json.Marshal(record)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		if string(text) != "{}" { // A plain list of lines has nothing to record.
			metadata[key] = string(text)
		}
	}
	return metadata, nil
}

func (c *Checkpoint) tensors() container.Tensors {
	tensors := container.Tensors{}
	for _, t := range c.Model.Layout().Tensors() {
		container.Add(tensors, t.Name, t.In(c.Params), t.Shape...)
	}
	if c.List != nil {
		container.Add(tensors, tensorListHashes, c.List.hashes)
	}
	run := c.Run
	if run == nil {
		return tensors
	}
	var steps, bounds []int64
	var losses []float64
	for _, v := range run.Validations {
		steps, losses = append(steps, int64(v.Step)), append(losses, v.Loss)
	}
	container.Add(tensors, tensorValSteps, steps)
	container.Add(tensors, tensorValLosses, losses)
	container.Add(tensors, tensorValSeconds, run.ValSeconds)
	container.Add(tensors, tensorTrainLosses, run.TrainLosses)
	container.Add(tensors, tensorMoments, run.Moments)
	container.Add(tensors, tensorCarry, run.Carry)
	if run.HeldOut != nil {
		for _, span := range run.HeldOut.Scored {
			bounds = append(bounds, int64(span.From), int64(span.To))
		}
		container.Add(tensors, tensorScored, bounds)
		container.Add(tensors, tensorSeen, run.HeldOut.Seen.Marks)
	}
	return tensors
}
