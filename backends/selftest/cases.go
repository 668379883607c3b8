package selftest

import (
	"fmt"

	"github.com/charrnn/charrnn/backends/internal/engine"
	"github.com/charrnn/charrnn/model"
)

// testCase is a script and the sizes to run it at, for any cell.
type testCase struct {
	name                               string
	vocab, hidden, layers, rows, steps int
	options                            engine.Spec // all but the sizes
	script                             func(*trial)
}

const seed = 7<<32 + 11

var (
	plain      = engine.Spec{}
	dropout    = engine.Spec{Dropout: 0.3, Seed: seed}
	resets     = engine.Spec{Resets: true}
	shard      = engine.Spec{Dropout: 0.5, Seed: seed, FirstRow: 4, TotalRows: 11}
	everything = engine.Spec{Dropout: 0.2, Seed: seed, Resets: true, FirstRow: 3, TotalRows: 20}
	adamW      = engine.Spec{Method: "adamw"}
	withMuon   = engine.Spec{Method: "muon"}
	quickMuon  = engine.Spec{Method: "muon", MuonSteps: 3, MuonRows: true}

	optimizer = engine.Optimizer{Rate: 0.004, Decay: 0.95, Clip: 5}
)

// The sizes straddle the vectors, tiles and blocks of the kernels, and are otherwise as small as
// they can be, since a device may be an interpreter.
var cases = []testCase{
	// name, vocabulary, hidden, layers, rows, steps
	{"all sizes 1", 1, 1, 1, 1, 1, plain, train},
	{"hidden 1", 2, 1, 2, 1, 3, plain, train},
	{"vocabulary 1", 1, 5, 1, 2, 2, plain, train},
	{"one step", 5, 16, 2, 6, 1, plain, train},
	{"hidden 17", 65, 17, 3, 7, 3, plain, train},
	{"hidden 33", 2, 33, 2, 13, 3, plain, train},
	{"hidden 70", 131, 70, 1, 1, 4, plain, train},
	{"hidden 128", 65, 128, 2, 3, 2, plain, train},
	{"hidden 261", 7, 261, 2, 2, 2, plain, oneBatch},
	{"689 positions", 11, 6, 2, 53, 13, plain, oneBatch},
	{"131 rows", 5, 9, 2, 131, 2, resets, oneBatch},
	{"dropout", 9, 37, 3, 5, 3, dropout, train},
	{"hidden state", 9, 19, 2, 7, 5, plain, shorterBatches},
	{"resets and missing targets", 9, 19, 2, 7, 4, resets, missingTargets},
	{"shard of a batch", 9, 18, 2, 5, 3, shard, train},
	{"all options", 18, 21, 2, 13, 4, everything, shorterBatches},
	{"all options at hidden 130", 5, 130, 2, 3, 3, everything, shorterBatches},
	{"stream at hidden 130", 5, 130, 1, 18, 2, plain, streaming},
	{"saturated gates", 9, 20, 2, 4, 3, plain, saturatedGates},
	{"large logits", 21, 9, 1, 4, 3, plain, largeLogits},
	{"clipping", 9, 17, 1, 3, 3, plain, clipping},
	{"update", 9, 17, 2, 2, 2, plain, updateAtEveryScale},
	{"norm clipping", 9, 17, 1, 2, 2, plain, randomGradients},
	{"adamw", 9, 17, 2, 2, 2, adamW, randomGradients},
	{"muon", 9, 17, 2, 2, 2, withMuon, randomGradients},
	{"muon at hidden 1", 2, 1, 1, 1, 2, withMuon, randomGradients},
	{"muon in three steps, at hidden 67", 3, 67, 1, 1, 2, quickMuon, randomGradients},
	{"eval", 9, 19, 2, 5, 3, everything, evalApart},
	{"stream of one row", 65, 35, 2, 1, 5, plain, streaming},
	{"long stream of one row", 9, 19, 2, 1, 26, plain, streaming},
	{"stream of many rows", 18, 17, 2, 7, 3, plain, streaming},
	{"write and read", 9, 19, 2, 3, 2, plain, roundTrips},
	{"same bits twice", 9, 19, 2, 13, 3, everything, repeatable},
	{"NaN weight", 3, 5, 2, 2, 2, plain, nanWeights},
}

func (c testCase) nameFor(cell model.Cell) string { return fmt.Sprintf("%s/%s", cell, c.name) }

func (c testCase) spec(cell model.Cell) engine.Spec {
	spec := c.options
	spec.Model = model.Config{Cell: cell, Vocab: c.vocab, Hidden: c.hidden, Layers: c.layers}
	spec.Rows, spec.Steps = c.rows, c.steps
	return spec
}

func (c testCase) run(d device, cell model.Cell) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("crashed: %v", cause)
		}
	}()
	return newTrial(d, c.spec(cell)).perform(c.script)
}

var regions = []engine.Region{engine.Params, engine.Grads, engine.Moments, engine.Carry, engine.EvalCarry}
