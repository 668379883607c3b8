// Package export writes the files that a user shares. It keeps private paths out of them, and replaces no file
// that would be missed.
package export

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/web"
	"github.com/charrnn/charrnn/data/corpus"
)

type writer func(w io.Writer, c *checkpoints.Checkpoint, title string) error

// Format is a kind of file that holds a model.
type Format struct {
	kind  Kind
	write writer
}

// Formats has the format for each ending of a file's name.
var Formats = map[string]Format{
	".html":        {page, web.WritePage},
	".js":          {module, untitled(web.WriteModule)},
	".json":        {description, untitled(web.WriteJSON)},
	".mjs":         {module, untitled(web.WriteModule)},
	".onnx":        {onnx, func(w io.Writer, c *checkpoints.Checkpoint, _ string) error { return c.EncodeONNX(w) }},
	".safetensors": {safetensors, untitled(writeSafetensors)},
}

func untitled(write func(io.Writer, *checkpoints.Checkpoint) error) writer {
	return func(w io.Writer, c *checkpoints.Checkpoint, _ string) error { return write(w, c) }
}

// Write writes a model, with its file's name as any title.
func (f Format) Write(to Destination, c *checkpoints.Checkpoint) error {
	to.Kind = f.kind
	title := strings.TrimSuffix(filepath.Base(to.Path), filepath.Ext(to.Path))
	return to.Write(func(w io.Writer) error { return f.write(w, c, title) })
}

// writeSafetensors drops from c's training record its folders, and what only resuming needs. Without the
// run's id, neither -keep nor a folder's name takes the file for one of the run's own.
func writeSafetensors(w io.Writer, c *checkpoints.Checkpoint) error {
	if run := c.Run; run != nil {
		run.ID, run.Moments, run.Carry, run.CorpusFiles = "", nil, nil, nil
		if err := hideFolders(run); err != nil {
			return err
		}
	}
	return c.Encode(w)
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
			options[name], _ = json.Marshal(hideFoldersOf(source)) // Any string can be written.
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
	paths := strings.Split(source, corpus.SourceSeparator)
	for i, path := range paths {
		paths[i] = checkpoints.HiddenFolder
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			paths[i] += "/" + filepath.Base(path)
		}
	}
	return strings.Join(paths, corpus.SourceSeparator)
}
