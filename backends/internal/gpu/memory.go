package gpu

import (
	"fmt"

	"github.com/charrnn/charrnn/backends/internal/engine"
)

const (
	wordBytes = 4
	// The kernels index with ints. This leaves room for a tile that hangs over the end.
	maxBufferWords = 1<<31 - 1<<27
)

// memory is an engine's buffers. Each array has a buffer of its own, which keeps them under the
// device's cap on one buffer, and lets a checker see an overrun. The kernels' headers give their shapes.
type memory struct {
	params, grads, moments Buffer
	trainState, evalState  Buffer
	batch                  Buffer
	losses                 Buffer // [slots, positions]
	matrices, adamTensors  Buffer // constant tables

	table, weights, biases, packed Buffer // copies of the parameters

	gates, state, tanhC, h, gatedH, output Buffer
	logits                                 Buffer
	results                                Buffer // log-probabilities, or the logits' gradient

	douts, dgates, dcell Buffer
	partials             Buffer
	squares              Buffer // [squareGroups]
	muon                 muonMemory
}

// muonMemory has a matrix in each buffer for each hidden matrix; see engine.Muon.
type muonMemory struct {
	x                  Buffer // [width, hidden]
	g, p, q, gp, nextQ Buffer // [hidden, hidden]
	normalizers        Buffer // [1]
}

// each visits every buffer that the shape needs, with its size in words. Then it points the arrays
// that need no memory of their own at others.
func (m *memory) each(s shape, visit func(buffer *Buffer, words int)) {
	operands := func(n int) int { return n * operandBytes(s.variant.Precision) / wordBytes } // n is padded
	layers, positions := s.Model.Layers, s.positions()
	units, gates := layers*positions*s.hidden, layers*positions*s.width

	visit(&m.params, s.layout.Size)
	visit(&m.trainState, s.Size(engine.Carry))
	visit(&m.evalState, s.Size(engine.EvalCarry))
	visit(&m.batch, batchWords(positions, s.Model.Vocab))
	visit(&m.losses, s.slots*positions)
	visit(&m.matrices, len(s.matrixTable()))
	visit(&m.table, s.Model.Vocab*s.width)
	visit(&m.weights, operands(s.weightRows()*s.hidden))
	visit(&m.biases, layers*s.width+s.paddedVocab)
	m.packed = m.weights // only a persistent time loop uses it
	if s.variant.loop != nil {
		visit(&m.packed, layers*2*chunkDepth*chunkStride*4) // fragments take less
	}
	visit(&m.gates, gates)
	visit(&m.state, units)
	visit(&m.h, operands(units))
	visit(&m.output, operands(units))
	m.tanhC, m.gatedH = m.state, m.h // only one cell uses each
	if s.Model.Cell.States() > 1 {
		visit(&m.tanhC, units)
	}
	if len(s.Model.Cell.Stages()) > 1 {
		visit(&m.gatedH, operands(units))
	}
	visit(&m.logits, positions*s.paddedVocab)
	visit(&m.results, positions*s.paddedVocab)
	if !s.Training {
		return
	}
	visit(&m.grads, s.layout.Size)
	visit(&m.moments, s.Size(engine.Moments))
	if words := len(s.adamTable()); words > 0 {
		visit(&m.adamTensors, words)
	}
	visit(&m.squares, squareGroups)
	visit(&m.partials, s.splits*s.weightRows()*s.hidden)
	visit(&m.douts, units)
	visit(&m.dcell, layers*s.Rows*2*s.hidden)
	m.dgates = m.gates
	if operands(gates) < gates {
		visit(&m.dgates, operands(gates))
	}
	if n := len(s.UpdatedBy(engine.Muon)); n > 0 {
		visit(&m.muon.x, n*s.width*s.hidden)
		for _, buffer := range []*Buffer{&m.muon.g, &m.muon.p, &m.muon.q, &m.muon.gp, &m.muon.nextQ} {
			visit(buffer, n*s.hidden*s.hidden)
		}
		visit(&m.muon.normalizers, n)
	}
}

// deviceBytes returns the size of all buffers, and of the largest.
func (s shape) deviceBytes() (total, largest uint64) {
	new(memory).each(s, func(_ *Buffer, words int) {
		total += uint64(words) * wordBytes
		largest = max(largest, uint64(words)*wordBytes)
	})
	return total, largest
}

// Fits reports why a device is too small for a variant, without touching it. The error wraps ErrUnavailable.
func (info Info) Fits(v Variant) error {
	total, largest := newShape(v).deviceBytes()
	if total > info.Memory {
		return Unavailable(engine.TooLarge("memory on "+info.Name, total, info.Memory))
	}
	if limit := min(info.MaxBuffer, maxBufferWords*wordBytes); largest > limit {
		return Unavailable(engine.TooLarge(fmt.Sprintf("memory in one buffer on %s", info.Name), largest, limit))
	}
	return nil
}

// allocate also fills the tables, and zeroes the buffers whose padding no kernel writes.
func (m *memory) allocate(s shape, driver Driver) (err error) {
	m.each(s, func(buffer *Buffer, words int) {
		if err == nil {
			*buffer, err = driver.Alloc(words)
		}
		if err != nil {
			return
		}
		switch buffer {
		case &m.matrices:
			err = driver.Upload(*buffer, s.matrixTable())
		case &m.adamTensors:
			err = driver.Upload(*buffer, s.adamTable())
		case &m.table, &m.weights, &m.biases, &m.muon.x:
			err = driver.Upload(*buffer, make([]uint32, words))
		}
	})
	return err
}

func (m *memory) region(r engine.Region) Buffer {
	return [...]Buffer{
		engine.Params: m.params, engine.Grads: m.grads, engine.Moments: m.moments,
		engine.Carry: m.trainState, engine.EvalCarry: m.evalState, engine.LogProbs: m.results,
	}[r]
}
