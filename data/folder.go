package data

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ownOutput matches the head of what charrnn writes: a report, an export, or the log of a run.
// Such files land in the corpus's folder when that is the current one.
var ownOutput = regexp.MustCompile(`(?m)\A<!DOCTYPE html>\n(?:.*\n){0,8}<title>.* · charrnn</title>` +
	`|\A(?:// A charrnn model|\{\s*"charrnn"|\{"event":"start","backend"|charrnn: )` +
	`|^corpus: .*, \d+ symbols, \d+ distinct$` +
	`|^(?:Best|Latest) checkpoint: .*\.safetensors`)

// fileKind is what a file is to a corpus that was not told to read exactly that file.
type fileKind int

const (
	textFile fileKind = iota
	emptyFile
	binaryFile
	outputFile
)

func (f rawFile) kind(encoding string) (kind fileKind, err error) {
	err = f.read(false, func(r io.Reader) error {
		c, err := openContent(r, encoding)
		switch {
		case len(c.head) == 0:
			kind = emptyFile
		case checkFormat(f.name, c.head) != nil || bytes.IndexByte(c.head, 0) >= 0 && wideEncoding(c.head) == "":
			kind = binaryFile
		case (bytes.Contains(c.head, []byte("charrnn")) || bytes.Contains(c.head, []byte(" distinct\n")) || bytes.HasPrefix(c.head, []byte(`{"event"`))) && ownOutput.Match(c.head):
			kind = outputFile
		}
		return err
	})
	return kind, err
}

// keepTextFiles also returns the end of a sentence that names what it has left out, or "".
func keepTextFiles(all []rawFile, encoding string) (files []rawFile, leftOut string, err error) {
	names := map[fileKind][]string{}
	for _, file := range all {
		kind, err := file.kind(encoding)
		if err != nil {
			return nil, "", err
		}
		if names[kind] = append(names[kind], filepath.Base(file.name)); kind == textFile {
			files = append(files, file)
		}
	}
	if others := names[binaryFile]; len(others) > 0 {
		leftOut = fmt.Sprintf("; left out is what is not plain text (%d), such as %s", len(others), others[0])
	}
	if own := names[outputFile]; len(own) > 0 {
		leftOut += fmt.Sprintf("; left out is charrnn's own output (%d), such as %s", len(own), own[0])
	}
	return files, leftOut, nil
}

// findTextFiles lists the corpus in a folder that has no input.txt.
func findTextFiles(dir string, o LoadOptions) ([]rawFile, error) {
	all, subfolders, err := listFolder(dir, o.Recursive)
	if err != nil {
		return nil, fmt.Errorf("cannot read the corpus: %w", err)
	}
	files, leftOut, err := keepTextFiles(all, o.Encoding)
	if err != nil {
		return nil, err
	}
	skipped := ""
	if i := slices.IndexFunc(subfolders, holdsText); i >= 0 {
		skipped = fmt.Sprintf("%s has subfolders, such as %s, which are not read; add -recursive to read them", dir, filepath.Base(subfolders[i]))
	}
	if len(files) == 0 {
		return nil, noTextError(strings.TrimSpace(fmt.Sprintf("the folder %s holds neither %s nor any other text file%s\n%s", dir, inputFile, leftOut, skipped)))
	}
	if o.readsEveryFile() {
		o.Notify(fmt.Sprintf("reading the text files of %s (%d) in name order%s", dir, len(files), leftOut))
	} else {
		o.Notify(fmt.Sprintf("%s has no %s; joining its text files (%d) in name order%s", dir, inputFile, len(files), leftOut))
	}
	if skipped != "" {
		o.Notify(skipped)
	}
	return files, nil
}

// noTextError is the error for a folder without text.
type noTextError string

func (e noTextError) Error() string { return string(e) }

// holdsText reports whether a folder seems to have a text file at any depth. A folder of checkpoints has none.
func holdsText(dir string) bool {
	const tried = 20
	files, subfolders, _ := listFolder(dir, false) // what cannot be read is no loss
	return slices.ContainsFunc(files[:min(len(files), tried)], func(file rawFile) bool {
		kind, err := file.kind(encodingAuto)
		return err == nil && kind == textFile
	}) || slices.ContainsFunc(subfolders[:min(len(subfolders), tried)], holdsText)
}

// listFiles lists dir's visible, regular files in name order.
func listFiles(dir string) ([]rawFile, error) {
	files, _, err := listFolder(dir, false)
	return files, err
}

// listFolder is listFiles, and either goes into the visible subfolders or lists them. It follows
// links to files, but not to folders, since those may form a loop.
func listFolder(dir string, recursive bool) (files []rawFile, subfolders []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir() && recursive:
			within, _, err := listFolder(path, true)
			if err != nil {
				return nil, nil, err
			}
			files = append(files, within...)
		case entry.IsDir():
			subfolders = append(subfolders, path)
		default:
			info, err := os.Stat(path)
			if err != nil {
				return nil, nil, err
			}
			if info.Mode().IsRegular() {
				files = append(files, onDisk(path, info.Size()))
			}
		}
	}
	return files, subfolders, nil
}
