package train

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/charrnn/charrnn/data"
)

// The rule by which a Budget chooses options. docs/performance.md has the trials behind it.
const (
	// A model should see this many symbols for each weight. With fewer, a smaller one does better.
	symbolsPerWeight = 9
	// Past these, a model learns the corpus by heart whatever the dropout. The second is
	// parameters x epochs / symbols of the corpus, which also sets the dropout and the weight decay.
	maxWeightsPerSymbol     = 2.6
	maxParamEpochsPerSymbol = 60
	maxEpochs               = 40
	// A trained model is large for a small corpus whatever we do, and its steps are smaller, so only its epochs are limited.
	maxFineTuningEpochs, maxFineTuningParamEpochs = 50, 12

	shortItem = 16

	minSize, sizeStep, maxSize = 32, 16, 1024
	// With less work than this, in weights times symbols, one wide layer beats two narrow ones. So it does
	// on a corpus of fewer symbols than twoLayerSymbols, however long the run, unless that is a list of short items.
	twoLayerWork, twoLayerSymbols = 5e11, 150_000

	// A batch starts with firstRows rows of shortSequence symbols. A run of a text that sees longRun
	// symbols learns enough to use longSequence.
	firstRows, shortSequence, longSequence, longRun = 25, 32, 64, 2e6
	// chunkSymbols is the length of a text's shuffled chunks.
	chunkSymbols = 128
	// An epoch has at least minBatches, if that can be arranged.
	minBatches = 20
	// A batch is doubled only for batchMargin times the gain in speed that would pay for it, which
	// is more than the noise. A gain of maxBatchGain is not to be had.
	batchMargin, maxBatchGain = 1.1, 1.9
)

// workload is what the rule goes by.
type workload struct {
	shortItems     bool    // whether the text is a list whose items average at most shortItem symbols
	vocab, symbols int     // of the text to train on
	repeatedShare  float64 // of those symbols, in a list's repeats, which take time but hold nothing new
	rareSymbols    int     // of the vocabulary
	items          int     // to train on; 0 for a text
	computeBudget  float64 // what the time allows: weights times symbols seen
	epochLimit     float64 // from MaxIters; 0 for none
}

// countRareSymbols counts those that occur too seldom to be learnt. In a long text or a small vocabulary, they hardly matter.
func countRareSymbols(corpus *data.Corpus) (rare int) {
	const rareCount, minVocab, maxCounted = 5, 128, 50_000_000
	if corpus.Vocab.Size() < minVocab || corpus.Len() > maxCounted {
		return 0
	}
	for _, count := range corpus.SymbolCounts() {
		if count <= rareCount {
			rare++
		}
	}
	return rare
}

func newWorkload(corpus *data.Corpus, o Options) workload {
	share, _ := o.shares()
	return workload{
		repeatedShare: 1 - float64(corpus.Len())/float64(corpus.LenWithRepeats()),
		shortItems:    corpus.Len() <= shortItem*corpus.ItemCount(),
		vocab:         corpus.Vocab.Size(), rareSymbols: countRareSymbols(corpus),
		symbols: int(share * float64(corpus.LenWithRepeats())), items: int(share * float64(corpus.ItemCount())),
	}
}

// distinct is the symbols that there are to learn, or to learn by heart.
func (l workload) distinct() float64 { return (1 - l.repeatedShare) * float64(l.symbols) }

func (l workload) holdsBatch(rows, steps int) bool {
	return rows*steps*minBatches <= l.symbols && (l.items == 0 || rows <= l.items)
}

// seen is the symbols that a run will train on.
func (l workload) seen(o Options) float64 {
	return min(l.computeBudget/l.weights(o), l.usefulEpochs(o)*float64(l.symbols))
}

// endsEarly reports whether the corpus limits a run, so that more speed would not help it.
func (l workload) endsEarly(o Options) bool { return l.seen(o) < l.computeBudget/l.weights(o) }

// sampleEfficiency is how much a symbol teaches in a batch of some size, relative to a tiny batch.
// It is one half at the critical batch size, which grows with the length of the run.
func sampleEfficiency(batch, seen float64) float64 { return 1 / (1 + batch/(3.3*math.Sqrt(seen))) }

func (l workload) weights(o Options) float64 {
	return flopsPerSymbol(o.config(l.vocab)) / flopsPerWeight
}

// learntWeights leaves out the decoder's rows for rare symbols, which take time but learn next to nothing.
func (l workload) learntWeights(o Options) float64 {
	return l.weights(o) - float64(l.rareSymbols*o.RNNSize)
}

// usefulEpochs is where training must stop, however much time is left.
func (l workload) usefulEpochs(o Options) float64 {
	if o.InitFrom != "" {
		return min(maxFineTuningEpochs, cmp.Or(l.epochLimit, maxFineTuningEpochs))
	}
	beforeMemorising := max(1, maxParamEpochsPerSymbol*l.distinct()/l.learntWeights(o))
	return min(beforeMemorising, maxEpochs, cmp.Or(l.epochLimit, maxEpochs))
}

// given is the JSON names of the options that the rule must leave alone.
type given []string

func choose[T any](g given, name string, option *T, value T) {
	if !slices.Contains(g, name) {
		*option = value
	}
}

