package corpus

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/data/quote"
)

const (
	// bytesPerItem is the most memory that an item takes beside its text, while it is hashed and packed into rows.
	// It allows for the garbage that Go leaves meanwhile.
	bytesPerItem = 400
	// maxLabels is far more than a model can learn apart. More mean that the column holds no labels.
	maxLabels = 1000
)

// collector tokenizes the items of a list as they are read. A repeat is only counted, so memory follows the
// distinct items.
type collector struct {
	List
	tokens  *tokenizer
	unique  bool            // Repeats then go uncounted.
	places  map[itemKey]int // These are indexes into Items,
	indexes map[string]int  // and these into Labels, by their lower case.
	weights []float64       // Each of Items has its sum here, if a column gives weights.
	weighs  bool
}

type itemKey struct {
	hash  uint64
	label int
}

func newCollector(tokens *tokenizer, o Options) *collector {
	return &collector{
		List: List{Labels: []string{""}}, tokens: tokens, unique: o.Unique, weighs: o.Weight != "",
		places: map[itemKey]int{}, indexes: map[string]int{"": 0},
	}
}

// labelIndex adds a label if it is new. It keeps the spelling in which it first appears.
func (c *collector) labelIndex(given []byte) (int, error) {
	label := strings.ToValidUTF8(string(bytes.TrimSpace(given)), "\uFFFD")
	lower := strings.ToLower(label)
	if index, known := c.indexes[lower]; known {
		return index, nil
	}
	if len(c.Labels) > maxLabels {
		return 0, fmt.Errorf("it has over %d different labels, such as %s; -label takes what many items share",
			maxLabels, quote.Start(label))
	}
	c.indexes[lower] = len(c.Labels)
	c.Labels = append(c.Labels, label)
	return len(c.Labels) - 1, nil
}

func (c *collector) add(text, labelText []byte, weight float64) error {
	label, err := c.labelIndex(labelText)
	if err != nil {
		return err
	}
	sum := sha256.Sum256(text)
	key := itemKey{binary.BigEndian.Uint64(sum[:]), label}
	if place, isRepeat := c.places[key]; isRepeat {
		if c.weighs {
			c.weights[place] += weight
		} else if !c.unique {
			c.Items[place].Count++
		}
		return nil
	}
	ids := c.tokens.ids
	start := ids.len()
	if err := c.tokens.add(text); err != nil {
		return err
	}
	c.places[key] = len(c.Items)
	c.Items = append(c.Items, Item{Start: start, Length: ids.len() - start, Label: label, Count: 1, Hash: key.hash})
	if c.weighs {
		c.weights = append(c.weights, weight)
	}
	if ids.bytes+int64(len(c.Items))*bytesPerItem > ids.limit {
		return outgrown(ids.limit)
	}
	return nil
}

// countByWeight turns the weights into counts, and returns their sum. Whole numbers are taken as they are, unless
// they would make an epoch too long. Others are scaled to that length, where rounding the rarest up to 1 adds
// at most a hundredth.
func (c *collector) countByWeight() (total float64) {
	const minEpoch, perItem = 1 << 20, 100
	areWhole := true
	for _, weight := range c.weights {
		total += weight
		areWhole = areWhole && weight == math.Trunc(weight)
	}
	epoch := float64(max(minEpoch, perItem*len(c.Items)))
	for i, weight := range c.weights {
		if !areWhole || total > epoch {
			weight = weight / total * epoch
		}
		c.Items[i].Count = max(int(math.Round(weight)), 1)
	}
	return total
}

// finish returns the list, and a digest of its items and their counts.
func (c *collector) finish() (*List, string) {
	c.places = nil
	weight := c.countByWeight()
	slices.SortFunc(c.Items, func(a, b Item) int {
		if a.Hash != b.Hash {
			return cmp.Compare(a.Hash, b.Hash)
		}
		return cmp.Compare(c.Labels[a.Label], c.Labels[b.Label])
	})
	sum := sha256.New()
	var record []byte
	for _, it := range c.Items {
		// No label holds the bytes 0xfe and 0xff.
		record = binary.BigEndian.AppendUint64(record[:0], it.Hash)
		record = append(record, c.Labels[it.Label]...)
		if it.Count > 1 {
			record = binary.BigEndian.AppendUint64(append(record, 0xfe), uint64(it.Count))
		}
		record = append(record, 0xff)
		sum.Write(record)
	}
	if !c.unique {
		sortByCount(c.Items)
	}
	return &List{Items: c.Items, Labels: c.Labels, weight: weight}, fmt.Sprintf("%x", sum.Sum(nil))
}

// sortByCount takes items in the order of their hashes, and moves the repeated texts to the front, the
// commonest first. A text counts under all its labels together.
func sortByCount(items []Item) {
	type repeatedText struct {
		items []Item
		count int
	}
	var repeated []repeatedText
	singles := len(items) // They collect at the end, in order.
	for end := len(items); end > 0; {
		start := end - 1
		for start > 0 && items[start-1].Hash == items[start].Hash {
			start--
		}
		text := items[start:end]
		if count := Occurrences(text); count > 1 {
			repeated = append(repeated, repeatedText{slices.Clone(text), count})
		} else {
			singles--
			items[singles] = text[0]
		}
		end = start
	}
	slices.SortFunc(repeated, func(a, b repeatedText) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.items[0].Hash, b.items[0].Hash))
	})
	for _, text := range repeated {
		items = items[copy(items, text.items):]
	}
}
