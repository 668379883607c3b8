package budget

import (
	"cmp"
	"math"
	"strconv"

	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/train/internal/stepper"
	"github.com/charrnn/charrnn/train/options"
)

// docs/performance.md has the trials behind these figures.
const (
	// A model should see this many symbols for each weight. With fewer, a smaller one does better.
	symbolsPerWeight = 8
	// Past these, a model learns the corpus by heart whatever the dropout. The second is
	// parameters x epochs / symbols of the corpus, which also sets the dropout and the weight decay.
	maxWeightsPerSymbol     = 2.6
	maxParamEpochsPerSymbol = 60
	maxEpochs               = 40
	// A trained model is large for any small corpus, and its steps are smaller, so only its epochs are limited.
	maxFineTuningEpochs, maxFineTuningParamEpochs = 50, 12

	// A list's items are short if they average at most this many symbols.
	shortItem = 16

	minSize, sizeStep, maxSize = 32, 16, 1024
	// With less work than this, in weights times symbols, one wide layer beats two narrow ones. So it does
	// on a corpus of fewer symbols than twoLayerSymbols, however long the run, unless that is a list of short items.
	twoLayerWork, twoLayerSymbols = 3e11, 150_000

	// A batch starts with firstRows rows of shortSequence symbols. A run of a text that sees longRun
	// symbols learns enough to use longSequence. The rows divide evenly into tiles, and among cores.
	firstRows, shortSequence, longSequence, longRun = 24, 32, 64, 1.5e6
	// chunkSymbols is the length of a text's shuffled chunks.
	chunkSymbols = 128
	// An epoch has at least minBatches, if that can be arranged.
	minBatches = 20

	epochDigits = 4
)

// rule chooses options from a workload and a speed, and from nothing else. Each method returns its options with some
// of them chosen, and leaves the given ones as they were.
type rule struct {
	given options.Given

	vocab, symbols int     // Both are of the text to train on.
	items          int     // A text has none.
	shortItems     bool    // It says whether the corpus is a list of short items.
	repeatedShare  float64 // This share of the symbols is in a list's repeats, which hold nothing new.
	rareSymbols    int     // These are in the vocabulary, but occur too seldom to be learnt.

	work       float64 // The time allows so many weights times symbols seen, at the device's speed.
	epochLimit float64 // It comes from a given length, and is 0 without one.
}

func newRule(text *corpus.Corpus, o Options, given options.Given) rule {
	share, _ := o.Shares()
	r := rule{
		given: given, vocab: text.Vocab.Size(),
		symbols: int(share * float64(text.LenWithRepeats())), items: int(share * float64(text.ItemCount())),
		shortItems:    text.Len() <= shortItem*text.ItemCount(),
		repeatedShare: 1 - float64(text.Len())/float64(text.LenWithRepeats()),
	}
	// In a long text or a small vocabulary, rare symbols hardly matter.
	const rareCount, minVocab, maxCounted = 5, 128, 50_000_000
	if r.vocab >= minVocab && text.Len() <= maxCounted {
		for _, count := range text.SymbolCounts() {
			if count <= rareCount {
				r.rareSymbols++
			}
		}
	}
	return r
}

// distinct is the symbols that there are to learn, or to learn by heart.
func (r rule) distinct() float64 { return (1 - r.repeatedShare) * float64(r.symbols) }

func (r rule) holdsBatch(rows, steps int) bool {
	return rows*steps*minBatches <= r.symbols && (r.items == 0 || rows <= r.items)
}

func (r rule) weights(o Options) float64 { return stepper.MatmulWeights(o.Config(r.vocab)) }

// learntWeights leaves out the decoder's rows for rare symbols, which take time but learn next to nothing.
func (r rule) learntWeights(o Options) float64 {
	return r.weights(o) - float64(r.rareSymbols*o.RNNSize)
}

