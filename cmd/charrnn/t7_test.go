package main

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/checkpoints"
)

// original is what char-rnn or torch-rnn itself computes from a checkpoint.
type original struct {
	path string

	Model        string
	Hidden       int `json:"rnn_size"`
	Layers       int `json:"num_layers"`
	Dropout      float64
	ValLoss      float64  `json:"val_loss"`
	ValBits      float64  `json:"val_bpc"`
	Vocab        []string `json:"vocab_hex"`
	Text         string
	NLL          float64
	LastLogProbs []float64 `json:"last_logprobs"`
	Primetext    string
	Greedy       string  `json:"greedy_hex"`
	GreedyMargin float64 `json:"greedy_min_margin"`
	Training     []struct {
		GradClip    float64   `json:"grad_clip"`
		TrainLosses []float64 `json:"train_loss"`
		ValLoss     float64   `json:"val_loss"`
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folderIn(t *testing.T, variable string) string {
	t.Helper()
	dir := os.Getenv(variable)
	if dir == "" {
		t.Skipf("needs files that are no part of the project, in the folder that %s names", variable)
	}
	return dir
}

// forEachOriginal tests every NAME.t7 in $CHARRNN_T7 against NAME.json.
func forEachOriginal(t *testing.T, test func(*testing.T, original)) {
	paths, err := filepath.Glob(filepath.Join(folderIn(t, "CHARRNN_T7"), "*.t7"))
	if len(paths) == 0 {
		t.Fatalf("CHARRNN_T7 holds no .t7 file (%v)", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(strings.TrimSuffix(path, ".t7") + ".json")
			check(t, err)
			want := original{path: path}
			check(t, json.Unmarshal(text, &want))
			test(t, want)
		})
	}
}

// succeed runs a command in this process, and returns its stdout.
func succeed(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if code := run(commands, newConsole(strings.NewReader(stdin), &stdout, &stderr), args); code != 0 {
		t.Fatalf("%q ended with %d: %s", args, code, &stderr)
	}
	return stdout.String()
}

// refusal runs a command that must fail with exit code 1, and returns its stderr.
func refusal(t *testing.T, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	code := run(commands, newConsole(strings.NewReader("abc"), &stdout, &stderr), args)
	if code != exitFailure || stdout.Len() > 0 {
		t.Errorf("%q ended with %d after %q", args, code, &stdout)
	}
	return stderr.String()
}

func wantNear(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %.7f, want %.7f", what, got, want)
	}
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func TestTorchFilesPredictAsTheOriginalsDo(t *testing.T) {
	forEachOriginal(t, func(t *testing.T, want original) {
		exported := filepath.Join(t.TempDir(), "model.safetensors")
		succeed(t, "", "export", want.path, "-bare", "0", "-o", exported)
		for _, path := range []string{want.path, exported} {
			var score struct{ Loss float64 }
			check(t, json.Unmarshal([]byte(succeed(t, want.Text, "eval", path, "-json")), &score))
			wantNear(t, "the loss", score.Loss, want.NLL, 1e-4)

			greedy, err := hex.DecodeString(want.Greedy)
			check(t, err)
			got := succeed(t, "", "sample", path, "-sample", "0", "-primetext", want.Primetext, "-length", "200")
			if text := want.Primetext + string(greedy) + "\n"; got != text && want.GreedyMargin >= 1e-3 {
				t.Errorf("the greedy text is %q, want %q", got, text)
			}

			var found struct {
				original
				Options struct{ Dropout float64 }
				Vocab   []string
			}
			check(t, json.Unmarshal([]byte(succeed(t, "", "inspect", path, "-json")), &found))
			if found.Model != want.Model || found.Hidden != want.Hidden || found.Layers != want.Layers ||
				found.Options.Dropout != want.Dropout {
				t.Errorf("inspect found %+v", found)
			}
			wantNear(t, "the validation loss", found.ValLoss, want.ValLoss+want.ValBits*math.Ln2, 1e-9)
		}
		wantLastPrediction(t, want)
	})
}

// wantLastPrediction compares the vocabulary, and the whole distribution after the text.
func wantLastPrediction(t *testing.T, want original) {
	t.Helper()
	c, err := checkpoints.Load(want.path)
	check(t, err)
	var vocab []string
	for id := range int32(c.Vocab.Size()) {
		vocab = append(vocab, hex.EncodeToString(c.Vocab.Append(nil, id)))
	}
	if !slices.Equal(vocab, want.Vocab) {
		t.Fatalf("the vocabulary is %v, want %v", vocab, want.Vocab)
	}
	stream, err := session.OpenStream(backends.Target{}, c.Model, c.Params, 1, 1)
	check(t, err)
	var logProbs []float32
	for rest := hex.EncodeToString([]byte(want.Text)); rest != ""; {
		id := slices.IndexFunc(vocab, func(symbol string) bool { return strings.HasPrefix(rest, symbol) })
		logProbs, err = stream.Feed([]int32{int32(id)}, nil)
		check(t, err)
		rest = rest[len(vocab[id]):]
	}
	for id, logProb := range want.LastLogProbs {
		wantNear(t, "the log-probability of "+vocab[id], float64(logProbs[id]), logProb, 1e-4)
	}
	check(t, stream.Close())
}

func TestTorchFilesTrainAsTheOriginalsDo(t *testing.T) {
	if testing.Short() {
		t.Skip("training takes seconds")
	}
	corpus := filepath.Join(folderIn(t, "CHARRNN_DATA"), "tinyshakespeare", "input.txt")
	for backend, tolerance := range map[string]float64{"cpu": 1e-4, "opencl": 1e-3} {
		t.Run(backend, func(t *testing.T) {
			if _, err := (backends.Target{Backend: backend}).Devices(); err != nil && os.Getenv("CI") != "true" {
				t.Skipf("needs an OpenCL device, such as PoCL's: %v", err)
			}
			runs, worst := 0, 0.0
			forEachOriginal(t, func(t *testing.T, want original) {
				for _, training := range want.Training {
					dir := t.TempDir()
					succeed(t, "", "train", "-data", corpus, "-init_from", want.path, "-backend", backend,
						"-grad_clip", fmt.Sprint(training.GradClip), "-max_iters", "30", "-checkpoint_dir", dir)
					c, err := loadLatest(dir)
					check(t, err)
					for i, loss := range training.TrainLosses {
						got := float64(c.Run.TrainLosses[i])
						wantNear(t, fmt.Sprint("the loss of step ", i+1), got, loss, tolerance)
						worst = max(worst, math.Abs(got-loss))
					}
					got, _ := c.ValLoss()
					wantNear(t, "the validation loss", got, training.ValLoss, tolerance)
					runs++
				}
			})
			t.Logf("%d runs, with training losses within %.1e", runs, worst)
			if runs == 0 {
				t.Error("no file has training losses")
			}
		})
	}
}

// inWorkFolder moves to a new folder that has the small .t7 files of package checkpoints, char-rnn's in cv.
func inWorkFolder(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	check(t, os.CopyFS(filepath.Join(dir, "cv"), os.DirFS("../../checkpoints/testdata/torch")))
	t.Chdir(dir)
	check(t, os.Rename("cv/torchrnn_lstm.t7", "torchrnn_lstm.t7")) // its vocabulary is another
	for _, name := range []string{"tinyshakespeare", "some_folder"} {
		check(t, os.MkdirAll(filepath.Join("data", name), 0o750))
		check(t, os.WriteFile(filepath.Join("data", name, "input.txt"),
			append(words(300), "the meaning of life is "...), 0o600))
	}
}

func TestCommandsTakeTorchFiles(t *testing.T) {
	inWorkFolder(t)
	wantParts(t, succeed(t, "", "inspect", "cv"), "cuda_lstm.t7\n", "trained by: char-rnn\nstep: 3, epoch 0.50\n",
		"read as bytes")
	wantParts(t, succeed(t, "", "inspect", "torchrnn_lstm.t7"), "trained by: torch-rnn\nstep: 3\n", "read as utf-8")
	wantParts(t, refusal(t, "train", "-resume", "cv/cuda_lstm.t7"), "-init_from")
	wantParts(t, refusal(t, "train", "-resume", "cv"), "-init_from")
	wantParts(t, refusal(t, "sample", "cuda_lstm.t7"), "cuda_lstm.t7: file does not exist")

	// These bytes would not survive being read as text: a byte-order mark, CRLF, and no UTF-8.
	const raw = "\xef\xbb\xbfa\r\n\xef"
	if got := succeed(t, "", "sample", "cv", "-primetext", raw, "-length", "0"); got != raw+"\n" {
		t.Errorf("the prime came back as %q", got)
	}
	wantParts(t, succeed(t, raw, "eval", "cv", "-json"), `"symbols":6}`)

	succeed(t, "", "train", "-init_from", "cv", "-data", "data/some_folder", "-max_iters", "1", "-gpuid", "-1")
	wantParts(t, succeed(t, "", "inspect", "cv", "-json"), `.safetensors"`, `"bytes":true`, `"dropout":0.25`,
		`"rnn_size":3`)
}

func TestALossThatDescendsFromATorchFileIsInDoubt(t *testing.T) {
	inWorkFolder(t)
	wantParts(t, refusal(t, "train", "-init_from", "torchrnn_lstm.t7"), "give a text with -data")
	step := []string{"train", "-max_iters", "1", "-backend", "cpu"}
	for _, source := range []string{"cv/cuda_lstm.t7", "torchrnn_lstm.t7"} {
		child, grandchild := t.TempDir(), t.TempDir()
		out := succeed(t, "", append(step, "data/some_folder", "-init_from", source, "-checkpoint_dir", child)...)
		wantParts(t, out, "on text that the model may have seen")
		succeed(t, "", append(step, "-init_from", child, "-checkpoint_dir", grandchild)...)
		wantParts(t, succeed(t, "", "inspect", grandchild, "-json"), `"held_out":false`, "some_folder")
	}
}

func TestBadCheckpointsAreNamedForWhatTheyAre(t *testing.T) {
	inWorkFolder(t)
	succeed(t, "", "export", "cv", "-o", "good.safetensors")
	ours, err := os.ReadFile("good.safetensors")
	check(t, err)
	torch, err := os.ReadFile("cv/cuda_lstm.t7")
	check(t, err)
	with := func(file []byte, offset int, patch ...byte) []byte {
		file = bytes.Clone(file)
		copy(file[offset:], patch)
		return file
	}
	const storage = "torch.CudaStorage" // followed by its length, and then the weights
	weights := bytes.Index(torch, []byte(storage)) + len(storage) + 8
	for _, c := range []struct {
		file []byte
		want string
	}{
		{nil, "is truncated"},
		{ours[:len(ours)/2], "is truncated"},
		{torch[:len(torch)/2], "is truncated"},
		{with(ours, len(ours)-1, ours[len(ours)-1]^1), "is damaged"},
		{with(torch, 12, torch[12]^16), "is damaged"},
		{with(torch, weights, 0, 0, 0xc0, 0x7f), "is unusable: its weights hold NaN"},
		{words(100), "is not a charrnn checkpoint"},
		{append(torch[:8:8], 0, 0, 0, 0), "is not a checkpoint: it is a Torch file"},
		{bytes.Replace(ours, []byte(`version":"1"`), []byte(`version":"9"`), 1), "was written by a newer charrnn"},
	} {
		check(t, os.WriteFile("bad", c.file, 0o600))
		for _, line := range []string{"sample", "eval", "inspect", "export -o out.safetensors", "train -init_from",
			"train -resume"} {
			got := refusal(t, append(strings.Fields(line), "bad")...)
			if !strings.HasPrefix(got, "charrnn: bad "+c.want) || strings.Count(got, "\n") != 1 {
				t.Errorf("%s says %q, want one line with %q", line, got, c.want)
			}
		}
	}
}

// The lines are those of char-rnn's README. The corpora are tiny, so that training ends soon.
func TestCharRNNsCommandLines(t *testing.T) {
	inWorkFolder(t)
	check(t, os.Rename("cv/cuda_lstm.t7", "cv/some_checkpoint.t7"))
	th := func(line string, more ...string) string {
		t.Helper()
		line = strings.NewReplacer("th train.lua", "train", "th sample.lua", "sample").Replace(line)
		return succeed(t, "", append(strings.Fields(line), more...)...)
	}
	wantParts(t, th("th train.lua -help"), "-rnn_size", "-h all")
	wantParts(t, th("th sample.lua -help"), "-primetext")
	for flags, length := range map[string]int{"-gpuid -1": 2000, "-length 10000": 10000, "-temperature 0.5": 2000} {
		if got := th("th sample.lua cv/some_checkpoint.t7 " + flags); len(got) != length+1 {
			t.Errorf("%s gives %d bytes", flags, len(got))
		}
	}
	wantParts(t, th("th train.lua -gpuid -1"), filepath.Join("cv", "lm_lstm_epoch"))
	const prime = "the meaning of life is "
	wantParts(t, th("th sample.lua cv -primetext", prime), prime)
	th("th train.lua -init_from cv/some_checkpoint.t7 -gpuid -1")

	// Fifty epochs of so large a model would take too long, whatever the text.
	th("th train.lua -data_dir data/some_folder -rnn_size 512 -num_layers 2 -dropout 0.5", "-max_iters", "1")
	wantParts(t, succeed(t, "", "inspect", "cv", "-json"), `"rnn_size":512`, `"dropout":0.5`, "some_folder")
}
