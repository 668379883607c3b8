// Package source finds the files of a corpus: by their paths, in folders and archives, on standard input, or by a
// corpus's name.
package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/data"
)

const (
	// Separator stands between the parts of a source that has several. No path can hold it.
	Separator = "\x00"
	// Stdin is the source that stands for standard input.
	Stdin = "-"

	inputFile = "input.txt"
	// maxLength leaves room for a source in a checkpoint's header.
	maxLength = 2 << 20
)

// Finder looks for sources.
type Finder struct {
	Encoding  string // It tells text files from others.
	Recursive bool
	EveryFile bool // A folder's input.txt is then only one of its files.
	Offline   bool // A named corpus is then not downloaded.
	// IsTable reports whether a binary file's name is that of a format that can be read. It may be nil.
	IsTable     func(name string) bool
	WantsTables bool // Such files are then taken from among several parts, even beside text.
	OnlyPaths   bool // A source is then never the name of a corpus.
	Stdin       io.Reader
	Notify      func(string)
}

// Found is a corpus that has been found but not read.
type Found struct {
	Source  string // Find takes it to find the same again from any folder.
	Files   []File
	LeftOut []LeftOut
	Folders []string // The files were found in these.

	archives []io.Closer
}

// Close lets go of the archives that hold the files.
func (f Found) Close() {
	for _, archive := range f.archives {
		_ = archive.Close() // It was only read.
	}
}

// File is a file on the disk, a download, or a stream.
type File struct {
	Name     string
	Path     string // It is empty unless the file lies on the disk by itself.
	Size     int64
	IsStream bool // A stream can be opened only once, and has no size.
	Open     func() (io.ReadCloser, error)
}

// Describe names a source for people.
func Describe(source string) string {
	first, _, several := strings.Cut(source, Separator)
	switch {
	case several:
		return fmt.Sprintf("%s and %d more", Describe(first), strings.Count(source, Separator))
	case source == "":
		return "the text"
	case source == Stdin:
		return "standard input"
	}
	return source
}

// Find returns at least one file. Of a source with several parts, as a shell's glob gives, it takes those that are
// text. After an error the result has nothing to close, but its Folders say what was searched.
func (f Finder) Find(ctx context.Context, source string) (all Found, err error) {
	defer func() {
		if err != nil {
			all.Close()
		}
	}()
	parts := strings.Split(source, Separator)
	if f.IsTable != nil && !slices.ContainsFunc(parts, func(part string) bool { return !f.IsTable(part) }) {
		f.WantsTables = true
	}
	var kept []string
	for _, part := range parts {
		found, err := f.findPart(ctx, part)
		all.archives, all.Folders = append(all.archives, found.archives...), append(all.Folders, found.Folders...)
		if err == nil && len(parts) > 1 && len(found.Files) == 1 {
			err = found.keepText(f)
		}
		if err != nil {
			return all, err
		}
		if len(found.Files) > 0 {
			kept = append(kept, found.Source)
		}
		all.Files, all.LeftOut = append(all.Files, found.Files...), append(all.LeftOut, found.LeftOut...)
	}
	all.Source = strings.Join(kept, Separator)
	switch {
	case len(all.Files) == 0:
		lines := append([]string{"there is no text file in " + Describe(source)}, all.DescribeLeftOut()...)
		return all, errors.New(strings.Join(lines, "\n"))
	case len(all.Source) > maxLength:
		return all, fmt.Errorf("a checkpoint cannot record the names of %d files; give their folder", len(parts))
	}
	return all, nil
}

func (f Finder) findPart(ctx context.Context, source string) (Found, error) {
	_, err := os.Stat(source)
	isPath := f.OnlyPaths || IsInArchive(source) || !errors.Is(err, fs.ErrNotExist) && !prefersNamedCorpus(source)
	switch {
	case source == "" && !f.OnlyPaths:
		return f.findDefault(ctx)
	case source == Stdin:
		open := func() (io.ReadCloser, error) { return io.NopCloser(f.Stdin), nil }
		return Found{Source: Stdin, Files: []File{stream(ctx, Describe(Stdin), open)}}, nil
	case isPath:
		return f.findPath(ctx, source)
	case source == goSource:
		return findGoSource(ctx)
	case downloads[source].sha256 != "":
		return f.findNamed(ctx, source)
	}
	return Found{}, fmt.Errorf("corpus %s: %w; give a file, a folder, - for standard input, or a named corpus (%s)",
		source, fs.ErrNotExist, strings.Join(corpusNames(), ", "))
}

func (f Finder) findPath(ctx context.Context, path string) (Found, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return Found{}, err
	}
	if archive, within, ok := splitArchive(path); ok && (f.Encoding != data.Bytes || within != ".") {
		return f.findInArchive(path, archive, within)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return Found{}, fmt.Errorf("cannot read the corpus: %w", err)
	case info.Mode().IsRegular():
		return Found{Source: path, Files: []File{onDisk(path, info.Size())}}, nil
	case !info.IsDir():
		return Found{Source: path, Files: []File{stream(ctx, path, onDisk(path, 0).Open)}}, nil
	case !f.EveryFile && !f.Recursive:
		found, err := f.findPath(ctx, filepath.Join(path, inputFile))
		if !errors.Is(err, fs.ErrNotExist) {
			return Found{Source: path, Files: found.Files}, err
		}
	}
	found := Found{Source: path, Folders: []string{path}}
	if err := found.addFolder(path, f.Recursive); err != nil {
		return Found{}, fmt.Errorf("cannot read the corpus: %w", err)
	}
	err = found.keepReadable(f)
	return found, err
}

func onDisk(path string, size int64) File {
	return File{Name: path, Path: path, Size: size, Open: func() (io.ReadCloser, error) { return os.Open(path) }}
}

// stream is a file whose reading ends when ctx does, since a terminal or a pipe may never end by itself.
func stream(ctx context.Context, name string, open func() (io.ReadCloser, error)) File {
	return File{Name: name, IsStream: true, Open: func() (io.ReadCloser, error) {
		reader, writer := io.Pipe()
		stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
		go func() {
			defer stop()
			r, err := open()
			if err == nil {
				defer r.Close()
				_, err = io.Copy(writer, r)
			}
			writer.CloseWithError(err)
		}()
		return reader, nil
	}}
}
