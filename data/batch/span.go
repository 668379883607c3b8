package batch

import (
	"cmp"
	"slices"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/corpus"
)

// The spans of a slice are in order, and do not overlap.
type span = data.Span

func between(from, to int) span { return span{From: from, To: to} }

func spanOf(it corpus.Item) span { return between(it.Start, it.Start+it.Length) }

func totalLength(spans []span) (total int) {
	for _, s := range spans {
		total += s.Len()
	}
	return total
}

// appendSpan adds a span that starts no earlier than the others, and joins it to the last if they touch.
func appendSpan(spans []span, s span) []span {
	last := len(spans) - 1
	switch {
	case s.Len() <= 0:
	case last >= 0 && s.From <= spans[last].To:
		spans[last].To = max(spans[last].To, s.To)
	default:
		spans = append(spans, s)
	}
	return spans
}

func byStart(a, b span) int { return cmp.Compare(a.From, b.From) }

// without returns the parts of spans that lie in none of the holes, which may overlap, in any order.
func without(spans, holes []span) (rest []span) {
	slices.SortFunc(holes, byStart)
	next, covered := 0, 0
	for _, s := range spans {
		for ; next < len(holes) && holes[next].From < s.To; next++ {
			rest = appendSpan(rest, between(max(s.From, covered), holes[next].From))
			covered = max(covered, holes[next].To)
		}
		rest = appendSpan(rest, between(max(s.From, covered), s.To))
	}
	return rest
}

func contains(spans []span, i int) bool {
	// This finds the first span that ends after i.
	k, _ := slices.BinarySearchFunc(spans, i+1, func(s span, end int) int { return cmp.Compare(s.To, end) })
	return k < len(spans) && spans[k].From <= i
}

// longest keeps at most n spans.
func longest(spans []span, n int) []span {
	if len(spans) <= n {
		return spans
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(b.Len(), a.Len()) })
	return slices.SortedFunc(slices.Values(spans[:n]), byStart)
}
