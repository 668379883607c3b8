package data

import (
	"hash/maphash"
	"iter"
	"math/rand/v2"
	"slices"
)

const (
	// window is the length of the text that must recur for its last symbol to count as trained on.
	// It is the width of the rolling hash, from which older symbols have been shifted out.
	window = 64
	// overlapSamples is about how many held-out symbols are looked for.
	overlapSamples = 4096
	// filterBits of a hash rule out most symbols before a map is asked.
	filterBits = 18
)

// Overlap estimates the fraction of b's symbols that other has too, in the same context: with the same
// 63 symbols before them or, if either is of a list, in the same line. They may be of different corpora.
func (b Batches) Overlap(other Batches) float64 {
	switch {
	case b.count == 0 || other.count == 0:
		return 0
	case b.packing != nil || other.packing != nil:
		return b.lineOverlap(other)
	}
	samplesByHash, filter := map[uint64]int{}, make([]bool, 1<<filterBits)
	every, passed, samples := ceilDiv(b.text.total, overlapSamples), 0, 0
	b.eachWindow(func(hash uint64) {
		if passed++; passed%every == 0 {
			samplesByHash[hash]++
			filter[hash>>(64-filterBits)] = true
			samples++
		}
	})
	found := 0
	other.eachWindow(func(hash uint64) {
		if filter[hash>>(64-filterBits)] {
			found += samplesByHash[hash]
			delete(samplesByHash, hash)
		}
	})
	return float64(found) / float64(samples)
}

// eachWindow hashes the window that ends with each target of a text.
func (b Batches) eachWindow(visit func(hash uint64)) {
	ids, hashes := b.corpus.ids, make([]uint64, b.corpus.Vocab.Size())
	for id, symbol := range b.corpus.Vocab.symbols {
		hashes[id] = rand.NewPCG(uint64(symbol), 0).Uint64()
	}
	for k := range b.text.count() {
		start, length := b.text.at(k)
		var hash uint64
		for i := max(start-window, 0); i <= start; i++ {
			hash = hash<<1 + hashes[ids.at(i)]
		}
		for position := start; position < start+length; position++ {
			hash = hash<<1 + hashes[ids.at(b.text.target(position))]
			visit(hash)
		}
	}
}

func (b Batches) lineOverlap(other Batches) float64 {
	seed, samplesByHash := maphash.MakeSeed(), map[uint64]int{}
	total, found := 0, 0
	var text []byte
	for line := range b.lines() {
		text = b.corpus.appendItem(text[:0], line)
		samplesByHash[maphash.Bytes(seed, text)] += line.positions()
		total += line.positions()
	}
	for line := range other.lines() {
		text = other.corpus.appendItem(text[:0], line)
		hash := maphash.Bytes(seed, text)
		found += samplesByHash[hash]
		delete(samplesByHash, hash)
	}
	return float64(found) / float64(max(total, 1))
}

// lines yields the items of a list, or the lines of a text's passages without the space at their ends.
func (b Batches) lines() iter.Seq[item] {
	if b.packing != nil {
		return slices.Values(b.packing.items)
	}
	return func(yield func(item) bool) {
		for k := range b.text.count() {
			start, length := b.text.at(k)
			for line := range b.corpus.lines(start, start+length) {
				if !yield(b.corpus.trimmed(line)) {
					return
				}
			}
		}
	}
}
