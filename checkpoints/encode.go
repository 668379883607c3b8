package checkpoints

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"strconv"

	"github.com/nlpodyssey/safetensors"

	"github.com/charrnn/charrnn/data"
)

// writeTo writes c's file straight from c's buffers. Equal checkpoints give equal bytes.
func (c *Checkpoint) writeTo(w io.Writer) error {
	if err := c.validate(); err != nil {
		return err
	}
	metadata, err := metadataOf(c)
	if err != nil {
		return err
	}
	return writeWithChecksums(w, tensorsOf(c), metadata)
}

// CheckRecords returns an error if c's vocabulary, labels and training record would not fit a file's header.
// It needs no weights, so a run can ask before it trains.
func (c *Checkpoint) CheckRecords() error {
	const room = maxHeaderSize - 1<<20 // The rest is ample for the table of tensors.
	metadata, err := metadataOf(c)
	if err != nil {
		return err
	}
	text, err := json.Marshal(metadata)
	if err == nil && len(text) > room {
		return fmt.Errorf("a checkpoint has room for %s of labels, symbols and file names, and these take %s",
			data.FormatSize(room), data.FormatSize(uint64(len(text))))
	}
	return err
}

// writeWithChecksums serializes a file twice: with blank checksums to compute them, and then to w.
// The header's checksum covers the data's, and so all of the file.
func writeWithChecksums(w io.Writer, tensors map[string]safetensors.View, metadata map[string]string) error {
	firstPass := digest{data: sha256.New()}
	if err := safetensors.SerializeToWriter(tensors, metadata, &firstPass); err != nil {
		return err
	}
	if size := len(firstPass.head) - lengthSize; size > maxHeaderSize {
		return fmt.Errorf("its header of %d bytes is over the limit of %d", size, maxHeaderSize)
	}
	metadata[keyDataSum] = hex.EncodeToString(firstPass.data.Sum(nil))
	copy(sumField(firstPass.head, keyDataSum), metadata[keyDataSum])
	metadata[keyHeaderSum] = headerSum(firstPass.head)
	return safetensors.SerializeToWriter(tensors, metadata, w)
}

// digest keeps a file that is written to it up to the end of its header, and hashes the rest.
type digest struct {
	head []byte
	data hash.Hash
}

func (d *digest) Write(p []byte) (int, error) {
	rest := p
	for len(rest) > 0 && len(d.head) < d.headSize() {
		n := min(len(rest), d.headSize()-len(d.head))
		d.head, rest = append(d.head, rest[:n]...), rest[n:]
	}
	_, err := d.data.Write(rest)
	return len(p), err
}

// headSize is the offset of the tensors' data, as far as that is known yet.
func (d *digest) headSize() int {
	if len(d.head) < lengthSize {
		return lengthSize
	}
	return lengthSize + int(binary.LittleEndian.Uint64(d.head))
}

func metadataOf(c *Checkpoint) (map[string]string, error) {
	records := map[string]any{
		keyModel: c.Model,
		keyVocab: vocabRecord{Bytes: c.Vocab.Bytes(), Symbols: c.Vocab.Symbols(), Labels: c.Vocab.Labels()},
	}
	if c.List.hasRecord() {
		records[keyItems] = c.List
	}
	if run := c.Run; run != nil {
		record := runRecord{
			ID: run.ID, Started: run.Started.UTC(), Step: run.Step, Epoch: run.Epoch, Seconds: run.Seconds, Options: run.Options, ImportedFrom: run.ImportedFrom,
			Corpus: run.Corpus, CorpusSHA256: run.CorpusSHA256, CorpusFiles: run.CorpusFiles, ValSHA256: run.ValSHA256,
			FileSHA256: run.FileSHA256, HeldOut: run.HeldOut.record(), Chosen: run.Chosen, LossStride: run.LossStride,
			Backend: run.Backend, GPUID: run.GPUID, Device: run.Device,
		}
		if loss, ok := c.ValLoss(); ok {
			record.ValLoss = &loss
		}
		records[keyRun] = record
	}
	metadata := map[string]string{
		keyVersion:   strconv.Itoa(versionFor(c)),
		keyHeaderSum: blankSum,
		keyDataSum:   blankSum,
		keyEncoding:  c.Encoding,
	}
	for key, record := range records {
		text, err := json.Marshal(record)
		if err == nil {
			err = checkNesting(text)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		metadata[key] = string(text)
	}
	return metadata, nil
}

func tensorsOf(c *Checkpoint) map[string]safetensors.View {
	tensors := make(map[string]safetensors.View)
	for _, t := range c.Model.Layout().Tensors() {
		tensors[t.Name] = tensor[float32]{t.In(c.Params), t.Shape}
	}
	if c.List != nil {
		addVector(tensors, tensorListHashes, c.List.hashes)
	}
	if run := c.Run; run != nil {
		var steps []int64
		var losses []float64
		for _, v := range run.Validations {
			steps, losses = append(steps, int64(v.Step)), append(losses, v.Loss)
		}
		addVector(tensors, tensorValSteps, steps)
		addVector(tensors, tensorValLosses, losses)
		addVector(tensors, tensorValSeconds, run.ValSeconds)
		addVector(tensors, tensorTrainLosses, run.TrainLosses)
		addVector(tensors, tensorMoments, run.Moments)
		addVector(tensors, tensorHiddenState, run.Carry)
		run.HeldOut.addTensors(tensors)
	}
	return tensors
}
