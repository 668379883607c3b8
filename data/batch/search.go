package batch

import (
	"slices"

	"github.com/charrnn/charrnn/data/corpus"
)

// This file looks for the marks of trained text in a corpus.

const (
	// A set that samples fewer pieces of a corpus than this cannot tell whether it was made from that corpus.
	minProbes = 8
	// A list is related to a set that has this share of its items. Then an item that the set cannot judge is suspect.
	minRelatedItems = 0.02
	// The same goes for a text's lines. Their share is larger, since lines such as those of code recur by chance.
	minRelatedLines = 0.2
	// A shorter line than this, such as a speaker's name, recurs in any text, and so relates it to no other.
	minTellingLine = 24
	// A loss is in doubt if this share of the scored text is estimated to be trained, in passages too short to find.
	maxMissedShare = 0.05
)

// findSeenText returns the parts of a text that may be in the sets, and whether they rule out the rest.
func (b Batches) findSeenText(sets []*markSet) (found []span, sure bool) {
	m, whole := newMarker(b.corpus), between(0, b.corpus.Len()+1)
	sure = true
	for _, set := range sets {
		if set.kind == lineMarks {
			// The sets of windows came first. Lines find what those miss in a text that is reordered or tidied.
			found = append(found, b.findLines(set, without([]span{whole}, found))...)
			continue
		}
		search := m.findPassages(set, whole)
		found = append(found, search.found...)
		sure = sure && (set.level == 0 || search.isThorough())
	}
	return found, sure
}

// passageSearch is the result of looking up the sampled pieces of a text in a set.
type passageSearch struct {
	found  []span
	probes int
	// Of the probes that lie between two which the set lacks, these count all, and those that it has. Their ratio
	// estimates how much of the text between any two such probes was trained on.
	flanked, flankedHits int
}

func (s passageSearch) isThorough() bool {
	missesPassages := s.flankedHits > 1 && float64(s.flankedHits) >= maxMissedShare*float64(s.flanked)
	return s.probes >= minProbes && !missesPassages
}

// findPassages finds the parts of a span that may be in a set. A passage that was trained on may go on beyond its
// sampled pieces, so it is taken to reach, on either side, as far as the nearest piece that the set lacks allows.
func (m *marker) findPassages(set *markSet, part span) (s passageSearch) {
	from, hits := part.From, 0 // The hits are those since the last miss.
	missedTwoBack, missedLast := false, false
	m.each(set, part, func(mark uint64, piece span) {
		s.probes++
		isHit := set.has(mark)
		if missedTwoBack && !isHit {
			s.flanked++
			s.flankedHits += hits
		}
		missedTwoBack, missedLast = missedLast, !isHit
		if isHit {
			hits++
			return
		}
		// A line that the set lacks is new as a whole. A window may be new by one symbol, at either end.
		to, next := piece.From, piece.To
		if set.kind == windowMarks {
			to, next = piece.To-1, piece.From+1
		}
		if hits > 0 {
			s.found = appendSpan(s.found, between(from, to))
		}
		from, hits = next, 0
	})
	if hits > 0 {
		s.found = appendSpan(s.found, between(from, part.To))
	}
	return s
}

// findLines returns nothing unless a set is related to the lines within some spans of a text. Then it returns all of
// the split but the lines that the set is known to lack.
func (b Batches) findLines(set *markSet, within []span) []span {
	m, isCounted := newMarker(b.corpus), map[uint64]bool{}
	known, unknown := 0, 0
	m.eachWhole(set, within, func(mark uint64, line span) {
		if !set.has(mark) || line.Len() < minTellingLine {
			unknown += line.Len()
		} else if !isCounted[mark] {
			known += line.Len()
			isCounted[mark] = true
		}
	})
	if known == 0 || float64(known) < minRelatedLines*float64(known+unknown) {
		return nil
	}
	var newLines []span
	m.eachWhole(set, b.spans(), func(mark uint64, line span) {
		if !set.has(mark) {
			newLines = appendSpan(newLines, line)
		}
	})
	return without(b.spans(), newLines)
}

// findSeenItems returns the items of a split that may be in the sets, and whether they rule out the rest.
func (b Batches) findSeenItems(sets []*markSet) (found []span, sure bool) {
	if len(sets) == 0 {
		return nil, true
	}
	m, unsuspected := newMarker(b.corpus), slices.Clone(b.corpus.List.Items)
	sure = true
	// Windows come last, since they cannot judge a short item. They find items that were cut from a longer text.
	for _, set := range slices.Backward(sets) {
		isRelated := set.level > 0 && m.isRelated(set, unsuspected)
		isSuspect := func(it corpus.Item) bool {
			verdict := m.judge(set, it)
			return verdict.isFound() || isRelated && verdict.pieces == 0
		}
		found = append(found, b.itemsWhere(isSuspect)...)
		unsuspected = slices.DeleteFunc(unsuspected, isSuspect)
		sure = sure && (set.level == 0 || set.kind == windowMarks || m.hasProbes(set, b.corpus.List.Items))
	}
	return found, sure
}

// verdict counts the pieces of an item that a set samples, and those of them that it has.
type verdict struct{ pieces, hits int }

func (v verdict) isFound() bool { return v.hits > 0 && 2*v.hits >= v.pieces }

func (m *marker) judge(set *markSet, it corpus.Item) (v verdict) {
	count := func(mark uint64, _ span) {
		v.pieces++
		if set.has(mark) {
			v.hits++
		}
	}
	m.eachInItem(set, it, count)
	if set.kind == itemMarks && m.hasLinesInItems && v.hits == 0 {
		m.each(set, spanOf(it), count) // Each of its lines may have been an item.
	}
	return v
}

func (m *marker) isRelated(set *markSet, items []corpus.Item) bool {
	judged, found := 0, 0
	for _, it := range items {
		verdict := m.judge(set, it)
		judged += min(verdict.pieces, 1)
		if verdict.isFound() {
			found++
		}
	}
	return found > 0 && float64(found) >= minRelatedItems*float64(judged)
}

func (m *marker) hasProbes(set *markSet, items []corpus.Item) bool {
	probes := 0
	for _, it := range items {
		probes += m.judge(set, it).pieces
		if probes >= minProbes {
			return true
		}
	}
	return false
}
