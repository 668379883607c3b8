package train

import (
	"fmt"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

// loadInitFrom loads Options.InitFrom, if set, and fits the options to it.
func (j *Job) loadInitFrom() (*checkpoints.Checkpoint, error) {
	if j.Options.InitFrom == "" {
		return nil, nil
	}
	path, err := checkpoints.Best(j.Options.InitFrom)
	if err != nil {
		return nil, err
	}
	source, err := checkpoints.Load(path)
	if err != nil {
		return nil, err
	}
	if j.Budget.Time > 0 {
		j.Options.InitFrom = path // when the run is repeated, the folder may stand for another
	}
	j.Options.setArchitecture(source.Model)
	j.notify(fmt.Sprintf("starting from %s, which sets -model %s -rnn_size %d -num_layers %d",
		path, source.Model.Cell, source.Model.Hidden, source.Model.Layers))
	return source, nil
}

// readLike makes a model of bytes read any corpus as bytes, even one that is valid text.
func (o *Options) readLike(c *checkpoints.Checkpoint) {
	if c.Vocab.Bytes() && (o.Encoding == "auto" || o.Encoding == "") {
		o.Encoding = "bytes"
	}
}

// extendVocab gives corpus a vocabulary that holds both its own symbols and the known ones.
func (j Job) extendVocab(corpus *data.Corpus, known data.Vocab) error {
	vocab, err := known.Extend(corpus.Vocab)
	if err != nil {
		return err
	}
	if vocab.Size() > known.Size() {
		j.notify(fmt.Sprintf("the text has new symbols, so the vocabulary grows from %d to %d", known.Size(), vocab.Size()))
	}
	return corpus.Remap(vocab)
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
		if isNewSpecial := id >= source.Vocab.Size() && symbol < 0; isNewSpecial && hadEnd {
			copyInput(id, int(oldEnd))
		}
	}
	if hadEnd && end != oldEnd {
		copyOutput(int(end), int(oldEnd))
	}
}
