package main

import (
	"flag"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/train"
	"github.com/charrnn/charrnn/train/options"
)

// addOptionFlags declares the options that the command takes.
func addOptionFlags(f *flags, o *train.Options) {
	f.options = o.Declare(f.FlagSet, f.command.name)
	f.Var(f.Lookup("data").Value, "data_dir", "the same as -data `PATH`")
	if f.command.name == "eval" { // Its defaults come from the checkpoint.
		f.VisitAll(func(defined *flag.Flag) { defined.DefValue = "" })
	}
}

// givenOptions returns the names of the options on the command line.
func givenOptions(f *flags) (given []string, err error) {
	for _, field := range options.Fields {
		count := f.count(field.Name)
		if field.Name == "data" {
			count += f.count("data_dir")
		}
		if count > 1 && field.Is(options.Once) {
			return nil, usagef("-%s is given more than once, but takes one value; to join several files, "+
				"give them as operands", field.Name)
		}
		if count > 0 {
			given = append(given, field.Name)
		}
	}
	return given, nil
}

// parseOptions parses the flags of a command whose operands stand for -data, and returns the given options' names.
func parseOptions(f *flags) (given []string, err error) {
	operands, err := f.parse(0, len(f.args))
	switch {
	case err != nil:
		return nil, err
	case len(operands) == 0:
	case f.given("data", "data_dir"):
		return nil, usagef("-data takes one file or folder, and %q is another; to join several, leave out -data "+
			"and give them all as operands", operands[0])
	case slices.Contains(operands, ""):
		return nil, usagef(`a corpus must be a file, a folder, - for stdin or the name of a corpus, not ""`)
	default:
		_ = f.Set("data", strings.Join(operands, corpus.SourceSeparator)) // It takes any text.
	}
	return givenOptions(f)
}

// load reads a CHECKPOINT operand, and returns the path of the file that it stands for.
func load(operand string) (*checkpoints.Checkpoint, string, error) {
	path, err := checkpoints.Best(operand)
	if err != nil {
		return nil, "", err
	}
	c, err := checkpoints.Load(path)
	return c, path, err
}

var deviceFlags = []string{"backend", "gpuid", "opencl", "threads"}

// addDeviceFlags declares the flags of every command that runs a model. Parsing them fills in the target.
func addDeviceFlags(f *flags, target *backends.Target) {
	backend := f.String("backend", "auto", "auto, cpu, cuda or opencl")
	gpuid := f.Int("gpuid", 0, "the device within the back end, as charrnn devices shows; -1 is the CPU")
	opencl := f.Bool("opencl", false, "the same as -backend opencl")
	f.IntVar(&target.Threads, "threads", 0, "CPU threads (default all cores, or in train fewer if those are faster)")
	f.finish = func() error {
		target.Backend, target.Group = strings.ToLower(*backend), f.console.group
		if f.given("gpuid") {
			target.GPUID = gpuid
		}
		onCPU := *gpuid == -1
		switch {
		case !slices.Contains([]string{"auto", "cpu", "cuda", "opencl"}, target.Backend):
			return usagef("-backend must be auto, cpu, cuda or opencl, not %q", *backend)
		case target.Threads < 0:
			return usagef("-threads must be at least 1, or 0 for all cores, not %d", target.Threads)
		case *gpuid < -1:
			return usagef("-gpuid must be a device's number, or -1 for the CPU, not %d", *gpuid)
		case *opencl && target.Backend != "auto" && target.Backend != "opencl":
			return usagef("-opencl 1 and -backend %s disagree; give only one", target.Backend)
		case onCPU && target.Backend != "auto" && target.Backend != "cpu":
			return usagef("-gpuid -1 is the CPU, which -backend %s is not; give only one", target.Backend)
		case onCPU: // This holds even with -opencl 1, as in char-rnn.
			target.Backend = "cpu"
		case *opencl:
			target.Backend = "opencl"
		}
		return nil
	}
}
