// Package options describes each option of a run once, in the tags of one struct. The flags, their help, the
// defaults, the checks, and the rules for resuming and fine-tuning all follow from those tags.
//
// It is not a stable API, except for the fields of Options, which package train offers under the same name.
package options

import (
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/model"
)

// Options describes a run, and is recorded in its checkpoints. Each field is also a flag, and its tags say the rest:
//
//	json     its name, in the record and as a flag
//	default  its default, unless that is the zero value
//	range    the interval in which a number must lie; an end may be left out
//	oneof    the words that it may be
//	is       its traits, which the type Trait explains
//	group    the name that it shares with the options that are inherited along with it, or not at all
//	for      the commands other than train that take it
//	topic    the heading under which the help lists it, and the options after it
//	help     what it means; braces mark the word that stands for its value
type Options struct {
	corpus.Options

	InitFrom  string     `json:"init_from" topic:"The model" is:"path" help:"start a new run from the weights of a {CHECKPOINT}, by default on its corpus"`
	Model     model.Cell `json:"model" default:"lstm" oneof:"$cells" is:"fixed recipe" for:"bench" help:"the cell"`
	RNNSize   int        `json:"rnn_size" default:"128" is:"fixed recipe" for:"bench" help:"hidden size: the units in a layer"`
	NumLayers int        `json:"num_layers" default:"2" is:"fixed recipe" for:"bench" help:"recurrent layers"`
	Dropout   float64    `json:"dropout" range:"[0,1)" is:"recipe inherited" for:"bench" help:"the probability of dropping each of a layer's outputs in training"`
	Init      string     `json:"init" default:"uniform" oneof:"uniform scaled" is:"recipe" help:"whether the initial weights depend on a layer's size"`
	Seed      int64      `json:"seed" default:"123" for:"bench" help:"random seed for the initial weights, dropout and shuffling"`

	BatchSize int `json:"batch_size" topic:"Batches and held-out text" default:"50" range:"[1,)" is:"fixed recipe" for:"bench eval" help:"sequences in a batch"`
	SeqLength int `json:"seq_length" default:"50" range:"[1,)" is:"fixed recipe" for:"bench eval" help:"symbols in a sequence"`
	Shuffle   int `json:"shuffle" range:"[0,1000000000]" is:"fixed recipe" help:"read the text in shuffled chunks of {N} sequences, each from a zero hidden state (default in order)"`

	ValFrac      float64 `json:"val_frac" default:"0.05" range:"[0,1)" is:"fixed corpus split" group:"shares" for:"bench eval" help:"the share of the text to validate on; what is left is the test split"`
	TrainFrac    float64 `json:"train_frac" default:"0.95" range:"(0,1]" is:"fixed corpus split" group:"shares" for:"bench eval" help:"the share of the text to train on"`
	Holdout      string  `json:"holdout" default:"strips" oneof:"strips tail" is:"fixed corpus split" for:"bench eval" help:"hold out the end of each batch row, as char-rnn does, or the end of the text"`
	HoldoutBatch string  `json:"holdout_batch" is:"fixed corpus split caseless" for:"bench eval" help:"hold out the strips of a batch of this {SHAPE}, such as 50x50 (default the run's own batch)"`

	Optim         string  `json:"optim" topic:"The optimizer" default:"rmsprop" oneof:"$optimizers" is:"fixed recipe" for:"bench" help:"the optimizer"`
	LearningRate  float64 `json:"learning_rate" default:"0.002" range:"(0,)" is:"recipe" help:"the optimizer's learning rate"`
	EmbeddingRate float64 `json:"embedding_rate" default:"5" range:"(0,)" is:"recipe" help:"the multiple of the learning rate that adamw and muon give the first layer's input weights"`
	BiasRate      float64 `json:"bias_rate" default:"1" range:"(0,)" is:"recipe" help:"the multiple of the learning rate that adamw and muon give the biases"`
	MuonSteps     int     `json:"muon_steps" default:"5" is:"recipe" for:"bench" help:"Newton-Schulz steps in muon's update: 3 or 5"`
	MuonRows      bool    `json:"muon_rows" is:"recipe" for:"bench" help:"give each row of muon's momentum the same length before it is orthogonalised"`
	DecayRate     float64 `json:"decay_rate" default:"0.95" range:"(0,1)" is:"recipe" help:"decay of the squared-gradient average (RMSprop's alpha, Adam's beta2)"`
	WeightDecay   float64 `json:"weight_decay" range:"[0,)" is:"recipe" help:"decoupled weight decay of the hidden matrices, with adamw or muon"`
	DecoderDecay  float64 `json:"decoder_decay" range:"[0,)" is:"recipe" help:"the same for the decoder's weights"`
	GradClip      float64 `json:"grad_clip" default:"5" range:"(0,)" is:"recipe" help:"clip each element of the gradient to this size"`
	GradNorm      float64 `json:"grad_norm" range:"[0,)" is:"recipe" help:"clip the mean loss's gradient to this L2 norm (default none)"`

	Schedule               string  `json:"schedule" topic:"Schedule and length" default:"step" oneof:"step linear" is:"recipe" help:"lower the learning rate at each epoch's end, or to zero over the last 70% of -max_epochs"`
	LearningRateDecay      float64 `json:"learning_rate_decay" default:"0.97" range:"(0,1]" is:"recipe" help:"multiplies the learning rate at the end of an epoch"`
	LearningRateDecayAfter float64 `json:"learning_rate_decay_after" default:"10" range:"[0,)" is:"recipe" help:"the first epoch that ends with that decay"`
	Warmup                 int     `json:"warmup" range:"[0,)" is:"recipe" help:"steps of linear learning rate warm-up"`
	Replanned              string  `json:"replanned" is:"recipe" help:"the earlier ends of a linear schedule, as {STEP:END,...}; it serves to repeat a budget's run"`
	MaxEpochs              float64 `json:"max_epochs" default:"50" range:"(0,)" is:"recipe" help:"passes over the text; may be a fraction"`
	MaxIters               int     `json:"max_iters" range:"[0,)" is:"recipe" help:"stop after this step, if that comes first"`

	EvalValEvery  int    `json:"eval_val_every" topic:"Validating and saving" default:"1000" range:"[1,)" help:"steps between validations, each of which saves"`
	EvalIters     int    `json:"eval_iters" range:"[0,)" help:"the most batches in a validation (default up to 2.5 million symbols)"`
	CheckpointDir string `json:"checkpoint_dir" default:"cv" is:"path nonempty" help:"the folder for checkpoints"`
	Savefile      string `json:"savefile" default:"lstm" help:"a part of each checkpoint's name"`
	Keep          int    `json:"keep" range:"[0,)" help:"keep only the best and the {N} latest checkpoints of this run (default all)"`

	Precision         string `json:"precision" topic:"The device" default:"fp32" oneof:"fp32 tf32 fp16 bf16 auto" for:"bench" help:"what matmuls round their operands to, where auto is the device's fastest"`
	Variant           string `json:"variant" is:"caseless" for:"bench" help:"which variant of a GPU's kernels to use: default, tune to time them again, or settings as bench -profile shows them (default the fastest)"`
	AccurateGPUTiming bool   `json:"accurate_gpu_timing" help:"wait for the device after each step, to time each alone"`
}

