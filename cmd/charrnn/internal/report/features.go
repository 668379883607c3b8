package report

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"gonum.org/v1/gonum/floats"
)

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

// features returns what a unit might keep track of at a position. Each depends on earlier or later characters, since
// a unit that responds only to the current one is of little interest.
func (p *position) features(next rune, entropy float64) map[string]float64 {
	oneIf := map[bool]float64{true: 1}
	return map[string]float64{
		"place in the line":        float64(p.column),
		"place in the word":        float64(p.inWord),
		"place in the sentence":    float64(p.inSentence),
		"indentation":              float64(p.indent),
		"depth in brackets":        float64(p.brackets),
		"inside quotes":            oneIf[p.quoted],
		"a paragraph's first line": oneIf[p.firstLine],
		"a run of capitals":        oneIf[p.capitals > 1],
		"a word's end":             oneIf[p.inWord > 0 && !unicode.IsLetter(next)],
		"a line's end":             oneIf[next == '\n'],
		"a vowel next":             oneIf[strings.ContainsRune("aeiou", unicode.ToLower(next))],
		"the model's doubt":        entropy,
	}
}

// findFeatures returns the value at each glyph of the features that vary enough for a correlation to mean something.
func findFeatures(t trace) map[string][]float64 {
	const minVarying = 15
	features := map[string][]float64{}
	var p position
	for i, g := range t {
		p.advance(g.char)
		if g.Gap {
			p = position{}
		}
		for name, value := range p.features(t[min(i+1, len(t)-1)].char, g.entropy) {
			features[name] = append(features[name], value)
		}
	}
	maps.DeleteFunc(features, func(_ string, values []float64) bool {
		lowest := slices.Min(values)
		return floats.Count(func(x float64) bool { return x > lowest }, values) < minVarying
	})
	return features
}
