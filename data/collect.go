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
	bytesPerItem = 192
	// maxLabels is far more than a model can learn apart. More mean that the column holds no labels.
	maxLabels = 1000
)

// itemCollector tokenizes the items of a list as they are read. A repeat is only counted, so memory
// follows the distinct items.
type itemCollector struct {
	tokens  *tokenizer
	limit   int64 // on memory, in bytes
	unique  bool  // whether repeats go uncounted
	items   []entry
	places  map[itemKey]int // into items
	labels  []string        // as they first appeared; labels[0] is "", for none
	indexes map[string]int  // into labels
	label   int             // of the items that are being added
}

// itemKey tells items apart. The same text under two labels is two items.
type itemKey struct {
	hash  uint64
	label int
}

func newItemCollector(tokens *tokenizer, limit int64, unique bool) *itemCollector {
	return &itemCollector{
		tokens: tokens, limit: limit, unique: unique,
		places: map[itemKey]int{}, labels: []string{""}, indexes: map[string]int{"": 0},
	}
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
	sum := sha256.Sum256(text)
	key := itemKey{binary.BigEndian.Uint64(sum[:]), c.label}
	place, isRepeat := c.places[key]
	if isRepeat {
		if !c.unique {
			c.items[place].count++
		}
		return nil
	}
	start := c.tokens.ids.len()
	if err := c.tokens.add(text); err != nil {
		return err
	}
	it := item{start: start, length: c.tokens.ids.len() - start, label: c.label}
	c.places[key] = len(c.items)
	c.items = append(c.items, entry{it, key.hash, 1})
	if c.tokens.ids.bytes.length+int64(len(c.items))*bytesPerItem > c.limit {
		return outgrown(c.limit)
	}
	return nil
}

// finish returns the list, and a digest of its items and their counts.
func (c *itemCollector) finish() (l *list, sum []byte) {
	c.places = nil
	slices.SortFunc(c.items, func(a, b entry) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		return cmp.Compare(c.labels[a.label], c.labels[b.label])
	})
	digest := sha256.New()
	var record []byte
	for _, it := range c.items {
		// No label holds the bytes 0xfe and 0xff.
		record = binary.BigEndian.AppendUint64(record[:0], it.hash)
		record = append(record, c.labels[it.label]...)
		if it.count > 1 {
			record = binary.BigEndian.AppendUint64(append(record, 0xfe), uint64(it.count))
		}
		digest.Write(append(record, 0xff))
	}
	if !c.unique {
		sortByCount(c.items)
	}
	return &list{items: c.items, labels: c.labels}, digest.Sum(nil)
}

// sortByCount takes items in the order of their hashes, and moves the repeated texts to the front, the
// commonest first. A text counts under all its labels together.
func sortByCount(items []entry) {
	type repeatedText struct {
		items []entry
		count int
	}
	var repeated []repeatedText
	singles := len(items) // They collect at the end, in order.
	for end := len(items); end > 0; {
		start := textStart(items, end-1)
		text := items[start:end]
		count := occurrences(text)
		if count == 1 {
			singles--
			items[singles] = text[0]
		} else {
			repeated = append(repeated, repeatedText{slices.Clone(text), count})
		}
		end = start
	}
	slices.SortFunc(repeated, func(a, b repeatedText) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.items[0].hash, b.items[0].hash))
	})
	for _, text := range repeated {
		items = items[copy(items, text.items):]
	}
}
