package sample

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
)

// Prior is how likely each label is before an item has been read.
type Prior int

// These are the priors.
const (
	ByCounts Prior = iota // A label is as likely as it was common in the list.
	Uniform               // All labels are equally likely.
)

// Class is what a model makes of an item.
type Class struct {
	Label string    // Label is the likeliest.
	Prob  float64   // Prob is its probability.
	Probs []float64 // Probs has that of each of Model.Labels.
}

// Labels returns the labels of the model's list, in alphabetical order.
func (m *Model) Labels() []string {
	if !m.isList() {
		return nil
	}
	return slices.Sorted(maps.Keys(m.c.List.Labels))
}

// Classify gives each item's labels their probabilities by Bayes' rule, from the item's likelihood under each.
// A symbol that the model has never seen speaks for no label, and is left out.
func (m *Model) Classify(ctx context.Context, items []string, prior Prior) ([]Class, Unseen, error) {
	labels := m.Labels()
	if len(labels) < 2 {
		return nil, Unseen{}, errors.New("the model has fewer than two labels to choose from; " +
			"train one on a list with -label")
	}
	ids, logPriors := make([]int32, len(labels)), make([]float64, len(labels))
	for i, label := range labels {
		ids[i], _ = m.c.Vocab.LabelID(label) // A checkpoint has a symbol for each.
		if prior == ByCounts {
			logPriors[i] = math.Log(float64(m.c.List.Labels[label]))
		}
	}

	// Each pair of an item and a label is a row's work. A window of them at a time bounds the memory.
	e := encoder{Model: m}
	logProbs := make([]float64, 0, len(items)*len(labels))
	var pairs []cursor
	var held []token
	flush := func() error {
		err := m.scoreItems(ctx, pairs, longLine)
		for _, pair := range pairs {
			var total tally
			total.add(pair.rest)
			logProbs = append(logProbs, logPriors[len(logProbs)%len(labels)]-total.sum)
		}
		pairs, held = pairs[:0], held[:0]
		return err
	}
	for _, item := range items {
		tokens, err := e.encodeItem(item)
		for i := 0; i < len(ids) && err == nil; i++ {
			held = append(held, tokens...)
			pairs = append(pairs, cursor{ids[i], held[len(held)-len(tokens):]})
			if len(held) >= fullWindow {
				err = flush()
			}
		}
		if err != nil {
			return nil, e.unseen, err
		}
	}
	if err := flush(); err != nil {
		return nil, e.unseen, err
	}
	classes := make([]Class, 0, len(items))
	for joint := range slices.Chunk(logProbs, len(labels)) {
		classes = append(classes, classOf(joint, labels))
	}
	return classes, e.unseen, nil
}

// classOf turns the logarithms of an item's joint probabilities with each label into the labels' own, in place.
func classOf(probs []float64, labels []string) Class {
	highest := slices.Max(probs)
	best, sum := slices.Index(probs, highest), 0.0
	for i := range probs {
		probs[i] = math.Exp(probs[i] - highest)
		sum += probs[i]
	}
	for i := range probs {
		probs[i] /= sum
	}
	return Class{Label: labels[best], Prob: probs[best], Probs: probs}
}
