package checkpoints

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nlpodyssey/safetensors"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func ramp(n int, first float32) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = first + float32(i)/128
	}
	return values
}

// example is the content of version1. Every field that our own runs use is set.
func example(t testing.TB) *Checkpoint {
	t.Helper()
	vocab, err := data.NewVocab([]rune("é\n😀"), false)
	must(t, err)
	return &Checkpoint{
		Model:    model.Config{Cell: model.LSTM, Vocab: 3, Hidden: 2, Layers: 2},
		Vocab:    vocab,
		Encoding: "utf-8",
		Params:   ramp(113, -0.5),
		Run: &Run{
			ID: "0123abcd", Started: time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), Step: 3, Epoch: 2.36,
			Options: json.RawMessage(`{"batch_size":2,"learning_rate":0.002}`),
			Corpus:  "/texts/input.txt", CorpusSHA256: strings.Repeat("5a", 32),
			Backend: "opencl", GPUID: 1, Device: "Example GPU",
			TrainLosses: []float32{2.5, 2.25, 2},
			Validations: []Validation{{Step: 2, Loss: 2.1}, {Step: 3, Loss: 1.78341}},
			Moments:     ramp(113, 1),
			Carry:       ramp(16, -1),
		},
	}
}

func encoded(t testing.TB, c *Checkpoint) []byte {
	t.Helper()
	var file bytes.Buffer
	must(t, c.writeTo(&file))
	return file.Bytes()
}

func decodeBytes(file []byte) (*Checkpoint, error) {
	return decode(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))))
}

func wantEqual(t *testing.T, got, want *Checkpoint) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v %+v\nwant %+v %+v", got, got.Run, want, want.Run)
	}
}

// seal fills in the checksums of a file whose header has the length that it claims.
func seal(file []byte) {
	head := file[:lengthSize+binary.LittleEndian.Uint64(file)]
	copy(sumField(head, keyDataSum), checksum(file[len(head):]))
	copy(sumField(head, keyHeaderSum), headerSum(head))
}

type (
	metadata = map[string]string
	tensors  = map[string]safetensors.View
)

// edited returns the example's file after a change to its parts, with checksums that fit.
func edited(t *testing.T, edit func(metadata, tensors)) []byte {
	t.Helper()
	c := example(t)
	m, err := metadataOf(c)
	must(t, err)
	views := tensorsOf(c)
	edit(m, views)
	file, err := safetensors.Serialize(views, m)
	must(t, err)
	seal(file)
	return file
}

func TestRoundTrip(t *testing.T) {
	for name, change := range map[string]func(*Checkpoint){
		"example":          func(*Checkpoint) {},
		"no run":           func(c *Checkpoint) { c.Run = nil },
		"empty run":        func(c *Checkpoint) { c.Run = &Run{} },
		"imported":         func(c *Checkpoint) { c.Run = &Run{ImportedFrom: "char-rnn"} },
		"brackets as text": func(c *Checkpoint) { c.Run.Corpus = `\"` + strings.Repeat("[", 99) },
		"two moments":      func(c *Checkpoint) { c.Run.Moments = ramp(2*len(c.Params), 0) },
		"lost loss":        func(c *Checkpoint) { c.Run.Validations[1].Loss = math.Inf(1) },
		"key as text":      func(c *Checkpoint) { c.Encoding = `"` + keyHeaderSum + `":"` + blankSum },
		"gru on bytes": func(c *Checkpoint) {
			c.Model.Cell, c.Encoding, c.Run = model.GRU, "bytes", nil
			c.Params = c.Model.Init(1)
			c.Vocab, _ = data.NewVocab([]rune{255, 0, 128}, true)
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := example(t)
			change(want)
			path := filepath.Join(t.TempDir(), "model")
			must(t, Save(path, want))
			got, err := Load(path)
			must(t, err)
			wantEqual(t, got, want)
		})
	}
}

func TestAdditionsAreIgnored(t *testing.T) {
	c, err := decodeBytes(edited(t, func(m metadata, views tensors) {
		m[keyPrefix+"later"] = "anything"
		for _, key := range []string{keyModel, keyVocab, keyRun} {
			m[key] = `{"later":[1],` + m[key][1:]
		}
		addVector(views, "later.hashes", []int64{1, 2})
	}))
	must(t, err)
	wantEqual(t, c, example(t))
}

