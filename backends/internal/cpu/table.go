package cpu

import "github.com/charrnn/charrnn/backends/internal/cpu/kernel"

// embeddingTable keeps the work on the first layer's table to the symbols that a batch has. The embedding has a
// column for each symbol and the table a row, so each is transposed on its way in, and its gradient on the way out.
type embeddingTable struct {
	symbols      []int  // They are in order. An engine that does not train lists the whole vocabulary.
	isInput      []bool // [Vocab]
	packEmbedded job
}

func (e *Engine) planTable() {
	e.isInput = make([]bool, e.spec.Model.Vocab)
	for symbol := range e.spec.Model.Vocab {
		e.symbols = append(e.symbols, symbol)
	}
	blocks := e.layers[0].blocks(lanes)
	e.packEmbedded = job{len(blocks), func(w *worker, task int) { w.packTable(blocks[task]) }}
}

// refreshTable fills the rows that the current batch will look up.
func (e *Engine) refreshTable() {
	if !e.spec.Training {
		return
	}
	clear(e.isInput)
	for _, symbol := range e.batch.Inputs {
		e.isInput[symbol] = true
	}
	e.symbols = e.symbols[:0]
	for symbol, isInput := range e.isInput {
		if isInput {
			e.symbols = append(e.symbols, symbol)
		}
	}
	e.pool.run(&e.packEmbedded)
}

// onlyRow is that of a table of biases alone.
var onlyRow = []int{0}

func (e *Engine) rowsInUse(d *dense) []int {
	if d.embedding == nil {
		return onlyRow
	}
	return e.symbols
}

// packTable fills one vector block of a table.
func (w *worker) packTable(b block) {
	var biases [lanes]float32
	params, units := w.mem[w.params:], b.units.len()
	for _, bias := range b.biases {
		for unit, x := range params[bias.Offset+b.row():][:units] {
			biases[unit] += x
		}
	}
	table := b.table.from(0, b.column())
	if b.embedding == nil {
		copy(w.row(table, 0, units), biases[:])
		return
	}
	embedding := params[b.embedding.Offset+b.row()*b.tableRows:]
	for _, symbol := range w.symbols {
		row := w.row(table, symbol, units)
		for unit := range row {
			row[unit] = biases[unit] + embedding[unit*b.tableRows+symbol]
		}
	}
}

func (w *worker) clearTableGrad(b block) {
	for _, row := range w.rowsInUse(b.dense) {
		clear(w.row(b.tableGrad.from(0, b.column()), row, vecBlocks(b.units.len())*lanes))
	}
}

// sumTable adds the gradients of some positions to the rows of the table that they started from.
func (w *worker) sumTable(b block, positions span) {
	w.scatter = kernel.Scatter{
		Src: b.values.index(positions.first, b.column()), SrcRow: b.values.stride,
		Dst: b.tableGrad.index(0, b.column()), DstRow: b.tableGrad.stride,
		VecBlocks: vecBlocks(b.units.len()), Index: w.batch.Inputs[positions.first:positions.end],
	}
	w.kernels.Scatter(w.mem, &w.scatter)
}

// storeTable turns the table's gradient into those of the biases and the embedding. It goes a
// vector block at a time, so that each cache line is read once however large the vocabulary is.
func (w *worker) storeTable(b block) {
	grads := w.mem[w.grads:]
	for first := 0; first < b.units.len(); first += lanes {
		var sums [lanes]float32
		var embedding []float32
		row, n := b.row()+first, min(lanes, b.units.len()-first)
		if b.embedding != nil {
			embedding = grads[b.embedding.Offset+row*b.tableRows:][:n*b.tableRows]
			clear(embedding)
		}
		for _, symbol := range w.rowsInUse(b.dense) {
			for i, grad := range w.row(b.tableGrad.from(0, b.column()+first), symbol, n) {
				sums[i] += grad
				if embedding != nil {
					embedding[i*b.tableRows+symbol] = grad
				}
			}
		}
		for _, bias := range b.biases {
			copy(grads[bias.Offset+row:], sums[:n])
		}
	}
}
