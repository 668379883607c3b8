package data

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	stdinSource = "-"
	inputFile   = "input.txt"
)

// rawText is a corpus that has been found but not read.
type rawText struct {
	source string    // as in Corpus.Source
	files  []rawFile // at least one
}

// rawFile is a file, or bytes in memory, that can be read more than once.
type rawFile struct {
	name string
	size int64
	open func(last bool) (io.ReadCloser, error) // after the last time, the bytes may be gone
	// partial is set for a stream of which all readings but the last give only the start.
	partial bool
}

func (f rawFile) read(last bool, use func(io.Reader) error) error {
	r, err := f.open(last)
	if err != nil {
		return fmt.Errorf("cannot read the corpus: %w", err)
	}
	if err := errors.Join(use(r), r.Close()); err != nil {
		return fmt.Errorf("cannot read %s: %w", f.name, err)
	}
	return nil
}

func onDisk(path string, size int64) rawFile {
	return rawFile{name: path, size: size, open: func(bool) (io.ReadCloser, error) { return os.Open(path) }}
}

func inMemory(source string, text []byte) rawText {
	open := func(bool) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(text)), nil }
	return rawText{source, []rawFile{{name: Describe(source), size: int64(len(text)), open: open}}}
}

// maxSourceLength leaves room for a source in a checkpoint's header.
const maxSourceLength = 2 << 20

// findAll looks for a source, as Load describes. Of several, as a shell's glob gives, it takes those that are text.
func findAll(ctx context.Context, source string, o LoadOptions) (rawText, error) {
	parts := strings.Split(source, SourceSeparator)
	if len(parts) == 1 {
		return find(ctx, source, o)
	}
	var all rawText
	var partsFound []rawText
	for _, part := range parts {
		found, err := find(ctx, part, o)
		if _, empty := errors.AsType[noTextError](err); empty && !holdsText(part) {
			continue
		}
		if err != nil {
			return rawText{}, err
		}
		partsFound, all.files = append(partsFound, found), append(all.files, found.files...)
	}
	files, leftOut, err := keepTextFiles(all.files, o.Encoding)
	kept := map[string]bool{}
	for _, file := range files {
		kept[file.name] = true
	}
	var sources []string
	for _, part := range partsFound {
		if slices.ContainsFunc(part.files, func(file rawFile) bool { return kept[file.name] }) {
			sources = append(sources, part.source)
		}
	}
	switch all.source, all.files = strings.Join(sources, SourceSeparator), files; {
	case err != nil:
		return rawText{}, err
	case len(files) == 0:
		return rawText{}, fmt.Errorf("none of the corpus's %d parts is text%s", len(parts), leftOut)
	case len(all.source) > maxSourceLength:
		return rawText{}, fmt.Errorf("the names of %d files are too many for a checkpoint to record; give their folder instead", len(parts))
	case leftOut != "":
		o.Notify(fmt.Sprintf("joining %d files%s", len(files), leftOut))
	}
	return all, nil
}

func find(ctx context.Context, source string, o LoadOptions) (rawText, error) {
	switch source {
	case "":
		return findDefault(ctx, o)
	case stdinSource:
		return findStream(ctx, stdinSource, rawFile{open: func(bool) (io.ReadCloser, error) { return io.NopCloser(o.Stdin), nil }}, o)
	}
	if prefersNamedCorpus(source) {
		o.Notify(fmt.Sprintf("taking %s as the named corpus, not the folder, which is ./%[1]s", source))
	} else if _, err := os.Stat(source); !errors.Is(err, fs.ErrNotExist) {
		return findPath(ctx, source, o)
	}
	if source == goSource {
		return findGoSource(ctx)
	}
	if _, ok := downloads[source]; ok {
		return findNamed(ctx, source, o)
	}
	return rawText{}, fmt.Errorf("corpus %s: %w; give a file, a folder, - for standard input, or a named corpus (%s)",
		source, fs.ErrNotExist, strings.Join(corpusNames(), ", "))
}

func findPath(ctx context.Context, path string, o LoadOptions) (rawText, error) {
	var info fs.FileInfo
	path, err := filepath.Abs(path)
	if err == nil {
		info, err = os.Stat(path)
	}
	switch {
	case err != nil:
		return rawText{}, fmt.Errorf("cannot read the corpus: %w", err)
	case info.Mode().IsRegular():
		return rawText{path, []rawFile{onDisk(path, info.Size())}}, nil
	case !info.IsDir():
		return findStream(ctx, path, onDisk(path, 0), o)
	}
	if !o.readsEveryFile() {
		if found, err := findPath(ctx, filepath.Join(path, inputFile), o); !errors.Is(err, fs.ErrNotExist) {
			return rawText{path, found.files}, err
		}
	}
	files, err := findTextFiles(path, o)
	return rawText{path, files}, err
}
