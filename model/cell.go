package model

// Cell is a kind of recurrent cell.
type Cell string

// The cells. Below, a(x, h) is a gate's own W_ih x + b_ih + W_hh h + b_hh.
const (
	// LSTM has the gates i, f, g, o:
	//	c' = sigmoid(f) c + sigmoid(i) tanh(g);  h' = sigmoid(o) tanh(c')
	LSTM Cell = "lstm"
	// GRU has the gates z, r and candidate. Unlike torch.nn.GRU, r applies before the matmul:
	//	z, r = sigmoid(a(x, h));  candidate = tanh(a(x, r h));  h' = z candidate + (1 - z) h
	GRU Cell = "gru"
	// RNN has one gate: h' = tanh(a(x, h)).
	RNN Cell = "rnn"
)

// Epilogue names the pointwise arithmetic that follows a stage's matmul. It is for the engines, and is not a
// stable API.
type Epilogue int

// The epilogues, with each cell's in the order of its stages. Each has a forward and a backward form, and may
// keep one more vector a step, called aux.
const (
	LSTMStep     Epilogue = iota // All of an LSTM; aux is tanh(c').
	GRUGates                     // A GRU's z and r; aux is r h.
	GRUCandidate                 // A GRU's candidate and h'.
	RNNStep                      // All of an RNN.
	Epilogues                    // The number of epilogues.
)

// Stage is a matmul for 1, 2 or 4 of a cell's gates, then an epilogue. A cell has one or two stages. The recurrent
// operand of the first is h, and that of the second is aux. It is for the engines, and is not a stable API.
//
// So in the backward pass a stage takes its gradient from the stage that ran after it: the next
// one of the same time step, or the first one of the next time step.
type Stage struct {
	FirstGate, Gates int
	Epilogue         Epilogue
	Name             string // The GPU kernels' macro for the epilogue.
}

// cellInfo describes a cell's parameters, hidden state and stages. Its arithmetic belongs to the engines.
type cellInfo struct {
	cell       Cell
	states     int
	prefix     string // The start of its tensors' names.
	forgetGate int    // The gate whose bias Init sets to 1, or noGate.
	stages     []Stage
}

const noGate = -1

var cells = []cellInfo{
	{cell: LSTM, states: 2, prefix: "rnn", forgetGate: 1, stages: []Stage{
		{FirstGate: 0, Gates: 4, Epilogue: LSTMStep, Name: "LSTM"},
	}},
	// Under the usual prefix, torch.nn.GRU would load our GRU and compute something else.
	{cell: GRU, states: 1, prefix: "gru", forgetGate: noGate, stages: []Stage{
		{FirstGate: 0, Gates: 2, Epilogue: GRUGates, Name: "GRU_GATES"},
		{FirstGate: 2, Gates: 1, Epilogue: GRUCandidate, Name: "GRU_CANDIDATE"},
	}},
	{cell: RNN, states: 1, prefix: "rnn", forgetGate: noGate, stages: []Stage{
		{FirstGate: 0, Gates: 1, Epilogue: RNNStep, Name: "RNN"},
	}},
}

// Cells lists every cell.
func Cells() []Cell {
	var all []Cell
	for _, info := range cells {
		all = append(all, info.cell)
	}
	return all
}

func (c Cell) info() cellInfo {
	for _, info := range cells {
		if info.cell == c {
			return info
		}
	}
	return cellInfo{forgetGate: noGate}
}

// Gates is the number of blocks of Hidden rows in each of a layer's weights and biases.
// It is 0 for an unknown cell.
func (c Cell) Gates() int {
	gates := 0
	for _, stage := range c.Stages() {
		gates += stage.Gates
	}
	return gates
}

// Stages lists what a cell does in one time step. It is nil for an unknown cell. Callers must not change it.
func (c Cell) Stages() []Stage { return c.info().stages }

// States is the number of vectors in a layer's hidden state: h, and an LSTM's c.
// It is 0 for an unknown cell.
func (c Cell) States() int { return c.info().states }