func TestEveryCutIsReported(t *testing.T) {
	file := encoded(t, example(t))
	for size := range file {
		if _, err := decodeBytes(file[:size]); !errors.Is(err, errTruncated) {
			t.Fatalf("cut to %d of %d bytes: %v", size, len(file), err)
		}
	}
	_, err := decodeBytes(append(file, 0))
	wantError(t, err, "is damaged", "too many")
}

func TestEveryFlippedByteIsReported(t *testing.T) {
	file := encoded(t, example(t))
	flip := func(offset, bit int) {
		damaged := bytes.Clone(file)
		damaged[offset] ^= 1 << bit
		if _, err := decodeBytes(damaged); !errors.Is(err, errDamaged) {
			t.Fatalf("bit %d of byte %d: %v", bit, offset, err)
		}
	}
	for offset := range file {
		flip(offset, offset%8)
	}
	for bit := range 8 * (lengthSize + 1) {
		flip(bit/8, bit%8)
	}
}

func TestForeignFiles(t *testing.T) {
	for _, file := range []string{"First Citizen:\nBefore we proceed", "PK\x03\x04\x00\x00\x08\x08\x00\x00", `{"abcd":{"e":1}}`} {
		_, err := decodeBytes([]byte(file))
		wantError(t, err, "not a charrnn checkpoint", "neither a safetensors file")
	}
	_, err := decodeBytes(foreignFile(t))
	wantError(t, err, "not a charrnn checkpoint", "another program's")
}

func foreignFile(t *testing.T) []byte {
	t.Helper()
	file, err := safetensors.Serialize(tensorsOf(example(t)), metadata{"format": "pt"})
	must(t, err)
	return file
}

func TestFaultsBehindGoodChecksums(t *testing.T) {
	set := func(key, value string) func(metadata, tensors) {
		return func(m metadata, _ tensors) { m[key] = value }
	}
	put := func(name string, values ...float32) func(metadata, tensors) {
		return func(_ metadata, views tensors) { addVector(views, name, values) }
	}
	drop := func(name string) func(metadata, tensors) {
		return func(_ metadata, views tensors) { delete(views, name) }
	}
	for want, edit := range map[string]func(metadata, tensors){
		"newer charrnn: its format version is 4":                set(keyVersion, "4"),
		"no format version":                                     set(keyVersion, ""),
		"rnn_size must be":                                      set(keyModel, `{"model":"lstm","vocab_size":3,"rnn_size":-1,"num_layers":2}`),
		"with the shape [16000 3]":                              set(keyModel, `{"model":"lstm","vocab_size":3,"rnn_size":4000,"num_layers":9}`),
		"over a limit: the model has 68000087000003 parameters": set(keyModel, `{"model":"lstm","vocab_size":3,"rnn_size":1000000,"num_layers":9}`),
		"over a limit: its header nests more than 32 deep":      set(keyRun, `{"options":`+strings.Repeat("[", 32)+strings.Repeat("]", 32)+"}"),
		"charrnn.vocab does not parse":                          set(keyVocab, "["),
		"charrnn.run does not parse":                            set(keyRun, `{"step":"x"}`),
		"step -1":                                               set(keyRun, `{"step":-1}`),
		"twice":                                                 set(keyVocab, `{"symbols":[97,98,97]}`),
		"vocabulary has 1 symbols":                              set(keyVocab, `{"symbols":[97]}`),
		"NaN or infinity, first in decoder.bias":                put("decoder.bias", 0, float32(math.NaN()), 0),
		"optimizer moments":                                     put(tensorMoments, 1),
		"carried state":                                         put(tensorHiddenState, 1),
		"run.val_steps must be I64":                             put(tensorValSteps, 1, 2),
		"decoder.weight is missing":                             drop("decoder.weight"),
		"0 validation losses for 2 steps":                       drop(tensorValLosses),
	} {
		_, err := decodeBytes(edited(t, edit))
		wantError(t, err, want)
	}
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAClaimedHeaderIsNotAllocated(t *testing.T) {
	file := encoded(t, example(t))
	binary.LittleEndian.PutUint64(file, maxHeaderSize)
	var err error
	if allocated := allocatedBy(func() { _, err = decodeBytes(file) }); allocated > 1<<20 {
		t.Errorf("allocated %d bytes for a file of %d", allocated, len(file))
	}
	wantError(t, err, "claims a header")
}

func TestTensorsMustFitTheirClaims(t *testing.T) {
	file := encoded(t, example(t))
	for _, c := range []struct{ old, new, want string }{
		{`"data_offsets":[0,`, `"data_offsets":[8,`, "overlap or leave a gap"},
		{`"run.val_steps":{"dtype":"I64","shape":[2]`, `"run.val_steps":{"dtype":"I64","shape":[9]`, "with the shape [2]"},
	} {
		changed := bytes.Replace(file, []byte(c.old), []byte(c.new), 1)
		seal(changed)
		_, err := decodeBytes(changed)
		wantError(t, err, "is damaged", c.want)
	}
	_, err := decodeBytes(edited(t, func(_ metadata, views tensors) { views["decoder.bias"] = tensor[float32]{ramp(2, 0), []int{3}} }))
	wantError(t, err, "decoder.bias must be F32 with the shape [3]")
}

func TestLimitsOnTheHeader(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	withHeader := func(text string) []byte {
		return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)
	}
	_, err := decodeBytes(withHeader(`{"charrnn.x":` + nested(maxNesting) + "}"))
	wantError(t, err, "is over a limit", "nests more than 32 deep")
	_, err = decodeBytes(withHeader(`{"charrnn.x":"` + strings.Repeat("x", maxHeaderSize) + `"}`))
	wantError(t, err, "is over a limit", "at most 16777216")

	// What would not load is not saved.
	c := example(t)
	c.Run.Options = json.RawMessage(nested(maxNesting - 1))
	_, err = decodeBytes(encoded(t, c))
	must(t, err)
	c.Run.Options = json.RawMessage(nested(maxNesting))
	wantError(t, c.writeTo(io.Discard), "nests more than 32 deep")
	c.Run, c.Encoding = nil, strings.Repeat("x", maxHeaderSize)
	wantError(t, c.writeTo(io.Discard), "over the limit of 16777216")
}

