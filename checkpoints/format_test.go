package checkpoints

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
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

	"github.com/charrnn/charrnn/checkpoints/internal/container"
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
	vocab, err := data.NewVocab([]rune("é\n😀"), false, nil)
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
	must(t, c.Encode(&file))
	return file.Bytes()
}

func wantEqual(t *testing.T, got, want *Checkpoint) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v %+v\nwant %+v %+v", got, got.Run, want, want.Run)
	}
}

// seal fills in the checksums of a file whose header has the length that it claims, as the format's doc defines them.
func seal(file []byte) {
	head := file[:8+binary.LittleEndian.Uint64(file)]
	set := func(key, value string) {
		_, field, _ := bytes.Cut(head, []byte(`"charrnn.`+key+`_sha256":"`))
		copy(field, value)
	}
	set("data", fmt.Sprintf("%x", sha256.Sum256(file[len(head):])))
	set("header", strings.Repeat("0", 64))
	set("header", fmt.Sprintf("%x", sha256.Sum256(head)))
}

type (
	metadata = map[string]string
	tensors  = container.Tensors
)

// edited returns the example's file after a change to its parts, with checksums that fit.
func edited(t *testing.T, edit func(metadata, tensors)) []byte {
	t.Helper()
	c := example(t)
	m, err := c.metadata()
	must(t, err)
	views := c.tensors()
	edit(m, views)
	var file bytes.Buffer
	must(t, container.Write(&file, m, views))
	return file.Bytes()
}

