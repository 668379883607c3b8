package checkpoints

import (
	"testing"

	"github.com/charrnn/charrnn/data"
)

// This file must never change. It has all that version 2 adds.
const version2 = "testdata/version2.safetensors"

func version2Example(t *testing.T) *Checkpoint {
	t.Helper()
	c := example(t)
	vocab, err := data.NewVocab([]rune{'\n', 'é', -3, -2, -1}, false, []string{"dogs", "news"})
	must(t, err)
	c.Vocab, c.Model.Vocab = vocab, vocab.Size()
	c.Params = ramp(c.Model.Layout().Size, -0.5)
	c.List = NewList(HashItems("é\né", "é"))
	c.List.Separator, c.List.Labels, c.List.Longest = "%", map[string]int{"dogs": 1, "news": 2}, 1001
	c.Run.Moments, c.Run.CorpusFiles = ramp(len(c.Params), 1), map[string]string{"dogs.txt": "0123abcd"}
	return c
}

func TestVersion2OpensWhole(t *testing.T) {
	got, err := Load(version2)
	must(t, err)
	wantEqual(t, got, version2Example(t))
}
