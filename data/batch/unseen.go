package batch

import (
	"slices"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/corpus"
)

// This file decides which part of a held-out split may be scored.

const (
	// Some of any text recurs, such as a licence at the top of each file. Less than this share is scored all the same.
	minRepeatedShare = 0.1
	// maxRepeatMarks of a held-out split are looked for in the training split.
	maxRepeatMarks = 1 << 17
	// A loss on fewer symbols than this would be noise, unless they are most of the split anyway.
	minScored = 64
	// maxScoredSpans bounds what a checkpoint records.
	maxScoredSpans = 2048
)

// Unseen returns the parts of a held-out split that occur neither in trained, the training split beside it, nor in
// what the weights have seen before. That is nil if all of it qualifies, and empty if too little does. Sure is false
// if seen cannot rule out that the weights were trained on those parts too.
func (b Batches) Unseen(trained Batches, seen data.Seen) (scored []data.Span, sure bool) {
	all, sure := b.spans(), seen.Complete
	if len(all) == 0 {
		return nil, sure
	}
	lines := make(chan []span, 1)
	go func() { lines <- b.repeatedLines(trained) }() // Each search reads all of the training text.
	repeated := b.repeatedPassages(trained)
	holes := append(b.repeatedItems(trained), <-lines...)
	if float64(b.symbolsIn(without(all, repeated))) <= (1-minRepeatedShare)*float64(b.Symbols()) {
		holes = append(holes, repeated...)
	}
	findSeen := b.findSeenText
	if b.isList() {
		findSeen = b.findSeenItems
	}
	found, isAllFound := findSeen(setsOf(seen))
	scored, sure = without(all, append(holes, found...)), sure && isAllFound
	left := b.symbolsIn(scored)
	switch {
	case left == b.Symbols():
		return nil, sure
	case left < minScored && 2*left < b.Symbols():
		return []span{}, sure
	}
	return longest(scored, maxScoredSpans), sure
}

// Only returns a held-out split in which just the parts that Unseen gave are targets. A text is still read whole, so
// that they keep their context.
func (b Batches) Only(scored []data.Span) Batches {
	switch {
	case scored == nil || b.count == 0:
		return b
	case b.isList():
		return heldOutItems(b.corpus, b.itemsIn(scored), b.shape)
	}
	b.scored = scored
	if b.Symbols() == 0 {
		b.count = 0
	}
	return b
}

// Symbols is the number of targets in a held-out split.
func (b Batches) Symbols() int {
	if b.scored == nil {
		return b.symbolsIn(b.spans())
	}
	return b.text.total - totalLength(without(b.spans(), slices.Clone(b.scored)))
}

// spans is all of a split.
func (b Batches) spans() []span {
	if b.isList() {
		return appendSpan(nil, between(0, len(b.items)))
	}
	return b.text.spans()
}

func (b Batches) symbolsIn(spans []span) (symbols int) {
	if !b.isList() {
		return totalLength(spans)
	}
	for i, it := range b.items {
		if contains(spans, i) {
			symbols += it.Positions()
		}
	}
	return symbols
}

func (b Batches) itemsIn(spans []span) (items []corpus.Item) {
	for i, it := range b.items {
		if contains(spans, i) {
			items = append(items, it)
		}
	}
	return items
}

// repeatedItems returns the held-out items whose text is a training item too, under any label.
func (b Batches) repeatedItems(trained Batches) []span {
	if !b.isList() || !trained.isList() {
		return nil
	}
	isTrained := map[uint64]bool{}
	for _, it := range b.items {
		isTrained[it.Hash] = false
	}
	for _, it := range trained.items {
		if _, heldOut := isTrained[it.Hash]; heldOut {
			isTrained[it.Hash] = true
		}
	}
	return b.itemsWhere(func(it corpus.Item) bool { return isTrained[it.Hash] })
}

func (b Batches) itemsWhere(holds func(corpus.Item) bool) (found []span) {
	for i, it := range b.items {
		if holds(it) {
			found = appendSpan(found, between(i, i+1))
		}
	}
	return found
}

// repeatedPassages returns the parts of a held-out split that the training split has too.
func (b Batches) repeatedPassages(trained Batches) (found []span) {
	if trained.count == 0 {
		return nil
	}
	// A strip may be shorter than a window, so every window that overlaps it counts. None of those lies within the
	// training split, so none can find itself.
	reach := b.text.spans()
	for i, part := range reach {
		reach[i] = between(part.From-window+1, part.To+window-1)
	}
	sought := newMarkSet(windowMarks, 0)
	b.eachIn(sought, reach, func(mark uint64, _ span) { sought.add(mark, maxRepeatMarks) })
	repeats := trained.sharedWith(sought)
	if len(repeats.marks) == 0 {
		return nil
	}
	m := newMarker(b.corpus)
	if b.isList() {
		return b.itemsWhere(func(it corpus.Item) bool { return m.judge(repeats, it).isFound() })
	}
	for _, part := range reach {
		found = append(found, m.findPassages(repeats, part).found...)
	}
	return found
}

// repeatedLines returns all of a held-out text but its new lines, if many others are in the training split too.
func (b Batches) repeatedLines(trained Batches) []span {
	if b.isList() || trained.count == 0 {
		return nil
	}
	m, sought := newMarker(b.corpus), newMarkSet(lineMarks, 0)
	m.eachWhole(sought, b.spans(), func(mark uint64, _ span) { sought.add(mark, maxRepeatMarks) })
	return b.findLines(trained.sharedWith(sought), b.spans())
}

// sharedWith returns the marks of a set that a training split has too.
func (b Batches) sharedWith(sought *markSet) *markSet {
	shared := newMarkSet(sought.kind, sought.level)
	b.eachIn(shared, b.text.spans(), func(mark uint64, _ span) {
		if sought.has(mark) {
			shared.add(mark, maxRepeatMarks)
		}
	})
	return shared
}
