package container

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/nlpodyssey/safetensors"
	"golang.org/x/sys/cpu"
)

type element interface{ float32 | float64 | int64 }

func typeOf[T element]() safetensors.DType {
	switch any(T(0)).(type) {
	case float32:
		return safetensors.F32
	case float64:
		return safetensors.F64
	}
	return safetensors.I64
}

// bytesOf returns the memory of values, which a file can share on a little-endian machine.
func bytesOf[T element](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*binary.Size(T(0)))
}

// dimensions returns a shape as safetensors holds it. No shape stands for a vector.
func dimensions(length int, shape []int) (sizes []uint64) {
	if shape == nil {
		return []uint64{uint64(length)}
	}
	for _, size := range shape {
		sizes = append(sizes, uint64(size))
	}
	return sizes
}

// Tensors holds the tensors to write, by name.
type Tensors map[string]safetensors.TensorView

// Add adds values without copying them, unless there are none. They must fill the shape, which a vector leaves out.
func Add[T element](to Tensors, name string, values []T, shape ...int) {
	if len(values) == 0 {
		return
	}
	raw := bytesOf(values)
	if cpu.IsBigEndian {
		raw, _ = binary.Append(nil, binary.LittleEndian, values) // It fails only for other types.
	}
	to[name], _ = safetensors.NewTensorView(typeOf[T](), dimensions(len(values), shape), raw)
}

// Read fills values from a tensor, which must have their type and the shape, as Add takes it.
func Read[T element](r *Reader, name string, values []T, shape ...int) error {
	info, ok := r.tensors[name]
	if !ok {
		return Damaged("the tensor %s is missing", name)
	}
	dtype, sizes, raw := typeOf[T](), dimensions(len(values), shape), bytesOf(values)
	start, end := info.DataOffsets[0], info.DataOffsets[1]
	if info.DType != dtype || !slices.Equal(info.Shape, sizes) || end-start != uint64(len(raw)) {
		return Damaged("the tensor %s must be %v with the shape %v", name, dtype, sizes)
	}
	if _, err := r.Data.ReadAt(raw, int64(start)); err != nil {
		return Unreadable(err)
	}
	if cpu.IsBigEndian {
		_, _ = binary.Decode(raw, binary.LittleEndian, values) // This swaps each value's bytes in place.
	}
	return nil
}

// ReadVector sets values to a vector of any length, unless the file has none of that name.
func ReadVector[T element](r *Reader, name string, values *[]T) error {
	info, ok := r.tensors[name]
	if !ok || info.DataOffsets[0] == info.DataOffsets[1] {
		return nil
	}
	*values = make([]T, (info.DataOffsets[1]-info.DataOffsets[0])/typeOf[T]().Size())
	return Read(r, name, *values)
}
