package t7

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/charrnn/charrnn/model"
)

// network is a made-up checkpoint, with a plain float64 forward pass in the original's own terms.
type network struct {
	root    *luaTable
	modules []*luaTable
	step    func(symbol int) (logits []float64) // keeps the state

	device  string // Double, Float, Cuda or Cl
	storage *luaStorage
	values  []float64
	random  *rand.Rand
}

func newNetwork(device string) *network {
	return &network{device: device, storage: &luaStorage{class: "torch." + device + "Storage"},
		random: rand.New(rand.NewPCG(1, 2))}
}

// tensor adds a view on the one storage, with values from low to low+2.
func (n *network) tensor(low float64, sizes ...int64) (*luaTensor, []float64) {
	t := &luaTensor{"torch." + n.device + "Tensor", sizes, []int64{1}, int64(len(n.values) + 1), n.storage}
	count := sizes[0]
	if len(sizes) == 2 {
		count, t.strides = count*sizes[1], []int64{sizes[1], 1}
	}
	for range count {
		n.values = append(n.values, low+float64(n.random.IntN(512))/256)
	}
	n.storage.count, n.storage.values = int64(len(n.values)), n.values
	if n.device != "Double" {
		narrow := make([]float32, len(n.values))
		for i, x := range n.values {
			narrow[i] = float32(x)
		}
		n.storage.values = narrow
	}
	return t, n.values[t.offset-1:]
}

func (n *network) add(class string, pairs ...any) {
	n.modules = append(n.modules,
		object(class, append(pairs, "output", &luaTensor{class: "torch." + n.device + "Tensor", offset: 1})...))
}

type vectorMap func(x []float64) []float64

func (n *network) linear(rows, columns int) vectorMap {
	weightTensor, weight := n.tensor(-1, int64(rows), int64(columns))
	biasTensor, bias := n.tensor(-1, int64(rows))
	n.add("nn.Linear", "weight", weightTensor, "bias", biasTensor)
	return func(x []float64) []float64 {
		y := slices.Clone(bias)
		for i, w := range weight {
			y[i/columns] += w * x[i%columns]
		}
		return y
	}
}