// chooseOptimizer sets the options that do not depend on the work.
func (g given) chooseOptimizer(o *Options) {
	choose(g, "precision", &o.Precision, "auto")
	choose(g, "optim", &o.Optim, "muon")
	choose(g, "init", &o.Init, "scaled")
	if !slices.Contains(g, "learning_rate_decay") && !slices.Contains(g, "learning_rate_decay_after") { // which are for the step schedule
		choose(g, "schedule", &o.Schedule, "linear")
	}
	choose(g, "grad_norm", &o.GradNorm, 1)
	if o.Optim != "rmsprop" {
		choose(g, "decay_rate", &o.DecayRate, 0.99)
		choose(g, "embedding_rate", &o.EmbeddingRate, 2)
	}
}

// chooseFirstBatch takes a small batch, and a smaller one for a small corpus. Each rank needs a row.
func (g given) chooseFirstBatch(o *Options, l workload, ranks int) {
	tried := *o
	choose(g, "seq_length", &tried.SeqLength, shortSequence)
	for rows := max(firstRows, ranks); rows >= max(ranks, 2); rows /= 2 {
		if choose(g, "batch_size", &tried.BatchSize, rows); l.holdsBatch(tried.BatchSize, tried.SeqLength) {
			*o = tried
			return
		}
	}
}

// chooseSize takes the largest model that both the time and the corpus can feed, and the length of its sequences.
func (g given) chooseSize(o *Options, l workload) {
	if !slices.Contains(g, "rnn_size") { // a size that is given goes with the usual layers
		layers := 2
		if l.computeBudget < twoLayerWork || l.distinct() < twoLayerSymbols && !l.shortItems {
			layers = 1
		}
		choose(g, "num_layers", &o.NumLayers, layers)
	}
	fits := func(size int) bool {
		tried := *o
		tried.RNNSize = size
		weights := l.weights(tried)
		seen := min(l.computeBudget/weights, cmp.Or(l.epochLimit, maxEpochs)*float64(l.symbols))
		if slices.Contains(g, "max_epochs") {
			asked := o.MaxEpochs * float64(l.symbols)
			if l.computeBudget/weights < asked {
				return false
			}
			seen = asked
		}
		learnt := l.learntWeights(tried)
		return seen >= symbolsPerWeight*learnt && learnt <= maxWeightsPerSymbol*l.distinct()
	}
	size := minSize
	for size < maxSize && fits(size+sizeStep) {
		size += sizeStep
	}
	choose(g, "rnn_size", &o.RNNSize, size)
	if l.seen(*o) >= longRun && !l.shortItems && l.holdsBatch(o.BatchSize, longSequence) {
		choose(g, "seq_length", &o.SeqLength, longSequence)
	}
}

// chooseHyperparameters sets the options that follow from the size and the length of the run.
func (g given) chooseHyperparameters(o *Options, l workload) {
	choose(g, "max_epochs", &o.MaxEpochs, rounded(l.seen(*o)/float64(l.symbols), epochDigits))
	if !o.Lines {
		choose(g, "shuffle", &o.Shuffle, max(chunkSymbols/o.SeqLength, 1))
	}
	steps := o.MaxEpochs * float64(l.symbols) / float64(o.BatchSize*o.SeqLength)
	choose(g, "warmup", &o.Warmup, int(min(30, steps/10)))
	g.chooseRegularizers(o, l)
}

// regularizers are the options that the rule sets by the length of a run, and that may change within one.
var regularizers = []string{"dropout", "learning_rate", "weight_decay"}

// without returns the names that are not given.
func (g given) without(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(g, name) })
}

func (g given) chooseRegularizers(o *Options, l workload) {
	weights := l.learntWeights(*o)
	steps := o.MaxEpochs * float64(l.symbols) / float64(o.BatchSize*o.SeqLength)
	paramEpochsPerSymbol, dropout := min(o.MaxEpochs*weights/l.distinct(), 3*maxParamEpochsPerSymbol), 0.0
	if o.InitFrom != "" { // most of the weights hold what they have already learnt
		paramEpochsPerSymbol = min(paramEpochsPerSymbol, maxFineTuningParamEpochs)
	}
	if o.MaxEpochs > 2 && paramEpochsPerSymbol > 2 { // before that, little is learnt by heart
		dropout = math.Round(3.5*math.Sqrt(paramEpochsPerSymbol)) / 100
	}
	// Shuffled short items do better when a higher learning rate, and so more weight decay, replaces half the dropout.
	isShortList := l.shortItems && o.Optim == "muon"
	if isShortList {
		dropout = math.Round(100*dropout/2) / 100
	}
	choose(g, "dropout", &o.Dropout, dropout)

	// Wider models and longer runs need a lower learning rate.
	learningRate := 0.018 * math.Pow(128/float64(max(o.RNNSize, 96)), 0.6) * math.Pow(1000/max(steps, 1000), 0.3)
	if isShortList || o.NumLayers == 1 {
		learningRate *= 2
	}
	switch o.Optim {
	case "adamw":
		learningRate *= 0.8
	case "rmsprop":
		learningRate *= 0.3
	}
	if o.Model == "rnn" || o.InitFrom != "" { // no gates to steady it, or much to lose
		learningRate *= 0.3
	}
	choose(g, "learning_rate", &o.LearningRate, rounded(learningRate, 2))
	if o.Optim != "rmsprop" {
		choose(g, "weight_decay", &o.WeightDecay, rounded(0.06+paramEpochsPerSymbol/45, 2))
	}
}

const epochDigits = 4

// rounded keeps some significant digits, for the sake of the flags that people will read.
func rounded(x float64, digits int) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', digits-1, 64), 64)
	return x
}
