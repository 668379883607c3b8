package source

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gabriel-vasile/mimetype"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/quote"
)

// HeadBytes is how much of a file's start shows what it is.
const HeadBytes = 16 << 10

// LeftOut is a file or a folder that lies among those of a corpus, and is not read.
type LeftOut struct{ name, reason string }

// These are the reasons, as the summary gives them.
const (
	notText    = "not text"
	besideText = "tables beside text, which are read if you name them"
	ownOutput  = "charrnn's own output"
	subfolder  = "subfolders, which -recursive reads"
)

// DescribeLeftOut has a line for each reason.
func (f Found) DescribeLeftOut() (lines []string) {
	for _, reason := range []string{notText, besideText, ownOutput, subfolder} {
		var names []string
		for _, left := range f.LeftOut {
			if left.reason == reason {
				names = append(names, filepath.Base(left.name))
			}
		}
		if len(names) > 0 {
			examples := quote.Some(names, 3, ", ", quote.Start)
			lines = append(lines, fmt.Sprintf("left out: %s (%d): %s", reason, len(names), examples))
		}
	}
	return lines
}

// addFolder adds the visible, regular files of dir in name order. It follows links to files, but not to folders,
// since those may form a loop.
func (f *Found) addFolder(dir string, recursive bool) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		switch {
		case isHidden(entry.Name()):
			continue
		case err != nil:
		case entry.IsDir() && recursive:
			err = f.addFolder(path, true)
		case entry.IsDir() && !holdsCheckpoints(path):
			f.LeftOut = append(f.LeftOut, LeftOut{path, subfolder})
		case info.Mode().IsRegular():
			f.Files = append(f.Files, onDisk(path, info.Size()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isHidden is true too of what macOS adds to an archive, and of the lock that Office puts beside an open file.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || name == "__MACOSX"
}

func holdsCheckpoints(dir string) bool {
	found, _ := fs.Glob(os.DirFS(dir), "*.safetensors")
	return len(found) > 0
}

// outputHead matches the head of what charrnn writes: a report, an export, a checkpoint, or the log of a run.
// Such files land in the corpus's folder when that is the current one.
var outputHead = regexp.MustCompile(`(?m)\A<!DOCTYPE html>\n(?:.*\n){0,8}<title>.* · charrnn</title>` +
	`|\A(?:// A charrnn model|\{\s*"charrnn"|\{"event":"start","backend"|charrnn: )` +
	`|\A(?s:.{1,8})\{"__metadata__":\{"charrnn` +
	`|^corpus: .*, \d+ symbols, \d+ distinct$` +
	`|^(?:Best|Latest) checkpoint: .*\.safetensors`)

// isOutput spares most files the pattern, which is slow.
func isOutput(head []byte) bool {
	isIn := func(word string) bool { return bytes.Contains(head, []byte(word)) }
	return slices.ContainsFunc([]string{"charrnn", " distinct\n", `{"event"`}, isIn) && outputHead.Match(head)
}

// keepReadable is keepText for the files of a folder. Its binary tables are taken only if it has no text but
// a README, since a workbook often lies beside its own export.
func (f *Found) keepReadable(finder Finder) error {
	before := *f
	finder.WantsTables = false
	isReadme := func(file File) bool { return strings.HasPrefix(strings.ToLower(filepath.Base(file.Name)), "readme") }
	isTable := func(file File) bool { return finder.IsTable != nil && finder.IsTable(file.Name) }
	err := f.keepText(finder)
	hasText := slices.ContainsFunc(f.Files, func(file File) bool { return !isReadme(file) })
	if err != nil || hasText || !slices.ContainsFunc(before.Files, isTable) {
		return err
	}
	*f, finder.WantsTables = before, true
	f.Files = slices.DeleteFunc(f.Files, isReadme)
	return f.keepText(finder)
}

// keepText leaves out the files that are empty, binary, or charrnn's own. As bytes, no file is binary.
func (f *Found) keepText(finder Finder) error {
	var kept []File
	for _, file := range f.Files {
		if file.IsStream || finder.WantsTables && finder.IsTable != nil && finder.IsTable(file.Name) {
			kept = append(kept, file)
			continue
		}
		r, err := file.Open()
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", file.Name, err)
		}
		head, err := io.ReadAll(io.LimitReader(r, HeadBytes))
		_ = r.Close()
		switch {
		case err != nil:
			return fmt.Errorf("cannot read %s: %w", file.Name, err)
		case len(head) == 0:
		case isOutput(head):
			f.LeftOut = append(f.LeftOut, LeftOut{file.Name, ownOutput})
		case finder.Encoding != data.Bytes && finder.IsTable != nil && finder.IsTable(file.Name):
			f.LeftOut = append(f.LeftOut, LeftOut{file.Name, besideText})
		case finder.Encoding != data.Bytes && isBinary(file.Name, head, finder.Encoding):
			f.LeftOut = append(f.LeftOut, LeftOut{file.Name, notText})
		default:
			kept = append(kept, file)
		}
	}
	f.Files = kept
	return nil
}

// isBinary is false for a text whose encoding has not been named, so that it stops the reading and is not lost.
// Without a byte-order mark UTF-16 holds NUL, and only its name shows that it is meant as text.
func isBinary(name string, head []byte, encoding string) bool {
	if encoding == data.Auto {
		encoding = data.UTF8
	}
	text, _ := io.ReadAll(io.LimitReader(data.DecodeRecords(bytes.NewReader(head), encoding), HeadBytes))
	return Kind(head) != "" || bytes.IndexByte(text, 0) >= 0 && !strings.EqualFold(filepath.Ext(name), ".txt")
}

// Kind names the binary format that a file starts as, such as "a .pdf file", or returns "". A gzip file has none,
// since it is unpacked. Nor has a text that happens to start as some format does, such as "MZ" or "OTTO".
func Kind(head []byte) string {
	hasControls := bytes.ContainsFunc(head, func(r rune) bool { return r < '\a' })
	if !hasControls && !bytes.HasPrefix(head, []byte("%PDF-")) {
		return ""
	}
	found := mimetype.Detect(head)
	for kind := found; kind != nil; kind = kind.Parent() {
		if kind.Is("text/plain") || kind.Is("application/gzip") || found.Extension() == "" {
			return ""
		}
	}
	return fmt.Sprintf("a %s file (%s)", found.Extension(), found)
}