// Trait is a word of an option's tag "is".
type Trait string

// These are the traits.
const (
	Fixed     Trait = "fixed"     // A resumed run cannot change it.
	Inherited Trait = "inherited" // InitFrom passes it on, unless it is given.
	Corpus    Trait = "corpus"    // So does InitFrom, but only on the corpus of its own run.
	Split     Trait = "split"     // It decides which text is held out.
	Recipe    Trait = "recipe"    // It sets the model, optimizer, batch or length, and so turns the default budget off.
	Path      Trait = "path"      // It names files, so the ranks of one run may differ in it.
	Once      Trait = "once"      // Its flag may not be repeated, since one might expect both values to count.
	Nonempty  Trait = "nonempty"  // It may not be given as "", which an unset variable in a script would do.
	Caseless  Trait = "caseless"  // It may be given in any letter case, as may an option with the tag "oneof".
)

// Config is the architecture, for a vocabulary of the given size.
func (o Options) Config(vocab int) model.Config {
	return model.Config{Cell: o.Model, Vocab: vocab, Hidden: o.RNNSize, Layers: o.NumLayers}
}

// WithModel returns o with the architecture of c.
func (o Options) WithModel(c model.Config) Options {
	o.Model, o.RNNSize, o.NumLayers = c.Cell, c.Hidden, c.Layers
	return o
}