func TestRoundTrip(t *testing.T) {
	for name, change := range map[string]func(*Checkpoint){
		"example":     func(*Checkpoint) {},
		"no run":      func(c *Checkpoint) { c.Run = nil },
		"empty run":   func(c *Checkpoint) { c.Run = &Run{} },
		"imported":    func(c *Checkpoint) { c.Run = &Run{ImportedFrom: "char-rnn"} },
		"two moments": func(c *Checkpoint) { c.Run.Moments = ramp(2*len(c.Params), 0) },
		"lost loss":   func(c *Checkpoint) { c.Run.Validations[1].Loss = math.Inf(1) },
		"key as text": func(c *Checkpoint) { c.Encoding = `"charrnn.header_sha256":"` + strings.Repeat("0", 64) },
		"gru on bytes": func(c *Checkpoint) {
			c.Model.Cell, c.Encoding, c.Run = model.GRU, "bytes", nil
			c.Params = c.Model.Init(1)
			c.Vocab, _ = data.NewVocab([]rune{255, 0, 128}, true, nil)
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
	c, err := Decode(edited(t, func(m metadata, views tensors) {
		m["charrnn.later"] = "anything"
		for _, key := range []string{container.KeyModel, container.KeyVocab, container.KeyRun} {
			m[key] = `{"later":[1],` + m[key][1:]
		}
		container.Add(views, "later.hashes", []int64{1, 2})
	}))
	must(t, err)
	wantEqual(t, c, example(t))
}

func TestEveryCutIsReported(t *testing.T) {
	file := encoded(t, example(t))
	for size := range file {
		if _, err := Decode(file[:size]); !errors.Is(err, container.ErrTruncated) {
			t.Fatalf("cut to %d of %d bytes: %v", size, len(file), err)
		}
	}
	_, err := Decode(append(file, 0))
	wantError(t, err, "is damaged", "too many")
}

func TestEveryFlippedByteIsReported(t *testing.T) {
	file := encoded(t, example(t))
	flip := func(offset, bit int) {
		damaged := bytes.Clone(file)
		damaged[offset] ^= 1 << bit
		if _, err := Decode(damaged); !errors.Is(err, container.ErrDamaged) {
			t.Fatalf("bit %d of byte %d: %v", bit, offset, err)
		}
	}
	for offset := range file {
		flip(offset, offset%8)
	}
	for bit := range 8 * (8 + 1) {
		flip(bit/8, bit%8)
	}
}

func TestForeignFiles(t *testing.T) {
	for _, file := range []string{"First Citizen:\nBefore", "PK\x03\x04\x00\x00\x08\x08\x00\x00", `{"abcd":{"e":1}}`} {
		_, err := Decode([]byte(file))
		wantError(t, err, "not a charrnn checkpoint", "neither a safetensors file")
	}
	_, err := Decode(foreignFile(t))
	wantError(t, err, "not a charrnn checkpoint", "another program's")
}

func foreignFile(t *testing.T) []byte {
	t.Helper()
	file, err := safetensors.Serialize(example(t).tensors(), metadata{"format": "pt"})
	must(t, err)
	return file
}

func TestFaultsBehindGoodChecksums(t *testing.T) {
	set := func(key, value string) func(metadata, tensors) {
		return func(m metadata, _ tensors) { m[key] = value }
	}
	put := func(name string, values ...float32) func(metadata, tensors) {
		return func(_ metadata, views tensors) { container.Add(views, name, values) }
	}
	drop := func(name string) func(metadata, tensors) {
		return func(_ metadata, views tensors) { delete(views, name) }
	}
	sized := func(hidden int) func(metadata, tensors) {
		config := fmt.Sprintf(`{"model":"lstm","vocab_size":3,"rnn_size":%d,"num_layers":2}`, hidden)
		return set(container.KeyModel, config)
	}
	for want, edit := range map[string]func(metadata, tensors){
		"newer charrnn: its format version is 4":      set(container.KeyVersion, "4"),
		"no format version":                           set(container.KeyVersion, ""),
		"rnn_size must be":                            sized(-1),
		"with the shape [12 3]":                       sized(3),
		"too small for its model":                     sized(4000),
		"over a limit: the model has":                 sized(1_000_000),
		"exceeded max depth":                          set(container.KeyRun, strings.Repeat("[", 100_000)),
		"charrnn.vocab does not parse":                set(container.KeyVocab, "["),
		"charrnn.run does not parse":                  set(container.KeyRun, `{"step":"x"}`),
		"step -1":                                     set(container.KeyRun, `{"step":-1}`),
		"twice":                                       set(container.KeyVocab, `{"symbols":[97,98,97]}`),
		"vocabulary has 1 symbols":                    set(container.KeyVocab, `{"symbols":[97]}`),
		"NaN or infinity, first in decoder.bias":      put("decoder.bias", 0, float32(math.NaN()), 0),
		"decoder.bias must be F32 with the shape [3]": put("decoder.bias", 1, 2),
		"optimizer moments":                           put(tensorMoments, 1),
		"carried state":                               put(tensorCarry, 1),
		"run.val_steps must be I64":                   put(tensorValSteps, 1, 2),
		"decoder.weight is missing":                   drop("decoder.weight"),
		"0 validation losses for 2 steps":             drop(tensorValLosses),
	} {
		_, err := Decode(edited(t, edit))
		wantError(t, err, want)
		if _, isFlag := errors.AsType[*model.FieldError](err); isFlag {
			t.Errorf("%v would be taken for a bad flag", err)
		}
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
	binary.LittleEndian.PutUint64(file, container.MaxHeaderSize)
	var err error
	if allocated := allocatedBy(func() { _, err = Decode(file) }); allocated > 1<<20 {
		t.Errorf("allocated %d bytes for a file of %d", allocated, len(file))
	}
	wantError(t, err, "claims a header")
}

func TestTensorsMustFitTheirClaims(t *testing.T) {
	file := encoded(t, example(t))
	for _, c := range []struct{ old, new, want string }{
		{`"data_offsets":[0,`, `"data_offsets":[8,`, "run.val_steps must be I64"},
		{`"data_offsets":[16,`, `"data_offsets":[96,`, "ends before it starts"},
		{`"I64","shape":[2]`, `"I64","shape":[9]`, "with the shape [2]"},
	} {
		changed := bytes.Replace(file, []byte(c.old), []byte(c.new), 1)
		seal(changed)
		_, err := Decode(changed)
		wantError(t, err, "is damaged", c.want)
	}
}

func TestAHeaderThatWouldNotLoadIsNotSaved(t *testing.T) {
	c := example(t)
	c.Encoding = strings.Repeat("x", container.MaxHeaderSize)
	wantError(t, c.Encode(io.Discard), "over the limit of 16777216")
	wantError(t, c.CheckRecords(), "has room for 15 MiB")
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

// FuzzLoad changes a few bytes of a stored file, and mends its checksums so as to reach the checks behind them.
// Its inputs are small, so the fuzzer spends no time in shrinking them. Whatever loads must survive saving.
func FuzzLoad(f *testing.F) {
	var files [][]byte
	for i, path := range []string{version1, version1List, version1Imported, version2, version3} {
		file, err := os.ReadFile(path)
		must(f, err)
		files = append(files, file)
		f.Add(uint8(i), uint16(0), uint8(0), uint16(0), uint8(0))
	}
	f.Fuzz(func(t *testing.T, choice uint8, firstAt uint16, first uint8, secondAt uint16, second uint8) {
		file := bytes.Clone(files[int(choice)%len(files)])
		file[int(firstAt)%len(file)] ^= first
		file[int(secondAt)%len(file)] ^= second
		if binary.LittleEndian.Uint64(file) <= uint64(len(file)-8) {
			seal(file)
		}
		var c *Checkpoint
		var err error
		if allocated := allocatedBy(func() { c, err = Decode(file) }); allocated > 4<<20 {
			t.Errorf("allocated %d bytes for a file of %d", allocated, len(file))
		}
		if err != nil {
			return
		}
		saved := encoded(t, c)
		again, err := Decode(saved)
		must(t, err)
		if !bytes.Equal(encoded(t, again), saved) {
			t.Errorf("saving turns %+v into %+v", c, again)
		}
	})
}
