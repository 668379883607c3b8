// Package data holds what training and scoring share: a model's vocabulary, the one way from bytes to text, and the
// one splitter of items. Only Vocab is a stable API. Its sub-packages read a corpus and cut it into batches.
package data

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charrnn/charrnn/data/quote"
)

// Vocab is a model's vocabulary: it maps each symbol (token) to an id. It never changes once made.
//
// A list's vocabulary may also hold special symbols, which are negative and have no text. The
// symbol -1 ends an item that can span lines, and -2-k stands for the k-th of Labels.
type Vocab struct {
	symbols []rune
	ids     map[rune]int32
	bytes   bool
	labels  []string
}

const endSymbol rune = -1

func labelSymbol(index int) rune { return endSymbol - 1 - rune(index) }
func labelIndex(symbol rune) int { return int(endSymbol - 1 - symbol) }

// NewVocab numbers symbols from 0, in the order given. They are Unicode characters or, if bytes is set, raw bytes
// from 0 to 255. There must also be a special symbol for each label.
func NewVocab(symbols []rune, bytes bool, labels []string) (Vocab, error) {
	v := vocabOf(slices.Clone(symbols), bytes, slices.Clone(labels))
	for id, symbol := range symbols {
		special := symbol < 0 && labelIndex(symbol) < len(labels)
		switch {
		case !special && (!utf8.ValidRune(symbol) || bytes && symbol > math.MaxUint8):
			return Vocab{}, notASymbol(symbol, bytes)
		case v.ids[symbol] != int32(id):
			return Vocab{}, fmt.Errorf("the vocabulary holds %s twice", v.quote(symbol))
		}
	}
	for i, label := range labels {
		if _, ok := v.ids[labelSymbol(i)]; !ok || label == "" || slices.Index(labels, label) != i {
			return Vocab{}, fmt.Errorf("the vocabulary's label %q is empty, is repeated or has no symbol", label)
		}
	}
	return v, nil
}

func notASymbol(symbol rune, bytes bool) error {
	if bytes {
		return fmt.Errorf("the vocabulary's symbol %d is not a byte", symbol)
	}
	return fmt.Errorf("the vocabulary's symbol %d is not a Unicode character", symbol)
}

// vocabOf takes ownership of its slices.
func vocabOf(symbols []rune, bytes bool, labels []string) Vocab {
	ids := make(map[rune]int32, len(symbols))
	for id, symbol := range symbols {
		ids[symbol] = int32(id)
	}
	if len(labels) == 0 {
		labels = nil
	}
	return Vocab{symbols: symbols, ids: ids, bytes: bytes, labels: labels}
}

// VocabForItems returns the sorted vocabulary of a list whose items hold these symbols, and have these labels.
// It takes ownership of its slices.
func VocabForItems(symbols []rune, bytes bool, labels []string) Vocab {
	end := '\n'
	if slices.Contains(symbols, end) {
		end = endSymbol
	}
	symbols = append(symbols, end)
	for i := range labels {
		symbols = append(symbols, labelSymbol(i))
	}
	return vocabOf(symbols, bytes, labels).Sorted()
}

// Sorted has the symbols of text by code point, and then the special ones.
func (v Vocab) Sorted() Vocab {
	// As unsigned numbers, the negative symbols come last.
	byCodePoint := func(a, b rune) int { return cmp.Compare(uint32(a), uint32(b)) }
	return vocabOf(slices.SortedFunc(slices.Values(v.symbols), byCodePoint), v.bytes, v.labels)
}

// Size is the number of symbols.
func (v Vocab) Size() int { return len(v.symbols) }

// Symbols returns a copy of the symbols, indexed by id.
func (v Vocab) Symbols() []rune { return slices.Clone(v.symbols) }

// Bytes reports whether the symbols are raw bytes rather than characters.
func (v Vocab) Bytes() bool { return v.bytes }

// ID returns a symbol's id, and whether v has the symbol.
func (v Vocab) ID(symbol rune) (int32, bool) {
	id, ok := v.ids[symbol]
	return id, ok
}

// Multiline reports whether items end with a special symbol, so that they can hold newlines.
func (v Vocab) Multiline() bool {
	_, ok := v.ids[endSymbol]
	return ok
}

