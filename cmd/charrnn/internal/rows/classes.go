package rows

import (
	"fmt"
	"maps"
	"slices"

	"github.com/charrnn/charrnn/sample"
)

// Confusion counts items by their true label, and then by the one that they were given.
type Confusion map[string]map[string]int

// Add leaves out an item whose label is not known.
func (c Confusion) Add(truth, chosen string) error {
	const maxLabels = 2000 // That is twice what a model can have.
	switch {
	case truth == "":
		return nil
	case c[truth] == nil && len(c) == maxLabels:
		return fmt.Errorf("there are over %d different true labels; -label takes what many items share", maxLabels)
	case c[truth] == nil:
		c[truth] = map[string]int{}
	}
	c[truth][chosen]++
	return nil
}

// Class prints what a model makes of an item. The truth may be "".
func (w Writer) Class(text, truth string, class sample.Class, labels []string) {
	if !w.asJSON {
		w.Printf("%s\t%.4f\t%s\n", oneCell(class.Label), class.Prob, oneLine(text))
		return
	}
	probs := make(map[string]float64, len(labels))
	for i, label := range labels {
		probs[label] = class.Probs[i]
	}
	w.JSON(struct {
		Text
		Label string             `json:"label"`
		Prob  float64            `json:"prob"`
		Probs map[string]float64 `json:"probs"`
		Truth string             `json:"true_label,omitempty"`
	}{NewText(text), class.Label, class.Prob, probs, truth})
}

// Confusion prints the accuracy, and which labels were taken for which.
func (w Writer) Confusion(c Confusion, labels []string) {
	const maxColumns = 12 // With more labels, each pair that occurs has a row.
	right, items := 0, 0
	grid := []string{"true \\ chosen"}
	pairs := []string{"true\tchosen\titems"}
	for _, label := range labels {
		grid[0] += "\t" + oneCell(label)
	}
	for _, truth := range slices.Sorted(maps.Keys(c)) {
		row := oneCell(truth)
		for _, label := range labels {
			count := c[truth][label]
			row, items = row+fmt.Sprint("\t", count), items+count
			if count > 0 {
				pairs = append(pairs, fmt.Sprintf("%s\t%s\t%d", oneCell(truth), oneCell(label), count))
			}
		}
		grid, right = append(grid, row), right+c[truth][truth]
	}
	accuracy := float64(right) / float64(items)
	if w.asJSON {
		w.JSON(map[string]any{"accuracy": accuracy, "items": items, "confusion": c})
		return
	}
	w.Printf("\naccuracy %.1f%%, or %d of %d items\n", 100*accuracy, right, items)
	if len(labels) > maxColumns {
		grid = pairs
	}
	w.Table(grid)
}
