package checkpoints

import (
	"os"
	"path/filepath"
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
	for name, encoding := range map[string]string{"cuda_lstm.t7": "bytes", "early_lstm.t7": "bytes", "torchrnn_lstm.t7": "utf-8"} {
		want, err := Load(filepath.Join(torchFolder, name))
		must(t, err)
		if want.Encoding != encoding || want.Run.ImportedFrom == "" {
			t.Errorf("%s gives %+v %+v", name, want, want.Run)
		}
		got, err := decodeBytes(encoded(t, want))
		must(t, err)
		wantEqual(t, got, want)
	}
}

// With no checksum, a flipped bit may go unnoticed. It must still give a sound model or an error.
func TestFlippedTorchFiles(t *testing.T) {
	for _, name := range []string{"early_lstm.t7", "torchrnn_lstm.t7"} {
		file := torchFile(t, name)
		for offset := range file {
			file[offset] ^= 1 << (offset % 8)
			if c, err := decodeBytes(file); err == nil {
				must(t, c.validate())
			}
			file[offset] ^= 1 << (offset % 8)
		}
	}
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
	wantError(t, err, "2 runs with different vocabularies", "b.t7", "c.t7")

	write("d.t7", torchFile(t, "cuda_lstm.t7")[:100])
	_, err = Best(dir)
	wantError(t, err, "d.t7 is truncated", "move that file away")

	saveRun(t, dir, "ours", 100, 9)
	wantChoice(t, Best, dir, "ours1")
	must(t, Prune(filepath.Join(dir, "ours1"+extension), 1))
	wantFiles(t, dir, "a.t7", "b.t7", "c.t7", "d.t7", "ours1", "vocab.t7")
}
