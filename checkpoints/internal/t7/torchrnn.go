package t7

import (
	"math"
	"slices"
	"strconv"

	"github.com/charrnn/charrnn/checkpoints/internal/container"
	"github.com/charrnn/charrnn/model"
)

var torchRNNCells = map[string]model.Cell{"nn.LSTM": model.LSTM, "nn.VanillaRNN": model.RNN}

func (f *File) torchRNNModules() *table {
	return f.root.table("model").table("net").table("modules")
}

func (f *File) torchRNNTokens() []string {
	return sequence[string](f.root.table("model").table("idx_to_token"))
}

// stage is a module with weights, and the batch norm that its input passes first, if any.
type stage struct{ norm, module *table }

// torchRNN converts an embedding, recurrent layers and a decoder. Our network has neither an
// embedding nor batch norm, but both are affine, and so fold into the linear layer that follows them.
func (f *File) torchRNN(w *weights) (*Model, error) {
	m := &Model{}
	var stages []stage
	var norm *table
	for _, module := range sequence[*table](f.torchRNNModules()) {
		switch {
		case module.class == "nn.View":
		case module.class == "nn.Dropout":
			m.Dropout, _ = module.number("p")
		case module.class == "nn.BatchNormalization" && norm == nil && len(stages) > 1:
			norm = module
		default:
			stages, norm = append(stages, stage{norm, module}), nil
		}
	}
	if len(stages) < 3 || norm != nil {
		return nil, unsupported("its network is not an embedding, layers and a decoder")
	}
	embedding, layers, decoder := stages[0].module, stages[1:len(stages)-1], stages[len(stages)-1]
	cell := torchRNNCells[layers[0].module.class]
	for i, s := range stages {
		class := s.module.class
		switch {
		case i == 0 && class == "nn.LookupTable":
		case i == len(stages)-1 && class == "nn.Linear":
		case i > 0 && i < len(stages)-1 && cell != "" && torchRNNCells[class] == cell:
		default:
			return nil, unknownModule(s.module)
		}
	}
	tokens := f.torchRNNTokens()
	isBytes := unescapeBytes(tokens)
	vocab, err := vocabOf(tokens, isBytes)
	if err != nil {
		return nil, err
	}
	m.Vocab = vocab
	m.Config = model.Config{Cell: cell, Vocab: len(tokens), Hidden: columns(decoder.module), Layers: len(layers)}
	if err := checkConfig(m.Config); err != nil {
		return nil, err
	}

	var projections []linear
	inputs, hidden := columns(embedding), m.Config.Hidden
	vectors := w.read(embedding, "weight", len(tokens), inputs)
	for _, layer := range layers {
		rows := cell.Gates() * hidden
		weight, bias := w.read(layer.module, "weight", inputs+hidden, rows), w.read(layer.module, "bias", rows)
		if w.err != nil {
			return nil, w.err
		}
		input := linear{transposed(weight[:inputs*rows], rows), bias}
		w.foldNorm(layer.norm, input)
		recurrent := linear{transposed(weight[inputs*rows:], rows), make([]float32, rows)}
		projections = append(projections, input, recurrent)
		inputs = hidden
	}
	output := w.linear(decoder.module, len(tokens), hidden)
	w.foldNorm(decoder.norm, output)
	if w.err != nil {
		return nil, w.err
	}
	// The result is at most four times the size of the decoder, which the file has proved to hold.
	projections[0].weight = foldEmbedding(projections[0].weight, vectors, columns(embedding))
	m.Params = flatten(m.Config, append(projections, output))
	return m, nil
}

func transposed(matrix []float32, columns int) []float32 {
	result, rows := make([]float32, len(matrix)), len(matrix)/columns
	for i, x := range matrix {
		result[i%columns*rows+i/columns] = x
	}
	return result
}

// foldEmbedding multiplies weight [R, width] by the transpose of vectors [V, width].
func foldEmbedding(weight, vectors []float32, width int) []float32 {
	folded := make([]float32, 0, len(weight)/width*(len(vectors)/width))
	for row := range slices.Chunk(weight, width) {
		for vector := range slices.Chunk(vectors, width) {
			sum := 0.0
			for i, x := range vector {
				sum += float64(row[i]) * float64(x)
			}
			folded = append(folded, float32(sum))
		}
	}
	return folded
}

// foldNorm changes next to include a batch norm before it, as that works after training.
func (w *weights) foldNorm(norm *table, next linear) {
	if norm == nil || w.err != nil {
		return
	}
	width := len(next.weight) / len(next.bias)
	// Until early 2016 Torch kept 1/sqrt(variance + eps) in place of the variance.
	spreadName, old := "running_var", norm.get("running_var") == nil
	if old {
		spreadName = "running_std"
	}
	gamma, beta := w.read(norm, "weight", width), w.read(norm, "bias", width)
	mean, spread := w.read(norm, "running_mean", width), w.read(norm, spreadName, width)
	eps, ok := norm.number("eps")
	if w.err == nil && !ok {
		w.err = container.Damaged("its batch norm has no eps")
	}
	if w.err != nil {
		return
	}
	scale := make([]float64, width)
	for i := range scale {
		if old {
			scale[i] = float64(gamma[i]) * float64(spread[i])
		} else {
			scale[i] = float64(gamma[i]) / math.Sqrt(float64(spread[i])+eps)
		}
	}
	for r := range next.bias {
		row, bias := next.weight[r*width:][:width], float64(next.bias[r])
		for i, x := range row {
			bias += float64(x) * (float64(beta[i]) - scale[i]*float64(mean[i]))
			row[i] = float32(float64(x) * scale[i])
		}
		next.bias[r] = float32(bias)
	}
}

// unescapeBytes reports whether torch-rnn read its corpus as bytes, in which case it wrote those
// outside ASCII as in "[195]", and turns these back.
func unescapeBytes(tokens []string) (found bool) {
	for i, token := range tokens {
		if len(token) != len("[195]") || token[0] != '[' || token[4] != ']' {
			continue
		}
		if b, err := strconv.ParseUint(token[1:4], 10, 8); err == nil {
			tokens[i], found = string([]byte{byte(b)}), true
		}
	}
	return found
}