// EndID returns the id that ends an item of a list, and whether v has it. It is the newline's,
// unless v is Multiline. It is also the first input of an item that has no label.
func (v Vocab) EndID() (int32, bool) {
	if v.Multiline() {
		return v.ID(endSymbol)
	}
	return v.ID('\n')
}

// Labels returns a copy of the labels that have a symbol.
func (v Vocab) Labels() []string { return slices.Clone(v.labels) }

// LabelID returns the id of a label's symbol, which is the first input of an item with that label.
// If v lacks the label, the error lists those that it has.
func (v Vocab) LabelID(label string) (int32, error) {
	if i := slices.Index(v.labels, v.SpellLabel(label)); i >= 0 {
		return v.ids[labelSymbol(i)], nil
	}
	if len(v.labels) == 0 {
		return 0, fmt.Errorf("the model has no labels, so it cannot take %q; train one with -label", label)
	}
	return 0, fmt.Errorf("the model has no label %q; its labels are %s", label, quote.Names(v.labels))
}

// SpellLabel returns a label as v spells it, since letter case makes no other label. One that v lacks is unchanged.
func (v Vocab) SpellLabel(label string) string {
	i := slices.IndexFunc(v.labels, func(known string) bool { return strings.EqualFold(known, label) })
	if i < 0 || slices.Contains(v.labels, label) {
		return label
	}
	return v.labels[i]
}

// find returns v's id for one of another vocabulary's symbols. Labels correspond by name.
func (v Vocab) find(symbol rune, other Vocab) (int32, bool) {
	if symbol < endSymbol {
		id, err := v.LabelID(other.labels[labelIndex(symbol)])
		return id, err == nil
	}
	return v.ID(symbol)
}

// IDsOf returns v's id for each of other's ids, or -1 where v lacks the symbol.
func (v Vocab) IDsOf(other Vocab) []int32 {
	ids := make([]int32, other.Size())
	for i, symbol := range other.symbols {
		id, known := v.find(symbol, other)
		if !known {
			id = -1
		}
		ids[i] = id
	}
	return ids
}

// Append appends the symbol with the given id, which must be below Size, to dst: as UTF-8, or
// as the raw byte. A special symbol appends nothing.
func (v Vocab) Append(dst []byte, id int32) []byte {
	symbol := v.symbols[id]
	switch {
	case symbol < 0:
		return dst
	case v.bytes:
		return append(dst, byte(symbol))
	default:
		return utf8.AppendRune(dst, symbol)
	}
}

// Extend returns v's symbols with their ids, followed by those that only other has.
func (v Vocab) Extend(other Vocab) (Vocab, error) {
	missing, err := v.Lacks(other)
	if err != nil {
		return Vocab{}, err
	}
	labels := v.Labels()
	for i, symbol := range missing {
		if symbol < endSymbol {
			missing[i], labels = labelSymbol(len(labels)), append(labels, other.labels[labelIndex(symbol)])
		}
	}
	return vocabOf(slices.Concat(v.symbols, missing), v.bytes, labels), nil
}

// Lacks lists the symbols of a text's vocabulary that v does not have.
func (v Vocab) Lacks(text Vocab) ([]rune, error) {
	switch {
	case v.bytes && !text.bytes:
		return nil, errors.New("the model reads bytes, but the text was read as characters; use -encoding bytes")
	case !v.bytes && text.bytes:
		return nil, errors.New("the model reads characters, but the text was read as bytes; leave out -encoding bytes")
	}
	return slices.DeleteFunc(text.Symbols(), func(symbol rune) bool {
		_, known := v.find(symbol, text)
		return known
	}), nil
}

func (v Vocab) quote(symbol rune) string {
	switch {
	case symbol == endSymbol:
		return "the end of an item of several lines"
	case symbol < 0:
		return fmt.Sprintf("the label %q", v.labels[labelIndex(symbol)])
	case v.bytes && symbol >= utf8.RuneSelf:
		return fmt.Sprintf("0x%02x", symbol)
	}
	return fmt.Sprintf("%q", symbol)
}

// Quote lists as many symbols as suit a one-line message.
func (v Vocab) Quote(symbols []rune) string { return quote.Some(symbols, 12, " ", v.quote) }
