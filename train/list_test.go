package train

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data/batch"
	"github.com/charrnn/charrnn/model"
)

// listJob is smallJob on 60 items, many of which are longer than a sequence.
func listJob(t *testing.T) (job Job, items []string) {
	t.Helper()
	words, random := strings.Fields(someWords), rand.New(rand.NewPCG(1, 2))
	for i := range 60 {
		items = append(items, words[i/10]+strings.Repeat("é", random.IntN(9))+"-"+words[i%10])
	}
	job = smallJob(t)
	job.Options.Lines, job.Options.Data, job.Options.MaxIters = true, filepath.Join(t.TempDir(), "list.txt"), 45
	must(t, os.WriteFile(job.Options.Data, []byte(strings.Join(items, "\n")), 0o600))
	return job, items
}

// heldOut reads the items of the validation split of c's run from its batches.
func heldOut(t *testing.T, c *checkpoints.Checkpoint) []string {
	t.Helper()
	text, err := Reload(t.Context(), c)
	must(t, err)
	o, err := Recorded(c)
	must(t, err)
	o.BatchSize, o.SeqLength = 1, text.Len()
	splits, err := Split(c, o, text)
	must(t, err)
	inputs, targets := make([]int32, text.Len()), make([]int32, text.Len())
	splits.Val.Fill(0, inputs, targets, nil)
	var items []byte
	for _, id := range targets {
		if id != batch.NoTarget {
			items = text.Vocab.Append(items, id)
		}
	}
	return strings.Fields(string(items))
}

// lossAlone is the mean loss of items and their ends, each in a Session of its own without resets.
func lossAlone(t *testing.T, c *checkpoints.Checkpoint, items []string) (loss float64, symbols int) {
	t.Helper()
	for _, item := range items {
		var ids []int32
		for _, symbol := range "\n" + item + "\n" {
			id, _ := c.Vocab.ID(symbol)
			ids = append(ids, id)
		}
		n := len(ids) - 1
		s, err := session.Open(backends.Target{Backend: "cpu"}, session.Spec{Model: c.Model, Rows: 1, Steps: n})
		must(t, err)
		must(t, s.Write(session.Params, c.Params))
		s.Eval(session.Batch{Inputs: ids[:n], Targets: ids[1:]})
		losses, err := s.Losses(nil)
		must(t, err)
		must(t, s.Close())
		loss, symbols = loss+float64(losses[0])*float64(n), symbols+n
	}
	return loss / float64(symbols), symbols
}

func TestAListsLossIsThatOfItsItemsAlone(t *testing.T) {
	for _, cell := range []model.Cell{model.LSTM, model.GRU, model.RNN} {
		job, items := listJob(t)
		job.Options.Model = cell
		c := finish(t, job)
		held := heldOut(t, c)
		want, wantSymbols := lossAlone(t, c, held)
		got := valLoss(t, c)
		if !near(got, want, 1e-5) || len(held) != 15 {
			t.Errorf("%s: the validation loss is %v, and that of the %d items %v", cell, got, len(held), want)
		}
		job.Options.BatchSize, job.Options.SeqLength = 4, 3
		got, symbols, err := job.ScoreSplit(t.Context(), c, "val")
		if err != nil || !near(got, want, 1e-5) || symbols != wantSymbols {
			t.Errorf("%s: in other batches, got %v over %d symbols (%v), want %v over %d",
				cell, got, symbols, err, want, wantSymbols)
		}
		for _, item := range items {
			if !c.List.Has(item) {
				t.Errorf("%s: the checkpoint lacks %q", cell, item)
			}
		}
	}
}

func TestAListResumesExactly(t *testing.T) {
	job, _ := listJob(t)
	want := finish(t, job)
	if want.Run.Epoch < 2 {
		t.Fatalf("the run must cross epochs, and has %v", want.Run.Epoch)
	}
	for _, stop := range []int{7, 23} {
		first := job
		first.Options.MaxIters, first.Options.CheckpointDir = stop, t.TempDir()
		stopped := finishAt(t, first)
		first.Options.MaxIters = job.Options.MaxIters
		result, err := first.Resume(t.Context(), stopped)
		must(t, err)
		wantSameState(t, load(t, result.Latest), want)
	}
}

func TestALongItemIsRecordedSoThatSamplesAreNotCutShort(t *testing.T) {
	job := smallJob(t)
	job.Options.Items, job.Options.MaxIters = "paragraph", 1
	job.Text = strings.Repeat("é\n", 600) + "é"
	for i := range 30 {
		job.Text += fmt.Sprint("\n\n", i)
	}
	if list := finish(t, job).List; list.Longest != 1201 || list.Items != "paragraph" {
		t.Errorf("recorded a longest item of %d, and the items %q", list.Longest, list.Items)
	}
}

func TestLabelsThatCouldNotBeSavedAreRefusedBeforeTraining(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many seconds under the race detector")
	}
	var table strings.Builder
	table.WriteString("name,kind\n")
	for i := range 900 {
		fmt.Fprintf(&table, "item%d,%d%s\n", i, i, strings.Repeat("x", 20_000))
	}
	job := smallJob(t)
	job.Text, job.Options.Column, job.Options.Label = table.String(), "name", "kind"
	started := record(&job, Started)
	_, err := job.Run(t.Context())
	wantError(t, err, "the labels are too long", "-label")
	if len(*started) > 0 {
		t.Error("the run had started")
	}
}
