package match

import (
	"encoding/binary"
	"fmt"
	"math"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/charrnn/charrnn/data"
)

// pattern is a regular expression as a DFA over a model's symbols, built as it
// is walked. Each state knows how many symbols it is from a match. The end of an item
// is a symbol too. Items are never empty, so the empty text does not match.
type pattern struct {
	program *syntax.Prog // It matches a whole item.
	classOf []int        // It is indexed by id. Symbols that the program cannot tell apart share a class.
	classes []rune       // It has one symbol of each class.
	// distances is the fewest symbols from an instruction to a match, by the kinds of the symbols
	// before and after that position.
	distances [][kinds][kinds]int
	states    map[string]*state
	size      int // The states take about this many words.
}

// state is all the positions in the program that a text can have led to.
type state struct {
	key       string   // It identifies the state, even after the pattern has forgotten it.
	positions []uint32 // These are instructions, in order.
	before    kind     // This is the kind of the text's last symbol.
	distance  int      // This is the minimum of via.
	via       []int    // For each class, this is the fewest symbols to a match that goes on with it, or 0 to end one.
	next      []*state // It is indexed by class, and nil until it is needed.
}

// Unreachable is the distance to a match that cannot be reached.
const Unreachable = math.MaxInt32

// kind is what assertions such as ^ and \b can tell about a neighbour.
type kind byte

const (
	edge kind = iota // There is no neighbour.
	word
	lineBreak
	other
	kinds
)

var nowhere = [kinds]int{Unreachable, Unreachable, Unreachable, Unreachable}

// itemEnd stands for the symbol that ends an item, even where that is the newline.
const itemEnd rune = -1

// kindExamples are for syntax.EmptyOpContext.
var kindExamples = [kinds]rune{edge: -1, word: 'a', lineBreak: '\n', other: ' '}

func kindOf(symbol rune) kind {
	switch {
	case symbol == itemEnd:
		return edge
	case symbol == '\n':
		return lineBreak
	case syntax.IsWordChar(symbol):
		return word
	}
	return other
}

const maxInstructions, maxStateWords = 20_000, 4 << 20

func compilePattern(expression string, vocab data.Vocab) (*pattern, error) {
	if vocab.Bytes() && strings.ContainsFunc(expression, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return nil, fmt.Errorf("the model reads bytes, so -match takes only ASCII, not %#q", expression)
	}
	parsed, err := syntax.Parse(norm.NFC.String(expression), syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("cannot use -match: %w", err)
	}
	anything := &syntax.Regexp{Op: syntax.OpStar, Sub: []*syntax.Regexp{{Op: syntax.OpAnyChar}}}
	whole := &syntax.Regexp{Op: syntax.OpConcat, Sub: []*syntax.Regexp{anything, parsed, anything}}
	program, err := syntax.Compile(whole.Simplify())
	if err != nil {
		return nil, fmt.Errorf("cannot use -match: %w", err)
	}
	if len(program.Inst) > maxInstructions {
		return nil, fmt.Errorf("-match is too large, at over %d parts; use smaller counts", maxInstructions)
	}
	p := &pattern{program: program, states: make(map[string]*state)}
	p.classify(vocab)
	p.computeDistances()
	return p, nil
}

// consumes reports whether an instruction consumes a symbol.
func consumes(inst *syntax.Inst, symbol rune) bool {
	switch inst.Op {
	case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
		return symbol >= 0 && inst.MatchRune(symbol)
	}
	return false
}

// epsilonMoves lists the instructions that follow one without consuming a symbol.
func epsilonMoves(inst *syntax.Inst, before, after kind) []uint32 {
	switch inst.Op {
	case syntax.InstAlt, syntax.InstAltMatch:
		return []uint32{inst.Out, inst.Arg}
	case syntax.InstNop, syntax.InstCapture:
		return []uint32{inst.Out}
	case syntax.InstEmptyWidth:
		if inst.MatchEmptyWidth(kindExamples[before], kindExamples[after]) {
			return []uint32{inst.Out}
		}
	}
	return nil
}

func (p *pattern) classify(vocab data.Vocab) {
	known := make(map[string]int)
	end, _ := vocab.EndID()
	for id, symbol := range vocab.Symbols() {
		if int32(id) == end {
			symbol = itemEnd
		} else if vocab.Bytes() && symbol >= utf8.RuneSelf {
			symbol = utf8.RuneError // Package regexp reads a stray byte so.
		}
		signature := make([]byte, 1+len(p.program.Inst)/8+1)
		signature[0] = byte(kindOf(symbol))
		for i := range p.program.Inst {
			if consumes(&p.program.Inst[i], symbol) {
				signature[1+i/8] |= 1 << (i % 8)
			}
		}
		class, ok := known[string(signature)]
		if !ok {
			class = len(p.classes)
			known[string(signature)], p.classes = class, append(p.classes, symbol)
		}
		p.classOf = append(p.classOf, class)
	}
}

