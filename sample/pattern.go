package sample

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
	program *syntax.Prog // matches a whole item
	classOf []int        // by id; symbols that the program cannot tell apart share a class
	classes []rune       // one symbol of each
	// distances is the fewest symbols from an instruction to a match, by the kinds of the symbols
	// before and after that position.
	distances [][kinds][kinds]int
	states    map[string]*dfaState
	size      int // of states, roughly, in words
}

// dfaState is all the positions in the program that a text can have led to.
type dfaState struct {
	key       string   // identifies it, even after the pattern has forgotten it
	positions []uint32 // instructions, sorted
	before    kind     // of the text's last symbol
	distance  int      // the minimum of via
	// By class:
	via  []int       // the fewest symbols to a match that goes on with it; 0 for the end of one
	next []*dfaState // nil until it is needed
}

// unreachable is the distance to a match that cannot be reached.
const unreachable = math.MaxInt32

// kind is what assertions such as ^ and \b can tell about a neighbour.
type kind byte

const (
	edge kind = iota // there is none
	word
	lineBreak
	other
	kinds
)

var unreachableByKind = [kinds]int{unreachable, unreachable, unreachable, unreachable}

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

const (
	maxInstructions = 20_000
	maxStateWords   = 4 << 20
)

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
		return nil, fmt.Errorf("-match is too large: written out, it has over %d parts; use smaller counts", maxInstructions)
	}
	p := &pattern{program: program, states: make(map[string]*dfaState)}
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
			symbol = utf8.RuneError // as package regexp reads a stray byte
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
		for before := range kinds {
			p.distances[i][before] = unreachableByKind
		}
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
		if found := p.distancesFrom(&insts[i]); found != p.distances[i] {
			p.distances[i], stale = found, append(stale, sources[i]...)
		}
	}
}

// distancesFrom works out an instruction's distances from those of the ones that follow it.
func (p *pattern) distancesFrom(inst *syntax.Inst) (found [kinds][kinds]int) {
	reading := unreachableByKind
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
		return min(slices.Min(p.distances[inst.Out][kindOf(symbol)][:]), unreachable-1) + 1
	}
	return unreachable
}

// epsilonClosure lists the instructions that a state comes to, without consuming a symbol, before one of some kind.
func (p *pattern) epsilonClosure(s *dfaState, after kind) (reached []*syntax.Inst) {
	seen := make([]bool, len(p.program.Inst))
	for todo := slices.Clone(s.positions); len(todo) > 0; todo = todo[1:] {
		if i := todo[0]; !seen[i] {
			seen[i], reached = true, append(reached, &p.program.Inst[i])
			todo = append(todo, epsilonMoves(&p.program.Inst[i], s.before, after)...)
		}
	}
	return reached
}

func (p *pattern) initial() *dfaState { return p.intern([]uint32{uint32(p.program.Start)}, edge) }

// next is the state after a symbol other than the end.
func (p *pattern) next(s *dfaState, id int32) *dfaState { return p.nextByClass(s, p.classOf[id]) }

func (p *pattern) nextByClass(s *dfaState, class int) *dfaState {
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
func (p *pattern) statesFrom(start *dfaState, limit int) []*dfaState {
	states, seen := []*dfaState{start}, map[*dfaState]bool{start: true}
	for i := 0; i < len(states); i++ {
		for class, distance := range states[i].via {
			if distance == 0 || distance == unreachable || len(states) == limit {
				continue
			}
			if next := p.nextByClass(states[i], class); !seen[next] {
				states, seen[next] = append(states, next), true
			}
		}
	}
	return states
}

// intern returns the one state with these positions. A pattern can have exponentially many, so when
// they outgrow their memory, all are forgotten; those in use still work.
func (p *pattern) intern(positions []uint32, before kind) *dfaState {
	key := []byte{byte(before)}
	for _, position := range positions {
		key = binary.AppendUvarint(key, uint64(position))
	}
	if s, ok := p.states[string(key)]; ok {
		return s
	}
	const overhead = 20
	if p.size += len(positions) + 2*len(p.classes) + overhead; p.size > maxStateWords {
		for _, s := range p.states {
			clear(s.next)
		}
		clear(p.states)
		p.size = 0
	}
	s := &dfaState{key: string(key), positions: positions, before: before, via: slices.Repeat([]int{unreachable}, len(p.classes)), next: make([]*dfaState, len(p.classes))}
	reached := [kinds][]*syntax.Inst{word: p.epsilonClosure(s, word), lineBreak: p.epsilonClosure(s, lineBreak), other: p.epsilonClosure(s, other)}
	if before != edge {
		reached[edge] = p.epsilonClosure(s, edge)
	}
	for class, symbol := range p.classes {
		for _, inst := range reached[kindOf(symbol)] {
			s.via[class] = min(s.via[class], p.distanceReading(inst, symbol))
		}
	}
	s.distance, p.states[s.key] = slices.Min(s.via), s
	return s
}
