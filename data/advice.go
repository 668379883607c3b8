package data

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Advice points out signs that a corpus was not read as its owner would want, or that it will
// train badly. Each is one line that names the way out. An ordinary text or list gets none.
func (c *Corpus) Advice() []string {
	advice := []string{c.formatAdvice, c.licenceAdvice(), c.rareSymbolAdvice(), c.multilineAdvice()}
	if c.formatAdvice == "" && c.LooksLikeList() {
		advice[0] = "this text looks like a list; with -lines, each line is learnt as an item of its own"
	}
	return slices.DeleteFunc(advice, func(line string) bool { return line == "" })
}

var (
	bookStart = regexp.MustCompile(`(?m)^\*\*\* ?START OF TH(E|IS) PROJECT GUTENBERG`)
	bookEnd   = regexp.MustCompile(`(?m)^\*\*\* ?END OF TH(E|IS) PROJECT GUTENBERG`)
)

func (c *Corpus) licenceAdvice() string {
	const searched, minLicence = 100_000, 200 // symbols; the licence has about 20,000
	length := min(c.ids.len(), searched)
	if c.list != nil || len(c.fileNames) > 1 {
		return ""
	}
	tail := c.appendItem(nil, item{start: c.ids.len() - length, length: length})
	at := bookEnd.FindIndex(tail)
	if at == nil || len(tail)-at[1] < minLicence {
		return ""
	}
	return fmt.Sprintf("%s ends with Project Gutenberg's licence, which is trained or validated on like the book; delete it, from the line %q on",
		Describe(c.Source), tail[at[0]:at[1]])
}

// multilineAdvice is for a list of lines in which a few items hold a line break, since that changes how all are printed and scored.
func (c *Corpus) multilineAdvice() string {
	const maxFraction = 0.02
	if !c.Vocab.Multiline() {
		return ""
	}
	count, example := 0, ""
	for item := range c.Items() {
		if strings.Contains(item, "\n") {
			count, example = count+1, item
		}
	}
	if float64(count) > maxFraction*float64(c.ItemCount()) {
		return ""
	}
	return fmt.Sprintf("a few items span lines (%d), such as %s, so sample and eval will part all items by lines of dashes; to cut those few into lines, use -items line",
		count, quoteStart(example))
}

// rareSymbolAdvice is for a vocabulary that is mostly stray symbols. A script such as Chinese has
// many rare ones too, but there they make up more of the text.
func (c *Corpus) rareSymbolAdvice() string {
	const rareCount, minRare, maxFraction, maxCounted = 5, 50, 0.01, 200_000_000
	if c.Vocab.Size() < 2*minRare || c.Len() > maxCounted {
		return ""
	}
	var rare []rune
	occurrences := 0
	for id, count := range c.SymbolCounts() {
		if count > 0 && count <= rareCount {
			rare, occurrences = append(rare, c.Vocab.symbols[id]), occurrences+count
		}
	}
	if 2*len(rare) < c.Vocab.Size() || float64(occurrences) > maxFraction*float64(c.Len()) {
		return ""
	}
	return fmt.Sprintf("%d of the %d different symbols occur %d times or fewer, which is too few to learn and slows training; -min_count %d leaves them out: %s",
		len(rare), c.Vocab.Size(), rareCount, rareCount+1, c.Vocab.Quote(rare))
}

var plainWord = regexp.MustCompile(`^[\pL\pN_./:\\%+-]+$`)

// shellSafe quotes a word of a suggested command, if it needs that.
func shellSafe(word string) string {
	switch {
	case plainWord.MatchString(word):
		return word
	case strings.ContainsAny(word, "\"$`!"):
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return `"` + word + `"` // which Windows takes too
}

// LooksLikeList reports whether a corpus that was loaded as a text begins with many lines of
// a few words each, hardly any of them blank or indented.
func (c *Corpus) LooksLikeList() bool {
	const maxSymbols, minLines, meanLength, meanSpaces, maxIrregularFraction = 1 << 18, 100, 40, 3, 0.05
	if c.list != nil {
		return false
	}
	symbols, lines, spaces, irregular := min(c.ids.len(), maxSymbols), 0, 0, 0
	for line := range c.lines(0, symbols) {
		lines++
		if line.length == 0 || c.spaceAt(line.start) {
			irregular++
		}
		for i := range line.length {
			if c.spaceAt(line.start + i) {
				spaces++
			}
		}
	}
	return lines >= minLines && symbols <= meanLength*lines && spaces <= meanSpaces*lines && float64(irregular) <= maxIrregularFraction*float64(lines)
}
