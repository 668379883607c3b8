package data

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
)

const (
	// bytesPerItem is the memory that an item takes beside its text, while it is hashed and packed.
	bytesPerItem = 128
	// maxLabels is far more than a model can learn apart. More mean that the column holds no labels.
	maxLabels = 1000
)

// itemCollector tokenizes the items of a list as they are read.
type itemCollector struct {
	tokens  *tokenizer
	limit   int64 // on memory, in bytes
	items   []hashedItem
	labels  []string       // as they first appeared; labels[0] is "", for none
	indexes map[string]int // into labels
	label   int            // of the items that are being added
}

type hashedItem struct {
	item
	hash uint64 // of its text
}

func newItemCollector(tokens *tokenizer, limit int64) *itemCollector {
	return &itemCollector{tokens: tokens, limit: limit, labels: []string{""}, indexes: map[string]int{"": 0}}
}

// setLabel gives a label, or for a blank one none, to the items that follow.
func (c *itemCollector) setLabel(text []byte) error {
	text = bytes.TrimSpace(bytes.ToValidUTF8(text, []byte("\uFFFD")))
	index, known := c.indexes[string(text)]
	if !known {
		if index = len(c.labels); index > maxLabels {
			return fmt.Errorf("it has over %d different labels, such as %s; -label takes something that many items share", maxLabels, quoteStart(string(text)))
		}
		c.indexes[string(text)], c.labels = index, append(c.labels, string(text))
	}
	c.label = index
	return nil
}

// add drops a blank item, and the space at the ends of any other. Bytes are never altered.
func (c *itemCollector) add(text []byte) error {
	trimmed := bytes.TrimFunc(text, isSpaceFor(c.tokens.bytes))
	if len(trimmed) == 0 {
		return nil
	}
	if !c.tokens.bytes {
		text = trimmed
	}
	start, sum := c.tokens.ids.len(), sha256.Sum256(text)
	if err := c.tokens.add(text); err != nil {
		return err
	}
	it := item{start: start, length: c.tokens.ids.len() - start, label: c.label}
	c.items = append(c.items, hashedItem{it, binary.BigEndian.Uint64(sum[:])})
	if c.tokens.ids.bytes.length+int64(len(c.items))*bytesPerItem > c.limit {
		return outgrown(c.limit)
	}
	return nil
}

// finish returns the distinct items, and a digest of them. The same text under two labels counts twice.
func (c *itemCollector) finish() (l *list, sum []byte) {
	order := func(a, b hashedItem) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		return cmp.Compare(c.labels[a.label], c.labels[b.label])
	}
	// Of equal items the earliest is kept, so that the examples are the list's first.
	slices.SortFunc(c.items, func(a, b hashedItem) int { return cmp.Or(order(a, b), a.start-b.start) })
	distinct := slices.CompactFunc(c.items, func(a, b hashedItem) bool { return order(a, b) == 0 })

	l, digest := &list{items: make([]item, len(distinct)), labels: c.labels}, sha256.New()
	var record []byte
	for i, it := range distinct {
		l.items[i] = it.item
		record = binary.BigEndian.AppendUint64(record[:0], it.hash)
		digest.Write(append(append(record, c.labels[it.label]...), 0xff)) // which no label holds
	}
	return l, digest.Sum(nil)
}
