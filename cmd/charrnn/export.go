package main

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/export"
)

var exportCommand = command{
	name:     "export",
	operands: "[CHECKPOINT] -o FILE",
	summary:  "Write a model to keep, share or run elsewhere, or convert a .t7 file",
	examples: []string{
		"charrnn export cv/lm_lstm_epoch30.00_1.3950.t7 -o model.safetensors",
		"charrnn export cv -o best.safetensors",
		"charrnn export cv -o model.html",
		"charrnn export cv -o model.mjs -bare 0",
		"charrnn export cv -o model.onnx",
	},
	run: runExport,
}

const forceUsage = "replace the file of -o, even if charrnn did not write it"

func runExport(_ *console, f *flags) error {
	endings := strings.Join(slices.Sorted(maps.Keys(export.Kinds)), ", ")
	var out export.Destination
	f.StringVar(&out.Path, "o", "", "the `FILE` to write, ending in one of "+endings)
	f.BoolVar(&out.Force, "force", false, forceUsage)
	bare := f.Bool("bare", true, "0 adds the training record, and hashes from which a list's items can be recovered")
	encoding := f.String("encoding", "", "the `NAME` of the encoding in which a page or module shows a model of bytes")
	operands, err := parseCheckpoints(f, 1)
	if err != nil {
		return err
	}
	kind, ok := export.Kinds[strings.ToLower(filepath.Ext(out.Path))]
	if !ok {
		return usagef("export needs -o FILE, whose ending chooses the format and must be one of %s", endings)
	}
	checkpoint, path, err := load(operands[0])
	if err != nil {
		return err
	}
	out.Kind, out.Inputs, out.Models = kind, []string{path}, []*checkpoints.Checkpoint{checkpoint}
	if *bare {
		checkpoint = checkpoint.Bare()
	}
	if err := out.WriteModel(checkpoint, *encoding); err != nil {
		return err
	}
	f.print(map[string]string{"source": path, "path": out.Path}, "exported %s to %s", path, out.Path)
	return nil
}
