package data

import "slices"

// This file decides which part of a held-out split may be scored.

const (
	// Some of any text recurs, such as a licence at the top of each file. Less than this share is scored all the same.
	minRepeatedShare = 0.1
	// maxRepeatMarks of a held-out split are looked for in the training split.
	maxRepeatMarks = 1 << 17
	// A set that samples fewer pieces of a corpus than this cannot tell whether it was made from that corpus.
	minProbes = 8
	// A list is related to a set that has this share of its items. Then an item that the set cannot judge is suspect.
	minRelatedShare = 0.02
	// A loss on fewer symbols than this would be noise, unless they are most of the split anyway.
	minScored = 64
	// maxScoredSpans bounds what a checkpoint records.
	maxScoredSpans = 2048
)

// Unseen returns the parts of a held-out split that occur neither in trained, the training split beside it, nor in
// what the weights have seen before. That is nil if all of it qualifies, and empty if too little does. Sure is false
// if seen cannot rule out that the weights were trained on those parts too.
func (b Batches) Unseen(trained Batches, seen Seen) (scored []Span, sure bool) {
	all, sure := b.spans(), seen.Complete
	if len(all) == 0 {
		return nil, sure
	}
	holes := b.repeatedItems(trained)
	repeated := b.repeatedPassages(trained)
	if float64(b.symbolsIn(without(all, repeated))) <= (1-minRepeatedShare)*float64(b.Symbols()) {
		holes = append(holes, repeated...)
	}
	for _, set := range seen.sets() {
		found, probes := b.find(set)
		holes = append(holes, found...)
		sure = sure && (set.level == 0 || probes >= minProbes || !b.reliesOn(set.kind))
	}
	scored = without(all, holes)
	left := b.symbolsIn(scored)
	switch {
	case left == b.Symbols():
		return nil, sure
	case left < minScored && 2*left < b.Symbols():
		return []Span{}, sure
	}
	return longest(scored, maxScoredSpans), sure
}

// Only returns a held-out split in which just the parts that Unseen gave are targets. A text is still read whole, so
// that they keep their context.
func (b Batches) Only(scored []Span) Batches {
	switch {
	case scored == nil || b.count == 0:
		return b
	case b.packing != nil:
		return b.corpus.heldOutItems(b.itemsIn(scored), b.rows, b.steps)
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
func (b Batches) spans() []Span {
	if b.packing != nil {
		return appendSpan(nil, Span{0, len(b.packing.items)})
	}
	return b.text.spans()
}

func (b Batches) symbolsIn(spans []Span) (symbols int) {
	if b.packing == nil {
		return totalLength(spans)
	}
	for _, it := range b.itemsIn(spans) {
		symbols += it.positions()
	}
	return symbols
}

func (b Batches) itemsIn(spans []Span) (items []entry) {
	for i, it := range b.packing.items {
		if contains(spans, i) {
			items = append(items, it)
		}
	}
	return items
}

// repeatedItems returns the held-out items whose text is a training item too, under any label.
func (b Batches) repeatedItems(trained Batches) (found []Span) {
	if b.packing == nil || trained.packing == nil {
		return nil
	}
	isTrained := map[uint64]bool{}
	for _, it := range b.packing.items {
		isTrained[it.hash] = false
	}
	for _, it := range trained.packing.items {
		if _, heldOut := isTrained[it.hash]; heldOut {
			isTrained[it.hash] = true
		}
	}
	for i, it := range b.packing.items {
		if isTrained[it.hash] {
			found = appendSpan(found, Span{i, i + 1})
		}
	}
	return found
}

// repeatedPassages returns the parts of a held-out split that the training split has too.
func (b Batches) repeatedPassages(trained Batches) (found []Span) {
	if trained.count == 0 {
		return nil
	}
	// A strip may be shorter than a window, so every window that overlaps it counts. None of those lies within the
	// training split, so none can find itself.
	reach := b.text.spans()
	for i, span := range reach {
		reach[i] = Span{span.From - window + 1, span.To + window - 1}
	}
	sought := newMarkSet(windowMarks, 0)
	b.eachIn(sought, reach, func(mark uint64, _ Span) { sought.add(mark, maxRepeatMarks) })
	repeats := newMarkSet(windowMarks, sought.level)
	trained.eachIn(repeats, trained.text.spans(), func(mark uint64, _ Span) {
		if sought.has(mark) {
			repeats.add(mark, maxRepeatMarks)
		}
	})
	if len(repeats.marks) == 0 {
		return nil
	}
	if b.packing != nil {
		found, _ = b.findItems(repeats)
	}
	m := newMarker(b.corpus)
	for _, span := range reach {
		passages, _ := m.findPassages(repeats, span)
		found = append(found, passages...)
	}
	return found
}

// reliesOn reports whether marks of a kind are what shows that a corpus like b's has been seen. A list's items may be
// too short for windows, and a text's lines recur by chance.
func (b Batches) reliesOn(kind markKind) bool {
	if b.packing != nil {
		return kind != windowMarks
	}
	return kind != lineMarks
}

// find returns the parts of a split that a set has, and the number of pieces of the corpus that it could judge.
func (b Batches) find(set *markSet) (found []Span, probes int) {
	switch {
	case b.packing != nil:
		return b.findItems(set)
	case b.reliesOn(set.kind):
		return newMarker(b.corpus).findPassages(set, Span{0, b.corpus.Len() + 1})
	}
	return nil, 0
}

// findPassages returns the parts of a span that may be in a set. A passage that was trained on may go on beyond its
// sampled pieces, so it is taken to reach, on either side, as far as the nearest piece that the set lacks allows.
func (m *marker) findPassages(set *markSet, span Span) (found []Span, probes int) {
	from, inPassage := span.From, false
	m.each(set, span, func(mark uint64, piece Span) {
		probes++
		if set.has(mark) {
			inPassage = true
			return
		}
		// A line that the set lacks is new as a whole. A window may be new by one symbol, at either end.
		to, next := piece.From, piece.To
		if set.kind == windowMarks {
			to, next = piece.To-1, piece.From+1
		}
		if inPassage {
			found = appendSpan(found, Span{from, to})
		}
		from, inPassage = next, false
	})
	if inPassage {
		found = appendSpan(found, Span{from, span.To})
	}
	return found, probes
}

// findItems returns the items of a split of which a set has half or more.
func (b Batches) findItems(set *markSet) (found []Span, probes int) {
	m := newMarker(b.corpus)
	judge := func(it entry) (isJudged, isFound bool) {
		pieces, hits := 0, 0
		m.eachInItem(set, it.item, func(mark uint64, _ Span) {
			pieces++
			if set.has(mark) {
				hits++
			}
		})
		probes += pieces
		return pieces > 0, pieces > 0 && 2*hits >= pieces
	}
	isRelated := false
	if b.reliesOn(set.kind) && set.level > 0 {
		judged, hits := 0, 0
		for _, it := range b.corpus.list.items {
			isJudged, isFound := judge(it)
			if isJudged {
				judged++
			}
			if isFound {
				hits++
			}
		}
		isRelated = hits > 0 && float64(hits) >= minRelatedShare*float64(judged)
	}
	for i, it := range b.packing.items {
		isJudged, isFound := judge(it)
		if isFound || isRelated && !isJudged {
			found = appendSpan(found, Span{i, i + 1})
		}
	}
	return found, probes
}
