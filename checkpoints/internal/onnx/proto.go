package onnx

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is an encoded protocol buffer. It is kept in pieces, so that nesting one in another
// copies no weights. The field numbers in this file are those of onnx.proto.
type message [][]byte

func (m message) size() (n int) {
	for _, piece := range m {
		n += len(piece)
	}
	return n
}

func integer(field protowire.Number, value int) message {
	return message{protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), uint64(value))}
}

func text(field protowire.Number, values ...string) (m message) {
	for _, value := range values {
		m = append(m, nested(field, message{[]byte(value)})...)
	}
	return m
}

func nested(field protowire.Number, parts ...message) message {
	body := slices.Concat(parts...)
	head := protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.BytesType), uint64(body.size()))
	return append(message{head}, body...)
}

// These are values of TensorProto.DataType.
const (
	typeFloat = 1
	typeInt64 = 7
)

// graph is a GraphProto under construction.
type graph struct{ fields message }

func (g *graph) add(field protowire.Number, parts ...message) {
	g.fields = append(g.fields, nested(field, parts...)...)
}

// node adds a NodeProto, named after its first output.
func (g *graph) node(op string, inputs, outputs []string, attributes ...message) {
	g.add(1, text(1, inputs...), text(2, outputs...), text(3, outputs[0]), text(4, op), slices.Concat(attributes...))
}

// apply adds a node with one output, and returns the output's name.
func (g *graph) apply(output, op string, inputs ...string) string {
	g.node(op, inputs, []string{output})
	return output
}

// attribute is a NodeProto's AttributeProto of the type INT.
func attribute(name string, value int) message {
	return nested(5, text(1, name), integer(3, value), integer(20, 2))
}

// floats adds a constant, and returns its name.
func (g *graph) floats(name string, values []float32, shape ...int) string {
	raw := make([]byte, 0, 4*len(values))
	for _, value := range values {
		raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(value))
	}
	return g.initializer(name, typeFloat, raw, shape)
}

// int64 adds a constant with one element, and returns its name.
func (g *graph) int64(name string, value int, shape ...int) string {
	return g.initializer(name, typeInt64, binary.LittleEndian.AppendUint64(nil, uint64(value)), shape)
}

// initializer adds a TensorProto.
func (g *graph) initializer(name string, dataType int, raw []byte, shape []int) string {
	var dims message
	for _, size := range shape {
		dims = append(dims, integer(1, size)...)
	}
	g.add(5, dims, integer(2, dataType), text(8, name), nested(9, message{raw}))
	return name
}

// fixedDim and dynamicDim are the dimensions of a TensorShapeProto.
func fixedDim(size int) message      { return nested(1, integer(1, size)) }
func dynamicDim(name string) message { return nested(1, text(2, name)) }

func (g *graph) input(name string, dataType int, shape ...message) {
	g.add(11, valueInfo(name, dataType, shape))
}

func (g *graph) output(name string, dataType int, shape ...message) {
	g.add(12, valueInfo(name, dataType, shape))
}

// valueInfo is a ValueInfoProto, whose TypeProto is a tensor's.
func valueInfo(name string, dataType int, shape []message) message {
	return slices.Concat(text(1, name), nested(2, nested(1, integer(1, dataType), nested(2, shape...))))
}

// Operator set 13 has all that the graph needs, and is old enough for most runtimes.
// It came with version 7 of the file format.
const (
	opset     = 13
	irVersion = 7
)

// model returns the ModelProto of g, with the metadata in the order of its keys.
func (g *graph) model(metadata map[string]string) message {
	const name = "charrnn"
	operators := nested(8, text(1, ""), integer(2, opset))
	m := slices.Concat(integer(1, irVersion), text(2, name), nested(7, text(2, name), g.fields), operators)
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		m = append(m, nested(14, text(1, key), text(2, metadata[key]))...)
	}
	return m
}
