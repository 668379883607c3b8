package checkpoints

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"unsafe"

	"github.com/nlpodyssey/safetensors"
	"golang.org/x/sys/cpu"

	"github.com/charrnn/charrnn/model"
)

type element interface{ float32 | float64 | int64 }

// tensor is a safetensors.View on values that it does not copy.
type tensor[T element] struct {
	values []T
	shape  []int
}

func (t tensor[T]) DType() safetensors.DType {
	switch any(t.values).(type) {
	case []float32:
		return safetensors.F32
	case []float64:
		return safetensors.F64
	}
	return safetensors.I64
}

func (t tensor[T]) Shape() []uint64 {
	shape := make([]uint64, len(t.shape))
	for i, size := range t.shape {
		shape[i] = uint64(size)
	}
	return shape
}

func (t tensor[T]) DataLen() uint64 { return uint64(len(t.values)) * t.DType().Size() }

func (t tensor[T]) Data() []byte {
	if cpu.IsBigEndian {
		encoded, _ := binary.Append(nil, binary.LittleEndian, t.values) // fails for other types only
		return encoded
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(t.values))), t.DataLen())
}

func addVector[T element](tensors map[string]safetensors.View, name string, values []T) {
	if len(values) > 0 {
		tensors[name] = tensor[T]{values, []int{len(values)}}
	}
}

// tensorReader is a file's tensors, which are known to fill its data without overlapping.
type tensorReader struct {
	index map[string]*safetensors.TensorInfo
	data  *io.SectionReader
}

// checkTensor makes sure that the file holds all of a tensor of the given type and shape.
func checkTensor[T element](file tensorReader, name string, shape ...int) error {
	info, ok := file.index[name]
	if !ok {
		return damaged(fmt.Errorf("the tensor %s is missing", name))
	}
	want := tensor[T]{shape: shape}
	size := want.DType().Size() * uint64(model.Tensor{Shape: shape}.Len())
	if info.DType != want.DType() || !slices.Equal(info.Shape, want.Shape()) || byteSize(info) != size {
		return damaged(fmt.Errorf("the tensor %s must be %v with the shape %v", name, want.DType(), shape))
	}
	return nil
}

func byteSize(info *safetensors.TensorInfo) uint64 { return info.DataOffsets[1] - info.DataOffsets[0] }

// readTensor fills values from a tensor that has passed checkTensor.
func readTensor[T element](file tensorReader, name string, values []T) error {
	const chunkLength = 1 << 14
	info := file.index[name]
	r := io.NewSectionReader(file.data, int64(info.DataOffsets[0]), int64(byteSize(info)))
	size := int(info.DType.Size())
	buffer := make([]byte, min(len(values), chunkLength)*size)
	for chunk := range slices.Chunk(values, chunkLength) {
		_, err := io.ReadFull(r, buffer[:len(chunk)*size])
		if err == nil {
			_, err = binary.Decode(buffer, binary.LittleEndian, chunk)
		}
		if err != nil {
			return unreadable(err)
		}
	}
	return nil
}

// readVector sets values to a vector of any length, unless the file has none of that name.
func readVector[T element](file tensorReader, name string, values *[]T) error {
	info, ok := file.index[name]
	if !ok || byteSize(info) == 0 {
		return nil
	}
	length := int(byteSize(info) / tensor[T]{}.DType().Size())
	if err := checkTensor[T](file, name, length); err != nil {
		return err
	}
	*values = make([]T, length)
	return readTensor(file, name, *values)
}
