package cpu

func (e *Engine) repackJob() job {
	var blocks []block
	for _, d := range e.denses() {
		blocks = append(blocks, d.blocks(lanes)...)
	}
	return job{len(blocks), func(w *worker, task int) {
		b := blocks[task]
		if b.embedding == nil || !e.spec.Training { // Otherwise refreshTable does it.
			w.packTable(b)
		}
		for _, weight := range b.weights {
			w.packWeight(b, weight)
		}
	}}
}

// packWeight packs the rows of a weight that belong to one vector block of units.
func (w *worker) packWeight(b block, weight *weight) {
	hidden, units := w.spec.Model.Hidden, b.units.len()
	rows := matrix{w.params + weight.tensor.Offset, hidden}.from(b.row(), 0)
	if hidden%lanes != 0 { // the kernels read whole vector blocks
		for unit := range units {
			padded := w.row(w.rows[0], unit, vecBlocks(hidden)*lanes)
			clear(padded[copy(padded, w.row(rows, unit, hidden)):])
		}
		rows = w.rows[0]
	}
	if w.spec.Training {
		w.packBackward(weight.backward, b.column(), rows, units)
	}
	if w.packing == 2 {
		w.narrow(w.rows[1], rows, units, hidden)
		rows = w.rows[1]
	}
	row := func(unit int) []float32 {
		if unit >= units {
			return w.row(w.zeros, 0, ceilDiv(hidden, w.packing))
		}
		return w.row(rows, unit, ceilDiv(hidden, w.packing))
	}
	forward := w.mem[weight.forward.index(0, b.column()/lanes):]
	for unit := 0; unit < units; unit += 4 {
		interleave(forward[unit:], weight.forward.step(), row(unit), row(unit+1), row(unit+2), row(unit+3))
	}
}

// packBackward makes n rows the k-steps of to, from first on.
func (w *worker) packBackward(to packed, first int, rows matrix, n int) {
	if w.packing == 2 {
		w.pair(matrix{to.index(first/2, 0), lanes}, to.vecBlockStride(), rows, n, w.spec.Model.Hidden)
		return
	}
	for vecBlock := range vecBlocks(w.spec.Model.Hidden) {
		for i := range n {
			line := [lanes]float32(w.mem[rows.index(i, vecBlock*lanes):]) // copied inline, unlike a slice
			*(*[lanes]float32)(w.mem[to.index(first+i, vecBlock):]) = line
		}
	}
}

// interleave makes four rows of equal length into neighbouring lanes of a vector block.
func interleave(vecBlock []float32, step int, a, b, c, d []float32) {
	b, c, d = b[:len(a)], c[:len(a)], d[:len(a)]
	for k := range a {
		out := vecBlock[k*step : k*step+4 : k*step+4]
		out[0], out[1], out[2], out[3] = a[k], b[k], c[k], d[k]
	}
}
