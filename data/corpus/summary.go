package corpus

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/data/corpus/internal/format"
	"github.com/charrnn/charrnn/data/quote"
)

// notes is what reading has shown, and the ids do not.
type notes struct {
	readings    []string // These are the different layouts and encodings of the files.
	isConverted bool     // Some file was not read as plain text.
	headerLines int      // It counts the lines of all files that were a header, or lay above one.
	skipped     int      // It counts the records without a value.
	dropped     string   // It says what -min_count has left out.
}

func (n *notes) noteFile(layout format.Layout, encoding string) {
	reading := fmt.Sprintf("%s, %s", layout, encoding)
	if !slices.Contains(n.readings, reading) {
		n.readings = append(n.readings, reading)
	}
	n.isConverted = n.isConverted || layout.Format != format.Text
	n.headerLines += layout.HeaderLine
	n.skipped += layout.Skipped
}

// Summary says what was read, in a few lines, so that a user can see whether that is what they meant.
func (c *Corpus) Summary() []string {
	name, readAs := Describe(c.Source), quote.Some(c.readings, 3, "; ", strings.Clone)
	if c.List != nil {
		name += fmt.Sprintf(", a list of %d items", c.ItemCount())
	}
	if len(c.found.Files) > 1 {
		readAs = fmt.Sprintf("%d files of %s", len(c.found.Files), readAs)
	}
	lines := []string{
		fmt.Sprintf("corpus: %s, %d symbols, %d distinct", name, c.Len(), c.Vocab.Size()),
		"read as: " + readAs,
	}
	lines = append(lines, c.found.DescribeLeftOut()...)
	if c.skipped > 0 {
		lines = append(lines, fmt.Sprintf("left out: records without a value (%d)", c.skipped))
	}
	if c.dropped != "" {
		lines = append(lines, c.dropped)
	}
	if c.List == nil {
		return append(lines, "begins: "+c.example(Item{Length: c.Len()}))
	}
	return append(lines, c.listSummary()...)
}

func (c *Corpus) listSummary() []string {
	items := c.List.Items
	newline, _ := c.Vocab.ID('\n')
	var first []Item
	shortest, longest, multiline := items[0].Length, 0, 0
	for _, it := range items {
		shortest, longest = min(shortest, it.Length), max(longest, it.Length)
		if len(first) < 2 || it.Start < first[1].Start {
			first = append(first, it)
			slices.SortFunc(first, func(a, b Item) int { return a.Start - b.Start })
			first = first[:min(len(first), 2)]
		}
		for i := 0; i < it.Length && c.Vocab.Multiline(); i++ {
			if c.At(it.Start+i) == newline {
				multiline++
				break
			}
		}
	}
	lengths := fmt.Sprintf("lengths: %d to %d symbols, median %d", shortest, longest, c.List.MedianLength)
	if multiline > 0 {
		lengths += fmt.Sprintf("; items that span lines: %d", multiline)
	}
	lines := []string{lengths, "items: " + quote.Some(first, 2, ", ", c.example)}
	repeats := Occurrences(items) - len(items)
	if c.List.weight > 0 {
		lines = append(lines, fmt.Sprintf("weights: %.6g in all, as %d items an epoch",
			c.List.weight, Occurrences(items)))
	} else if repeats > 0 {
		const rule = "an item counts as often as it occurs, or once with -unique"
		lines = append(lines, fmt.Sprintf("repeats: %d; %s", repeats, rule))
	}
	if counts := c.LabelCounts(); len(counts) > 0 {
		commonestFirst := func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) }
		withCount := func(label string) string { return fmt.Sprintf("%s %d", quote.Start(label), counts[label]) }
		labels := slices.SortedFunc(maps.Keys(counts), commonestFirst)
		lines = append(lines, "labels: "+quote.Some(labels, 20, ", ", withCount))
	}
	return lines
}

func (c *Corpus) example(it Item) string {
	const length = 64 // It is more than quote.Start shows.
	example := quote.Start(c.Text(it.Start, min(it.Length, length)))
	if it.Label > 0 {
		example += " (" + quote.Start(c.List.Labels[it.Label]) + ")"
	}
	return example
}
