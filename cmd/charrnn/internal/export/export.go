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
	"github.com/charrnn/charrnn/model"
)

// Kinds has the kind of export for each ending of a file's name.
var Kinds = map[string]Kind{
	".html": page, ".js": module, ".json": description, ".mjs": module, ".onnx": onnx, ".safetensors": safetensors,
}

// WriteModel writes a model as the destination's kind of file. A page has the file's name as its title.
// The encoding, which may be "", is that in which JavaScript shows a model of bytes.
func (d Destination) WriteModel(c *checkpoints.Checkpoint, encoding string) error {
	if encoding != "" && d.Kind != page && d.Kind != module {
		return &model.FieldError{Name: "encoding", Reason: "is for a page or a module; leave it out"}
	}
	return d.Write(func(w io.Writer) error {
		switch d.Kind {
		case page:
			return web.WritePage(w, c, strings.TrimSuffix(filepath.Base(d.Path), filepath.Ext(d.Path)), encoding)
		case module:
			return web.WriteModule(w, c, encoding)
		case description:
			return web.WriteJSON(w, c)
		case onnx:
			return c.EncodeONNX(w)
		}
		return writeSafetensors(w, c)
	})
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
