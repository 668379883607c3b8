package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
	"github.com/charrnn/charrnn/train"
)

// addCorpusFlags declares the flags that say which text is used, and how it is cut up.
func addCorpusFlags(f *flags, o *train.Options, without string) {
	f.StringVar(&o.Data, "data", o.Data, "a file, a folder, - for stdin, or tinyshakespeare, names or gosource (default "+without+")")
	f.StringVar(&o.Data, "data_dir", o.Data, "the same as -data")
	f.StringVar(&o.Encoding, "encoding", o.Encoding, "the corpus's encoding: auto, bytes, or a name such as utf-8, windows-1252 or gbk")
	f.BoolVar(&o.Recursive, "recursive", o.Recursive, "read a folder's subfolders too")
	f.BoolVar(&o.Lines, "lines", o.Lines, "the corpus is a list, with an independent item on each line")
	f.StringVar(&o.Items, "items", o.Items, "the corpus is a list, and each `line|paragraph|file|word` is an item")
	f.StringVar(&o.Separator, "separator", o.Separator, "the corpus is a list, whose items are parted by lines that equal this `TEXT`")
	f.StringVar(&o.Column, "column", o.Column, "the corpus is CSV, TSV or JSON, and each value of the column with this `NAME` or number is an item")
	f.StringVar(&o.Label, "label", o.Label, "label each item by the column with this `NAME` or number; file takes its file's name")
	f.BoolVar(&o.Unique, "unique", o.Unique, "count each of a list's items once, however often it occurs")
	f.IntVar(&o.MinCount, "min_count", o.MinCount, "leave out symbols that occur fewer than `N` times, or the items that hold them")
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
	f.StringVar((*string)(&o.Model), "model", string(o.Model), "the cell, one of: "+strings.Trim(fmt.Sprint(model.Cells()), "[]"))
	f.IntVar(&o.RNNSize, "rnn_size", o.RNNSize, "hidden size: the units in a layer")
	f.IntVar(&o.NumLayers, "num_layers", o.NumLayers, "recurrent layers")
	f.Float64Var(&o.Dropout, "dropout", o.Dropout, "the probability of dropping each of a layer's outputs in training")
	f.StringVar(&o.Precision, "precision", o.Precision, "what matmuls round their operands to: fp32, tf32, fp16, bf16, or auto for the device's fastest")
	f.StringVar(&o.Variant, "variant", o.Variant, "which variant of a GPU's kernels to use: default, tune to time them again, or settings as bench -profile shows them (default the fastest)")
	f.StringVar(&o.Optim, "optim", o.Optim, "the optimizer, one of: "+strings.Join(backends.Methods(), " "))
	f.Int64Var(&o.Seed, "seed", o.Seed, "random seed for the initial weights, dropout and shuffling")
}

// resolveOptions completes the options that follow from the flags given, and checks them all. The flags
// were laid over base: the defaults, or a checkpoint's options.
func resolveOptions(f *flags, o *train.Options, base train.Options) error {
	if f.given("data", "data_dir") && o.Data == "" {
		// An unset variable in a script must not train on the default corpus.
		return usagef(`-data must be a file, a folder, - for stdin or the name of a corpus, not ""`)
	}
	if err := resolveItemFlags(f, o); err != nil {
		return err
	}
	if f.given("unique") && o.Unique && !o.LoadOptions().IsList() {
		return usagef("-unique is for a list; say what an item is, as with -lines or -column")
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

// itemFlags make a list of a corpus, as -lines does.
var itemFlags = []string{"items", "separator", "column", "label"}

// resolveItemFlags makes -lines mean -items line, and refuses what contradicts it.
func resolveItemFlags(f *flags, o *train.Options) error {
	o.Items = strings.ToLower(o.Items)
	for _, name := range itemFlags {
		switch {
		case !f.given(name):
		case f.Lookup(name).Value.String() == "":
			return usagef(`-%s cannot be ""; leave it out, or give it a value`, name)
		case f.given("lines") && !o.Lines:
			return usagef("-%s makes the corpus a list, and -lines 0 makes it one text; give only one of them", name)
		}
	}
	switch {
	case !f.given("lines"):
	case !o.Lines:
		o.Items, o.Separator, o.Column, o.Label = "", "", "", ""
	case f.given("items") && o.Items != "line":
		return usagef("-lines is -items line, so it cannot go with -items %s; give only one of them", o.Items)
	case !f.given("resume") || f.given(itemFlags...): // to a run that is resumed, it only repeats that the corpus is a list
		o.Items = "line"
	}
	return nil
}

// takeOperands makes the operands, if there are any, stand for -data.
func takeOperands(f *flags, operands []string) error {
	if repeats := f.count("data", "data_dir"); repeats > 1 {
		f.console.notice("-data is given more than once, and only the last counts; to join several files, give them as operands: charrnn train a.txt b.txt")
	}
	if len(operands) == 0 {
		return nil
	}
	if f.given("data", "data_dir") {
		return usagef("-data takes one file or folder, and %q is another; to join several, leave out -data and give them all as operands", operands[0])
	}
	if slices.Contains(operands, "") {
		return usagef(`a corpus must be a file, a folder, - for stdin or the name of a corpus, not ""`)
	}
	return f.Set("data", strings.Join(operands, data.SourceSeparator))
}

// applyFlagsOver replaces o, to which f's flags are bound, with c's options and then the flags given, and resolves the rest.
func applyFlagsOver(f *flags, o *train.Options, c *checkpoints.Checkpoint) error {
	recorded, err := train.Recorded(c)
	if err != nil {
		return err
	}
	*o = recorded
	f.reapply()
	if o.Data == "-" && !f.given("data", "data_dir") && isTerminal(f.console.stdin) {
		return usagef("this run read its corpus from standard input; pipe the same text into this command, or name its file with -data")
	}
	if o.ValData == "-" && !f.given("val_data") && isTerminal(f.console.stdin) {
		return usagef("this run read its validation text from standard input; pipe the same text into this command, or name its file with -val_data")
	}
	return resolveOptions(f, o, recorded)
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
