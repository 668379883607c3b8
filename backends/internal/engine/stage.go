package engine

import "github.com/charrnn/charrnn/model"

// Epilogue names the pointwise arithmetic that follows a stage's matmul.
type Epilogue int

// The epilogues. Each has a forward and a backward form, and may keep one more vector a step,
// called aux.
const (
	LSTM         Epilogue = iota // all of an LSTM; aux is tanh(c')
	GRUGates                     // a GRU's z and r; aux is r h
	GRUCandidate                 // a GRU's candidate and h'
	RNN                          // all of an RNN
	Epilogues                    // how many there are
)

// Stage is a matmul for some of a cell's gates, then an epilogue. The recurrent operand
// of a cell's first stage is h, and that of a later stage is aux.
//
// So in the backward pass a stage takes its gradient from the stage that ran after it: the next
// one of the same time step, or the first one of the next time step.
type Stage struct {
	FirstGate, Gates int
	Epilogue         Epilogue
}

var stages = map[model.Cell][]Stage{
	model.LSTM: {{FirstGate: 0, Gates: 4, Epilogue: LSTM}},
	model.GRU:  {{FirstGate: 0, Gates: 2, Epilogue: GRUGates}, {FirstGate: 2, Gates: 1, Epilogue: GRUCandidate}},
	model.RNN:  {{FirstGate: 0, Gates: 1, Epilogue: RNN}},
}

// Stages lists what a cell does in one time step. It is nil for an unknown cell, which Spec.Check refuses.
func Stages(cell model.Cell) []Stage { return stages[cell] }
