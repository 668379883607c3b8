package main

import (
	"encoding/json"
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

// export is a model to write.
type export struct {
	*checkpoints.Checkpoint
	title string // for a page
}

// exportFormats has the format for each ending of -o.
var exportFormats = map[string]struct {
	kind fileKind
	save func(path string, e export) error
}{
	".onnx":        {onnxFile, func(path string, e export) error { return checkpoints.SaveONNX(path, e.Checkpoint) }},
	".safetensors": {safetensorsFile, saveSafetensors},
	".html":        {pageFile, saveWith(writePlayablePage)},
	".js":          {moduleFile, saveWith(writeModule)},
	".mjs":         {moduleFile, saveWith(writeModule)},
	".json":        {jsonFile, saveWith(writeDescription)},
}

func writePlayablePage(w io.Writer, e export) error { return web.WritePage(w, e.Checkpoint, e.title) }
func writeDescription(w io.Writer, e export) error  { return web.WriteJSON(w, e.Checkpoint) }
func writeModule(w io.Writer, e export) error       { return web.WriteModule(w, e.Checkpoint) }

func saveWith(write func(io.Writer, export) error) func(string, export) error {
	return func(path string, e export) error {
		if err := checkpoints.Replace(path, func(w io.Writer) error { return write(w, e) }); err != nil {
			return fmt.Errorf("cannot save %w", err)
		}
		return nil
	}
}

func runExport(c *console, f *flags) error {
	endings := strings.Join(slices.Sorted(maps.Keys(exportFormats)), ", ")
	var out destination
	f.StringVar(&out.path, "o", "", "the `FILE` to write, ending in one of "+endings)
	bare := f.Bool("bare", true, "0 adds the training record, and hashes from which a list's items can be recovered")
	out.addForceFlag(f)
	operands, err := parseCheckpoints(f, 1)
	if err != nil {
		return err
	}
	if out.path == "" {
		return usagef("export needs -o FILE, as in: %s", f.command.examples[0])
	}
	format, ok := exportFormats[strings.ToLower(filepath.Ext(out.path))]
	if !ok {
		return usagef("the ending of -o chooses the format, and must be one of %s; %s has another", endings, out.path)
	}
	checkpoint, path, err := load(operands[0], checkpoints.Best)
	if err != nil {
		return err
	}
	if sameFile(path, out.path) {
		return out.refusal("the checkpoint that is being exported", "")
	}
	out.kind = format.kind
	if err := out.check(checkpoint); err != nil {
		return err
	}
	if *bare {
		checkpoint = checkpoint.Bare()
	}
	title := strings.TrimSuffix(filepath.Base(out.path), filepath.Ext(out.path))
	if err := format.save(followLink(out.path), export{checkpoint, title}); err != nil {
		return err
	}
	if f.json {
		c.stdout.json(map[string]string{"source": path, "path": out.path})
	} else {
		c.stdout.printf("exported %s to %s\n", path, out.path)
	}
	return nil
}

// saveSafetensors leaves out of a training record its folders, and what only resuming needs. Without the
// run's id, neither -keep nor a folder's name takes the file for one of the run's own.
func saveSafetensors(path string, e export) error {
	if run := e.Run; run != nil {
		run.ID, run.Moments, run.Carry, run.CorpusFiles = "", nil, nil, nil
		if err := hideFolders(run); err != nil {
			return err
		}
	}
	return checkpoints.Save(path, e.Checkpoint)
}

// hideFolders replaces the folders in each path that a run records.
func hideFolders(run *checkpoints.Run) error {
	// The corpus of one of our runs is an absolute path, unless it is built in or came from stdin.
	isNamed := run.ImportedFrom == "" && !strings.ContainsAny(run.Corpus, `/\`)
	if !isNamed {
		run.Corpus = hideFoldersOf(run.Corpus)
	}
	if len(run.Options) == 0 {
		return nil
	}
	var options map[string]json.RawMessage
	err := json.Unmarshal(run.Options, &options)
	if err != nil {
		return fmt.Errorf("the checkpoint's options cannot be read: %w; export it without -bare 0", err)
	}
	delete(options, "checkpoint_dir")
	for _, name := range []string{"data", "val_data", "init_from"} {
		var source string
		isSet := json.Unmarshal(options[name], &source) == nil
		isCorpusName := isNamed && name == "data" && source == run.Corpus
		if isSet && !isCorpusName {
			options[name], _ = json.Marshal(hideFoldersOf(source)) // any string can be written
		}
	}
	run.Options, err = json.Marshal(options)
	return err
}

// hideFoldersOf keeps the last name of each path in a source, if that is known to be a file's.
func hideFoldersOf(source string) string {
	if source == "" {
		return ""
	}
	paths := strings.Split(source, data.SourceSeparator)
	for i, path := range paths {
		paths[i] = checkpoints.HiddenFolder
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			paths[i] += "/" + filepath.Base(path)
		}
	}
	return strings.Join(paths, data.SourceSeparator)
}
