package report

import (
	"slices"
	"strings"
	"unicode"

	"gonum.org/v1/gonum/floats"
)

// feature is something that a unit might keep track of. It has a value at each glyph.
type feature struct {
	name   string
	values []float64
}

// position is where a reader stands after a character.
type position struct {
	column, inWord, inSentence, capitals int
	indent, brackets                     int
	quoted, firstLine, lineHasText       bool
}

func (p *position) advance(char rune) {
	count := func(n *int, goesOn bool) {
		*n++
		if !goesOn {
			*n = 0
		}
	}
	switch {
	case char == '\n':
		p.firstLine = !p.lineHasText
		if p.firstLine { // A stray quote or bracket ends with its paragraph.
			p.quoted, p.brackets = false, 0
		}
		p.indent, p.lineHasText = 0, false
	case !unicode.IsSpace(char):
		p.lineHasText = true
	case !p.lineHasText:
		p.indent++
	}
	switch char {
	case '"':
		p.quoted = !p.quoted
	case '“', '«', '「':
		p.quoted = true
	case '”', '»', '」':
		p.quoted = false
	case '(', '[', '{':
		p.brackets++
	case ')', ']', '}':
		p.brackets = max(p.brackets-1, 0)
	}
	count(&p.column, char != '\n')
	count(&p.inWord, unicode.IsLetter(char))
	count(&p.capitals, unicode.IsUpper(char))
	count(&p.inSentence, !strings.ContainsRune(".!?。", char))
}

// findFeatures returns the features that vary enough in a text for a correlation to mean something. Each
// depends on earlier or later characters, since a unit that responds only to the current one is of little
// interest.
func findFeatures(glyphs []glyph) (features []feature) {
	positions := make([]position, len(glyphs))
	var p position
	for i, g := range glyphs {
		p.advance(g.char)
		if g.Gap {
			p = position{}
		}
		positions[i] = p
	}
	add := func(name string, value func(i int) float64) {
		const minVarying = 15
		values := make([]float64, len(glyphs))
		for i := range values {
			values[i] = value(i)
		}
		lowest := slices.Min(values)
		if floats.Count(func(x float64) bool { return x > lowest }, values) >= minVarying {
			features = append(features, feature{name, values})
		}
	}
	counts := func(name string, value func(position) int) {
		add(name, func(i int) float64 { return float64(value(positions[i])) })
	}
	holds := func(name string, value func(i int) bool) {
		add(name, func(i int) float64 {
			if value(i) {
				return 1
			}
			return 0
		})
	}
	next := func(i int) rune { return glyphs[min(i+1, len(glyphs)-1)].char }
	counts("place in the line", func(p position) int { return p.column })
	counts("place in the word", func(p position) int { return p.inWord })
	counts("place in the sentence", func(p position) int { return p.inSentence })
	counts("indentation", func(p position) int { return p.indent })
	counts("depth in brackets", func(p position) int { return p.brackets })
	holds("inside quotes", func(i int) bool { return positions[i].quoted })
	holds("a paragraph's first line", func(i int) bool { return positions[i].firstLine })
	holds("a run of capitals", func(i int) bool { return positions[i].capitals > 1 })
	holds("a word's end", func(i int) bool { return positions[i].inWord > 0 && !unicode.IsLetter(next(i)) })
	holds("a line's end", func(i int) bool { return next(i) == '\n' })
	holds("a vowel next", func(i int) bool { return strings.ContainsRune("aeiou", unicode.ToLower(next(i))) })
	add("the model's doubt", func(i int) float64 { return glyphs[i].entropy })
	return features
}
