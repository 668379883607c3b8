package checkpoints

import (
	"cmp"
	"errors"
	"slices"

	"github.com/nlpodyssey/safetensors"

	"github.com/charrnn/charrnn/data"
)

// HeldOut is what a run knows of its validation text, and what a later run needs to keep its own unseen.
type HeldOut struct {
	// Seen is the training text of this run, and of all those that its weights come from.
	Seen data.Seen
	// Scored is the parts of the validation split that count, as data.Batches.Only takes them. Nil is all of it.
	Scored []data.Span
	// Unseen is false if the validation loss may rest on text that the weights were trained on.
	Unseen bool
	// PartsLabels is as in data.Holdout.
	PartsLabels bool
}

// heldOutRecord is the part of a HeldOut that lies in the header.
type heldOutRecord struct {
	Unseen       bool `json:"unseen"`
	SeenComplete bool `json:"seen_complete"`
	Partial      bool `json:"partial,omitempty"` // whether Scored is not nil
	PartsLabels  bool `json:"parts_labels,omitempty"`
}

func (h *HeldOut) record() *heldOutRecord {
	if h == nil {
		return nil
	}
	return &heldOutRecord{
		Unseen: h.Unseen, SeenComplete: h.Seen.Complete, Partial: h.Scored != nil, PartsLabels: h.PartsLabels,
	}
}

func (h *HeldOut) addTensors(tensors map[string]safetensors.View) {
	if h == nil {
		return
	}
	var bounds []int64
	for _, span := range h.Scored {
		bounds = append(bounds, int64(span.From), int64(span.To))
	}
	addVector(tensors, tensorSeen, h.Seen.Marks)
	addVector(tensors, tensorScored, bounds)
}

func readHeldOut(file tensorReader, r *heldOutRecord) (*HeldOut, error) {
	if r == nil {
		return nil, nil
	}
	h := &HeldOut{Seen: data.Seen{Complete: r.SeenComplete}, Unseen: r.Unseen, PartsLabels: r.PartsLabels}
	var bounds []int64
	err := cmp.Or(readVector(file, tensorSeen, &h.Seen.Marks), readVector(file, tensorScored, &bounds))
	if err != nil {
		return nil, err
	}
	if len(bounds)%2 != 0 {
		return nil, damaged(errors.New("a part of its validation split has no end"))
	}
	if r.Partial {
		h.Scored = []data.Span{}
	}
	for pair := range slices.Chunk(bounds, 2) {
		h.Scored = append(h.Scored, data.Span{From: int(pair[0]), To: int(pair[1])})
	}
	return h, nil
}

func inOrder(spans []data.Span) bool {
	end := 0
	for _, span := range spans {
		if span.From < end || span.To <= span.From {
			return false
		}
		end = span.To
	}
	return true
}
