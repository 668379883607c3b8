package checkpoints

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

// The tests of internal/t7 make these files. At their last step, cuda_lstm has the lowest loss.
const torchFolder = "testdata/torch"

func torchFile(t testing.TB, name string) []byte {
	t.Helper()
	file, err := os.ReadFile(filepath.Join(torchFolder, name))
	must(t, err)
	return file
}

func TestTorchFilesSurviveSaving(t *testing.T) {
	encodings := map[string]string{"cuda_lstm.t7": "bytes", "early_lstm.t7": "bytes", "torchrnn_lstm.t7": "utf-8"}
	for name, encoding := range encodings {
		want, err := Load(filepath.Join(torchFolder, name))
		must(t, err)
		if want.Encoding != encoding || want.Run.ImportedFrom == "" {
			t.Errorf("%s gives %+v %+v", name, want, want.Run)
		}
		got, err := Decode(encoded(t, want))
		must(t, err)
		wantEqual(t, got, want)
	}
}

// With no checksum, a flipped bit may go unnoticed. It must then leave the model's sizes alone, and change no
// more than one stored tensor. Otherwise the error must say what is wrong with the file.
func TestFlippedTorchFiles(t *testing.T) {
	explained := regexp.MustCompile(`^the checkpoint (is (damaged|truncated|over a limit|unusable|not a)|comes from)`)
	// One tensor of torch-rnn's can bear on three of ours.
	for name, reach := range map[string]int{"early_lstm.t7": 1, "torchrnn_lstm.t7": 3} {
		file := torchFile(t, name)
		want, err := Decode(file)
		must(t, err)
		refused := 0
		for offset := range file {
			flipped := bytes.Clone(file)
			flipped[offset] ^= 1 << (offset % 8)
			got, err := Decode(flipped)
			if err != nil {
				refused++
				if !explained.MatchString(err.Error()) {
					t.Errorf("%s, byte %d: %v", name, offset, err)
				}
				continue
			}
			if got.Model != want.Model || changedTensors(got, want) > reach {
				t.Errorf("%s, byte %d: the model is %+v, or too many of its tensors changed", name, offset, got.Model)
			}
		}
		if refused < len(file)/4 {
			t.Errorf("%s: only %d of %d flips were noticed", name, refused, len(file))
		}
	}
}

func changedTensors(a, b *Checkpoint) (count int) {
	for _, tensor := range a.Model.Layout().Tensors() {
		if !slices.Equal(tensor.In(a.Params), tensor.In(b.Params)) {
			count++
		}
	}
	return count
}

func TestAFolderOfTorchFiles(t *testing.T) {
	dir := t.TempDir()
	write := func(name string, content []byte) { must(t, os.WriteFile(filepath.Join(dir, name), content, 0o666)) }
	write("a.t7", torchFile(t, "early_lstm.t7"))
	write("b.t7", torchFile(t, "cuda_lstm.t7"))
	write("vocab.t7", []byte{3, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0})
	if got, err := Best(dir); got != filepath.Join(dir, "b.t7") {
		t.Errorf("chose %q (%v)", got, err)
	}

	write("c.t7", torchFile(t, "torchrnn_lstm.t7"))
	_, err := Best(dir)
	wantError(t, err, "runs with different vocabularies", "b.t7", "c.t7")

	write("d.t7", torchFile(t, "cuda_lstm.t7")[:100])
	_, err = Best(dir)
	wantError(t, err, "d.t7 is truncated", "move that file away")

	saveRun(t, dir, "ours", 100, 9)
	wantChoice(t, Best, dir, "ours1")
}
