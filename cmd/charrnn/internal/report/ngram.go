package report

import (
	"math"
	"math/bits"
)

const (
	// ngramOrder is the symbols in the longest n-gram, the predicted one included.
	ngramOrder = 7
	// Counting stops at either limit, which keeps it to a few seconds and about 170 MB.
	maxGrams, maxCounted = 3_000_000, 20_000_000
)

// history is the last symbols before a position, the nearest first. It is filled out with gap.
type history [ngramOrder - 1]int32

func newHistory() (h history) {
	for i := range h {
		h[i] = gap
	}
	return h
}

func (h *history) push(id int32) {
	copy(h[1:], h[:])
	h[0] = id
}

// keys returns a hash of each context, from the empty one to all of the history.
func (h *history) keys() (keys [ngramOrder]uint64) {
	for i, id := range h {
		keys[i+1] = extend(keys[i], id)
	}
	return keys
}

func extend(key uint64, id int32) uint64 {
	key = (key + uint64(id-gap+1)) * 0x9e3779b97f4a7c15
	return key ^ key>>29
}

// followers sums up the counts of the symbols after one context.
type followers struct {
	total   uint32
	byCount [3]uint32 // So many symbols have a count of 1, of 2, and of more.
}

// table maps hashes to values by linear probing, in a third of the time that a map takes. It must never fill up.
type table[V any] struct {
	slots []slot[V] // Their number is a power of two.
	used  int
}

type slot[V any] struct {
	key   uint64 // It is 0 in a free slot.
	value V
}

// find returns a key's slot, or else the free one that it would take.
func (t *table[V]) find(key uint64) *slot[V] {
	mask := uint64(len(t.slots) - 1)
	for i := key >> 32; ; i++ {
		if s := &t.slots[i&mask]; s.key == key|1 || s.key == 0 {
			return s
		}
	}
}

func (t *table[V]) put(key uint64) *V {
	s := t.find(key)
	if s.key == 0 {
		s.key, t.used = key|1, t.used+1
	}
	return &s.value
}

// ngram is an interpolated Kneser-Ney model with three discounts for each order (Chen and Goodman, 1998).
// The longest n-grams count their occurrences, and the others the distinct symbols that come before them.
type ngram struct {
	counts   table[uint32]
	contexts table[followers]
	byCount  [ngramOrder][4]float64 // For each length of context, so many n-grams have a count of 1 to 4.
	unigrams []int                  // These are plain counts, by id.
	symbols  int                    // It is their sum.
	maxGrams int
	choices  int // So many symbols can be predicted.
}

// newNgram makes room for a text of about so many symbols. No context is without an n-gram, so they are the fewer.
func newNgram(vocab, choices, symbols int) *ngram {
	m := &ngram{unigrams: make([]int, vocab), choices: choices, maxGrams: min(2*ngramOrder*(symbols+1), maxGrams)}
	slots := 1 << bits.Len(uint(m.maxGrams+m.maxGrams/3+ngramOrder))
	m.counts.slots, m.contexts.slots = make([]slot[uint32], slots), make([]slot[followers], slots)
	return m
}

func (m *ngram) isFull() bool { return m.counts.used >= m.maxGrams || m.symbols >= maxCounted }

// add counts a symbol after a history.
func (m *ngram) add(h *history, id int32) {
	m.unigrams[id]++
	m.symbols++
	keys := h.keys()
	for length := ngramOrder - 1; length >= 0; length-- {
		key, gram := keys[length], extend(keys[length], id)
		counter, after, byCount := m.counts.put(gram), m.contexts.put(key), &m.byCount[length]
		*counter++
		count := *counter
		after.total++
		if count <= 3 {
			after.byCount[count-1]++
		}
		if count == 2 || count == 3 {
			after.byCount[count-2]--
		}
		if count <= 4 {
			byCount[count-1]++
		}
		if count == 1 {
			continue // It is new, so the next shorter one has a new symbol before it.
		}
		if count <= 5 {
			byCount[count-2]--
		}
		return
	}
}

// discounts returns what is taken from a count of 1, of 2, and of more. With few n-grams the estimate may lie
// anywhere, so it is kept inside the count.
func (m *ngram) discounts(length int) (discounts [3]float64) {
	n := m.byCount[length]
	y := (n[0] + 1) / (n[0] + 2*n[1] + 2)
	for i := range discounts {
		count := float64(i + 1)
		discounts[i] = min(max(count-(count+1)*y*(n[i+1]+1)/(n[i]+1), 0.1), count-0.05)
	}
	return discounts
}

// loss is that of a symbol after a history, in nats.
func (m *ngram) loss(h *history, id int32) float64 {
	prob := 1 / float64(m.choices)
	for length, key := range h.keys() {
		after := m.contexts.find(key).value
		if after.total == 0 {
			break
		}
		discounts, kept, spared := m.discounts(length), 0.0, 0.0
		if count := m.counts.find(extend(key, id)).value; count > 0 {
			kept = float64(count) - discounts[min(count, 3)-1]
		}
		for i, symbols := range after.byCount {
			spared += discounts[i] * float64(symbols)
		}
		prob = (kept + spared*prob) / float64(after.total)
	}
	return -math.Log(prob)
}

// unigramLoss goes by how often a symbol has occurred, plus one.
func (m *ngram) unigramLoss(id int32) float64 {
	return -math.Log(float64(m.unigrams[id]+1) / float64(m.symbols+m.choices))
}
