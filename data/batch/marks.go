package batch

import (
	"math/bits"
	"math/rand/v2"
	"unicode"

	"github.com/charrnn/charrnn/data/corpus"
)

// A mark is the hash of a piece of text. It depends on the symbols alone, so the same piece has the same mark in
// any corpus and any vocabulary. It ignores case, and a line's ignores punctuation too, since people tidy a corpus
// between runs. Checkpoints hold marks, so these hashes must never change.

// markKind says which pieces of text are hashed.
type markKind uint8

const (
	windowMarks markKind = iota // They hash every run of 64 symbols, with all white space alike.
	lineMarks                   // They hash each line of a text, without its white space.
	itemMarks                   // They hash each item of a list, as a line is.
	markKinds
)

// window is the width of the rolling hash, from which older symbols have been shifted out. It is a dozen
// words, which hardly recur by chance.
const window = 64

// tagBits are the low bits of a stored mark, which hold its kind and level in place of hash.
const tagBits = 8

// isSampled reports whether a set of some level has room for a mark. One mark in 2^level qualifies. Since the hash
// decides, two corpora sample the same pieces.
func isSampled(mark uint64, level int) bool { return bits.LeadingZeros64(mark) >= level }

// markSet has each mark of some text that is sampled at its level.
type markSet struct {
	kind  markKind
	level int
	marks map[uint64]struct{} // They are shifted right by tagBits.
}

func newMarkSet(kind markKind, level int) *markSet {
	return &markSet{kind, level, map[uint64]struct{}{}}
}

func (s *markSet) has(mark uint64) bool {
	_, found := s.marks[mark>>tagBits]
	return found
}

// add takes a mark if it is sampled, and then thins the set until it has at most limit.
func (s *markSet) add(mark uint64, limit int) {
	if isSampled(mark, s.level) {
		s.marks[mark>>tagBits] = struct{}{}
	}
	for len(s.marks) > limit {
		s.thin()
	}
}

// thin drops about half the marks.
func (s *markSet) thin() {
	s.level++
	for mark := range s.marks {
		if !isSampled(mark<<tagBits, s.level) {
			delete(s.marks, mark)
		}
	}
}

// marker hashes pieces of a corpus. Its tables are indexed by id.
type marker struct {
	corpus   *corpus.Corpus
	values   []uint64 // They are random, but alike for all white space, and for both cases of a letter.
	isSpace  []bool
	isFiller []bool   // Filler is white space or punctuation.
	lineEnd  int32    // It is the newline's id, or -1.
	unpacked []uint16 // It holds a block of ids.

	hasLinesInItems bool
}

func newMarker(c *corpus.Corpus) *marker {
	m := &marker{corpus: c, lineEnd: -1, unpacked: make([]uint16, 1<<12)}
	m.hasLinesInItems = c.Vocab.Multiline()
	for id, symbol := range c.Vocab.Symbols() {
		if symbol == '\n' {
			m.lineEnd = int32(id)
		}
		isSpace := symbol >= 0 && symbol <= unicode.MaxASCII && unicode.IsSpace(symbol)
		if isSpace {
			symbol = ' '
		}
		isCharacter := symbol <= unicode.MaxASCII || !c.Vocab.Bytes()
		if isCharacter {
			symbol = unicode.ToLower(symbol)
		}
		m.isFiller = append(m.isFiller, isSpace || isCharacter && unicode.IsPunct(symbol))
		m.values = append(m.values, rand.NewPCG(uint64(symbol), 0).Uint64())
		m.isSpace = append(m.isSpace, isSpace)
	}
	return m
}

// block returns some ids from an index on, short of another. They are valid until the next call.
func (m *marker) block(from, to int) []uint16 {
	return m.corpus.Unpack(m.unpacked[:min(len(m.unpacked), to-from)], from)
}

// each visits, in order, the pieces of a span that the set samples. The set may be thinned meanwhile.
func (m *marker) each(s *markSet, part span, visit func(mark uint64, piece span)) {
	if m.corpus.List == nil {
		part = between(max(part.From, 0), min(part.To, m.corpus.Len()))
	}
	if s.kind == windowMarks {
		m.eachWindow(s, part, visit)
	} else {
		m.eachLine(s, part, m.lineEnd, visit)
	}
}

// eachInItem is like each, but a set of items takes the item whole, even if it has several lines.
func (m *marker) eachInItem(s *markSet, it corpus.Item, visit func(mark uint64, piece span)) {
	part := spanOf(it)
	if s.kind == itemMarks {
		m.eachLine(s, part, -1, visit)
	} else {
		m.each(s, part, visit)
	}
}

func (m *marker) eachWindow(s *markSet, part span, visit func(mark uint64, piece span)) {
	if part.Len() < window {
		return
	}
	var hash uint64
	for at := part.From; at < part.To; {
		block, values := m.block(at, part.To), m.values
		largest := ^uint64(0) >> s.level
		for i, id := range block {
			hash = hash<<1 + values[id]
			if hash > largest {
				continue
			}
			end := at + i + 1
			if end-window >= part.From {
				visit(hash, between(end-window, end))
			}
		}
		at += len(block)
	}
}

// eachLine leaves out blank lines. A line's piece includes its end. Its punctuation counts only if that is all it has.
func (m *marker) eachLine(s *markSet, part span, lineEnd int32, visit func(mark uint64, piece span)) {
	var hash uint64
	start := part.From
	endLine := func(hash uint64, end int) {
		if hash == 0 {
			hash = m.hashWithPunctuation(between(start, end))
		}
		if hash != 0 && isSampled(hash, s.level) {
			visit(hash, between(start, end))
		}
		start = end
	}
	for at := part.From; at < part.To; {
		block := m.block(at, part.To)
		for i, id := range block {
			next := addToLine(hash, m.values[id])
			if !m.isFiller[id] {
				hash = next
			}
			if int32(id) == lineEnd {
				endLine(hash, at+i+1)
				hash = 0
			}
		}
		at += len(block)
	}
	endLine(hash, part.To)
}

func addToLine(hash, value uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	return (bits.RotateLeft64(hash, 5) ^ value) * odd
}

// hashWithPunctuation skips only white space.
func (m *marker) hashWithPunctuation(line span) (hash uint64) {
	for i := line.From; i < line.To; i++ {
		id := m.corpus.At(i)
		if !m.isSpace[id] {
			hash = addToLine(hash, m.values[id])
		}
	}
	return hash
}

// eachWhole is like each for several spans, but leaves out the pieces at their ends, where a line may be cut.
func (m *marker) eachWhole(s *markSet, spans []span, visit func(mark uint64, piece span)) {
	for _, part := range spans {
		m.each(s, part, func(mark uint64, piece span) {
			if piece.From > part.From && piece.To < part.To {
				visit(mark, piece)
			}
		})
	}
}
