package t7

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/checkpoints/internal/container"
	"github.com/charrnn/charrnn/model"
)

// convertFrugally fails the test if reading a file allocates out of proportion to its size.
func convertFrugally(t *testing.T, file []byte) (*Model, error) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	m, err := convert(file)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20+100*uint64(len(file)) {
		t.Errorf("allocated %d bytes for a file of %d", allocated, len(file))
	}
	return m, err
}

func wantRefusal(t *testing.T, file []byte, want string) {
	t.Helper()
	if _, err := convertFrugally(t, file); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func rawFile(values ...any) []byte {
	var w writer
	w.raw(values...)
	return w.Bytes()
}

// fileWith returns a table whose first key is some raw values.
func fileWith(values ...any) []byte {
	return append(rawFile(int32(tagTable), int32(1), int32(1)), rawFile(append(values, int64(0))...)...)
}

func TestEveryCutIsReported(t *testing.T) {
	file := save(examples["early_lstm.t7"]().root)
	for size := 8; size < len(file); size++ {
		if _, err := convert(file[:size]); !errors.Is(err, container.ErrTruncated) {
			t.Fatalf("cut to %d of %d bytes: %v", size, len(file), err)
		}
	}
}

func TestFalseLengths(t *testing.T) {
	const most = int32(math.MaxInt32)
	for _, c := range []struct {
		file []byte
		want string
	}{
		{fileWith(int32(tagString), most), "is truncated"},
		{fileWith(int32(tagString), int32(-1)), "a length of -1"},
		{rawFile(int32(tagTable), int32(1), most), "is truncated"},
		{rawFile(int32(tagTable), int32(1), int32(-2)), "a length of -2"},
		{fileWith(int32(tagFunction), most), "is truncated"},
		{rawFile(int32(tagTorch), int32(1), "torch.DoubleStorage", int64(1<<61)), "is truncated"},
		{rawFile(int32(tagTorch), int32(1), "torch.ClTensor", most), "2147483647 dimensions"},
		{fileWith(int32(9)), "unknown type 9"},
	} {
		wantRefusal(t, c.file, c.want)
	}
}

func TestFalseWeights(t *testing.T) {
	// A file of a few kilobytes claims matrices of 64 MB.
	const hidden = 4000
	claiming := func(layers int, view func(t *luaTensor)) []byte {
		n := newCharRNN("Float", model.RNN, 2, layers, byteTokens, false)
		for _, module := range n.modules {
			for _, value := range module.pairs {
				if t, ok := value.(*luaTensor); ok && t.storage != nil {
					for i, size := range t.sizes {
						if size == 2 {
							t.sizes[i] = hidden
						}
					}
					t.strides[0] = t.sizes[len(t.sizes)-1]
					t.strides[len(t.sizes)-1] = 1
					view(t)
				}
			}
		}
		return save(n.root)
	}
	wantRefusal(t, claiming(1, func(*luaTensor) {}), "outside its storage")
	wantRefusal(t, claiming(1, func(t *luaTensor) { t.offset = math.MinInt64 }), "outside its storage")
	wantRefusal(t, claiming(1, func(t *luaTensor) { clear(t.strides) }), "not contiguous")
	wantRefusal(t, claiming(1, func(t *luaTensor) { t.storage = nil }), "not made of")
	wantRefusal(t, claiming(100, func(*luaTensor) {}), "over a limit: the model has 3184848006 parameters")
	wantRefusal(t, save(newCharRNN("Double", model.RNN, 1, 1025, byteTokens, false).root),
		"over a limit: -num_layers must be from 1 to 1024")

	// A thousand layers share one matrix.
	n := newTorchRNN(model.LSTM, 50, 50, 1, textTokens, "")
	layers := slices.Repeat(n.modules[1:2], 1000)
	modules := list(slices.Concat(n.modules[:1], layers, n.modules[2:])...)
	n.root.put("model", fields("idx_to_token", list(textTokens...), "net", fields("modules", modules)))
	wantRefusal(t, save(n.root), "overlaps others")
}

func TestOtherNetworks(t *testing.T) {
	for _, name := range []string{"cuda_lstm.t7", "torchrnn_lstm.t7"} {
		for i := range examples[name]().modules {
			n := examples[name]()
			n.modules[i].class = "nn.Highway"
			wantRefusal(t, save(n.root), `changed char-rnn or torch-rnn: its network has an unexpected "nn.Highway"`)
		}
	}
	n := examples["cuda_lstm.t7"]()
	n.modules[2].put("bias", nil)
	wantRefusal(t, save(n.root), `the bias of one "nn.Linear" does not have the shape [12]`)
	n.modules[2].class = "nn.Identity"
	wantRefusal(t, save(n.root), "3 matrices make no whole number of lstm layers")
	wantRefusal(t, save(n.root.put("vocab", fields("a", 1, "b", 3))), "ids do not run from 1")
	wantRefusal(t, save(fields("a", 1)), "holds no char-rnn or torch-rnn model")
}

func TestLimits(t *testing.T) {
	nested := func(depth int) []byte {
		root := examples["early_lstm.t7"]().root
		inner := fields()
		for range depth - 2 {
			inner = list(inner)
		}
		return save(root.put("deep", inner))
	}
	if _, err := convert(nested(maxDepth)); err != nil {
		t.Error(err)
	}
	wantRefusal(t, nested(maxDepth+1), "over a limit: its tables nest more than 10000 deep")

	// The string's bytes are never read, so they need not exist.
	long := bytes.NewReader(fileWith(int32(tagString), int32(maxHeaderSize), [8192]byte{}))
	if _, err := Open(io.NewSectionReader(long, 0, 2*maxHeaderSize)); !errors.Is(err, container.ErrLimit) {
		t.Errorf("got %v for a huge string", err)
	}

	if testing.Short() {
		return
	}
	numbers := []int32{tagTable, 1, maxObjects}
	for index := range int32(maxObjects) {
		numbers = append(numbers, tagNil, tagTable, index+2, 0)
	}
	wantRefusal(t, rawFile(numbers), "over a limit: it holds more than 1048576 tables")
}

// FuzzTorch overwrites a few bytes of a sound file. Its inputs are small, so no time goes on shrinking them.
func FuzzTorch(f *testing.F) {
	var files [][]byte
	for _, name := range slices.Sorted(maps.Keys(examples)) {
		files = append(files, save(examples[name]().root))
	}
	files = append(files,
		save(newCharRNN("Cl", model.GRU, 1, 1, textTokens, false).root),
		save(newTorchRNN(model.RNN, 1, 1, 1, []string{"a", "[200]"}, "running_std").root))
	for i := range files {
		f.Add(uint8(i), uint16(100), uint32(1), uint16(1000), uint8(0))
	}
	f.Fuzz(func(t *testing.T, choice uint8, wordAt uint16, word uint32, byteAt uint16, flipped uint8) {
		file := bytes.Clone(files[int(choice)%len(files)])
		binary.LittleEndian.PutUint32(file[int(wordAt)%(len(file)-3):], word)
		file[int(byteAt)%len(file)] ^= flipped
		if opened, err := Open(section(file)); err == nil {
			opened.History()
		}
		m, err := convertFrugally(t, file)
		if err != nil {
			return
		}
		if m.Config.Validate() != nil || len(m.Params) != m.Config.Layout().Size || m.Vocab.Size() != m.Config.Vocab {
			t.Errorf("%+v has %d parameters and %d symbols", m.Config, len(m.Params), m.Vocab.Size())
		}
	})
}
