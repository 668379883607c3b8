package checkpoints

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/charrnn/charrnn/data"
)

// List stands for the lists that a model was trained on, held-out items included. It keeps a hash
// of each item, not its text.
//
// Such a model reads an item from a zero state. The first input is the item's label or, without
// one, data.Vocab.EndID. The model ends the item by predicting that id.
type List struct {
	hashes []int64 // They are sorted and distinct.

	// The fields below describe the latest list.

	// Items and Separator are as the flags give them. They say how to cut a text that is to be scored.
	Items     string `json:"items,omitempty"`
	Separator string `json:"separator,omitempty"`
	// Labels is how often each label occurs.
	Labels map[string]int `json:"labels,omitempty"`
	// Longest is the number of symbols in the longest item, if that is over a thousand.
	Longest int `json:"longest,omitempty"`
}

// NewList takes over the hashes of some items, which are as HashItems gives them.
func NewList(hashes []int64) *List {
	slices.Sort(hashes)
	return &List{hashes: slices.Compact(hashes)}
}

// Include adds the items of an earlier list, which may be nil.
func (l *List) Include(earlier *List) {
	if earlier != nil {
		l.hashes = slices.Concat(l.hashes, earlier.hashes)
		slices.Sort(l.hashes)
		l.hashes = slices.Compact(l.hashes)
	}
}

// Has reports whether item was in the list. An item is its text without its end or its label, in
// the bytes that data.Vocab.Append gives. A nil List has no items.
func (l *List) Has(item string) bool {
	if l == nil {
		return false
	}
	_, found := slices.BinarySearch(l.hashes, HashItems(item)[0])
	return found
}

// Len is the number of distinct items.
func (l *List) Len() int {
	if l == nil {
		return 0
	}
	if l.Has("") { // That is all that a bare list has.
		return len(l.hashes) - 1
	}
	return len(l.hashes)
}

// Hashes yields the hash of each item, which docs/checkpoint-format.md defines.
func (l *List) Hashes() iter.Seq[int64] {
	if l.Len() == 0 {
		return slices.Values([]int64(nil))
	}
	return slices.Values(l.hashes)
}

// HashItems returns the hash of each item.
func HashItems(items ...string) []int64 {
	hashes := make([]int64, len(items))
	for i, item := range items {
		sum := sha256.Sum256([]byte(item))
		hashes[i] = int64(binary.LittleEndian.Uint64(sum[:]))
	}
	return hashes
}

func (l *List) validate(vocab data.Vocab) error {
	if l == nil {
		return nil
	}
	if _, ok := vocab.EndID(); !ok {
		return errors.New("it is a model of a list, and its vocabulary has no newline")
	}
	if len(l.hashes) == 0 || !slices.IsSorted(l.hashes) {
		return errors.New("the hashes of its list are missing or out of order")
	}
	for label, count := range l.Labels {
		if _, err := vocab.LabelID(label); err != nil || count < 1 {
			return fmt.Errorf("its list's label %q has no symbol, or no items", label)
		}
	}
	if l.Longest < 0 {
		return fmt.Errorf("its longest item cannot have %d symbols", l.Longest)
	}
	return nil
}
