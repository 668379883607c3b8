// Package onnx writes a model as an ONNX graph of standard operators. docs/export.md describes
// its inputs and outputs.
package onnx

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/charrnn/charrnn/model"
)

// Write writes an ONNX file. params is laid out by config.Layout.
func Write(w io.Writer, config model.Config, params []float32, metadata map[string]string) error {
	if gates[config.Cell] == nil {
		return fmt.Errorf("ONNX has no operator for the cell %q; export it as .safetensors", config.Cell)
	}
	// The weights alone are checked first, to refuse before they are copied.
	if err := checkSize(4 * config.Layout().Size); err != nil {
		return err
	}
	file := network(config, params).model(metadata)
	if err := checkSize(file.size()); err != nil {
		return err
	}
	for _, piece := range file {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

func checkSize(bytes int) error {
	if bytes > math.MaxInt32 {
		return fmt.Errorf("the model takes %.2f GiB, and an ONNX file must be under 2 GiB;"+
			" export it as .safetensors, or train a smaller one", float64(bytes)/(1<<30))
	}
	return nil
}

func network(config model.Config, params []float32) *graph {
	g, layout := new(graph), config.Layout()
	length, batch, perLayer := dynamicDim("length"), dynamicDim("batch"), config.Cell.States()
	stateShape := []message{fixedDim(config.Layers * perLayer), batch, fixedDim(config.Hidden)}
	g.input("ids", typeInt64, length, batch)
	g.input("state", typeFloat, stateShape...)
	g.output("log_probs", typeFloat, length, batch, fixedDim(config.Vocab))
	g.output("next_state", typeFloat, stateShape...)

	var before, after []string // These name the state's slices, which are [1, batch, Hidden] each.
	for l := range config.Layers {
		for _, vector := range []string{"h", "c"}[:perLayer] {
			before = append(before, fmt.Sprintf("l%d.%s", l, vector))
			after = append(after, fmt.Sprintf("l%d.next_%s", l, vector))
		}
	}
	g.node("Split", []string{"state"}, before)

	depth, offOn := g.int64("vocab_size", config.Vocab), g.floats("off_on", []float32{0, 1}, 2)
	x := g.apply("one_hot", "OneHot", "ids", depth, offOn)
	directionAxis := g.int64("direction_axis", 1, 1)
	for l, layer := range layout.Layers {
		name := func(part string) string { return fmt.Sprintf("l%d.%s", l, part) }
		weights := func(part string, t model.Tensor) string {
			return g.floats(name(part), reorderGates(config.Cell, params, t), 1, t.Shape[0], t.Shape[1])
		}
		biases := reorderGates(config.Cell, params, layer.BiasIH, layer.BiasHH)
		const wholeSequences = "" // This leaves out the optional sequence_lens.
		from, to := l*perLayer, (l+1)*perLayer
		inputs := []string{x, weights("W", layer.WeightIH), weights("R", layer.WeightHH)}
		inputs = append(inputs, g.floats(name("B"), biases, 1, len(biases)), wholeSequences)
		inputs = append(inputs, before[from:to]...)
		outputs := append([]string{name("Y")}, after[from:to]...)
		// The operators' defaults are our activations, and a GRU's reset before the matmul.
		g.node(strings.ToUpper(string(config.Cell)), inputs, outputs, attribute("hidden_size", config.Hidden))
		x = g.apply(name("output"), "Squeeze", name("Y"), directionAxis)
	}
	g.node("Concat", after, []string{"next_state"}, attribute("axis", 0))

	decoder := transpose(layout.DecoderWeight.In(params), config.Vocab, config.Hidden)
	x = g.apply("decoded", "MatMul", x, g.floats("decoder.W", decoder, config.Hidden, config.Vocab))
	x = g.apply("logits", "Add", x, g.floats("decoder.B", layout.DecoderBias.In(params), config.Vocab))
	g.apply("log_probs", "LogSoftmax", x)
	return g
}

// gates lists, in ONNX's order, which of our gates each of its gates is.
var gates = map[model.Cell][]struct {
	ours int
	sign float32
}{
	// ONNX has i, o, f, g.
	model.LSTM: {{0, 1}, {3, 1}, {1, 1}, {2, 1}},
	// ONNX's update gate z is 1 minus ours, so its weights are negated: sigmoid(-a) = 1 - sigmoid(a).
	model.GRU: {{0, -1}, {1, 1}, {2, 1}},
	model.RNN: {{0, 1}},
}

// reorderGates joins tensors, each with its blocks of rows turned into ONNX's gates.
func reorderGates(cell model.Cell, params []float32, tensors ...model.Tensor) []float32 {
	joined := make([]float32, 0, len(tensors)*tensors[0].Len())
	for _, t := range tensors {
		block := t.Len() / cell.Gates()
		for _, gate := range gates[cell] {
			for _, value := range t.In(params)[gate.ours*block:][:block] {
				joined = append(joined, gate.sign*value)
			}
		}
	}
	return joined
}

func transpose(matrix []float32, rows, columns int) []float32 {
	transposed := make([]float32, len(matrix))
	for i, value := range matrix {
		transposed[i%columns*rows+i/columns] = value
	}
	return transposed
}
