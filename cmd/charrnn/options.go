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
	o.Declare(f.FlagSet, f.command.name)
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

// load reads a CHECKPOINT operand. From a folder it takes the file that pick chooses.
func load(operand string, pick func(string) (string, error)) (*checkpoints.Checkpoint, string, error) {
	path, err := pick(operand)
	if err != nil {
		return nil, "", err
	}
	c, err := checkpoints.Load(path)
	return c, path, err
}

// deviceFlags are the flags of every command that runs a model.
type deviceFlags struct {
	flags   *flags
	backend string
	gpuid   int
	opencl  bool
	threads int
}

func addDeviceFlags(f *flags) *deviceFlags {
	d := &deviceFlags{flags: f}
	f.StringVar(&d.backend, "backend", "auto", "auto, cpu, cuda or opencl")
	f.IntVar(&d.gpuid, "gpuid", 0, "the device within the back end, as charrnn devices shows; -1 is the CPU")
	f.BoolVar(&d.opencl, "opencl", false, "the same as -backend opencl")
	f.IntVar(&d.threads, "threads", 0, "CPU threads (default all cores)")
	return d
}

func (d *deviceFlags) target() (backends.Target, error) {
	target := backends.Target{Backend: strings.ToLower(d.backend), Threads: d.threads, Group: d.flags.console.group}
	if d.flags.given("gpuid") {
		target.GPUID = &d.gpuid
	}
	onCPU := d.gpuid == -1
	switch {
	case !slices.Contains([]string{"auto", "cpu", "cuda", "opencl"}, target.Backend):
		return target, usagef("-backend must be auto, cpu, cuda or opencl, not %q", d.backend)
	case d.threads < 0:
		return target, usagef("-threads must be at least 1, or 0 for all cores, not %d", d.threads)
	case d.gpuid < -1:
		return target, usagef("-gpuid must be a device's number, or -1 for the CPU, not %d", d.gpuid)
	case d.opencl && target.Backend != "auto" && target.Backend != "opencl":
		return target, usagef("-opencl 1 and -backend %s disagree; give only one", target.Backend)
	case onCPU && target.Backend != "auto" && target.Backend != "cpu":
		return target, usagef("-gpuid -1 is the CPU, which -backend %s is not; give only one", target.Backend)
	case onCPU: // This holds even with -opencl 1, as in char-rnn.
		target.Backend = "cpu"
	case d.opencl:
		target.Backend = "opencl"
	}
	return target, nil
}

// on returns the Target for a device from the list.
func (d *deviceFlags) on(device backends.Device) backends.Target {
	target := device.Target()
	target.Threads = d.threads
	return target
}
