package data

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

const (
	// Rows count as balanced if the longest exceeds their mean length by at most mean/balanceSlack.
	balanceSlack = 8
	// Only a long item may be cut. The limit is unusualFactor times the median length, clamped to between
	// shortItem and longItem.
	longItem, shortItem, unusualFactor = 1024, 128, 8
	// An outlier is longer than shortItem and outlierFactor times the median, and has at least
	// outlierFraction of a list's symbols.
	outlierFactor, outlierFraction = 20, 0.01
)

// piece is an item, or a part of one. Where the item was cut, the input or the target at that end is
// the neighbouring symbol instead of the item's start or end.
type piece struct {
	item
	count               int // as in an entry; 0 for a piece that only pads its row
	cutBefore, cutAfter bool
}

// packBalanced packs whole items if that gives balanced rows. Otherwise it cuts the long ones, so that
// several rows share each, and no step of an epoch is left with only a few rows.
func (l *list) packBalanced(items []entry, rows int) *packing {
	whole := pack(items, math.MaxInt, rows)
	mean := whole.positions / rows
	limit := max(mean/balanceSlack, min(max(unusualFactor*l.median, shortItem), longItem))
	if whole.rowLength <= mean+mean/balanceSlack || whole.pieces[0].length <= limit {
		return whole
	}
	return pack(items, limit, rows)
}

// cut divides each item that is longer than limit into even pieces that are not.
func cut(items []entry, limit int) []piece {
	pieces := make([]piece, 0, len(items))
	for _, it := range items {
		count := (it.length-1)/limit + 1
		for k := range count {
			from, to := k*it.positions()/count, (k+1)*it.positions()/count
			pieces = append(pieces, piece{item{it.start + from, to - from - 1, it.label}, it.count, k > 0, k < count-1})
		}
	}
	return pieces
}

// longestFirst is a stable counting sort. On a million items, sorting by comparison would take much of the start-up.
func longestFirst(pieces []piece) []piece {
	next := map[int]int{} // For each length, this holds first its count, and then the place of its next piece.
	for _, it := range pieces {
		next[it.length]++
	}
	place := 0
	for _, length := range slices.Backward(slices.Sorted(maps.Keys(next))) {
		next[length], place = place, place+next[length]
	}
	sorted := make([]piece, len(pieces))
	for _, it := range pieces {
		sorted[next[it.length]] = it
		next[it.length]++
	}
	return sorted
}

func medianLength(items []entry) int {
	lengths := make([]int, len(items))
	for i, it := range items {
		lengths[i] = it.length
	}
	slices.Sort(lengths)
	return lengths[len(lengths)/2]
}

// describeOutlier points out a list's longest item, if that is unlike the rest and big enough to
// affect the model. Otherwise it returns "".
func (c *Corpus) describeOutlier() string {
	const shown = 20
	longest := slices.MaxFunc(c.list.items, func(a, b entry) int { return a.length - b.length })
	fraction := float64(longest.positions()) / float64(c.list.positions)
	if longest.length <= max(outlierFactor*c.list.median, shortItem) || fraction < outlierFraction {
		return ""
	}
	return fmt.Sprintf("has an item of %d symbols, %.0f%% of the list, where the median is %d; it begins %q. Remove it if it does not belong",
		longest.length, 100*fraction, c.list.median, c.appendItem(nil, item{start: longest.start, length: shown}))
}
