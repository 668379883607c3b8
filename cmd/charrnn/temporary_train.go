package main

import (
	"fmt"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/train"
)

// All of this file is TEMPORARY.

func addCorpusFlags(f *flags, o *train.Options, _ string) {
	*o = train.Defaults()
	addOptionFlags(f, o)
}

func applyFlagsOver(*flags, *train.Options, *checkpoints.Checkpoint) error { return nil }

func repeatCommand(o train.Options, d backends.Device) string { return o.Command(d.Backend, d.GPUID) }

func describeLabels(counts map[string]int) string { return fmt.Sprint(counts) }
