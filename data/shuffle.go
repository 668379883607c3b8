package data

import "math/rand/v2"

// Shuffled returns b with a training text cut into chunks of n sequences, which each epoch cuts
// at another place and reads in another order. FillWithResets then marks the start of each chunk,
// and must not be called concurrently. A list, held-out text, and an n of 0 are left as they are.
func (b Batches) Shuffled(n int) Batches {
	if b.packing == nil && !b.heldOut && n > 0 {
		b.chunks = &chunkOrder{sequences: n, order: make([]int, b.rows*b.count/n)}
	}
	return b
}

// chunkOrder is the order of a text's chunks in the epoch that was last asked for.
type chunkOrder struct {
	sequences int // in a chunk

	arranged    bool
	seed, epoch uint64
	offset      int   // of the first chunk, on the text's ring
	order       []int // of the whole chunks; what is left over comes last
}

func (c *chunkOrder) arrange(seed, epoch uint64, total int) {
	if c.arranged && c.seed == seed && c.epoch == epoch {
		return
	}
	c.arranged, c.seed, c.epoch = true, seed, epoch
	random := rand.New(rand.NewPCG(seed, epoch))
	c.offset = random.IntN(total)
	for i := range c.order {
		c.order[i] = i
	}
	shuffle(random, c.order)
}

// rowStart returns where a row of batch i starts on the text's ring, and whether it has jumped there.
func (b Batches) rowStart(i, row int) (position int, jumped bool) {
	c := b.chunks
	if c == nil {
		return (row*b.text.total/b.rows + i%b.count*b.steps) % b.text.total, false
	}
	c.arrange(b.seed, uint64(i/b.count), b.text.total)
	sequence := row*b.count + i%b.count
	chunk, within := sequence/c.sequences, sequence%c.sequences
	if chunk < len(c.order) {
		chunk = c.order[chunk]
	}
	return (c.offset + (chunk*c.sequences+within)*b.steps) % b.text.total, within == 0 || i%b.count == 0
}
