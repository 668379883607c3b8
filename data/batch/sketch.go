package batch

import (
	"cmp"
	"maps"
	"slices"

	"github.com/charrnn/charrnn/data"
)

// maxMarks bounds the marks of each kind. Items get the most, since an item says nothing of its neighbours.
var maxMarks = [markKinds]int{windowMarks: 1 << 13, lineMarks: 1 << 12, itemMarks: 1 << 17}

// levelBits is the part of a mark's tag that holds its level. The kind lies above it.
const levelBits = 6

// setsOf groups the marks by kind and level, in a fixed order.
func setsOf(s data.Seen) []*markSet {
	byTag := map[uint8]*markSet{}
	for _, mark := range s.Marks {
		tag := uint8(mark)
		kind := markKind(tag >> levelBits)
		if kind >= markKinds {
			continue
		}
		if byTag[tag] == nil {
			byTag[tag] = newMarkSet(kind, int(tag%(1<<levelBits)))
		}
		byTag[tag].marks[uint64(mark)>>tagBits] = struct{}{}
	}
	var sets []*markSet
	for _, tag := range slices.Sorted(maps.Keys(byTag)) {
		sets = append(sets, byTag[tag])
	}
	return sets
}

// Sketch returns s together with this training split. Each text is sampled at a level of its own, so a small one is
// still known in detail after a huge one.
func (b Batches) Sketch(s data.Seen) data.Seen {
	kinds := []markKind{windowMarks, lineMarks}
	if b.isList() {
		kinds = []markKind{windowMarks, itemMarks}
	}
	sets := setsOf(s)
	for _, kind := range kinds {
		set := newMarkSet(kind, 0)
		b.eachTrained(set, func(mark uint64, _ span) { set.add(mark, maxMarks[kind]) })
		sets = append(sets, set)
	}
	s.Marks = nil
	for kind := range markKinds {
		ofKind := slices.DeleteFunc(slices.Clone(sets), func(set *markSet) bool { return set.kind != kind })
		for _, set := range thinned(ofKind, maxMarks[kind]) {
			tag := uint64(kind)<<levelBits | uint64(set.level)
			for mark := range set.marks {
				s.Marks = append(s.Marks, int64(mark<<tagBits|tag))
			}
		}
	}
	slices.Sort(s.Marks)
	return s
}

// eachTrained visits the sampled pieces of a training split.
func (b Batches) eachTrained(set *markSet, visit func(mark uint64, piece span)) {
	spans := b.text.spans()
	if len(spans) > 0 && spans[0].Len() < 2*window {
		spans = []span{between(0, b.corpus.Len())} // Rows this short hold too few windows, so all of the text counts.
	}
	b.eachIn(set, spans, visit)
	if set.kind == itemMarks && b.corpus.Vocab.Multiline() {
		// A later list may have an item for each of these lines.
		m := newMarker(b.corpus)
		for _, it := range b.items {
			m.each(set, spanOf(it), visit)
		}
	}
}

// eachIn visits the sampled pieces of a list's split or, for a text, of the given spans.
func (b Batches) eachIn(set *markSet, spans []span, visit func(mark uint64, piece span)) {
	m := newMarker(b.corpus)
	if b.isList() {
		for _, it := range b.items {
			m.eachInItem(set, it, visit)
		}
	}
	for _, part := range spans {
		m.each(set, part, visit)
	}
}

// thinned joins the sets that have the same level, and thins the largest until they have at most limit marks in all.
func thinned(sets []*markSet, limit int) []*markSet {
	for {
		slices.SortFunc(sets, func(a, b *markSet) int { return cmp.Compare(a.level, b.level) })
		var joined []*markSet
		for _, set := range sets {
			last := len(joined) - 1
			if last >= 0 && joined[last].level == set.level {
				maps.Copy(joined[last].marks, set.marks)
			} else {
				joined = append(joined, set)
			}
		}
		sets = joined
		total := 0
		for _, set := range sets {
			total += len(set.marks)
		}
		if total <= limit {
			return sets
		}
		slices.MaxFunc(sets, func(a, b *markSet) int { return cmp.Compare(len(a.marks), len(b.marks)) }).thin()
	}
}
