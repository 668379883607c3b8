package checkpoints

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/charrnn/charrnn/checkpoints/internal/container"
	"github.com/charrnn/charrnn/checkpoints/internal/t7"
	"github.com/charrnn/charrnn/data"
)

// Load reads and checks a checkpoint file, which need not be trusted: one of ours, or a .t7 file
// of char-rnn or torch-rnn. Its content decides which, not its name. Best and Latest find the
// file that a folder stands for.
func Load(path string) (*Checkpoint, error) { return container.ReadFile(path, decode) }

// Decode is Load for a file's bytes, such as those of go:embed. It does not keep them.
func Decode(file []byte) (*Checkpoint, error) { return decodeBytes("the checkpoint", file) }

// LoadFS is Load for a file of a file system, such as an embed.FS.
func LoadFS(files fs.FS, name string) (*Checkpoint, error) {
	file, err := fs.ReadFile(files, name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the checkpoint: %w", err)
	}
	return decodeBytes(name, file)
}

func decodeBytes(name string, file []byte) (*Checkpoint, error) {
	c, err := decode(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))))
	if err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	return c, nil
}

func decode(file *io.SectionReader) (*Checkpoint, error) {
	c := &Checkpoint{}
	read := c.readSafetensors
	if t7.Is(file) {
		read = c.readTorch
	}
	if err := read(file); err != nil {
		return nil, err
	}
	err := c.validate()
	if errors.Is(err, errNotFinite) {
		return nil, fmt.Errorf("is unusable: %w; use an earlier checkpoint", err)
	}
	if err != nil {
		return nil, container.Damaged("%v", err)
	}
	return c, nil
}

// readSafetensors reads every version of our format.
func (c *Checkpoint) readSafetensors(file *io.SectionReader) error {
	r, err := container.Open(file)
	if err != nil {
		return err
	}
	var vocab storedVocab
	var list List
	var run *storedRun
	err = cmp.Or(
		r.Record(container.KeyModel, &c.Model),
		r.Record(container.KeyVocab, &vocab),
		r.Record(container.KeyItems, &list),
		r.Record(container.KeyRun, &run),
	)
	if err != nil {
		return err
	}
	c.Encoding = r.Metadata[container.KeyEncoding]
	c.Vocab, err = data.NewVocab(vocab.Symbols, vocab.Bytes, vocab.Labels)
	if err := cmp.Or(c.Model.Validate(), err); err != nil {
		return container.Damaged("%v", err)
	}
	if err := c.Model.CheckSize(); err != nil {
		return container.OverLimit("%v", err)
	}
	layout := c.Model.Layout()
	if int64(layout.Size) > r.Data.Size()/4 {
		return container.Damaged("it is too small for its model of %d parameters", layout.Size)
	}
	if err := r.Verify(); err != nil {
		return err
	}

	c.Params = make([]float32, layout.Size)
	for _, t := range layout.Tensors() {
		if err := container.Read(r, t.Name, t.In(c.Params), t.Shape...); err != nil {
			return err
		}
	}
	if err := container.ReadVector(r, tensorListHashes, &list.hashes); err != nil {
		return err
	}
	if len(list.hashes) > 0 {
		c.List = &list
	}
	if run == nil {
		return nil
	}
	c.Run = &run.Run
	return run.readTensors(r)
}

// readTensors completes the Run.
func (s *storedRun) readTensors(r *container.Reader) error {
	var steps, bounds, marks []int64
	var losses []float64
	err := cmp.Or(
		container.ReadVector(r, tensorValSteps, &steps),
		container.ReadVector(r, tensorValLosses, &losses),
		container.ReadVector(r, tensorValSeconds, &s.ValSeconds),
		container.ReadVector(r, tensorTrainLosses, &s.TrainLosses),
		container.ReadVector(r, tensorMoments, &s.Moments),
		container.ReadVector(r, tensorCarry, &s.Carry),
		container.ReadVector(r, tensorScored, &bounds),
		container.ReadVector(r, tensorSeen, &marks),
	)
	switch {
	case err != nil:
		return err
	case len(steps) != len(losses):
		return container.Damaged("it has %d validation losses for %d steps", len(losses), len(steps))
	case len(bounds)%2 != 0:
		return container.Damaged("a part of its validation split has no end")
	}
	for i, step := range steps {
		s.Validations = append(s.Validations, Validation{Step: int(step), Loss: losses[i]})
	}
	if h := s.HeldOut; h != nil {
		s.Run.HeldOut = &h.HeldOut
		h.Seen = data.Seen{Marks: marks, Complete: h.SeenComplete}
		if h.Partial {
			h.Scored = []data.Span{}
		}
		for pair := range slices.Chunk(bounds, 2) {
			h.Scored = append(h.Scored, data.Span{From: int(pair[0]), To: int(pair[1])})
		}
	}
	return nil
}

// readTorch converts a checkpoint of char-rnn or torch-rnn. Neither saves its optimizer's
// state, so the Run cannot be resumed.
func (c *Checkpoint) readTorch(file *io.SectionReader) error {
	opened, err := t7.Open(file)
	if err != nil {
		return err
	}
	m, err := opened.Model()
	if err != nil {
		return err
	}
	c.Model, c.Vocab, c.Params, c.Encoding = m.Config, m.Vocab, m.Params, "utf-8"
	if m.Vocab.Bytes() {
		c.Encoding = "bytes"
	}

	h := opened.History()
	c.Run = &Run{ImportedFrom: h.Program, Step: h.Step, Epoch: h.Epoch, Corpus: h.Corpus, TrainLosses: h.TrainLosses}
	for _, step := range slices.Sorted(maps.Keys(h.ValLosses)) {
		c.Run.Validations = append(c.Run.Validations, Validation{Step: step, Loss: h.ValLosses[step]})
	}
	h.Options["dropout"] = m.Dropout
	if h.Corpus != "" {
		h.Options["data"] = h.Corpus
	}
	c.Run.Options, err = json.Marshal(h.Options)
	if err != nil {
		return container.Damaged("%v", err)
	}
	return nil
}
