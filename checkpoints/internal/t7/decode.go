package t7

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/checkpoints/internal/container"
)

// These limits on a file's structure are far above what real files need.
const (
	maxHeaderSize = 256 << 20 // The storages' elements do not count.
	maxObjects    = 1 << 20
	maxDepth      = 10_000
	maxRank       = 16
)

// One of these tags starts each value.
const (
	tagNil = iota
	tagNumber
	tagString
	tagTable
	tagTorch
	tagBoolean
	tagFunction
	tagOldSharedFunction
	tagSharedFunction
)

// decoder reads the graph of values in a file. After its first error it reads only zeros.
type decoder struct {
	file     *io.SectionReader
	buffered *bufio.Reader
	taken    []byte
	position int64
	stored   int64         // So many of the bytes before position are storages' elements.
	objects  map[int32]any // An object that occurs again is written as its index alone.
	err      error
}

func (d *decoder) fail(err error) {
	d.err = cmp.Or(d.err, err)
}

func (d *decoder) damaged(format string, args ...any) {
	d.fail(container.Damaged("%s, near byte %d", fmt.Sprintf(format, args...), d.position))
}

func (d *decoder) seek(position int64) {
	d.position = position
	d.buffered.Reset(io.NewSectionReader(d.file, position, d.file.Size()-position))
}

// holds reports whether the rest of the file has room for count elements of a size.
func (d *decoder) holds(count, size int64) bool {
	if count < 0 {
		d.damaged("it has a length of %d", count)
	} else if count > (d.file.Size()-d.position)/size {
		d.fail(container.Truncated(d.file, "inside a Torch object"))
	}
	return d.err == nil
}

// take returns the next n bytes, which may change at the next call. After an error it returns eight zeros.
func (d *decoder) take(n int) []byte {
	if d.holds(int64(n), 1) && d.position-d.stored+int64(n) > maxHeaderSize {
		d.fail(container.OverLimit("beside its tensors it holds more than %d MiB", maxHeaderSize>>20))
	}
	if d.err != nil {
		return make([]byte, 8)
	}
	d.taken = slices.Grow(d.taken[:0], n)[:n]
	if _, err := io.ReadFull(d.buffered, d.taken); err != nil {
		d.fail(container.Unreadable(err))
	}
	d.position += int64(n)
	return d.taken
}

func (d *decoder) int32() int32   { return int32(binary.LittleEndian.Uint32(d.take(4))) }
func (d *decoder) int64() int64   { return int64(binary.LittleEndian.Uint64(d.take(8))) }
func (d *decoder) string() string { return string(d.take(int(d.int32()))) }

func (d *decoder) value(depth int) any {
	if depth > maxDepth {
		d.fail(container.OverLimit("its tables nest more than %d deep", maxDepth))
	}
	tag := d.int32()
	switch tag {
	case tagNil:
	case tagNumber:
		return math.Float64frombits(uint64(d.int64()))
	case tagString:
		return d.string()
	case tagBoolean:
		return d.int32() == 1
	case tagFunction:
		d.skipFunction(depth)
	case tagTable, tagTorch, tagOldSharedFunction, tagSharedFunction:
		return d.object(tag, depth)
	default:
		d.damaged("it has a value of the unknown type %d", tag)
	}
	return nil
}

// object registers a new object before reading its contents, which may lead back to it.
func (d *decoder) object(tag int32, depth int) any {
	index := d.int32()
	if known, ok := d.objects[index]; ok {
		return known
	}
	if len(d.objects) == maxObjects {
		d.fail(container.OverLimit("it holds more than %d tables and tensors", maxObjects))
	}
	d.objects[index] = nil
	switch tag {
	case tagTable:
		t := &table{}
		d.objects[index] = t
		for n := d.int32(); n != 0 && d.holds(int64(n), 8); n-- {
			key := d.value(depth + 1)
			t.set(key, d.value(depth+1))
		}
	case tagTorch:
		d.instance(index, depth)
	default:
		d.skipFunction(depth)
	}
	return d.objects[index]
}

// skipFunction passes over Lua bytecode and the values that it captures.
func (d *decoder) skipFunction(depth int) {
	d.take(int(d.int32()))
	d.value(depth + 1)
}

func (d *decoder) instance(index int32, depth int) {
	class := d.string()
	if strings.HasPrefix(class, "V ") { // That is the class's version, which the oldest files lack.
		class = d.string()
	}
	if _, ok := elementOf(class, "Tensor"); ok {
		d.objects[index] = d.tensor(depth)
	} else if element, ok := elementOf(class, "Storage"); ok {
		d.objects[index] = d.storage(element)
	} else {
		t := &table{class: class}
		d.objects[index] = t
		if fields, ok := d.value(depth + 1).(*table); ok {
			t.others = fields.others
		}
	}
}

// elementOf returns "Long" for torch.LongTensor or torch.CudaLongTensor, if kind is "Tensor".
// A GPU's arrays are saved like the CPU's, and those that name no element hold floats.
func elementOf(class, kind string) (string, bool) {
	name, inTorch := strings.CutPrefix(class, "torch.")
	element, ofKind := strings.CutSuffix(name, kind)
	if element == "Cuda" || element == "Cl" {
		element = "Float"
	}
	element = strings.TrimPrefix(element, "Cuda")
	return element, inTorch && ofKind && elementSizes[element] > 0
}

func (d *decoder) tensor(depth int) *tensor {
	rank := int(d.int32())
	if rank < 0 || rank > maxRank {
		d.damaged("it has a tensor of %d dimensions", rank)
		return &tensor{}
	}
	numbers := make([]int64, 2*rank)
	for i := range numbers {
		numbers[i] = d.int64()
	}
	t := &tensor{sizes: numbers[:rank], strides: numbers[rank:], offset: d.int64()}
	t.storage, _ = d.value(depth + 1).(*storage)
	return t
}

// storage notes where the elements lie, and skips them: most are gradients and buffers.
func (d *decoder) storage(element string) *storage {
	count, size := d.int64(), elementSizes[element]
	s := &storage{element: element, start: d.position, count: count}
	if d.holds(count, size) {
		d.stored += count * size
		d.seek(d.position + count*size)
	}
	return s
}
