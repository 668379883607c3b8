package data

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// NoTarget is the target of a padding position, which the loss ignores (PyTorch's ignore_index).
const NoTarget = -1

// splitList is Split for a list, where the fractions count items.
func (c *Corpus) splitList(rows, steps int, trainFrac, valFrac float64) (Splits, error) {
	items := c.list.items
	if needed := minParts(trainFrac, valFrac); float64(len(items)) < needed {
		return Splits{}, fmt.Errorf("%s is too small: it has %d distinct items, and these shares need %.0f; use a longer list, or raise -train_frac",
			Describe(c.Source), len(items), needed)
	}
	heldOut := func(items []item) Batches { return c.heldOutItems(items, rows, steps) }
	train, val := splitSizes(len(items), trainFrac, valFrac)
	return Splits{Train: c.listBatches(items[:train], rows, steps), Val: heldOut(items[train : train+val]), Test: heldOut(items[train+val:])}, nil
}

func (c *Corpus) listBatches(items []item, rows, steps int) Batches {
	p := c.list.packBalanced(items, rows)
	p.dropsLabels = len(c.list.labels) > 1
	return Batches{corpus: c, rows: rows, steps: steps, count: ceilDiv(p.rowLength, steps), packing: p}
}

// heldOutItems cuts no item, so that the loss is the same in batches of any shape.
func (c *Corpus) heldOutItems(items []item, rows, steps int) Batches {
	p := pack(items, math.MaxInt, rows)
	return Batches{corpus: c, rows: rows, steps: steps, count: ceilDiv(p.rowLength, steps), packing: p}
}

// packing packs items, or pieces of them, end to end into the rows of a batch. The lengths that go in each
// row are chosen once, so that the rows are balanced and all epochs are equally long. Each epoch then
// shuffles items among the slots of the same length, and shuffles the order within each row.
type packing struct {
	items     []item  // whole
	pieces    []piece // longest first
	slots     [][]int // for each row, indexes into pieces
	rowLength int     // of the longest row, in positions
	// dropsLabels has each epoch read one item in unlabelledEvery without its label. That is how a
	// model learns to score items whose label is not given.
	dropsLabels bool

	// The arrangement that was last asked for.
	arranged    bool
	seed, epoch uint64
	shuffled    []piece    // pieces, shuffled among those of the same length
	rows        [][]placed // shaped like slots
}

const unlabelledEvery = 10

// placed is a piece whose first input is at some position of its row.
type placed struct {
	piece
	at int
}

// pack cuts the items that are longer than limit.
func pack(items []item, limit, rows int) *packing {
	pieces := cut(items, limit)
	p := &packing{items: items, pieces: pieces, slots: make([][]int, rows), shuffled: make([]piece, len(pieces)), rows: make([][]placed, rows)}
	slices.SortStableFunc(p.pieces, func(a, b piece) int { return cmp.Compare(b.length, a.length) })
	lengths, total, row := make([]int, rows), 0, 0
	for i, it := range p.pieces {
		for lengths[row] > total/rows { // some row is always at or below the mean
			row = (row + 1) % rows
		}
		p.slots[row] = append(p.slots[row], i)
		lengths[row] += it.positions()
		total += it.positions()
	}
	for row, slots := range p.slots {
		p.rows[row] = make([]placed, len(slots))
	}
	p.rowLength = slices.Max(lengths)
	return p
}

// arrange sets p.rows for an epoch, whatever was arranged before.
func (p *packing) arrange(seed, epoch uint64) {
	if p.arranged && p.seed == seed && p.epoch == epoch {
		return
	}
	p.arranged, p.seed, p.epoch = true, seed, epoch
	random := rand.New(rand.NewPCG(seed, epoch))
	copy(p.shuffled, p.pieces)
	for first, i := 0, 1; i <= len(p.shuffled); i++ {
		if i == len(p.shuffled) || p.shuffled[i].length != p.shuffled[first].length {
			shuffle(random, p.shuffled[first:i])
			first = i
		}
	}
	for r, row := range p.rows {
		for i, slot := range p.slots[r] {
			row[i].piece = p.shuffled[slot]
		}
		shuffle(random, row)
		at := 0
		for i := range row {
			row[i].at = at
			at += row[i].positions()
			if p.dropsLabels && random.IntN(unlabelledEvery) == 0 {
				row[i].label = 0
			}
		}
	}
}

func shuffle[T any](random *rand.Rand, values []T) {
	random.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
}

// fillItems is Fill for a list.
func (b Batches) fillItems(i int, inputs, targets []int32, resets []bool) {
	b.packing.arrange(b.seed, uint64(i/b.count))
	ids, startIDs, first := b.corpus.ids, b.corpus.list.startIDs, i%b.count*b.steps
	end := startIDs[0]
	for r, row := range b.packing.rows {
		// The first item that does not end before this batch.
		next, _ := slices.BinarySearchFunc(row, first, func(it placed, at int) int { return cmp.Compare(it.at+it.length, at) })
		for t := range b.steps {
			input, target, reset := end, int32(NoTarget), true
			if next < len(row) {
				it := row[next]
				read := first + t - it.at
				if input = startIDs[it.label]; read > 0 || it.cutBefore {
					input = ids.at(it.start + read - 1)
				}
				target, reset = end, read == 0
				if read < it.length || it.cutAfter {
					target = ids.at(it.start + read)
				}
				if read == it.length {
					next++
				}
			}
			inputs[t*b.rows+r], targets[t*b.rows+r] = input, target
			if resets != nil {
				resets[t*b.rows+r] = reset
			}
		}
	}
}
