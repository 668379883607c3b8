package batch

import (
	"math/rand/v2"

	"github.com/charrnn/charrnn/data/corpus"
)

const (
	// Contiguous held-out text is cut into at most this many passages, which are scored in parallel. The cut
	// does not depend on the batch's shape, so neither does the loss.
	maxPassages = 50
	// There are fewer if they would be shorter than this, since each starts without context.
	minPassage = 256
)

// passages is the part of a text that one split has: evenly spaced runs of positions. The input of
// position p is symbol p, and its target is the next.
type passages struct {
	first, stride int // Passage k starts at first + k*stride.
	length        int // The last passage may be shorter.
	total         int // It is the sum of the lengths.
	wrap          int // This symbol counts as symbol 0, since char-rnn cuts the text off there.
}

// contiguous is the passages that predict symbols from to to-1. The text's first is never predicted.
func contiguous(from, to int) passages {
	first := max(from-1, 0)
	total := max(to-1-first, 0)
	length := ceilDiv(total, min(max(total/minPassage, 1), maxPassages))
	return passages{first: first, stride: length, length: length, total: total, wrap: to}
}

func (p passages) count() int { return ceilDiv(p.total, max(p.length, 1)) }

// at returns the first position of passage k, and its length, which past the last passage is 0.
func (p passages) at(k int) (start, length int) {
	return p.first + k*p.stride, min(max(p.total-k*p.length, 0), p.length)
}

// target is the index of the symbol that a position predicts.
func (p passages) target(position int) int {
	if position+1 == p.wrap {
		return 0
	}
	return position + 1
}

// spans returns the symbols that the passages predict. The one at p.wrap keeps that index.
func (p passages) spans() (spans []span) {
	for k := range p.count() {
		start, length := p.at(k)
		spans = appendSpan(spans, between(start+1, start+1+length))
	}
	return spans
}

// ring joins the passages of a training text, and the rows start evenly spaced on it. So every batch
// is full, and where the text does not divide evenly, a row ends with the start of the next.
type ring struct {
	// A shuffled text has this arrangement in the epoch that was last asked for.
	epoch  int
	offset int   // The first chunk starts here.
	order  []int // These are the whole chunks. What is left over comes last.
}

func trainingText(c *corpus.Corpus, p passages, shape Shape) Batches {
	count, r := ceilDiv(ceilDiv(p.total, shape.Rows), shape.Steps), &ring{epoch: -1}
	if shape.Shuffle > 0 {
		r.order = make([]int, shape.Rows*count/shape.Shuffle)
	}
	return Batches{layout: r, corpus: c, shape: shape, count: count, text: p}
}

func (r *ring) fill(b Batches, i int, inputs, targets []int32, resets []bool) {
	p := b.text
	for row := range b.shape.Rows {
		onRing, jumped := r.rowStart(b, i, row)
		if resets != nil {
			resets[row] = jumped
		}
		k, offset := onRing/p.length, onRing%p.length
		start, length := p.at(k)
		for t := range b.shape.Steps {
			if offset == length {
				k, offset = (k+1)%p.count(), 0
				start, length = p.at(k)
			}
			inputs[t*b.shape.Rows+row] = b.corpus.At(start + offset)
			targets[t*b.shape.Rows+row] = b.corpus.At(p.target(start + offset))
			offset++
		}
	}
}

// rowStart returns where a row of batch i starts on the ring, and whether it has jumped there.
func (r *ring) rowStart(b Batches, i, row int) (position int, jumped bool) {
	shape, total := b.shape, b.text.total
	if shape.Shuffle == 0 {
		return (row*total/shape.Rows + i%b.count*shape.Steps) % total, false
	}
	if epoch := i / b.count; epoch != r.epoch {
		random := rand.New(rand.NewPCG(shape.Seed, uint64(epoch)))
		r.epoch, r.offset = epoch, random.IntN(total)
		for k := range r.order {
			r.order[k] = k
		}
		shuffle(random, r.order)
	}
	sequence := row*b.count + i%b.count
	chunk, within := sequence/shape.Shuffle, sequence%shape.Shuffle
	if chunk < len(r.order) {
		chunk = r.order[chunk]
	}
	return (r.offset + (chunk*shape.Shuffle+within)*shape.Steps) % total, within == 0 || i%b.count == 0
}

// ownRows gives each held-out passage a row to itself, in as many rounds as that takes. So each symbol is
// predicted once, and from the same context in batches of any shape.
type ownRows struct{}

func heldOutText(c *corpus.Corpus, p passages, shape Shape) Batches {
	b := Batches{layout: ownRows{}, corpus: c, shape: shape, text: p}
	for k := 0; k < p.count(); k += shape.Rows {
		_, length := p.at(k)
		b.count += ceilDiv(length, shape.Steps)
	}
	return b
}

func (ownRows) fill(b Batches, i int, inputs, targets []int32, resets []bool) {
	p, rows, steps := b.text, b.shape.Rows, b.shape.Steps
	i %= b.count
	perRound := ceilDiv(p.length, steps)
	round, first := i/perRound, i%perRound*steps
	for row := range rows {
		start, length := p.at(round*rows + row)
		for t := range steps {
			input, target := int32(0), int32(NoTarget)
			if offset := first + t; offset < length {
				input, target = b.corpus.At(start+offset), b.corpus.At(p.target(start+offset))
				if b.scored != nil && !contains(b.scored, start+offset+1) {
					target = NoTarget
				}
			}
			inputs[t*rows+row], targets[t*rows+row] = input, target
		}
		if resets != nil {
			resets[row] = round > 0 && first == 0
		}
	}
}
