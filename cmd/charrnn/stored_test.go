package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/charrnn/charrnn/checkpoints"
)

func TestAReportDoubtsAStoredRunThatScoredTrainedText(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("../../train/testdata/stored")))
	t.Chdir(dir)
	for corpus, want := range map[string]string{"text": `"held_out":true`, "copies": `"held_out":false`} {
		c, err := checkpoints.Load(corpus + ".safetensors")
		check(t, err)
		c.Run.Corpus, err = filepath.Abs(corpus + ".txt")
		check(t, err)
		check(t, checkpoints.Save("moved.safetensors", c))
		wantParts(t, succeed(t, "", "report", "moved.safetensors", "-json"), want)
	}
}
