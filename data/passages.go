package data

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
	first, stride int // passage k starts at first + k*stride
	length        int // of each passage; the last may be shorter
	total         int // the sum of the lengths
	wrap          int // the symbol that counts as symbol 0, where char-rnn cuts the text off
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
func (p passages) spans() (spans []Span) {
	for k := range p.count() {
		start, length := p.at(k)
		spans = appendSpan(spans, Span{start + 1, start + 1 + length})
	}
	return spans
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// trainingText joins the passages into a ring, on which the rows start evenly spaced. So every batch
// is full, and where the text does not divide evenly, a row ends with the start of the next.
func (c *Corpus) trainingText(p passages, rows, steps int) Batches {
	return Batches{corpus: c, rows: rows, steps: steps, count: ceilDiv(ceilDiv(p.total, rows), steps), text: p}
}

func (b Batches) fillTrainingText(i int, inputs, targets []int32, resets []bool) {
	ids, p := b.corpus.ids, b.text
	for row := range b.rows {
		onRing, jumped := b.rowStart(i, row)
		if resets != nil {
			resets[row] = jumped
		}
		k, offset := onRing/p.length, onRing%p.length
		start, length := p.at(k)
		for t := range b.steps {
			if offset == length {
				k, offset = (k+1)%p.count(), 0
				start, length = p.at(k)
			}
			inputs[t*b.rows+row], targets[t*b.rows+row] = ids.at(start+offset), ids.at(p.target(start+offset))
			offset++
		}
	}
}

// heldOutText gives each passage a row to itself, in as many rounds as that takes. So each symbol is
// predicted once, and from the same context in batches of any shape.
func (c *Corpus) heldOutText(p passages, rows, steps int) Batches {
	b := Batches{corpus: c, rows: rows, steps: steps, text: p, heldOut: true}
	for k := 0; k < p.count(); k += rows {
		_, length := p.at(k)
		b.count += ceilDiv(length, steps)
	}
	return b
}

func (b Batches) fillHeldOutText(i int, inputs, targets []int32, resets []bool) {
	ids, p := b.corpus.ids, b.text
	perRound := ceilDiv(p.length, b.steps)
	round, first := i/perRound, i%perRound*b.steps
	for row := range b.rows {
		start, length := p.at(round*b.rows + row)
		for t := range b.steps {
			input, target := int32(0), int32(NoTarget)
			if offset := first + t; offset < length {
				input, target = ids.at(start+offset), ids.at(p.target(start+offset))
				if b.scored != nil && !contains(b.scored, start+offset+1) {
					target = NoTarget
				}
			}
			inputs[t*b.rows+row], targets[t*b.rows+row] = input, target
		}
		if resets != nil {
			resets[row] = round > 0 && first == 0
		}
	}
}
