package model

import "fmt"

// Role is what a tensor does in the network. Optimizers treat the roles differently.
type Role string

// The roles.
const (
	Embedding    Role = "embedding" // the first layer's input weights, of which a symbol picks one column
	HiddenWeight Role = "hidden"    // any other weight matrix of a recurrent layer
	OutputWeight Role = "output"    // the decoder's weight matrix
	Bias         Role = "bias"
)

// Tensor names a part of the flat parameter buffer. Element (i, j) of a matrix is at
// Offset + i*Shape[1] + j. Gradients and optimizer moments have the same layout.
type Tensor struct {
	Name   string
	Shape  []int
	Offset int
	Role   Role
}

// Len is the number of elements in t.
func (t Tensor) Len() int {
	n := 1
	for _, size := range t.Shape {
		n *= size
	}
	return n
}

// In returns t's part of a flat buffer, without copying it.
func (t Tensor) In(flat []float32) []float32 {
	return flat[t.Offset : t.Offset+t.Len()]
}

// Layer holds one recurrent layer's tensors. G is Cell.Gates() and H is Hidden.
type Layer struct {
	WeightIH Tensor // [G*H, Vocab] in the first layer, [G*H, H] above it
	WeightHH Tensor // [G*H, H]
	BiasIH   Tensor // [G*H]
	BiasHH   Tensor // [G*H]
}

// Layout is the table of all parameters, with PyTorch's names and shapes.
type Layout struct {
	Layers        []Layer
	DecoderWeight Tensor // [Vocab, H]
	DecoderBias   Tensor // [Vocab]
	Size          int    // The flat buffer has so many values, and no gaps.
}

// Layout places c's parameters in the flat buffer.
func (c Config) Layout() Layout {
	var layout Layout
	place := func(name string, role Role, shape ...int) Tensor {
		t := Tensor{Name: name, Shape: shape, Offset: layout.Size, Role: role}
		layout.Size += t.Len()
		return t
	}
	prefix := c.Cell.info().prefix
	rows, inputs, inputRole := c.Cell.Gates()*c.Hidden, c.Vocab, Embedding
	for l := range c.Layers {
		name := func(kind string) string { return fmt.Sprintf("%s.%s_l%d", prefix, kind, l) }
		layout.Layers = append(layout.Layers, Layer{
			WeightIH: place(name("weight_ih"), inputRole, rows, inputs),
			WeightHH: place(name("weight_hh"), HiddenWeight, rows, c.Hidden),
			BiasIH:   place(name("bias_ih"), Bias, rows),
			BiasHH:   place(name("bias_hh"), Bias, rows),
		})
		inputs, inputRole = c.Hidden, HiddenWeight
	}
	layout.DecoderWeight = place("decoder.weight", OutputWeight, c.Vocab, c.Hidden)
	layout.DecoderBias = place("decoder.bias", Bias, c.Vocab)
	return layout
}

// Tensors lists every tensor in the order of the buffer.
func (l Layout) Tensors() []Tensor {
	var all []Tensor
	for _, layer := range l.Layers {
		all = append(all, layer.WeightIH, layer.WeightHH, layer.BiasIH, layer.BiasHH)
	}
	return append(all, l.DecoderWeight, l.DecoderBias)
}
