package selftest

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"

	"github.com/charrnn/charrnn/backends/internal/engine"
)

// referenceInput is one batch, with all that its outcome depends on.
type referenceInput struct {
	spec        engine.Spec
	batch       engine.Batch
	step        uint64
	training    bool // whether to apply dropout and find the gradient
	params      []float64
	hiddenState []float64
}

// referenceOutput is a batch's outcome, in the layouts of a Session and a Stream.
type referenceOutput struct {
	loss        float64
	logProbs    []float64
	hiddenState []float64
	grads       []float64 // nil unless training
}

// oracle remembers its answers, since every device is asked much the same. Its lock also keeps
// gorgonia, whose graphs share constant nodes, to one goroutine at a time.
var oracle = struct {
	sync.Mutex
	referenceCache map[[sha256.Size]byte]referenceOutput
}{referenceCache: map[[sha256.Size]byte]referenceOutput{}}

// reference is solve, memoized. The caller must not change the output.
func (q referenceInput) reference() (referenceOutput, error) {
	key := q.key()
	oracle.Lock()
	defer oracle.Unlock()
	if known, ok := oracle.referenceCache[key]; ok {
		return known, nil
	}
	found, err := q.solve()
	if err != nil {
		return referenceOutput{}, fmt.Errorf("the oracle failed: %w", err)
	}
	oracle.referenceCache[key] = found
	return found, nil
}

func (q referenceInput) key() [sha256.Size]byte {
	text := fmt.Append(nil, q.spec, q.batch, q.step, q.training)
	for _, value := range slices.Concat(q.params, q.hiddenState) {
		text = binary.LittleEndian.AppendUint64(text, math.Float64bits(value))
	}
	return sha256.Sum256(text)
}

// solve builds the forward graph, has gorgonia differentiate it, and runs both.
func (q referenceInput) solve() (referenceOutput, error) {
	g := newGraph(q)
	objective, logProbs, states := g.forward()
	var grads gorgonia.Nodes
	if q.training {
		var err error
		if grads, err = gorgonia.Grad(objective, g.leaves...); err != nil {
			return referenceOutput{}, err
		}
	}
	readLogProbs, readStates, readGrads := watch(logProbs), watch(states), watch(grads)
	machine := gorgonia.NewTapeMachine(g.expr)
	if err := machine.RunAll(); err != nil {
		return referenceOutput{}, err
	}

	a := referenceOutput{hiddenState: transpose(readStates(), q.spec.Rows), grads: readGrads()}
	for oneStep := range slices.Chunk(readLogProbs(), q.spec.Model.Vocab*q.spec.Rows) {
		a.logProbs = append(a.logProbs, transpose(oneStep, q.spec.Rows)...)
	}
	a.loss = meanLoss(a.logProbs, q.batch.Targets, q.spec.Model.Vocab)
	return a, machine.Close()
}

// watch returns a function that gives the nodes' values, end to end, once the graph has run.
// The values must be copied as they arise, because the machine reuses their memory.
func watch(nodes gorgonia.Nodes) func() []float64 {
	values := make([]gorgonia.Value, len(nodes))
	for i, node := range nodes {
		gorgonia.Read(node, &values[i])
	}
	return func() (flat []float64) {
		for _, value := range values {
			switch data := value.Data().(type) {
			case float64:
				flat = append(flat, data)
			case []float64:
				flat = append(flat, data...)
			}
		}
		return flat
	}
}

func transpose(matrix []float64, columns int) []float64 {
	rows, result := len(matrix)/columns, make([]float64, len(matrix))
	for i, value := range matrix {
		result[i%columns*rows+i/columns] = value
	}
	return result
}

func meanLoss(logProbs []float64, targets []int32, vocab int) float64 {
	var sum, count float64
	for i, target := range targets {
		if target != engine.NoTarget {
			sum -= logProbs[i*vocab+int(target)]
			count++
		}
	}
	return sum / max(count, 1)
}
