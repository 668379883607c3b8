package checkpoints

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/charrnn/charrnn/checkpoints/internal/t7"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

// Load reads and checks a checkpoint file, which need not be trusted: one of ours, or a .t7 file
// of char-rnn or torch-rnn. Its content decides which, not its name. Best and Latest find the
// file that a folder stands for.
func Load(path string) (*Checkpoint, error) {
	return readFile(path, decode)
}

// Decode is Load for a file's bytes, such as those of go:embed. It does not keep them.
func Decode(file []byte) (*Checkpoint, error) {
	c, err := decode(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))))
	if err != nil {
		return nil, fmt.Errorf("the checkpoint %w", err)
	}
	return c, nil
}

// LoadFS is Load for a file of a file system, such as an embed.FS.
func LoadFS(files fs.FS, name string) (*Checkpoint, error) {
	file, err := fs.ReadFile(files, name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the checkpoint: %w", err)
	}
	c, err := Decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return c, nil
}

// readFile applies parse to a file, and puts the file's name before any error.
func readFile[T any](path string, parse func(*io.SectionReader) (T, error)) (none T, _ error) {
	info, err := stat(path)
	if err != nil {
		return none, err
	}
	if !info.Mode().IsRegular() {
		return none, fmt.Errorf("%s is a folder, a pipe or a device, not a checkpoint file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return none, fmt.Errorf("cannot read the checkpoint: %w", err)
	}
	defer file.Close() //nolint:errcheck // It is only read.
	parsed, err := parse(io.NewSectionReader(file, 0, info.Size()))
	if err != nil {
		return none, fmt.Errorf("%s %w", path, err)
	}
	return parsed, nil
}

func decode(file *io.SectionReader) (*Checkpoint, error) {
	if t7.Is(file) {
		return decodeTorch(file)
	}
	h, err := readHeader(file)
	if err != nil {
		return nil, err
	}
	// The records come before the checksum, so that a model over the limits is refused at once.
	c, err := fromRecords(h)
	if err != nil {
		return nil, err
	}
	tensors := tensorReader{h.tensors, io.NewSectionReader(file, h.size, file.Size()-h.size)}
	sum := sha256.New()
	if _, err := io.Copy(sum, tensors.data); err != nil {
		return nil, unreadable(err)
	}
	if hex.EncodeToString(sum.Sum(nil)) != h.metadata[keyDataSum] {
		return nil, damaged(errors.New("its tensors do not match their checksum"))
	}
	if c.Params, err = readParams(tensors, c.Model); err != nil {
		return nil, err
	}
	var list List
	if err := readVector(tensors, tensorListHashes, &list.hashes); err != nil {
		return nil, err
	}
	if _, ok := h.metadata[keyItems]; ok {
		if err := h.record(keyItems, &list); err != nil {
			return nil, err
		}
	}
	if len(list.hashes) > 0 {
		c.List = &list
	}
	if h.run != nil {
		if c.Run, err = readRun(tensors, h.run); err != nil {
			return nil, err
		}
	}
	return checked(c)
}

// checked is the last step of loading, in either format.
func checked(c *Checkpoint) (*Checkpoint, error) {
	switch err := c.validate(); {
	case errors.Is(err, errNotFinite):
		return nil, fmt.Errorf("is unusable: %w; use an earlier checkpoint", err)
	case err != nil:
		return nil, damaged(err)
	}
	return c, nil
}

// fromRecords returns the part of a checkpoint that the header's metadata describes.
func fromRecords(h header) (c *Checkpoint, err error) {
	c = &Checkpoint{Encoding: h.metadata[keyEncoding]}
	var vocab vocabRecord
	if err := cmp.Or(h.record(keyModel, &c.Model), h.record(keyVocab, &vocab)); err != nil {
		return nil, err
	}
	if err := c.Model.Validate(); err != nil {
		return nil, damaged(err)
	}
	if err := c.Model.CheckSize(); err != nil {
		return nil, fmt.Errorf("%w: %w", errLimit, err)
	}
	if c.Vocab, err = data.NewListVocab(vocab.Symbols, vocab.Bytes, vocab.Labels); err != nil {
		return nil, damaged(err)
	}
	return c, nil
}

func readParams(file tensorReader, config model.Config) ([]float32, error) {
	// The model's size is only a claim until each of its tensors is found in the file.
	layout := config.Layout()
	for _, t := range layout.Tensors() {
		if err := checkTensor[float32](file, t.Name, t.Shape...); err != nil {
			return nil, err
		}
	}
	params := make([]float32, layout.Size)
	for _, t := range layout.Tensors() {
		if err := readTensor(file, t.Name, t.In(params)); err != nil {
			return nil, err
		}
	}
	return params, nil
}

func readRun(file tensorReader, r *runRecord) (*Run, error) {
	run := &Run{
		ID: r.ID, Started: r.Started, Step: r.Step, Epoch: r.Epoch, Seconds: r.Seconds, Options: r.Options, ImportedFrom: r.ImportedFrom,
		Corpus: r.Corpus, CorpusSHA256: r.CorpusSHA256, CorpusFiles: r.CorpusFiles, ValSHA256: r.ValSHA256,
		FileSHA256: r.FileSHA256, Chosen: r.Chosen, LossStride: r.LossStride,
		Backend: r.Backend, GPUID: r.GPUID, Device: r.Device,
	}
	var steps []int64
	var losses []float64
	if err := cmp.Or(
		readVector(file, tensorValSteps, &steps),
		readVector(file, tensorValLosses, &losses),
		readVector(file, tensorValSeconds, &run.ValSeconds),
		readVector(file, tensorTrainLosses, &run.TrainLosses),
		readVector(file, tensorMoments, &run.Moments),
		readVector(file, tensorHiddenState, &run.Carry),
	); err != nil {
		return nil, err
	}
	if len(steps) != len(losses) {
		return nil, damaged(fmt.Errorf("it has %d validation losses for %d steps", len(losses), len(steps)))
	}
	for i, step := range steps {
		run.Validations = append(run.Validations, Validation{Step: int(step), Loss: losses[i]})
	}
	var err error
	run.HeldOut, err = readHeldOut(file, r.HeldOut)
	return run, err
}
