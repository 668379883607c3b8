package t7

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/charrnn/charrnn/checkpoints/internal/container"
	"github.com/charrnn/charrnn/model"
)

// weights reads tensors out of a file. After its first error it reads only nil.
type weights struct {
	file *io.SectionReader
	// unread starts as the bytes in all storages. Views may share a storage, and by overlapping
	// would let a small file claim a huge model.
	unread int64
	err    error
}

// read returns the values of a module's tensor, which must have the given shape, row by row.
func (w *weights) read(module *table, name string, shape ...int) []float32 {
	t, _ := module.get(name).(*tensor)
	if w.err == nil && !t.hasShape(shape) {
		w.err = unsupported("the %s of one %.40q does not have the shape %v", name, module.class, shape)
	}
	if w.err != nil {
		return nil
	}
	start, length, err := t.extent()
	w.unread -= length
	if err == nil && w.unread < 0 {
		err = errors.New("overlaps others")
	}
	if err != nil {
		w.err = container.Damaged("the %s of one %.40q %v", name, module.class, err)
		return nil
	}
	raw := make([]byte, length)
	if _, err := w.file.ReadAt(raw, start); err != nil {
		w.err = container.Unreadable(err)
	}
	values := make([]float32, length/elementSizes[t.storage.element])
	for i := range values {
		if t.storage.element == "Float" {
			values[i] = math.Float32frombits(binary.LittleEndian.Uint32(raw[4*i:]))
		} else {
			values[i] = float32(math.Float64frombits(binary.LittleEndian.Uint64(raw[8*i:])))
		}
	}
	return values
}

func (t *tensor) hasShape(shape []int) bool {
	matches := func(has int64, want int) bool { return has > 0 && has == int64(want) }
	return t != nil && slices.EqualFunc(t.sizes, shape, matches)
}

// extent returns where in the file a tensor of positive sizes lies. Both programs flatten their
// weights into one array, so other strides, such as 0, never occur in a sound file.
func (t *tensor) extent() (start, length int64, err error) {
	s := t.storage
	if s == nil || s.element != "Float" && s.element != "Double" {
		return 0, 0, errors.New("is not made of 32- or 64-bit floats")
	}
	count := int64(1)
	for i, size := range slices.Backward(t.sizes) {
		if size > 1 && t.strides[i] != count {
			return 0, 0, errors.New("is not contiguous")
		}
		if t.offset < 1 || size > (s.count-(t.offset-1))/count {
			return 0, 0, errors.New("lies outside its storage")
		}
		count *= size
	}
	size := elementSizes[s.element]
	return s.start + (t.offset-1)*size, count * size, nil
}

// columns is the width of a module's weight matrix, or 0 if it has none.
func columns(module *table) int {
	if t, ok := module.get("weight").(*tensor); ok && len(t.sizes) == 2 {
		return int(min(max(t.sizes[1], 0), math.MaxInt32))
	}
	return 0
}

// linear is a linear layer: weight x + bias.
type linear struct {
	weight []float32 // [len(bias), len(x)]
	bias   []float32
}

func (w *weights) linear(module *table, rows, columns int) linear {
	return linear{w.read(module, "weight", rows, columns), w.read(module, "bias", rows)}
}

// checkConfig refuses a model before any of its weights is read.
func checkConfig(config model.Config) error {
	if min(config.Vocab, config.Hidden, config.Layers) < 1 {
		return container.Damaged("it has %d symbols, and %d layers of %d units",
			config.Vocab, config.Layers, config.Hidden)
	}
	if err := cmp.Or(config.Validate(), config.CheckSize()); err != nil {
		return container.OverLimit("%v", err)
	}
	return nil
}

// flatten lays out the input and the recurrent projection of each layer in turn, and then the decoder.
// An LSTM's gates come in Torch's order, i, f, o, g.
func flatten(config model.Config, projections []linear) []float32 {
	layout := config.Layout()
	params := make([]float32, layout.Size)
	place := func(to model.Tensor, values []float32) {
		into := to.In(params)
		copy(into, values)
		if config.Cell == model.LSTM {
			gate := len(values) / 4
			copy(into[2*gate:], values[3*gate:])
			copy(into[3*gate:], values[2*gate:3*gate])
		}
	}
	for l, layer := range layout.Layers {
		input, recurrent := projections[2*l], projections[2*l+1]
		place(layer.WeightIH, input.weight)
		place(layer.BiasIH, input.bias)
		place(layer.WeightHH, recurrent.weight)
		place(layer.BiasHH, recurrent.bias)
	}
	decoder := projections[len(projections)-1]
	copy(layout.DecoderWeight.In(params), decoder.weight)
	copy(layout.DecoderBias.In(params), decoder.bias)
	return params
}

func unknownModule(module *table) error {
	return unsupported("its network has an unexpected %.40q", module.class)
}