// usefulEpochs is where training must stop, however much time is left.
func (r rule) usefulEpochs(o Options) float64 {
	if o.InitFrom != "" {
		return min(maxFineTuningEpochs, cmp.Or(r.epochLimit, maxFineTuningEpochs))
	}
	beforeMemorising := max(1, maxParamEpochsPerSymbol*r.distinct()/r.learntWeights(o))
	return min(beforeMemorising, maxEpochs, cmp.Or(r.epochLimit, maxEpochs))
}

// seen is the symbols that a run will train on.
func (r rule) seen(o Options) float64 {
	return min(r.work/r.weights(o), r.usefulEpochs(o)*float64(r.symbols))
}

// steps is the steps in MaxEpochs.
func (r rule) steps(o Options) float64 {
	return o.MaxEpochs * float64(r.symbols) / float64(o.BatchSize*o.SeqLength)
}

// ChooseOptimizer makes the choices that depend on neither the corpus nor the device.
func ChooseOptimizer(o Options, given options.Given) Options {
	chosen := o
	chosen.Precision, chosen.Optim, chosen.Init, chosen.GradNorm = "auto", "muon", "scaled", 1
	if !given.Has(stepDecayOptions...) {
		chosen.Schedule = "linear"
	}
	switch given.Copy(chosen, o).Optim {
	case "adamw":
		chosen.DecayRate, chosen.EmbeddingRate = 0.99, 2
	case "muon":
		chosen.DecayRate, chosen.EmbeddingRate, chosen.BiasRate = 0.99, 1.7, 0.2
		chosen.MuonSteps, chosen.MuonRows = 3, true
	}
	return given.Copy(chosen, o)
}

var stepDecayOptions = []string{"learning_rate_decay", "learning_rate_decay_after"}

// firstBatch takes a small batch, and a smaller one for a small corpus. Each rank needs a row.
func (r rule) firstBatch(o Options, ranks int) Options {
	for rows := firstRows; rows > 0; rows /= 2 {
		chosen := o
		chosen.BatchSize, chosen.SeqLength = max(rows, ranks, 2), shortSequence
		chosen = r.given.Copy(chosen, o)
		if r.holdsBatch(chosen.BatchSize, chosen.SeqLength) {
			return chosen
		}
	}
	return o
}

// size takes the largest model that both the time and the corpus can feed, and the length of its sequences.
func (r rule) size(o Options) Options {
	if !r.given.Has("rnn_size", "num_layers") { // A size that is given goes with the usual layers.
		o.NumLayers = 2
		if r.work < twoLayerWork || r.distinct() < twoLayerSymbols && !r.shortItems {
			o.NumLayers = 1
		}
	}
	if !r.given.Has("rnn_size") {
		o.RNNSize = minSize
		for o.RNNSize < maxSize && r.canFeed(o, o.RNNSize+sizeStep) {
			o.RNNSize += sizeStep
		}
	}
	usesLong := r.seen(o) >= longRun && !r.shortItems && r.holdsBatch(o.BatchSize, longSequence)
	if usesLong && !r.given.Has("seq_length") {
		o.SeqLength = longSequence
	}
	return o
}

func (r rule) canFeed(o Options, size int) bool {
	o.RNNSize = size
	affordable := r.work / r.weights(o)
	seen := min(affordable, cmp.Or(r.epochLimit, maxEpochs)*float64(r.symbols))
	if r.given.Has("max_epochs") {
		seen = o.MaxEpochs * float64(r.symbols)
	}
	learnt := r.learntWeights(o)
	return seen <= affordable && seen >= symbolsPerWeight*learnt && learnt <= maxWeightsPerSymbol*r.distinct()
}

