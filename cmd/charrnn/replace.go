package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/train"
)

// fileKind is a kind of file that export or report writes.
type fileKind struct {
	name    string
	matches func(path string) bool // whether charrnn wrote that file as this kind
}

// Changing how one of these starts or ends would leave the files of earlier releases unrecognised.
var (
	reportFile = fileKind{"a report", pageWith(`<script id="data" type="application/json">{"glyphs":`)}
	pageFile   = fileKind{"a model's page", pageWith(`<script id="model" type="application/json">{"charrnn":`)}
	moduleFile = fileKind{"a module", signature(`// A charrnn model\. `, "", "const labels = model.labels;\n")}
	jsonFile   = fileKind{"a model's description", signature(`\{"charrnn":\d+,"config":`, `"state_shape":`, "]}\n")}
	// An ONNX file begins with its version and its producer's name.
	onnxFile        = fileKind{"an ONNX file", signature(`\x08.\x12\x07charrnn`, "", "")}
	safetensorsFile = fileKind{"an export", isExport}
)

func pageWith(marker string) func(path string) bool {
	const head = `<!DOCTYPE html>\n(?:.*\n){0,8}<title>[^<]* · charrnn</title>\n`
	return signature(head, marker, "</script>\n</body>\n</html>\n")
}

// signature returns a test for a file that starts with a pattern, holds a marker and ends with a tail. So a
// file that somebody has added to at either end is no longer ours. Nor is one that cannot be read.
func signature(head, marker, tail string) func(path string) bool {
	return func(path string) bool {
		file, err := os.Open(path)
		if err != nil {
			return false
		}
		defer file.Close() //nolint:errcheck // It is only read.

		const headSize = 4096 // enough for a page's title
		start, err := io.ReadAll(io.LimitReader(file, headSize))
		if err != nil || !regexp.MustCompile(`\A`+head).Match(withUnixLines(start)) {
			return false
		}
		whole, err := os.ReadFile(path)
		whole = withUnixLines(whole)
		return err == nil && bytes.Contains(whole, []byte(marker)) && bytes.HasSuffix(whole, []byte(tail))
	}
}

// withUnixLines undoes what a checkout by git does to a text file on Windows.
func withUnixLines(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }

// isExport checks the start of a file too, since Load also takes a .t7 file under any name.
func isExport(path string) bool {
	c, err := checkpoints.Load(path)
	return err == nil && !hasRunID(c) && signature(`(?s:.{1,8})\{"`, "", "")(path)
}

func hasRunID(c *checkpoints.Checkpoint) bool { return c.Run != nil && c.Run.ID != "" }

// destination is the file that -o names.
type destination struct {
	path  string
	kind  fileKind
	force bool
}

func (d *destination) addForceFlag(f *flags) {
	f.BoolVar(&d.force, "force", false, "replace the file of -o, even if charrnn did not write it")
}

// check refuses to replace a file of another kind. Even -force replaces no run's checkpoint, and none of
// the text that the models were trained on.
func (d destination) check(models ...*checkpoints.Checkpoint) error {
	info, err := os.Stat(d.path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil //nolint:nilerr // There is nothing to lose, and writing reports any trouble with the path.
	}
	isOurs := d.kind.matches(d.path)
	for _, c := range models {
		files, folders := corpusPaths(c)
		isListed := slices.ContainsFunc(files, func(file string) bool { return sameFile(file, d.path) })
		isInside := slices.ContainsFunc(folders, func(folder string) bool { return liesIn(folder, d.path) })
		if isListed || isInside && !isOurs {
			return d.refusal("the text that the model was trained on", "")
		}
	}
	if isOurs {
		return nil
	}
	c, err := checkpoints.Load(d.path)
	switch {
	case err == nil && hasRunID(c):
		return d.refusal("a checkpoint that a run can resume from", ", or remove it first")
	case !d.force:
		return d.refusal("a file that is not "+d.kind.name+" from charrnn", ", or give -force")
	}
	return nil
}

func (d destination) refusal(what, otherWay string) error {
	return usagef("-o %s would replace %s; choose another name%s", d.path, what, otherWay)
}

// corpusPaths returns the paths of a run's corpus and validation text, and those of them that may be
// folders whose files the run did not list.
func corpusPaths(c *checkpoints.Checkpoint) (files, folders []string) {
	if c.Run == nil {
		return nil, nil
	}
	recorded, _ := train.Recorded(c) // options that cannot be read name no file
	corpus := strings.Split(c.Run.Corpus, data.SourceSeparator)
	folders = strings.Split(recorded.ValData, data.SourceSeparator)
	files = slices.Concat(corpus, folders)
	for name := range c.Run.CorpusFiles {
		if !filepath.IsAbs(name) {
			name = filepath.Join(c.Run.Corpus, name)
		}
		files = append(files, name)
	}
	if len(c.Run.CorpusFiles) == 0 {
		folders = append(folders, corpus...)
	}
	return files, folders
}

// liesIn reports whether a file is in a folder, at any depth.
func liesIn(folder, file string) bool {
	path, _ := filepath.Abs(followLink(file)) // on failure it is empty, and so in no folder
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if sameFile(folder, path) {
			return true
		}
	}
	return false
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// followLink returns the file that a path links to, so that replacing it keeps the link.
func followLink(path string) string {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return path
	}
	return target
}