// computeDistances fills in distances, working back from the match until none gets shorter.
func (p *pattern) computeDistances() {
	insts := p.program.Inst
	p.distances = make([][kinds][kinds]int, len(insts))
	sources := make([][]uint32, len(insts))
	var stale []uint32
	for i, inst := range insts {
		p.distances[i] = [kinds][kinds]int{nowhere, nowhere, nowhere, nowhere}
		switch inst.Op {
		case syntax.InstMatch:
			stale = append(stale, uint32(i))
		case syntax.InstAlt, syntax.InstAltMatch:
			sources[inst.Arg] = append(sources[inst.Arg], uint32(i))
			fallthrough
		default:
			sources[inst.Out] = append(sources[inst.Out], uint32(i))
		}
	}
	for ; len(stale) > 0; stale = stale[1:] {
		i := stale[0]
		found := p.distancesFrom(&insts[i])
		if found != p.distances[i] {
			p.distances[i], stale = found, append(stale, sources[i]...)
		}
	}
}

// distancesFrom works out an instruction's distances from those of the ones that follow it.
func (p *pattern) distancesFrom(inst *syntax.Inst) (found [kinds][kinds]int) {
	reading := nowhere
	for _, symbol := range p.classes {
		reading[kindOf(symbol)] = min(reading[kindOf(symbol)], p.distanceReading(inst, symbol))
	}
	for before := range kinds {
		found[before] = reading
		for after := range kinds {
			for _, to := range epsilonMoves(inst, before, after) {
				found[before][after] = min(found[before][after], p.distances[to][before][after])
			}
		}
	}
	return found
}

// distanceReading is the fewest symbols to a match in which this very instruction takes a symbol.
func (p *pattern) distanceReading(inst *syntax.Inst, symbol rune) int {
	switch {
	case inst.Op == syntax.InstMatch && symbol == itemEnd:
		return 0
	case consumes(inst, symbol):
		return min(slices.Min(p.distances[inst.Out][kindOf(symbol)][:]), Unreachable-1) + 1
	}
	return Unreachable
}

// epsilonClosure lists the instructions that a state comes to, without consuming a symbol, before one of some kind.
func (p *pattern) epsilonClosure(s *state, after kind) (reached []*syntax.Inst) {
	seen := make([]bool, len(p.program.Inst))
	for todo := slices.Clone(s.positions); len(todo) > 0; todo = todo[1:] {
		if i := todo[0]; !seen[i] {
			seen[i], reached = true, append(reached, &p.program.Inst[i])
			todo = append(todo, epsilonMoves(&p.program.Inst[i], s.before, after)...)
		}
	}
	return reached
}

// next is the state after a symbol of some class, other than the end.
func (p *pattern) next(s *state, class int) *state {
	if known := s.next[class]; known != nil {
		return known
	}
	symbol := p.classes[class]
	var positions []uint32
	for _, inst := range p.epsilonClosure(s, kindOf(symbol)) {
		if consumes(inst, symbol) {
			positions = append(positions, inst.Out)
		}
	}
	slices.Sort(positions)
	s.next[class] = p.intern(slices.Compact(positions), kindOf(symbol))
	return s.next[class]
}

// statesFrom lists up to limit states that lie between one and a match, the nearest to it first.
func (p *pattern) statesFrom(start *state, limit int) []*state {
	states, seen := []*state{start}, map[*state]bool{start: true}
	for i := 0; i < len(states); i++ {
		for class, distance := range states[i].via {
			if distance == 0 || distance == Unreachable || len(states) == limit {
				continue
			}
			if next := p.next(states[i], class); !seen[next] {
				states, seen[next] = append(states, next), true
			}
		}
	}
	return states
}

// intern returns the one state with these positions. A pattern can have exponentially many, so when
// they outgrow their memory, all are forgotten; those in use still work.
func (p *pattern) intern(positions []uint32, before kind) *state {
	key := []byte{byte(before)}
	for _, position := range positions {
		key = binary.AppendUvarint(key, uint64(position))
	}
	if s, ok := p.states[string(key)]; ok {
		return s
	}
	const overhead = 20
	p.size += len(positions) + 2*len(p.classes) + overhead
	if p.size > maxStateWords {
		for _, s := range p.states {
			clear(s.next)
		}
		clear(p.states)
		p.size = 0
	}
	s := &state{key: string(key), positions: positions, before: before, next: make([]*state, len(p.classes))}
	s.via = slices.Repeat([]int{Unreachable}, len(p.classes))
	var reached [kinds][]*syntax.Inst
	for after := range kinds {
		if before != edge || after != edge {
			reached[after] = p.epsilonClosure(s, after)
		}
	}
	for class, symbol := range p.classes {
		for _, inst := range reached[kindOf(symbol)] {
			s.via[class] = min(s.via[class], p.distanceReading(inst, symbol))
		}
	}
	s.distance, p.states[s.key] = slices.Min(s.via), s
	return s
}
