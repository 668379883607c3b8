package main

import (
	"math"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/model"
	"github.com/charrnn/charrnn/train"
)

// addCorpusFlags declares the flags that say which text is used, and how it is cut up.
func addCorpusFlags(f *flags, o *train.Options, without string) {
	f.StringVar(&o.Data, "data", o.Data, "a file, a folder, - for stdin, or tinyshakespeare, names or gosource (default "+without+")")
	f.StringVar(&o.Data, "data_dir", o.Data, "the same as -data")
	f.StringVar(&o.Encoding, "encoding", o.Encoding, "of the corpus: auto, bytes, or a name such as utf-8, windows-1252 or gbk")
	f.BoolVar(&o.Lines, "lines", o.Lines, "the corpus is a list, with an independent item on each line")
	f.IntVar(&o.BatchSize, "batch_size", o.BatchSize, "sequences in a batch")
	f.IntVar(&o.SeqLength, "seq_length", o.SeqLength, "symbols in a sequence")
	f.Float64Var(&o.TrainFrac, "train_frac", o.TrainFrac, "the share of the text to train on")
	f.Float64Var(&o.ValFrac, "val_frac", o.ValFrac, "the share to validate on; what is left is the test split")
	f.StringVar(&o.Holdout, "holdout", o.Holdout, "which text is held out: strips, the end of each batch row as in char-rnn, or tail, the end of the text")
	f.StringVar(&o.HoldoutBatch, "holdout_batch", o.HoldoutBatch, "hold out the strips of a batch of this `SHAPE`, such as 50x50 (default the run's own batch)")
	f.StringVar(&o.ValData, "val_data", o.ValData, "validate on this `PATH`, read as the corpus is, and train on all of the corpus")
}

// addModelFlags declares the flags that decide the work in a step.
func addModelFlags(f *flags, o *train.Options) {
	f.StringVar((*string)(&o.Model), "model", string(o.Model), "lstm, gru or rnn")
	f.IntVar(&o.RNNSize, "rnn_size", o.RNNSize, "units in a layer")
	f.IntVar(&o.NumLayers, "num_layers", o.NumLayers, "recurrent layers")
	f.Float64Var(&o.Dropout, "dropout", o.Dropout, "the share of each layer's outputs to drop in training")
	f.StringVar(&o.Precision, "precision", o.Precision, "of the products: fp32, tf32, fp16, bf16, or auto for the device's fastest")
	f.StringVar(&o.Variant, "variant", o.Variant, "of a GPU's kernels: default, tune to time them again, or settings as bench -profile shows them (default the fastest)")
	f.StringVar(&o.Optim, "optim", o.Optim, "rmsprop, adamw or muon")
	f.Int64Var(&o.Seed, "seed", o.Seed, "of the first weights, the dropout and the order of a list")
}

// settle completes the options that follow from the flags given, and checks them all. The flags
// were laid over base: the defaults, or a checkpoint's options.
func settle(f *flags, o *train.Options, base train.Options) error {
	if f.given("data", "data_dir") && o.Data == "" {
		// An unset variable in a script must not train on the default corpus.
		return usagef(`-data must be a file, a folder, - for stdin or the name of a corpus, not ""`)
	}
	o.Model = model.Cell(strings.ToLower(string(o.Model)))
	for _, name := range []*string{&o.Precision, &o.Variant, &o.Optim, &o.Schedule, &o.Init, &o.Holdout, &o.HoldoutBatch} {
		*name = strings.ToLower(*name)
	}
	if o.ValData != "" && f.given("train_frac", "val_frac") {
		return usagef("with -val_data all of the corpus trains, so -train_frac and -val_frac have nothing to divide; leave them out")
	}
	// Rounding gives the fraction that the user would have typed: 1 - 0.07 is not 0.93.
	rest := func(share float64) float64 { return math.Round((1-share)*1e12) / 1e12 }
	switch hasTrain, hasVal := f.given("train_frac"), f.given("val_frac"); {
	case o.TrainFrac == base.TrainFrac && o.ValFrac == base.ValFrac: // repeating a share changes neither
	case hasVal && !hasTrain:
		o.TrainFrac = rest(o.ValFrac)
	case hasTrain && !hasVal && o.TrainFrac <= 1:
		o.ValFrac = min(o.ValFrac, rest(o.TrainFrac))
	}
	if f.given("budget") {
		return nil // not before the budget has chosen the rest
	}
	return o.Validate()
}

// overlay replaces o, to which f's flags are bound, with c's options and then the flags given, and settles it.
func overlay(f *flags, o *train.Options, c *checkpoints.Checkpoint) error {
	recorded, err := train.Recorded(c)
	if err != nil {
		return err
	}
	*o = recorded
	if _, err = f.parse(0, len(f.args)); err != nil {
		return err
	}
	if o.Data == "-" && !f.given("data", "data_dir") && isTerminal(f.console.stdin) {
		return usagef("this run read its corpus from standard input; pipe the same text into this command, or name its file with -data")
	}
	if o.ValData == "-" && !f.given("val_data") && isTerminal(f.console.stdin) {
		return usagef("this run read its validation text from standard input; pipe the same text into this command, or name its file with -val_data")
	}
	return settle(f, o, recorded)
}

// load reads a CHECKPOINT operand. From a folder it takes the file that pick chooses.
func load(operand string, pick func(string) (string, error)) (*checkpoints.Checkpoint, string, error) {
	path, err := pick(operand)
	if err != nil {
		return nil, "", err
	}
	c, err := checkpoints.Load(path)
	return c, path, err
}