// gainForDoubling is how many times faster a batch of twice the rows must train, to make up for its fewer steps.
// It is infinite if no speed would do.
func (r rule) gainForDoubling(o Options) float64 {
	// The margin allows for the noise of a trial, and the largest gain is not to be had.
	const margin, maxGain = 1.04, 1.9
	symbols, seen := float64(o.BatchSize*o.SeqLength), r.seen(o)
	// At the critical batch size, which grows with the length of the run, a symbol teaches half as much.
	critical := 3.3 * math.Sqrt(seen)
	if o.Optim == "muon" && o.MuonRows {
		critical *= 3
	}
	gain := margin * (critical + 2*symbols) / (critical + symbols)
	endsEarly := seen < r.work/r.weights(o)
	if gain > maxGain || endsEarly || !r.holdsBatch(2*o.BatchSize, o.SeqLength) {
		return math.Inf(1)
	}
	return gain
}

// length chooses the epochs, and what follows from them and from the size.
func (r rule) length(o Options) Options {
	if !r.given.Has("max_epochs") {
		o.MaxEpochs = rounded(r.seen(o)/float64(r.symbols), epochDigits)
	}
	chosen := o
	chosen.Warmup = int(min(30, r.steps(o)/10))
	if !o.IsList() {
		chosen.Shuffle = max(chunkSymbols/o.SeqLength, 1)
	}
	if o.Optim == "muon" && o.MaxEpochs > 1.5 { // It curbs the confidence that comes of seeing a text again.
		chosen.DecoderDecay = 0.05
	}
	return r.regularize(r.given.Copy(chosen, o))
}

// Regularizers are the options that the rule sets by the length of a run, and that may change within one.
var Regularizers = []string{"dropout", "learning_rate", "weight_decay"}

func (r rule) regularize(o Options) Options {
	chosen := o
	paramEpochsPerSymbol := min(o.MaxEpochs*r.learntWeights(o)/r.distinct(), 3*maxParamEpochsPerSymbol)
	if o.InitFrom != "" { // Most of the weights hold what they have already learnt.
		paramEpochsPerSymbol = min(paramEpochsPerSymbol, maxFineTuningParamEpochs)
	}
	chosen.Dropout = 0
	if o.MaxEpochs > 2 && paramEpochsPerSymbol > 2 { // Before that, little is learnt by heart.
		chosen.Dropout = math.Round(3.5*math.Sqrt(paramEpochsPerSymbol)) / 100
	}
	// Shuffled short items do better when a higher learning rate, and so more weight decay, replaces half the dropout.
	isShortList := r.shortItems && o.Optim == "muon"
	if isShortList {
		chosen.Dropout = math.Round(100*chosen.Dropout/2) / 100
	}
	if o.Optim != "rmsprop" {
		chosen.WeightDecay = rounded(0.06+paramEpochsPerSymbol/45, 2)
	}

	// Wider models and longer runs need a lower learning rate.
	rate := 0.018 * math.Pow(128/float64(max(o.RNNSize, 96)), 0.6) * math.Pow(1000/max(r.steps(o), 1000), 0.3)
	if isShortList || o.NumLayers == 1 {
		rate *= 2
	}
	switch {
	case o.Optim == "adamw":
		rate *= 0.8
	case o.Optim == "rmsprop":
		rate *= 0.3
	case o.MuonRows: // Even rows bear larger steps. Weight decay is in proportion to those, so less of it is needed.
		rate *= 1.7
		if o.NumLayers == 1 && !isShortList {
			rate *= 0.75
		}
		// The few rows of a tiny corpus give a noisy gradient, which such steps would follow too far.
		rate *= math.Pow(min(float64(o.BatchSize*o.SeqLength)/(firstRows*shortSequence), 1), 0.25)
		chosen.WeightDecay = rounded(0.055+paramEpochsPerSymbol/70, 2)
	}
	if o.Model == "rnn" || o.InitFrom != "" { // One has no gates to steady it, and the other much to lose.
		rate *= 0.3
	}
	chosen.LearningRate = rounded(rate, 2)
	return r.given.Copy(chosen, o)
}

// rounded keeps some significant digits, for the sake of the flags that people will read.
func rounded(x float64, digits int) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', digits-1, 64), 64)
	return x
}
