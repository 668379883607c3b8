package train

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/charrnn/charrnn/backends/session"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/checkpoints/folder"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
	"github.com/charrnn/charrnn/train/internal/stepper"
)

// prepare fills in a planned run's record, and refuses one that could not be saved. It then writes the device's
// memory, and only after that does it touch the folder.
func (p *planner) prepare(r *run) error {
	text, device, state := p.Corpus, r.stepper.Device(), &r.state
	state.Moments, state.Carry, state.HeldOut = nil, nil, new(p.HeldOut)
	state.Corpus, state.CorpusFiles = text.Source, text.Files
	state.CorpusSHA256, state.FileSHA256 = text.SHA256, text.FileSHA256
	if text.Val != nil {
		state.ValSHA256 = text.Val.SHA256
	}
	state.Backend, state.GPUID, state.Device = device.Backend, device.GPUID, device.Name
	r.began = r.began.Add(-time.Duration(state.Seconds * float64(time.Second)))
	r.model.Model, r.model.Vocab, r.model.Encoding = r.stepper.Model, text.Vocab, text.Encoding
	r.plan = p.describe(r)
	err := r.checkpoint().CheckRecords()
	switch {
	case err != nil && r.planned.Label != "":
		return fmt.Errorf("the labels are too long to save: %w; give -label a column of short names", err)
	case err != nil:
		return fmt.Errorf("the run could not be saved: %w; give the files' folder in place of their names", err)
	}
	if err := p.writeState(r.stepper); err != nil || r.ranks.Rank() > 0 {
		return err
	}
	if err := folder.Prepare(r.planned.CheckpointDir); err != nil {
		return err
	}
	if r.planned.Keep > 0 {
		r.pruner = folder.NewPruner(r.planned.CheckpointDir, r.planned.Savefile, new(*state).DescendsFrom)
	}
	if !p.resumes || p.from.Run.HeldOut == nil {
		// On a huge corpus this takes seconds, so it goes on beside the first steps.
		sketch, seen, trained := make(chan data.Seen, 1), p.HeldOut.Seen, r.stepper.Splits.Train
		go func() { sketch <- trained.Sketch(seen) }()
		r.sketch = sketch
	}
	return nil
}

func (p *planner) writeState(s *stepper.Stepper) error {
	if p.resumes {
		return cmp.Or(s.Write(session.Params, p.from.Params),
			s.Write(session.Moments, p.from.Run.Moments), s.Write(session.Carry, p.from.Run.Carry))
	}
	params := s.InitialParams()
	if p.from != nil {
		copyWeights(params, s.Model, p.Corpus.Vocab, p.from)
	}
	return s.Write(session.Params, params)
}

// describe returns the plan as the Started event gives it.
func (p *planner) describe(r *run) *Plan {
	s, o, text := r.stepper, r.planned, p.Corpus
	plan := &Plan{
		Options: o, Model: s.Model, Device: s.Device(), Snapshot: r.snapshot,
		Symbols: text.Len(), Items: text.ItemCount(), Labels: text.LabelCounts(),
		TrainBatches: s.Splits.Train.Len(), ValBatches: s.Splits.Val.Len(), TestBatches: s.Splits.Test.Len(),
	}
	plan.RankRows, _ = s.Sharing()

	batches := fmt.Sprintf("batches: %d training, %d validation, %d test, each %d x %d",
		plan.TrainBatches, plan.ValBatches, plan.TestBatches, o.BatchSize, o.SeqLength)
	if s.ValBatches < plan.ValBatches {
		batches += fmt.Sprintf("; each validation scores the first %d", s.ValBatches)
	}
	network := fmt.Sprintf("model: %s, %d x %d, %d parameters", o.Model, o.NumLayers, o.RNNSize, s.Model.Layout().Size)
	if p.from != nil {
		network += ", from " + p.fromPath
	}
	if p.from != nil && p.from.Model.Vocab < s.Model.Vocab {
		network += fmt.Sprintf("; its vocabulary grows from %d to %d", p.from.Model.Vocab, s.Model.Vocab)
	}
	device := fmt.Sprintf("device: %s, %s kernels", plan.Device, strings.Join(plan.Device.Kernels, " "))
	plan.Summary = append(text.Summary(), batches, network, device)
	return plan
}

// copyWeights copies source's weights into params, which belong to a model of the same
// architecture whose vocabulary extends source's. The weights of new symbols of text stay as they are.
func copyWeights(params []float32, config model.Config, vocab data.Vocab, source *checkpoints.Checkpoint) {
	to, from := config.Layout(), source.Model.Layout()

	// The first tensor and the last two depend on the vocabulary. All between them are alike.
	copy(params[to.Layers[0].WeightHH.Offset:to.DecoderWeight.Offset], source.Params[from.Layers[0].WeightHH.Offset:])

	toInput, fromInput := to.Layers[0].WeightIH.In(params), from.Layers[0].WeightIH.In(source.Params)
	toDecoder, fromDecoder := to.DecoderWeight.In(params), from.DecoderWeight.In(source.Params)
	copyInput := func(id, old int) {
		for row := range config.Cell.Gates() * config.Hidden {
			toInput[row*config.Vocab+id] = fromInput[row*source.Model.Vocab+old]
		}
	}
	copyOutput := func(id, old int) {
		copy(toDecoder[id*config.Hidden:][:config.Hidden], fromDecoder[old*config.Hidden:])
		to.DecoderBias.In(params)[id] = from.DecoderBias.In(source.Params)[old]
	}
	for id := range source.Vocab.Size() {
		copyInput(id, id)
		copyOutput(id, id)
	}

	// A new label, or a new end of an item, starts as the symbol that used to begin and end items.
	oldEnd, hadEnd := source.Vocab.EndID()
	end, _ := vocab.EndID()
	for id, symbol := range vocab.Symbols() {
		isNewSpecial := id >= source.Vocab.Size() && symbol < 0
		if isNewSpecial && hadEnd {
			copyInput(id, int(oldEnd))
		}
	}
	if hadEnd && end != oldEnd {
		copyOutput(int(end), int(oldEnd))
	}
}
