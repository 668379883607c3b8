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

// splitList is Split for a list, where the fractions count distinct items.
func (c *Corpus) splitList(rows, steps int, h Holdout) (Splits, error) {
	items := c.list.items
	if needed := minParts(h.TrainFrac, h.ValFrac); float64(len(items)) < needed {
		return Splits{}, fmt.Errorf("%s is too small: it has %d distinct items, and these shares need %.0f; use a longer list, or raise -train_frac",
			Describe(c.Source), len(items), needed)
	}
	trainEnd, val := splitSizes(len(items), h.TrainFrac, h.ValFrac)
	valEnd := trainEnd + val
	if !h.PartsLabels {
		trainEnd, valEnd = betweenTexts(items, trainEnd, -1), betweenTexts(items, valEnd, 1)
		if val == 0 {
			valEnd = trainEnd
		}
	}
	if trainEnd == 0 {
		return Splits{}, fmt.Errorf("%s has too few different texts to hold one out; use a longer list, or -val_frac 0",
			Describe(c.Source))
	}
	return Splits{
		Train: c.listBatches(items[:trainEnd], rows, steps),
		Val:   c.heldOutItems(items[trainEnd:valEnd], rows, steps),
		Test:  c.heldOutItems(items[valEnd:], rows, steps),
	}, nil
}

// betweenTexts moves a cut in a direction, 1 or -1, until it parts no text from its other labels.
func betweenTexts(items []entry, cut, direction int) int {
	for cut > 0 && cut < len(items) && items[cut-1].hash == items[cut].hash {
		cut += direction
	}
	return cut
}

func (c *Corpus) listBatches(items []entry, rows, steps int) Batches {
	p := c.list.packBalanced(items, rows)
	p.dropsLabels = len(c.list.labels) > 1
	return Batches{corpus: c, rows: rows, steps: steps, count: p.rounds * ceilDiv(p.rowLength, steps), packing: p}
}

// heldOutItems has each item once. It cuts none, so that the loss is the same in batches of any shape.
func (c *Corpus) heldOutItems(items []entry, rows, steps int) Batches {
	items = slices.Clone(items)
	for i := range items {
		items[i].count = 1
	}
	p := pack(items, math.MaxInt, rows)
	return Batches{corpus: c, rows: rows, steps: steps, count: ceilDiv(p.rowLength, steps), packing: p}
}

// packing packs items, or pieces of them, end to end into the rows of a batch. The lengths that go in each
// row are chosen once, so that the rows are balanced and all epochs are equally long. Each epoch then
// shuffles items among the slots of the same length, and shuffles the order within each row.
//
// An item takes a slot for each time that it occurs. Where that would need too many slots, an epoch is several
// rounds through fewer of them.
type packing struct {
	items     []entry // whole
	pieces    []piece // longest first
	rounds    int
	slots     [][]int // for each row, indexes into dealt
	positions int     // in all the slots
	rowLength int     // of the longest row, in positions
	// dropsLabels has each epoch read one item in unlabelledEvery without its label. That is how a
	// model learns to score items whose label is not given.
	dropsLabels bool

	// The arrangement that was last asked for.
	arranged    bool
	seed, round uint64
	dealt       []piece    // that round's pieces, longest first, and shuffled among those of the same length
	rows        [][]placed // shaped like slots
}

const (
	unlabelledEvery = 10
	// A round has about as many slots as this or, if that is more, twice the distinct items.
	roundSlots = 1 << 17
)

// placed is a piece whose first input is at some position of its row.
type placed struct {
	piece
	at int
}

// pack cuts the items that are longer than limit.
func pack(items []entry, limit, rows int) *packing {
	p := &packing{items: items, slots: make([][]int, rows), rows: make([][]placed, rows)}
	p.pieces = longestFirst(cut(items, limit))
	p.rounds = max(ceilDiv(occurrences(items), max(roundSlots, 2*len(items))), 1)
	p.dealt = make([]piece, 0, len(p.pieces))
	p.deal(0)
	lengths, row := make([]int, rows), 0
	for i, it := range p.dealt {
		for lengths[row] > p.positions/rows { // some row is always at or below the mean
			row = (row + 1) % rows
		}
		p.slots[row] = append(p.slots[row], i)
		lengths[row] += it.positions()
		p.positions += it.positions()
	}
	for row, slots := range p.slots {
		p.rows[row] = make([]placed, len(slots))
	}
	p.rowLength = slices.Max(lengths)
	return p
}

// deal sets p.dealt for a round of an epoch. The occurrences of each length go to the rounds in turn, like cards,
// and a round that is one short gets padding. So every round has the same lengths.
func (p *packing) deal(round int) {
	p.dealt = p.dealt[:0]
	passed, next := 0, round // Both count the occurrences of the current length.
	for i, it := range p.pieces {
		passed += it.count
		for ; next < passed; next += p.rounds {
			p.dealt = append(p.dealt, it)
		}
		if i+1 < len(p.pieces) && p.pieces[i+1].length == it.length {
			continue
		}
		if next-round < passed {
			it.count = 0
			p.dealt = append(p.dealt, it)
		}
		passed, next = 0, round
	}
}

// arrange sets p.rows for a round, counted from the start of the run, whatever was arranged before.
func (p *packing) arrange(seed, round uint64) {
	if p.arranged && p.seed == seed && p.round == round {
		return
	}
	p.arranged, p.seed, p.round = true, seed, round
	random := rand.New(rand.NewPCG(seed, round))
	p.deal(int(round % uint64(p.rounds)))
	for first, i := 0, 1; i <= len(p.dealt); i++ {
		if i == len(p.dealt) || p.dealt[i].length != p.dealt[first].length {
			shuffle(random, p.dealt[first:i])
			first = i
		}
	}
	for r, row := range p.rows {
		for i, slot := range p.slots[r] {
			row[i].piece = p.dealt[slot]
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
	perRound := b.count / b.packing.rounds
	b.packing.arrange(b.seed, uint64(i/perRound))
	ids, startIDs, first := b.corpus.ids, b.corpus.list.startIDs, i%perRound*b.steps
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
				if it.count == 0 {
					target = NoTarget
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
