package onnx_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/atomicfile"
	"github.com/charrnn/charrnn/model"
	"github.com/charrnn/charrnn/sample"
)

const (
	tolerance = 1e-4
	alphabet  = "語Thersticln \n\"\\é😀Ω" // not sorted, like an imported vocabulary
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// python runs a program in dir, with $PYTHON or else the interpreter that .ci/run installs, and
// returns its output. The test is skipped if the interpreter lacks one of the modules.
func python(t *testing.T, modules, dir, program string, stdin io.Reader) []byte {
	t.Helper()
	if testing.Short() {
		t.Skip("Python takes seconds to start")
	}
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	interpreter := cmp.Or(os.Getenv("PYTHON"), filepath.Join(cache, "charrnn", "peer", "bin", "python"))
	const probe = "import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1].split())))"
	if exec.Command(interpreter, "-c", probe, modules).Run() != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("needs PYTHON to name an interpreter that has %s", modules)
	}
	var stderr strings.Builder
	command := exec.Command(interpreter, "-X", "utf8", "-c", program)
	command.Dir, command.Stdin, command.Stderr = dir, stdin, &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%v:\n%s", err, &stderr)
	}
	return out
}

// untrained returns a model whose weights are large enough for every gate to matter.
func untrained(t *testing.T, cell model.Cell, layers int, bytes bool) *checkpoints.Checkpoint {
	t.Helper()
	symbols, encoding := []rune(alphabet), "utf-8"
	if bytes {
		symbols, encoding = nil, "bytes"
		for b := range rune(256) {
			symbols = append(symbols, b)
		}
	}
	vocab, err := data.NewVocab(symbols, bytes, nil)
	must(t, err)
	config := model.Config{Cell: cell, Vocab: vocab.Size(), Hidden: 37, Layers: layers}
	params := config.InitScaled(1)
	for i := range params {
		params[i] *= 2
	}
	return &checkpoints.Checkpoint{Model: config, Vocab: vocab, Encoding: encoding, Params: params}
}

func TestONNXRuntimeGivesOurLogProbabilities(t *testing.T) {
	const length = 40
	cases := []struct {
		name       string
		checkpoint *checkpoints.Checkpoint
		rows       int
		cuts       []int
		ids        []int32
	}{
		{name: "lstm", checkpoint: untrained(t, model.LSTM, 2, false), rows: 3},
		{name: "gru", checkpoint: untrained(t, model.GRU, 2, false), rows: 3},
		{name: "rnn", checkpoint: untrained(t, model.RNN, 2, false), rows: 3},
		{name: "lstm in pieces", checkpoint: untrained(t, model.LSTM, 3, false), rows: 2, cuts: []int{1, 2, 17}},
		{name: "gru in pieces", checkpoint: untrained(t, model.GRU, 3, false), rows: 5, cuts: []int{1, 2, 17}},
		{name: "rnn of bytes in pieces", checkpoint: untrained(t, model.RNN, 1, true), rows: 1, cuts: []int{39}},
	}
	cases[0].checkpoint.List = checkpoints.NewList(checkpoints.HashItems("The"))
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	var requests bytes.Buffer
	for i := range cases {
		c := &cases[i]
		for range length * c.rows {
			c.ids = append(c.ids, random.Int32N(int32(c.checkpoint.Model.Vocab)))
		}
		path := filepath.Join(dir, c.name+".onnx")
		must(t, saveONNX(path, c.checkpoint))
		request := map[string]any{"path": path, "ids": slices.Collect(slices.Chunk(c.ids, c.rows)),
			"cuts": append([]int{}, c.cuts...)}
		must(t, json.NewEncoder(&requests).Encode(request))
	}
	program, err := os.ReadFile("../../../tools/peer/run_onnx.py")
	must(t, err)
	replies := json.NewDecoder(bytes.NewReader(python(t, "numpy onnx onnxruntime", dir, string(program), &requests)))

	for _, c := range cases {
		var got struct {
			LogProbs []float64 `json:"log_probs"`
			Metadata map[string]string
			Domains  []string
		}
		must(t, replies.Decode(&got))
		stream, err := session.OpenStream(backends.Target{}, c.checkpoint.Model, c.checkpoint.Params, c.rows, length)
		must(t, err)
		want, err := stream.Feed(c.ids, nil)
		must(t, cmp.Or(err, stream.Close()))
		if len(got.LogProbs) != len(want) {
			t.Fatalf("%s: got %d values, want %d", c.name, len(got.LogProbs), len(want))
		}
		worst := 0.0
		for i, logProb := range want {
			worst = max(worst, math.Abs(got.LogProbs[i]-float64(logProb)))
		}
		if t.Logf("%s: the largest difference is %.1e", c.name, worst); !(worst <= tolerance) {
			t.Fail()
		}

		var vocab struct {
			Bytes   bool
			Symbols []rune
		}
		must(t, json.Unmarshal([]byte(got.Metadata["charrnn.vocab"]), &vocab))
		if vocab.Bytes != c.checkpoint.Vocab.Bytes() || !slices.Equal(vocab.Symbols, c.checkpoint.Vocab.Symbols()) ||
			got.Metadata["charrnn.list"] != strconv.FormatBool(c.checkpoint.List != nil) {
			t.Errorf("%s: the metadata is %v", c.name, got.Metadata)
		}
		if !slices.Equal(got.Domains, []string{""}) {
			t.Errorf("%s: the operators come from %q, not from the standard set alone", c.name, got.Domains)
		}
	}
}

