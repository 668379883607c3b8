package data

import (
	"cmp"
	"slices"
)

// Span is the symbols of a text, or the items of a split, with the indexes From to To-1.
// The spans of a slice are in order, and do not overlap.
type Span struct{ From, To int }

// Len is the number of indexes.
func (s Span) Len() int { return s.To - s.From }

func (s Span) length() int { return s.To - s.From }

func totalLength(spans []Span) (total int) {
	for _, s := range spans {
		total += s.length()
	}
	return total
}

// appendSpan adds a span that starts no earlier than the others, and joins it to the last if they touch.
func appendSpan(spans []Span, s Span) []Span {
	last := len(spans) - 1
	switch {
	case s.length() <= 0:
	case last >= 0 && s.From <= spans[last].To:
		spans[last].To = max(spans[last].To, s.To)
	default:
		spans = append(spans, s)
	}
	return spans
}

func byStart(a, b Span) int { return cmp.Compare(a.From, b.From) }

// without returns the parts of spans that lie in none of the holes, which may overlap, in any order.
func without(spans, holes []Span) (rest []Span) {
	slices.SortFunc(holes, byStart)
	next, covered := 0, 0
	for _, s := range spans {
		for ; next < len(holes) && holes[next].From < s.To; next++ {
			rest = appendSpan(rest, Span{max(s.From, covered), holes[next].From})
			covered = max(covered, holes[next].To)
		}
		rest = appendSpan(rest, Span{max(s.From, covered), s.To})
	}
	return rest
}

func contains(spans []Span, i int) bool {
	// This finds the first span that ends after i.
	k, _ := slices.BinarySearchFunc(spans, i+1, func(s Span, end int) int { return cmp.Compare(s.To, end) })
	return k < len(spans) && spans[k].From <= i
}

// longest keeps at most n spans.
func longest(spans []Span, n int) []Span {
	if len(spans) <= n {
		return spans
	}
	slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Compare(b.length(), a.length()) })
	return slices.SortedFunc(slices.Values(spans[:n]), byStart)
}