func TestSavingAndLoadingMakeNoSpareCopy(t *testing.T) {
	c := example(t)
	c.Model.Hidden = 400
	c.Params, c.Run.Carry = c.Model.Init(1), nil
	c.Run.Moments = c.Params
	size, path := uint64(2*4*len(c.Params)), filepath.Join(t.TempDir(), "model")
	if allocated := allocatedBy(func() { must(t, Save(path, c)) }); allocated > size/10 {
		t.Errorf("saving %d bytes allocated %d", size, allocated)
	}
	var loaded *Checkpoint
	var err error
	if allocated := allocatedBy(func() { loaded, err = Load(path) }); allocated > size+size/10 {
		t.Errorf("loading %d bytes allocated %d", size, allocated)
	}
	if err != nil || !slices.Equal(loaded.Params, c.Params) || !slices.Equal(loaded.Run.Moments, c.Params) {
		t.Errorf("the values changed (%v)", err)
	}
}

// FuzzLoad mends the checksums where it can, so as to reach the checks behind them.
// Whatever loads must save and load again.
func FuzzLoad(f *testing.F) {
	for _, path := range []string{version1, version1List} {
		file, err := os.ReadFile(path)
		must(f, err)
		f.Add(file)
	}
	bare := example(f)
	bare.Run = nil
	f.Add(encoded(f, bare))
	for _, name := range []string{"early_lstm.t7", "torchrnn_lstm.t7"} {
		f.Add(torchFile(f, name))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		file = bytes.Clone(file)
		if len(file) >= lengthSize && binary.LittleEndian.Uint64(file) <= uint64(len(file)-lengthSize) {
			seal(file)
		}
		var c *Checkpoint
		var err error
		if allocated := allocatedBy(func() { c, err = decodeBytes(file) }); allocated > 4<<20+200*uint64(len(file)) {
			t.Errorf("allocated %d bytes for a file of %d", allocated, len(file))
		}
		if err == nil {
			_, err = decodeBytes(encoded(t, c))
			must(t, err)
		}
	})
}
