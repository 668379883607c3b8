package t7

import (
	"slices"

	"github.com/charrnn/charrnn/checkpoints/internal/container"
	"github.com/charrnn/charrnn/model"
)

// weightless lists the modules without parameters that char-rnn has ever built its graphs from.
var weightless = []string{
	"OneHot", "nn.Identity", "nn.CAddTable", "nn.CMulTable", "nn.AddConstant", "nn.MulConstant",
	"nn.Narrow", "nn.Reshape", "nn.SplitTable", "nn.Tanh", "nn.LogSoftMax",
}

func (f *File) charRNNGraph() *table {
	return f.root.table("protos").table("rnn").table("forwardnodes")
}

// charRNNModules lists the network's modules in the order that they run.
func (f *File) charRNNModules() []*table {
	protos := f.root.table("protos")
	// Files of May 2015 keep the first and the last modules outside the graph.
	modules := []*table{protos.table("embed")}
	for _, node := range sequence[*table](f.charRNNGraph()) {
		modules = append(modules, node.table("data").table("module"))
	}
	modules = append(modules, sequence[*table](protos.table("softmax").table("modules"))...)
	return slices.DeleteFunc(modules, func(module *table) bool { return module == nil })
}

// charRNN takes the architecture from the graph. The saved options can disagree with it: -model
// and -dropout were recorded even where -init_from or an early version ignored them.
func (f *File) charRNN(w *weights) (*Model, error) {
	m := &Model{}
	var linears []*table
	gated := false
	for _, module := range f.charRNNModules() {
		switch {
		case module.class == "nn.Linear":
			linears = append(linears, module)
		case module.class == "nn.Sigmoid":
			gated = true
		case module.class == "nn.Dropout":
			m.Dropout, _ = module.number("p")
		case !slices.Contains(weightless, module.class):
			return nil, unknownModule(module)
		}
	}
	if len(linears) == 0 {
		return nil, container.Damaged("its network has no weights")
	}
	tokens, err := charRNNTokens(f.root.table("vocab"))
	if err != nil {
		return nil, err
	}
	// Only the versions that were changed to read UTF-8 have longer tokens.
	isBytes := !slices.ContainsFunc(tokens, func(token string) bool { return len(token) != 1 })
	m.Vocab, err = vocabOf(tokens, isBytes)
	if err != nil {
		return nil, err
	}

	decoder, linears := linears[len(linears)-1], linears[:len(linears)-1]
	m.Config = model.Config{Cell: model.RNN, Vocab: len(tokens), Hidden: columns(decoder)}
	perLayer := 2
	if gated && len(linears) > 0 {
		if bias, _ := linears[0].get("bias").(*tensor); bias.hasShape([]int{m.Config.Hidden}) {
			m.Config.Cell, perLayer = model.GRU, 6
		} else {
			m.Config.Cell = model.LSTM
		}
	}
	if len(linears)%perLayer != 0 {
		return nil, unsupported("its %d matrices make no whole number of %s layers", len(linears), m.Config.Cell)
	}
	m.Config.Layers = len(linears) / perLayer
	if err := checkConfig(m.Config); err != nil {
		return nil, err
	}

	var projections []linear
	inputs, hidden := m.Config.Vocab, m.Config.Hidden
	for layer := range slices.Chunk(linears, perLayer) {
		fromInput, fromState := layer[:1], layer[1:]
		if m.Config.Cell == model.GRU {
			// They run as update-x, update-h, candidate-x, reset-x, reset-h, candidate-h.
			fromInput, fromState = []*table{layer[0], layer[3], layer[2]}, []*table{layer[1], layer[4], layer[5]}
		}
		rows := m.Config.Cell.Gates() * hidden
		projections = append(projections, w.stack(fromInput, rows, inputs), w.stack(fromState, rows, hidden))
		inputs = hidden
	}
	projections = append(projections, w.linear(decoder, m.Config.Vocab, hidden))
	if w.err != nil {
		return nil, w.err
	}
	m.Params = flatten(m.Config, projections)
	return m, nil
}

// stack reads modules of equal size as one linear layer with the given number of rows.
func (w *weights) stack(modules []*table, rows, columns int) linear {
	whole := w.linear(modules[0], rows/len(modules), columns)
	for _, module := range modules[1:] {
		part := w.linear(module, rows/len(modules), columns)
		whole = linear{append(whole.weight, part.weight...), append(whole.bias, part.bias...)}
	}
	return whole
}

// charRNNTokens inverts the table from each token to its id, which counts from 1.
func charRNNTokens(vocab *table) ([]string, error) {
	if vocab == nil {
		return nil, container.Damaged("it has no vocabulary")
	}
	inverse := &table{}
	for token, id := range vocab.others {
		inverse.set(id, token)
	}
	tokens := sequence[string](inverse)
	if len(tokens) != len(vocab.others) {
		return nil, container.Damaged("its vocabulary's ids do not run from 1 to its size")
	}
	return tokens, nil
}
