// Package batch splits a corpus, cuts each split into batches, and keeps trained text out of a validation.
// A batch is a function of its index alone, so a run can resume from nothing but its step. It is not a stable API.
package batch

import (
	"math/rand/v2"

	"github.com/charrnn/charrnn/data/corpus"
)

// NoTarget is the target of a padding position, which the loss ignores (PyTorch's ignore_index).
const NoTarget = -1

// Shape describes the batches of a run.
type Shape struct {
	Rows, Steps int
	// Shuffle, if not 0, cuts a training text into chunks of this many sequences, which each epoch cuts at another
	// place and reads in another order.
	Shuffle int
	Seed    uint64 // It orders those chunks, and a training list's items.
}

// Batches is a series of batches for truncated backpropagation through time: each row continues the same
// row of the batch before, so the hidden state can be kept between them. The zero value has none.
type Batches struct {
	layout
	corpus *corpus.Corpus
	shape  Shape
	count  int

	text   passages      // A text's split has these,
	items  []corpus.Item // and a list's these.
	scored []span        // It is nil unless Only has chosen some of a held-out text.
}

// layout places a split in rows. There is one for training text, one for held-out text, and one for items.
type layout interface {
	fill(b Batches, i int, inputs, targets []int32, resets []bool)
}

// Len is the number of batches.
func (b Batches) Len() int { return b.count }

// Fill writes batch i into inputs and targets. Both hold steps*rows ids, indexed by time*rows + row. A target is the
// symbol after its input, or NoTarget. Batch Len begins the second epoch. An item's first input is its label or
// Vocab.EndID, and its last target is Vocab.EndID.
//
// Unless resets is nil, it marks there the positions before which a row's hidden state must be zeroed: the starts of
// items and their pieces, of shuffled chunks, and of held-out passages that follow another in their row.
//
// Fill allocates no buffers, and must not be called concurrently.
func (b Batches) Fill(i int, inputs, targets []int32, resets []bool) {
	clear(resets)
	b.fill(b, i, inputs, targets, resets)
}

func (b Batches) isList() bool { return b.corpus != nil && b.corpus.List != nil }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func shuffle[T any](random *rand.Rand, values []T) {
	random.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
}
