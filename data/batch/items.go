package batch

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/charrnn/charrnn/data/corpus"
)

const (
	// Rows count as balanced if the longest exceeds their mean length by at most mean/balanceSlack.
	balanceSlack = 8
	// Only a long item may be cut. The limit is unusualFactor times the median length, clamped to between
	// shortItem and longItem.
	longItem, shortItem, unusualFactor = 1024, 128, 8
	// Each epoch reads one item in this many without its label. That is how a model learns to score items whose
	// label is not given.
	unlabelledEvery = 10
	// A round has about as many slots as this or, if that is more, twice the distinct items.
	roundSlots = 1 << 17
)

// trainingItems packs whole items if that gives balanced rows. Otherwise it cuts the long ones, so that
// several rows share each, and no step of an epoch is left with only a few rows.
func trainingItems(c *corpus.Corpus, items []corpus.Item, shape Shape) Batches {
	p := pack(items, math.MaxInt, shape.Rows)
	mean := p.positions / shape.Rows
	limit := max(mean/balanceSlack, min(max(unusualFactor*c.List.MedianLength, shortItem), longItem))
	if p.rowLength > mean+mean/balanceSlack && p.pieces[0].length > limit {
		p = pack(items, limit, shape.Rows)
	}
	p.dropsLabels = len(c.List.Labels) > 1
	return p.batches(c, items, shape)
}

// heldOutItems has each item once. It cuts none, so that the loss is the same in batches of any shape.
func heldOutItems(c *corpus.Corpus, items []corpus.Item, shape Shape) Batches {
	items = slices.Clone(items)
	for i := range items {
		items[i].Count = 1
	}
	shape.Seed = 0
	return pack(items, math.MaxInt, shape.Rows).batches(c, items, shape)
}

// packing lays items, or pieces of them, end to end in the rows of a batch. The lengths that go in each
// row are chosen once, so that the rows are balanced and all epochs are equally long. Each epoch then
// shuffles items among the slots of the same length, and shuffles the order within each row.
//
// An item takes a slot for each time that it occurs. Where that would need too many slots, an epoch is several
// rounds through fewer of them.
type packing struct {
	pieces      []piece // The longest come first.
	rounds      int
	slots       [][]int // Each row has its indexes into dealt.
	positions   int     // It counts those of all the slots,
	rowLength   int     // and this those of the longest row.
	startIDs    []int32 // An item's first input goes by its label. The first one also ends every item.
	dropsLabels bool

	// The rest is the arrangement that was last asked for.
	round int
	dealt []piece    // They are that round's pieces, longest first, and shuffled among those of the same length.
	rows  [][]placed // They are shaped like slots.
}

// piece is an item, or a part of one. Where the item was cut, the input or the target at that end is
// the neighbouring symbol instead of the item's start or end.
type piece struct {
	start, length       int
	count               int // It is 0 for a piece that only pads its row.
	label               int32
	cutBefore, cutAfter bool
}

// placed is a piece whose first input is at some position of its row.
type placed struct {
	piece
	at int
}

// pack cuts the items that are longer than limit.
func pack(items []corpus.Item, limit, rows int) *packing {
	p := &packing{slots: make([][]int, rows), rows: make([][]placed, rows), round: -1}
	p.pieces = longestFirst(cut(items, limit))
	p.rounds = max(ceilDiv(corpus.Occurrences(items), max(roundSlots, 2*len(items))), 1)
	p.dealt = make([]piece, 0, len(p.pieces))
	p.deal(0)
	lengths, row := make([]int, rows), 0
	for i, it := range p.dealt {
		for lengths[row] > p.positions/rows { // Some row is always at or below the mean.
			row = (row + 1) % rows
		}
		p.slots[row] = append(p.slots[row], i)
		lengths[row] += it.length + 1
		p.positions += it.length + 1
	}
	for row, slots := range p.slots {
		p.rows[row] = make([]placed, len(slots))
	}
	p.rowLength = slices.Max(lengths)
	return p
}

func (p *packing) batches(c *corpus.Corpus, items []corpus.Item, shape Shape) Batches {
	end, _ := c.Vocab.EndID()
	p.startIDs = []int32{end}
	for _, label := range c.List.Labels[1:] {
		id, _ := c.Vocab.LabelID(label) // It fails only for a label that no item has any more.
		p.startIDs = append(p.startIDs, id)
	}
	count := p.rounds * ceilDiv(p.rowLength, shape.Steps)
	return Batches{layout: p, corpus: c, shape: shape, count: count, items: items}
}

// cut divides each item that is longer than limit into even pieces that are not.
func cut(items []corpus.Item, limit int) []piece {
	pieces := make([]piece, 0, len(items))
	for _, it := range items {
		count := (it.Length-1)/limit + 1
		for k := range count {
			from, to := k*it.Positions()/count, (k+1)*it.Positions()/count
			pieces = append(pieces, piece{
				start: it.Start + from, length: to - from - 1, count: it.Count, label: int32(it.Label),
				cutBefore: k > 0, cutAfter: k < count-1,
			})
		}
	}
	return pieces
}

// longestFirst is a stable counting sort. On a million items, sorting by comparison would take much of the start-up.
func longestFirst(pieces []piece) []piece {
	next := map[int]int{} // For each length, this holds first its count, and then the place of its next piece.
	for _, it := range pieces {
		next[it.length]++
	}
	place := 0
	for _, length := range slices.Backward(slices.Sorted(maps.Keys(next))) {
		next[length], place = place, place+next[length]
	}
	sorted := make([]piece, len(pieces))
	for _, it := range pieces {
		sorted[next[it.length]] = it
		next[it.length]++
	}
	return sorted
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
func (p *packing) arrange(seed uint64, round int) {
	p.round = round
	random := rand.New(rand.NewPCG(seed, uint64(round)))
	p.deal(round % p.rounds)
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
			at += row[i].length + 1
			if p.dropsLabels && random.IntN(unlabelledEvery) == 0 {
				row[i].label = 0
			}
		}
	}
}

func (p *packing) fill(b Batches, i int, inputs, targets []int32, resets []bool) {
	perRound := b.count / p.rounds
	if round := i / perRound; round != p.round {
		p.arrange(b.shape.Seed, round)
	}
	first, end := i%perRound*b.shape.Steps, p.startIDs[0]
	compareEnd := func(it placed, at int) int { return cmp.Compare(it.at+it.length, at) }
	for r, row := range p.rows {
		next, _ := slices.BinarySearchFunc(row, first, compareEnd) // It is the first not to end before this batch.
		for t := range b.shape.Steps {
			input, target, reset := end, int32(NoTarget), true
			if next < len(row) {
				it := row[next]
				read := first + t - it.at
				input, target, reset = p.startIDs[it.label], end, read == 0
				if read > 0 || it.cutBefore {
					input = b.corpus.At(it.start + read - 1)
				}
				if read < it.length || it.cutAfter {
					target = b.corpus.At(it.start + read)
				}
				if it.count == 0 {
					target = NoTarget
				}
				if read == it.length {
					next++
				}
			}
			k := t*b.shape.Rows + r
			inputs[k], targets[k] = input, target
			if resets != nil {
				resets[k] = reset
			}
		}
	}
}

// Once returns a list's split with each of its items once, whole and under its own label. A text's is unchanged.
func (b Batches) Once() Batches {
	if !b.isList() {
		return b
	}
	return heldOutItems(b.corpus, b.items, b.shape)
}