// runDocumented runs the program under a heading of docs/export.md once for each checkpoint, which
// save writes under the name that the program opens. It returns what each run printed.
func runDocumented(t *testing.T, heading, modules, name string, save func(string, *checkpoints.Checkpoint) error,
	all []*checkpoints.Checkpoint) []string {
	t.Helper()
	page, err := os.ReadFile("../../../docs/export.md")
	must(t, err)
	snippet := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```python\n(.*?)```").FindSubmatch(page)
	if snippet == nil {
		t.Fatalf("there is no program under %s", heading)
	}
	// Without noise a sample is the greedy one, which can be compared.
	program := "import os, numpy\nnumpy.random.gumbel = lambda size: 0\n"
	for _, c := range all {
		dir := t.TempDir()
		must(t, save(filepath.Join(dir, name), c))
		program += "os.chdir(" + strconv.Quote(dir) + ")\n" + string(snippet[1]) + "print('====')\n"
	}
	return strings.Split(string(python(t, modules, "", program, nil)), "\n====\n")
}

// labelled is a model whose items span lines and have labels.
func labelled(t *testing.T) (*checkpoints.Checkpoint, *sample.Model) {
	c := untrained(t, model.LSTM, 2, false)
	vocab, err := data.NewVocab(append(c.Vocab.Symbols(), -1, -2, -3), false, []string{"dogs", "news"})
	must(t, err)
	c.Vocab, c.Model.Vocab, c.List = vocab, vocab.Size(), checkpoints.NewList(checkpoints.HashItems("The"))
	c.Params = c.Model.Init(3)
	for i := range c.Params {
		c.Params[i] *= 10
	}
	news, err := sample.NewModel(c, backends.Target{}).WithLabel("news")
	must(t, err)
	t.Cleanup(func() { _ = news.Close() })
	return c, news
}

func TestTheDocumentedProgramsCoverItemsAndLabels(t *testing.T) {
	c, news := labelled(t)
	lines := untrained(t, model.LSTM, 1, false)
	lines.List = c.List
	all, models := []*checkpoints.Checkpoint{c, lines}, []*sample.Model{news, sample.NewModel(lines, backends.Target{})}
	defer models[1].Close()
	texts := runDocumented(t, "ONNX", "numpy onnxruntime", "model.onnx", saveONNX, all)
	losses := runDocumented(t, "PyTorch", "numpy safetensors torch", "model.safetensors", checkpoints.Save, all)
	for i, m := range models {
		var want strings.Builder
		must(t, m.Generate(t.Context(), &want, sample.Options{Prime: "The ", Length: 200}))
		if texts[i]+"\n" != want.String() {
			t.Errorf("model %d: got %q, want %q", i, texts[i], &want)
		}
		score, err := m.ScoreText(t.Context(), strings.NewReader("The rest is silence"))
		must(t, err)
		if loss, err := strconv.ParseFloat(losses[i], 64); err != nil || !(math.Abs(loss-score.Loss) <= tolerance) {
			t.Errorf("model %d: got %s, want %v", i, losses[i], score.Loss)
		}
	}
}

func TestTheDocumentedONNXProgramSamplesAsWeDo(t *testing.T) {
	ascii := untrained(t, model.RNN, 1, true)
	for b := 128; b < 256; b++ { // Python and Go would mend other bytes differently
		ascii.Model.Layout().DecoderBias.In(ascii.Params)[b] = -100
	}
	all := []*checkpoints.Checkpoint{untrained(t, model.LSTM, 2, false), untrained(t, model.GRU, 1, false), ascii}
	got := runDocumented(t, "ONNX", "numpy onnxruntime", "model.onnx", saveONNX, all)
	for i, c := range all {
		var want strings.Builder
		must(t, sample.Generate(t.Context(), &want, c, backends.Target{}, sample.Options{Prime: "The ", Length: 200}))
		if got[i] != want.String() {
			t.Errorf("%s: got %q, want %q", c.Model.Cell, got[i], &want)
		}
	}
}

func TestTheDocumentedPyTorchProgramScoresAsWeDo(t *testing.T) {
	all := []*checkpoints.Checkpoint{untrained(t, model.LSTM, 2, false), untrained(t, model.RNN, 1, true)}
	got := runDocumented(t, "PyTorch", "numpy safetensors torch", "model.safetensors", checkpoints.Save, all)
	for i, c := range all {
		want, err := sample.ScoreText(t.Context(), strings.NewReader("The rest is silence"), c, backends.Target{})
		must(t, err)
		if loss, err := strconv.ParseFloat(got[i], 64); err != nil || !(math.Abs(loss-want.Loss) <= tolerance) {
			t.Errorf("%s: got %s, want %v", c.Model.Cell, got[i], want.Loss)
		}
	}
}

func saveONNX(path string, c *checkpoints.Checkpoint) error {
	return atomicfile.Write(path, c.EncodeONNX)
}
