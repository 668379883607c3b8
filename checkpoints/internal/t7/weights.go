package t7

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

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
		w.err = fmt.Errorf("%w: the %s of one %.40q does not have the shape %v", ErrUnsupported, name, module.class, shape)
	}
	if w.err != nil {
		return nil
	}
	start, length, err := t.extent()
	if w.unread -= length; err == nil && w.unread < 0 {
		err = errors.New("overlaps others")
	}
	if err != nil {
		w.err = fmt.Errorf("the %s of one %.40q %w", name, module.class, err)
		return nil
	}
	values, err := readFloats(io.NewSectionReader(w.file, start, length), int(elementSizes[t.storage.element]))
	if err != nil {
		w.err = fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return values
}

func (t *tensor) hasShape(shape []int) bool {
	return t != nil && slices.EqualFunc(t.sizes, shape, func(has int64, want int) bool { return has > 0 && has == int64(want) })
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

// readFloats reads all of r as floats of 4 or 8 bytes.
func readFloats(r *io.SectionReader, size int) ([]float32, error) {
	const chunkLength = 1 << 13
	values := make([]float32, r.Size()/int64(size))
	buffer := make([]byte, min(len(values), chunkLength)*size)
	for chunk := range slices.Chunk(values, chunkLength) {
		if _, err := io.ReadFull(r, buffer[:len(chunk)*size]); err != nil {
			return nil, err
		}
		for i := range chunk {
			if size == 4 {
				chunk[i] = math.Float32frombits(binary.LittleEndian.Uint32(buffer[4*i:]))
			} else {
				chunk[i] = float32(math.Float64frombits(binary.LittleEndian.Uint64(buffer[8*i:])))
			}
		}
	}
	return values, nil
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
		return fmt.Errorf("it has %d symbols, and %d layers of %d units", config.Vocab, config.Layers, config.Hidden)
	}
	if err := cmp.Or(config.Validate(), config.CheckSize()); err != nil {
		return fmt.Errorf("%w: %w", ErrLimit, err)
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
		if gate := len(values) / 4; config.Cell == model.LSTM {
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
	return fmt.Errorf("%w: its network has an unexpected %.40q", ErrUnsupported, module.class)
}
