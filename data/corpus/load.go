package corpus

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/corpus/internal/format"
	"github.com/charrnn/charrnn/data/corpus/internal/source"
)

// This file follows a corpus from top to bottom: source -> files -> text -> records -> items -> ids.

// Load reads a corpus, and gives it a new vocabulary that is sorted by code point. Options.Data is one of:
//
//   - A file, or "-" for stdin, which is os.Stdin if that is nil.
//   - A folder: its input.txt, or else its text files, joined in name order.
//   - "tinyshakespeare" or "names": data/NAME/input.txt, else $CHARRNN_DATA/NAME/input.txt, else
//     the user's cache, which one download fills.
//   - "gosource": the source of net/http in the local Go toolchain.
//   - Several of those, with SourceSeparator between them, which are joined in order.
//   - "": tinyshakespeare or, with a notice, gosource if that cannot be downloaded.
//
// Each file is read once, and only its ids are held. Notify may be nil.
func Load(ctx context.Context, o Options, stdin io.Reader, notify func(string)) (*Corpus, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	if o.ValData == source.Stdin && slices.Contains(strings.Split(o.Data, SourceSeparator), source.Stdin) {
		return nil, errors.New("standard input cannot be both the corpus and the validation text; name a file for one")
	}
	if stdin == nil {
		stdin = os.Stdin
	}
	if notify == nil {
		notify = func(string) {}
	}
	o.Encoding, _ = data.ParseEncoding(o.Encoding) // Validate has checked it.
	finder := source.Finder{
		Encoding: o.Encoding, Recursive: o.Recursive, EveryFile: o.Items == byFile || o.Label == byFile,
		Stdin: stdin, Notify: notify,
	}
	c, err := o.load(ctx, finder, o.Data)
	if err != nil {
		return nil, err
	}
	var frequent map[rune]bool
	if o.MinCount > 1 {
		frequent = c.frequentSymbols(o.MinCount)
		c.SHA256 = digest(c.SHA256, " ", o.MinCount)
		err = c.keepOnly(frequent)
	}
	if err != nil || o.ValData == "" {
		return c, err
	}
	val, err := o.load(ctx, finder, o.ValData)
	if err == nil && frequent != nil {
		err = val.keepOnly(frequent)
	}
	if err == nil {
		err = c.setVal(val)
	}
	if err != nil {
		return nil, fmt.Errorf("the validation text: %w", err)
	}
	return c, nil
}

func digest(parts ...any) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, parts...))) }

// reader makes a corpus of some files.
type reader struct {
	Options
	corpus   *Corpus
	tokens   *tokenizer
	items    *collector // It is nil for a text.
	splitter data.Splitter
	hashed   io.Writer // It gets the bytes of all files.
}

const (
	// maxHashedFiles keeps Corpus.Files small enough for a checkpoint.
	maxHashedFiles = 1000
	// readBytes is large enough that handing it to another core costs little.
	readBytes = 512 << 10
)

func (o Options) load(ctx context.Context, finder source.Finder, name string) (*Corpus, error) {
	found, err := finder.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	c := &Corpus{Source: found.Source, Encoding: o.Encoding, found: found}
	limit, isBytes := memoryLimit(), o.Encoding == data.Bytes
	if o.Encoding == data.Auto {
		c.Encoding = data.UTF8
	}
	if found.Files[0].Name != Describe(c.Source) && len(found.Files) <= maxHashedFiles {
		c.Files = map[string]string{}
	}
	if o.readsAsText(found.Files) {
		o.Format = format.Text
	}
	hashed, sum := hashAside()
	defer hashed.Close()
	r := reader{Options: o, corpus: c, tokens: newTokenizer(isBytes, limit), hashed: hashed}
	if o.IsList() {
		r.items = newCollector(r.tokens, o.Unique)
		r.splitter = data.Splitter{Items: o.Items, Bytes: isBytes, Limit: int(limit / 4)}
	} else if size := totalSize(found.Files); size > limit && o.Format == format.Text {
		return nil, fmt.Errorf("%s has %s, and %w", Describe(c.Source), formatSize(size), outgrown(limit))
	}
	if o.Separator != "" {
		r.splitter.Separators = []string{string(data.Clean([]byte(o.Separator)))}
	}
	for i, file := range found.Files {
		if err := r.readFile(ctx, file); err != nil {
			r.tokens.ids.free()
			return nil, r.explain(ctx, err, found.Files[i:])
		}
	}
	_ = hashed.Close()
	c.FileSHA256 = <-sum
	return c, r.finish()
}

