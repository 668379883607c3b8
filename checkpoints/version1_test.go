package checkpoints

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/checkpoints/folder"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

// These files must never change: they stand for all that users have saved. Between them they have
// every cell, both kinds of vocabulary, and every key and tensor of the format.
const (
	version1         = "testdata/version1.safetensors"
	version1List     = "testdata/version1_list.safetensors"
	version1Imported = "testdata/version1_imported.safetensors"
)

// listExample is the content of version1List: a GRU on bytes, with AdamW's two moments.
func listExample(t *testing.T) *Checkpoint {
	t.Helper()
	c := example(t)
	vocab, err := data.NewVocab([]rune{'\n', 'a', 0xff}, true, nil)
	must(t, err)
	c.Model.Cell, c.Vocab, c.Encoding, c.Params = model.GRU, vocab, "bytes", ramp(87, -0.5)
	c.List = NewList(HashItems("a", "aa", "a\xff"))
	c.Run.ID, c.Run.Options = "4567cdef", json.RawMessage(`{"lines":true,"optim":"adamw"}`)
	c.Run.Moments, c.Run.Carry = ramp(2*87, 1), ramp(8, -1)
	return c
}

// importedExample is the content of version1Imported: an RNN that came from a .t7 file.
func importedExample(t *testing.T) *Checkpoint {
	t.Helper()
	c := example(t)
	c.Model.Cell, c.Params = model.RNN, ramp(35, -0.5)
	c.Run = &Run{ImportedFrom: "char-rnn", Step: 3, Epoch: 2.36}
	return c
}

func TestVersion1OpensWhole(t *testing.T) {
	for path, want := range map[string]*Checkpoint{
		version1: example(t), version1List: listExample(t), version1Imported: importedExample(t),
	} {
		got, err := Load(path)
		must(t, err)
		wantEqual(t, got, want)
	}
}

func TestVersion1IsListed(t *testing.T) {
	entries, err := folder.Entries("testdata")
	must(t, err)
	at, loss := example(t).Run.Started, 1.78341
	entries = slices.DeleteFunc(entries, func(e folder.Entry) bool { return !strings.Contains(e.Path, "version1") })
	want := []folder.Entry{
		{Path: filepath.FromSlash(version1Imported), Step: 3, Epoch: 2.36},
		{Path: filepath.FromSlash(version1), RunID: "0123abcd", Started: at, Step: 3, Epoch: 2.36, ValLoss: &loss},
		{Path: filepath.FromSlash(version1List), RunID: "4567cdef", Started: at, Step: 3, Epoch: 2.36, ValLoss: &loss},
	}
	if !reflect.DeepEqual(entries, want) {
		t.Errorf("listed %+v", entries)
	}
}