func each(n int, f func(i int) float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

func plus(a, b []float64) []float64 { return each(len(a), func(i int) float64 { return a[i] + b[i] }) }

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// recurrent returns an LSTM or RNN layer, given the sums of its gates.
func recurrent(cell model.Cell, hidden int, sums func(x, h []float64) []float64) vectorMap {
	h, c := make([]float64, hidden), make([]float64, hidden)
	return func(x []float64) []float64 {
		a := sums(x, h)
		h = each(hidden, func(i int) float64 {
			if cell == model.RNN {
				return math.Tanh(a[i])
			}
			in, forget, out := sigmoid(a[i]), sigmoid(a[hidden+i]), sigmoid(a[2*hidden+i])
			write := math.Tanh(a[3*hidden+i])
			c[i] = forget*c[i] + in*write
			return out * math.Tanh(c[i])
		})
		return h
	}
}

func (n *network) gru(inputs, hidden int) vectorMap {
	updateX, updateH, candidateX := n.linear(hidden, inputs), n.linear(hidden, hidden), n.linear(hidden, inputs)
	resetX, resetH, candidateH := n.linear(hidden, inputs), n.linear(hidden, hidden), n.linear(hidden, hidden)
	h := make([]float64, hidden)
	return func(x []float64) []float64 {
		update, reset := plus(updateX(x), updateH(h)), plus(resetX(x), resetH(h))
		candidate := plus(candidateX(x),
			candidateH(each(hidden, func(i int) float64 { return sigmoid(reset[i]) * h[i] })))
		h = each(hidden, func(i int) float64 {
			return sigmoid(update[i])*math.Tanh(candidate[i]) + (1-sigmoid(update[i]))*h[i]
		})
		return h
	}
}

func (n *network) chain(first func(symbol int) []float64, maps []vectorMap) {
	n.step = func(symbol int) []float64 {
		x := first(symbol)
		for _, f := range maps {
			x = f(x)
		}
		return x
	}
}

// newCharRNN makes a checkpoint of char-rnn, in the form of May 2015 if early is set.
func newCharRNN(device string, cell model.Cell, hidden, layers int, tokens []string, early bool) *network {
	n := newNetwork(device)
	n.add("OneHot")
	var maps []vectorMap
	inputs := len(tokens)
	for range layers {
		if cell == model.GRU {
			maps = append(maps, n.gru(inputs, hidden))
		} else {
			i2h, h2h := n.linear(cell.Gates()*hidden, inputs), n.linear(cell.Gates()*hidden, hidden)
			maps = append(maps, recurrent(cell, hidden, func(x, h []float64) []float64 { return plus(i2h(x), h2h(h)) }))
		}
		if cell != model.RNN {
			n.add("nn.Sigmoid")
		}
		n.add("nn.Dropout", "p", 0.25)
		inputs = hidden
	}
	n.chain(func(symbol int) []float64 {
		x := make([]float64, len(tokens))
		x[symbol] = 1
		return x
	}, append(maps, n.linear(len(tokens), hidden)))

	vocab := fields()
	for i, token := range slices.Backward(tokens) {
		vocab.put(token, i+1)
	}
	// These options contradict the graph, as they can after -init_from.
	opt := fields("model", "other", "dropout", 0, "batch_size", 2, "seq_length", 5, "data_dir", "data/some_folder")
	counts := &luaTensor{"torch.CudaLongTensor", []int64{1}, []int64{1}, 1,
		&luaStorage{"torch.CudaLongStorage", []int64{7}, 1}}
	protos := fields("criterion", object("nn.ClassNLLCriterion", "target", counts, "sizeAverage", true))
	inGraph := n.modules
	n.root = fields("protos", protos, "vocab", vocab, "opt", opt, "i", 3, "epoch", 0.5)
	if last := len(n.modules) - 1; early {
		inGraph = n.modules[1:last]
		protos.put("embed", n.modules[0]).put("softmax", object("nn.Sequential", "modules", list(n.modules[last])))
		n.root.put("train_bpcs", list(3, 2, 1)).put("val_bpc", 3)
	} else {
		n.root.put("train_losses", list(3, 2, 1)).put("val_losses", fields(3, 1.5, 1, 2.5)).put("val_loss", 1.5)
	}
	graph, nodes := object("nn.gModule"), list(fields("data", fields()))
	for i, module := range inGraph {
		// Like nngraph's, these nodes lead back to their graph and have tables as keys.
		nodes.put(i+2, object("nngraph.Node", "data", fields("module", module, "mapindex", fields(graph, nodes))))
	}
	shared := &luaFunction{8}
	protos.put("rnn",
		graph.put("hooks", list(&luaFunction{6}, &luaFunction{7}, shared, shared)).put("forwardnodes", nodes))
	return n
}

// newTorchRNN makes a checkpoint of torch-rnn. Spread names its batch norm's statistic, if it has one.
func newTorchRNN(cell model.Cell, width, hidden, layers int, tokens []string, spread string) *network {
	n := newNetwork("Float")
	vectorTensor, vectors := n.tensor(-1, int64(len(tokens)), int64(width))
	n.add("nn.LookupTable", "weight", vectorTensor)
	var maps []vectorMap
	inputs, rows := width, cell.Gates()*hidden
	for range layers {
		weightTensor, weight := n.tensor(-1, int64(inputs+hidden), int64(rows))
		biasTensor, bias := n.tensor(-1, int64(rows))
		n.add(map[model.Cell]string{model.LSTM: "nn.LSTM", model.RNN: "nn.VanillaRNN"}[cell], "weight", weightTensor,
			"bias", biasTensor)
		maps = append(maps, recurrent(cell, hidden, func(x, h []float64) []float64 {
			a, both := slices.Clone(bias), slices.Concat(x, h)
			for i, w := range weight {
				a[i%rows] += w * both[i/rows]
			}
			return a
		}))
		if n.add("nn.View"); spread != "" {
			maps = append(maps, n.batchNorm(hidden, spread))
		}
		n.add("nn.Dropout", "p", 0.25)
		inputs = hidden
	}
	n.chain(func(symbol int) []float64 { return vectors[symbol*width:][:width] },
		append(maps, n.linear(len(tokens), hidden)))
	n.root = fields(
		"model", object("nn.LanguageModel", "idx_to_token", list(tokens...), "net",
			object("nn.Sequential", "modules", list(n.modules...))),
		"opt", fields("batch_size", 2), "i", 3,
		"train_loss_history", list(3, 2, 1), "val_loss_history_it", list(1, 3), "val_loss_history", list(1, 1.75))
	return n
}

func (n *network) batchNorm(width int, spreadName string) vectorMap {
	const eps = 0.125
	gainTensor, gain := n.tensor(-1, int64(width))
	shiftTensor, shift := n.tensor(-1, int64(width))
	meanTensor, mean := n.tensor(-1, int64(width))
	spreadTensor, spread := n.tensor(0.5, int64(width))
	n.add("nn.BatchNormalization", "weight", gainTensor, "bias", shiftTensor, "running_mean", meanTensor, spreadName,
		spreadTensor, "eps", eps)
	return func(x []float64) []float64 {
		return each(width, func(i int) float64 {
			if spreadName == "running_std" {
				return (x[i]-mean[i])*spread[i]*gain[i] + shift[i]
			}
			return (x[i]-mean[i])/math.Sqrt(spread[i]+eps)*gain[i] + shift[i]
		})
	}
}
