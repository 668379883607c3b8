package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// language is seeded sentences of invented words, some of which are far commoner than others.
func language(size int) string {
	random := rand.New(rand.NewPCG(3, 4))
	lexicon := make([]string, 400)
	for i := range lexicon {
		for range 1 + random.IntN(3) {
			lexicon[i] += string("bdfgklmnprstvz"[random.IntN(14)]) + string("aeiou"[random.IntN(5)])
		}
	}
	var text strings.Builder
	for ranks := rand.NewZipf(random, 1.1, 2, 399); text.Len() < size; {
		text.WriteString(lexicon[ranks.Uint64()] + string("     \n"[random.IntN(6)]))
	}
	return text.String()
}

type reported struct {
	Source    string
	NgramLoss float64 `json:"ngram_loss"`
	Verdict   struct{ Kind, Text, Command string }
	Runs      []struct {
		ValLoss     float64 `json:"val_loss"`
		Group, Rank int
		Differs     map[string]any
	}
}

func (f textFolder) report(operands string) reported {
	f.Helper()
	return decodeRows[reported](f.T, f.run(0, "", "report -json "+operands))[0]
}

func TestEachVerdictOnARealRun(t *testing.T) {
	const quick = "-num_layers 1 -optim adamw -learning_rate 0.01 -batch_size 12 -seq_length 25 "
	for _, c := range []struct {
		kind   string
		size   int
		flags  string
		length string // In the advice, this stands in for a budget's time.
	}{
		{"barely begun", 200_000, "-max_iters 40 -eval_val_every 10", "-max_iters 100"},
		{"still falling", 200_000, quick + "-rnn_size 64 -max_epochs 1 -eval_val_every 150", "-max_iters 1500"},
		{"levelled off", 30_000, quick + "-rnn_size 4 -max_epochs 30 -schedule linear -eval_val_every 200",
			"-max_iters 400 -rnn_size 32"},
		{"overfitting", 6000, quick + "-rnn_size 48 -max_epochs 40 -val_frac 0.2 -eval_val_every 40", ""},
		{"unstable", 200_000, "-model rnn -learning_rate 0.05 -max_iters 60 -eval_val_every 10", ""},
		{"copying", 3000, quick + "-items word -unique -rnn_size 48 -max_epochs 100 -schedule linear", ""},
	} {
		t.Run(c.kind, func(t *testing.T) {
			t.Parallel()
			f := newTextFolder(t, language(c.size))
			f.run(0, "", "train text.txt -backend cpu -threads 1 "+c.flags)
			got := f.report("cv")
			if got.Verdict.Kind != c.kind || !strings.Contains(got.Verdict.Text, "% of what it writes is copied") {
				t.Fatalf("got %+v", got)
			}
			advice := strings.NewReplacer("charrnn ", "", "-budget 2m", "-budget 1h").Replace(got.Verdict.Command)
			f.run(0, "", advice+" -backend cpu -threads 1 "+c.length)
			if !strings.HasPrefix(advice, "train") {
				return
			}
			folder := map[bool]string{true: "cv-2", false: "cv"}[strings.Contains(advice, "cv-2")]
			if after := f.report(folder); after.Runs[0].ValLoss >= got.Runs[0].ValLoss {
				t.Errorf("%s took the loss from %v to %v", advice, got.Runs[0].ValLoss, after.Runs[0].ValLoss)
			}
		})
	}
}

func TestVerdictsThatCouldMislead(t *testing.T) {
	const train = "train text.txt -backend cpu -num_layers 1 -rnn_size 32 " +
		"-optim adamw -learning_rate 0.02 -batch_size 12 "
	t.Run("a template and common items are not copied", func(t *testing.T) {
		for flags, text := range map[string]string{
			"-max_iters 300":             records("the nightly job has ended without any error, as number %d", 2000),
			"-max_iters 300 -items word": language(200_000),
		} {
			f := newTextFolder(t, text)
			f.run(0, "", train+flags)
			got := f.report("cv").Verdict
			if got.Kind == "copying" || !strings.Contains(got.Text, "Of the corpus itself") {
				t.Errorf("%s gave %+v", flags, got)
			}
		}
	})
	t.Run("a run without validation can diverge", func(t *testing.T) {
		f := newTextFolder(t, language(100_000))
		f.run(0, "", "train text.txt -backend cpu -model rnn -learning_rate 0.1 -max_iters 40 -val_frac 0")
		f.write("cv-2/another run", "")
		if got := f.report("cv").Verdict; got.Kind != "unstable" || !strings.HasSuffix(got.Command, " cv-3") {
			t.Errorf("got %+v", got)
		}
	})
	t.Run("labels and commands name no file", func(t *testing.T) {
		f := newTextFolder(t, "")
		f.write(secret+"/"+secret+"-a.txt", records("a%d", 40))
		f.write(secret+"/"+secret+"-b.txt", records("b%d", 40))
		f.run(0, "", strings.Replace(train, "text.txt", secret, 1)+"-label file -max_epochs 9 -learning_rate 9 "+
			"-checkpoint_dir "+secret)
		got := f.report(secret)
		page, err := os.ReadFile(filepath.Join(f.dir, "report.html"))
		f.check(err)
		if strings.Contains(string(page), secret) || !strings.Contains(got.Verdict.Command, secret) {
			t.Errorf("the page gives away the corpus, or %q does not name it", got.Verdict.Command)
		}
	})
}

func TestTheNgramHasItsKnownLosses(t *testing.T) {
	data := folderIn(t, "CHARRNN_DATA")
	f := newTextFolder(t, "")
	for flags, want := range map[string]float64{
		filepath.Join(data, "tinyshakespeare") + " -holdout tail -val_frac 0.1": 1.536,
		fmt.Sprintf("%s/ptb/train.txt -val_data %[1]s/ptb/test.txt", data):      1.487 * math.Ln2,
	} {
		f.check(os.RemoveAll(filepath.Join(f.dir, "cv")))
		f.run(0, "", "train -backend cpu -rnn_size 8 -num_layers 1 -max_iters 1 "+flags)
		got := f.report("cv")
		if !(math.Abs(got.NgramLoss-want) < 0.03) || !strings.Contains(got.Verdict.Text, "behind an n-gram") {
			t.Errorf("%s gave %+v, want %v", flags, got, want)
		}
		t.Log(got.NgramLoss)
	}
}

func TestTorchRunsOnOneCorpusAreRankedTogether(t *testing.T) {
	var paths []string
	for _, name := range []string{"lstm_utf8", "lstm3_dropout", "rnn1", "lstm2", "gru2"} {
		paths = append(paths, filepath.Join(folderIn(t, "CHARRNN_T7"), name+".t7"))
	}
	got := newTextFolder(t, "").report(strings.Join(paths, " "))
	var standings []string
	for _, run := range got.Runs {
		standing := fmt.Sprint(run.Group, run.Rank, " ", run.Differs["data"], " ", run.Differs["dropout"])
		standings = append(standings, standing)
	}
	const want = "2 1 data/utf8a 0|1 4 data/tinyshakespeare 0.15|1 3 data/tinyshakespeare 0|" +
		"1 2 data/tinyshakespeare 0|1 1 data/tinyshakespeare 0"
	if strings.Join(standings, "|") != want || got.Source != paths[4] {
		t.Errorf("got %q, led by %s", standings, got.Source)
	}
}