// hashAside computes a SHA-256 on another core, since that can take as long as all the rest of reading.
func hashAside() (io.WriteCloser, <-chan string) {
	reader, writer := io.Pipe()
	sum := make(chan string, 1)
	go func() {
		hash := sha256.New()
		_, _ = io.CopyBuffer(hash, reader, make([]byte, readBytes)) // Neither end can fail.
		sum <- fmt.Sprintf("%x", hash.Sum(nil))
	}()
	return writer, sum
}

// readsAsText reports whether no file is taken for a table. Without -column or -format, that is so for a mix of
// formats, such as source code with a config.json, and for files that are each one item.
func (o Options) readsAsText(files []source.File) bool {
	isText := func(file source.File) bool { return format.Of(file.Name, o.table()) == format.Text }
	return slices.ContainsFunc(files, isText) || o.Items == byFile
}

// readFile hashes a file's bytes, and adds its text or its items.
func (r *reader) readFile(ctx context.Context, file source.File) error {
	opened, err := file.Open()
	if err != nil {
		return err
	}
	defer opened.Close()
	fileHash := crc32.NewIEEE()
	hashed := io.TeeReader(contextReader{ctx, opened}, io.MultiWriter(r.hashed, fileHash))
	raw := bufio.NewReaderSize(hashed, int(min(max(file.Size, source.HeadBytes), readBytes)))
	encoding, err := r.encodingOf(raw)
	if err != nil {
		return err
	}
	if r.Label == byFile {
		r.items.setLabel(data.Clean([]byte(stem(file.Name))))
	}
	layout := format.Layout{Format: format.Text}
	if r.Format == format.Text {
		layout.HeaderLine, _ = r.table().HeaderLine()
		err = r.readText(data.Decode(raw, r.Encoding), layout.HeaderLine)
	} else {
		layout, err = format.Read(file.Name, data.DecodeRecords(raw, r.Encoding), r.table(), r.addRecord)
	}
	r.corpus.noteFile(layout, encoding)
	if r.corpus.Files != nil {
		// The path is from the source's folder, so that it stays the same when that moves.
		within := strings.TrimPrefix(file.Name, r.corpus.Source+string(filepath.Separator))
		r.corpus.Files[filepath.ToSlash(within)] = fmt.Sprintf("%08x", fileHash.Sum32())
	}
	return err
}

// readText adds what follows the first few lines.
func (r *reader) readText(decoded io.Reader, skippedLines int) error {
	text := bufio.NewReaderSize(decoded, blockBytes)
	for skippedLines > 0 {
		_, err := text.ReadSlice('\n')
		switch {
		case err == nil:
			skippedLines--
		case errors.Is(err, io.EOF):
			return nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
	if r.items != nil {
		return r.splitter.Split(text, r.items.add)
	}
	return r.tokens.addAll(text)
}

// addRecord adds a value of a table. A text has one on each line.
func (r *reader) addRecord(value, label []byte) error {
	if r.Encoding != data.Bytes {
		value, label = data.Clean(value), data.Clean(label)
	}
	if r.items == nil {
		return r.tokens.add(append(slices.Clip(value), '\n'))
	}
	if label != nil {
		r.items.setLabel(label)
	}
	return r.splitter.SplitValue(value, r.items.add)
}

// stem is a file's name without its folder and its ending, which may be a double one such as .txt.gz.
func stem(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), ".gz")
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// finish sorts the vocabulary, and identifies the corpus.
func (r *reader) finish() (err error) {
	c, name := r.corpus, Describe(r.corpus.Source)
	c.SHA256 = c.FileSHA256
	if isText := r.Format == format.Text; !isText || c.headerLines > 0 {
		c.SHA256 = digest(c.SHA256, " as text ", isText, " after line ", c.headerLines)
	}
	c.ids = r.tokens.ids
	c.Vocab, err = r.tokens.vocab()
	switch {
	case err != nil:
		return fmt.Errorf("cannot use %s: %w", name, err)
	case c.ids.len() > 0:
	case r.Column != "":
		return fmt.Errorf("%s has no values in the column %q; choose another with -column", name, r.Column)
	case r.items != nil:
		return fmt.Errorf("%s is empty, or has only blank lines; a list needs items, and 200 or more work well", name)
	default:
		return fmt.Errorf("%s is empty; a useful model needs about 100 kB of text", name)
	}
	if r.items == nil {
		return c.renumber(c.Vocab.Sorted())
	}
	list, sum := r.items.finish()
	c.List = list
	if !r.takesLines() {
		c.SHA256 = sum
	}
	return c.fitToItems()
}
