package export

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data/atomicfile"
	"github.com/charrnn/charrnn/data/corpus"
	"github.com/charrnn/charrnn/model"
	"github.com/charrnn/charrnn/train"
)

// Kind recognises a kind of file that charrnn writes: it starts with the pattern head, holds the marker and ends with
// the tail. So a file that somebody has added to at either end is no longer ours.
type Kind struct{ name, head, marker, tail string }

const (
	pageHead = `<!DOCTYPE html>\n(?:.*\n){0,8}<title>[^<]* · charrnn</title>\n`
	pageTail = "</script>\n</body>\n</html>\n"
)

// Changing how one of these starts or ends would leave the files of earlier releases unrecognised.
var (
	Report      = Kind{"a report", pageHead, `<script id="data" type="application/json">{"glyphs":`, pageTail}
	page        = Kind{"a model's page", pageHead, `<script id="model" type="application/json">{"charrnn":`, pageTail}
	module      = Kind{"a module", `// A charrnn model\. `, "", "const labels = model.labels;\n"}
	description = Kind{"a model's description", `\{"charrnn":\d+,"config":`, `"state_shape":`, "]}\n"}
	onnx        = Kind{"an ONNX file", `\x08.\x12\x07charrnn`, "", ""} // It begins with its version and its producer.
	safetensors = Kind{"an export", `(?s:.{1,8})\{"`, "", ""}          // Check also tries to load it.
)

func (k Kind) matches(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	// A checkout by git on Windows changes a text file's line ends.
	withUnixLines := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }

	const headSize = 4096 // That is enough for a page's title.
	start, err := io.ReadAll(io.LimitReader(file, headSize))
	if err != nil || !regexp.MustCompile(`\A`+k.head).Match(withUnixLines(start)) {
		return false
	}
	whole, err := os.ReadFile(path)
	whole = withUnixLines(whole)
	return err == nil && bytes.Contains(whole, []byte(k.marker)) && bytes.HasSuffix(whole, []byte(k.tail))
}

// Destination is the file that -o names.
type Destination struct {
	Path  string
	Kind  Kind
	Force bool // It allows a file of another kind to be replaced.
	// Even Force spares the Inputs, the text that the Models were trained on, and any run's checkpoint.
	Inputs []string
	Models []*checkpoints.Checkpoint
}

// Write checks the destination, and then replaces it, or the file that it links to, with a whole file.
func (d Destination) Write(write func(io.Writer) error) error {
	if err := d.Check(); err != nil {
		return err
	}
	err := atomicfile.Write(followLink(d.Path), write)
	if badFlag, ok := errors.AsType[*model.FieldError](err); ok {
		return badFlag
	}
	if err != nil {
		return fmt.Errorf("cannot save %w", err)
	}
	return nil
}

// Check returns a *model.FieldError if writing would lose something.
func (d Destination) Check() error {
	info, err := os.Stat(d.Path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil //nolint:nilerr // There is nothing to lose, and writing reports any trouble with the path.
	}
	old, err := checkpoints.Load(d.Path)
	isOurs := d.Kind.matches(d.Path) && (d.Kind != safetensors || err == nil)
	var files, folders []string
	for _, c := range d.Models {
		moreFiles, moreFolders := corpusPaths(c)
		files, folders = append(files, moreFiles...), append(folders, moreFolders...)
	}
	switch {
	case isAmong(d.Path, d.Inputs):
		return d.refusal("a file that it is made from", "")
	case isAmong(d.Path, files), !isOurs && liesIn(d.Path, folders):
		return d.refusal("the text that the model was trained on", "")
	case err == nil && old.Run != nil && old.Run.ID != "":
		return d.refusal("a checkpoint that a run can resume from", ", or remove it first")
	case !isOurs && !d.Force:
		return d.refusal("a file that is not "+d.Kind.name+" from charrnn", ", or give -force")
	}
	return nil
}

func (d Destination) refusal(what, otherWay string) error {
	return &model.FieldError{Name: "o", Reason: d.Path + " would replace " + what + "; choose another name" + otherWay}
}

// corpusPaths returns the paths of a run's corpus and validation text, and those of them that may be
// folders whose files the run did not list.
func corpusPaths(c *checkpoints.Checkpoint) (files, folders []string) {
	if c.Run == nil {
		return nil, nil
	}
	recorded, _ := train.Recorded(c) // Options that cannot be read name no file.
	sources := strings.Split(c.Run.Corpus, corpus.SourceSeparator)
	folders = strings.Split(recorded.ValData, corpus.SourceSeparator)
	files = slices.Concat(sources, folders)
	for name := range c.Run.CorpusFiles {
		if !filepath.IsAbs(name) {
			name = filepath.Join(c.Run.Corpus, name)
		}
		files = append(files, name)
	}
	if len(c.Run.CorpusFiles) == 0 {
		folders = append(folders, sources...)
	}
	return files, folders
}

// liesIn reports whether a file is in one of the folders, at any depth.
func liesIn(file string, folders []string) bool {
	path, _ := filepath.Abs(followLink(file)) // On failure it is empty, and so in no folder.
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if isAmong(path, folders) {
			return true
		}
	}
	return false
}

// isAmong reports whether path is one of the others, under any name.
func isAmong(path string, others []string) bool {
	info, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(others, func(other string) bool {
		otherInfo, err := os.Stat(other)
		return err == nil && os.SameFile(info, otherInfo)
	})
}

func followLink(path string) string {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return path
	}
	return target
}
