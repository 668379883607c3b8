package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/web"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/train"
)

var exportCommand = command{
	name:     "export",
	operands: "CHECKPOINT -o FILE",
	summary:  "Write a model to keep, share or run elsewhere, or convert a .t7 file",
	examples: []string{
		"charrnn export cv/lm_lstm_epoch30.00_1.3950.t7 -o model.safetensors",
		"charrnn export cv -o best.safetensors",
		"charrnn export cv -o model.html",
		"charrnn export cv -o model.mjs -bare",
		"charrnn export cv -o model.onnx",
	},
	run: runExport,
}

// exporters has a writer for each ending of -o.
var exporters = map[string]func(path string, c *checkpoints.Checkpoint) error{
	".onnx":        checkpoints.SaveONNX,
	".safetensors": exportSafetensors,
	".html":        exportPage,
	".js":          saveWith(web.WriteModule),
	".mjs":         saveWith(web.WriteModule),
	".json":        saveWith(web.WriteJSON),
}

func saveWith(write func(io.Writer, *checkpoints.Checkpoint) error) func(string, *checkpoints.Checkpoint) error {
	return func(path string, c *checkpoints.Checkpoint) error {
		if err := checkpoints.Replace(path, func(w io.Writer) error { return write(w, c) }); err != nil {
			return fmt.Errorf("cannot save %w", err)
		}
		return nil
	}
}

// exportPage takes the page's title from the file's name.
func exportPage(path string, c *checkpoints.Checkpoint) error {
	title := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	return saveWith(func(w io.Writer, c *checkpoints.Checkpoint) error { return web.WritePage(w, c, title) })(path, c)
}

func runExport(c *console, f *flags) error {
	endings := strings.Join(slices.Sorted(maps.Keys(exporters)), ", ")
	out := f.String("o", "", "the `FILE` to write, ending in one of "+endings)
	bare := f.Bool("bare", false, "leave out the training record, with its paths, and the hashes of a list's items")
	operands, err := f.parse(1, 1)
	if err != nil {
		return err
	}
	if *out == "" {
		return usagef("export needs -o FILE, as in: %s", f.command.examples[0])
	}
	write, ok := exporters[strings.ToLower(filepath.Ext(*out))]
	if !ok {
		return usagef("the ending of -o chooses the format, and must be one of %s; %s has another", endings, *out)
	}
	checkpoint, path, err := load(operands[0], checkpoints.Best)
	if err != nil {
		return err
	}
	if sameFile(path, *out) {
		return usagef("-o %s would replace the checkpoint that is being exported; choose another name", *out)
	}
	if holdsRun(*out) {
		return usagef("-o %s would replace a checkpoint that a run can resume from; choose another name, or remove it first", *out)
	}
	if readsFile(checkpoint, *out) {
		return usagef("-o %s would replace the text that the model was trained on; choose another name", *out)
	}
	if *bare {
		checkpoint.Run, checkpoint.List = nil, checkpoint.List.WithoutHashes()
	}
	if err := write(*out, checkpoint); err != nil {
		return err
	}
	if f.json {
		c.stdout.json(map[string]string{"source": path, "path": *out})
	} else {
		c.stdout.printf("exported %s to %s\n", path, *out)
	}
	return nil
}

// exportSafetensors leaves out what only resuming needs. That halves the file, and without the
// run's id, -keep never takes it for one of the run's own.
func exportSafetensors(path string, c *checkpoints.Checkpoint) error {
	if run := c.Run; run != nil {
		run.ID, run.Moments, run.Carry, run.CorpusFiles = "", nil, nil, nil
	}
	return checkpoints.Save(path, c)
}

func holdsRun(path string) bool {
	entries, _ := checkpoints.Entries(filepath.Dir(path)) // what cannot be read cannot be resumed
	return slices.ContainsFunc(entries, func(e checkpoints.Entry) bool { return e.RunID != "" && sameFile(e.Path, path) })
}

// readsFile reports whether a path is one that a checkpoint's run names as its corpus or its validation text.
func readsFile(c *checkpoints.Checkpoint, path string) bool {
	if c.Run == nil {
		return false
	}
	recorded, _ := train.Recorded(c) // options that cannot be read name no file
	sources := append(strings.Split(c.Run.Corpus, data.SourceSeparator), recorded.ValData)
	for name := range c.Run.CorpusFiles {
		sources = append(sources, filepath.Join(c.Run.Corpus, name))
	}
	return slices.ContainsFunc(sources, func(source string) bool { return sameFile(source, path) })
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
