package t7

import (
	"bytes"
	"flag"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/model"
)

var update = flag.Bool("update", false, "rewrite checkpoints/testdata/torch")

var (
	byteTokens = []string{"\n", "\r", "a", "\xbb", "\xbf", "\xef"}
	textTokens = []string{"é", "\n", "😀", "a"}
)

// examples are small enough to keep as files, for the tests of other packages.
var examples = map[string]func() *network{
	"cuda_lstm.t7":     func() *network { return newCharRNN("Cuda", model.LSTM, 3, 2, byteTokens, false) },
	"early_lstm.t7":    func() *network { return newCharRNN("Double", model.LSTM, 2, 1, byteTokens, true) },
	"torchrnn_lstm.t7": func() *network { return newTorchRNN(model.LSTM, 2, 2, 2, textTokens, "running_var") },
}

func TestExampleFilesAreCurrent(t *testing.T) {
	for name, example := range examples {
		path, want := filepath.Join("../../testdata/torch", name), save(example().root)
		if *update {
			if err := os.WriteFile(path, want, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%s is not what the writer makes (%v); run this test with -update", path, err)
		}
	}
}

// Sizes may be 1, and the hidden size that of the vocabulary, so that shapes tell nothing apart.
func TestConvertedModelsPredictTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := model.Config{
			Cell:   rapid.SampledFrom([]model.Cell{model.LSTM, model.GRU, model.RNN}).Draw(t, "cell"),
			Vocab:  rapid.IntRange(2, 4).Draw(t, "vocab"),
			Hidden: rapid.IntRange(1, 4).Draw(t, "hidden"),
			Layers: rapid.IntRange(1, 3).Draw(t, "layers"),
		}
		var n *network
		if want.Cell == model.GRU || rapid.Bool().Draw(t, "char-rnn") {
			device := rapid.SampledFrom([]string{"Double", "Float", "Cuda", "Cl"}).Draw(t, "device")
			n = newCharRNN(device, want.Cell, want.Hidden, want.Layers, byteTokens[:want.Vocab],
				rapid.Bool().Draw(t, "early"))
		} else {
			spread := rapid.SampledFrom([]string{"", "running_var", "running_std"}).Draw(t, "spread")
			n = newTorchRNN(want.Cell, rapid.IntRange(1, 4).Draw(t, "width"), want.Hidden, want.Layers,
				textTokens[:want.Vocab], spread)
		}
		m, err := convert(save(n.root))
		if err != nil || m.Config != want || m.Dropout != 0.25 {
			t.Fatalf("got %+v (%v), want %+v", m, err, want)
		}
		stream, err := session.OpenStream(backends.Target{Threads: 1}, m.Config, m.Params, 1, 1)
		if err != nil {
			t.Fatal(err)
		}
		for _, symbol := range []int{1, 0, want.Vocab - 1, 1} {
			logProbs, err := stream.Feed([]int32{int32(symbol)}, nil)
			if err != nil {
				t.Fatal(err)
			}
			logits := n.step(symbol)
			for id := range logits {
				if got, want := float64(logProbs[id]-logProbs[0]), logits[id]-logits[0]; !(math.Abs(got-want) < 1e-3) {
					t.Fatalf("the log-odds of symbol %d are %v, want %v", id, got, want)
				}
			}
		}
		if err := stream.Close(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestVocabularies(t *testing.T) {
	charRNN := func(tokens ...string) *network { return newCharRNN("Cl", model.RNN, 1, 1, tokens, false) }
	torchRNN := func(tokens ...string) *network { return newTorchRNN(model.RNN, 1, 1, 1, tokens, "") }
	for _, c := range []struct {
		network *network
		symbols []rune
		bytes   bool
	}{
		{charRNN("b", "\x00", "\xff"), []rune{'b', 0, 255}, true},
		{charRNN("a", "猫"), []rune("a猫"), false},
		{torchRNN("b", "[", "a"), []rune("b[a"), false},
		{torchRNN("b", "[195]", "["), []rune{'b', 195, '['}, true},
	} {
		m, err := convert(save(c.network.root))
		if err != nil || !slices.Equal(m.Vocab.Symbols(), c.symbols) || m.Vocab.Bytes() != c.bytes {
			t.Errorf("got %+v (%v), want %q", m, err, c.symbols)
		}
	}
	for _, n := range []*network{charRNN("a", "the"), charRNN("é", "\xff"), torchRNN("a", ""), torchRNN("[256]")} {
		wantRefusal(t, save(n.root), "which is not one character")
	}
}

func TestHistory(t *testing.T) {
	const corpus = "data/some_folder"
	options, losses := map[string]any{"batch_size": 2.0, "seq_length": 5.0}, []float32{3, 2, 1}
	batchAlone := map[string]any{"batch_size": 2.0}
	ln2, inBits := math.Ln2, []float32{3 * math.Ln2, 2 * math.Ln2, math.Ln2}
	root := func(name string) *luaTable { return examples[name+"_lstm.t7"]().root }
	diverged := root("cuda").put("i", 4).put("val_loss", math.NaN()).put("train_losses", list(3, math.Inf(1), 1))
	for root, want := range map[*luaTable]History{
		root("cuda"):     {"char-rnn", 3, 0.5, corpus, options, losses, map[int]float64{1: 2.5, 3: 1.5}},
		diverged:         {"char-rnn", 4, 0.5, corpus, options, losses[:1], map[int]float64{1: 2.5, 3: 1.5}},
		root("early"):    {"char-rnn", 3, 0.5, corpus, options, inBits, map[int]float64{3: 3 * ln2}},
		root("torchrnn"): {"torch-rnn", 3, 0, "", batchAlone, losses, map[int]float64{1: 1, 3: 1.75}},
	} {
		f, err := Open(section(save(root)))
		if err != nil {
			t.Fatal(err)
		}
		if got := f.History(); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
}
