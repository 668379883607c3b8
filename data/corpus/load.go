package corpus

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/corpus/internal/source"
)

// This file follows a corpus from top to bottom: source -> files -> text or items -> ids. files.go has the middle.

// Load reads a corpus, and gives it a new vocabulary that is sorted by code point. Options.Data is one of:
//
//   - A file, or "-" for stdin, which is os.Stdin if that is nil.
//   - A folder or a zip archive: its input.txt, or else its text files, joined in name order.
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
	finder := o.finder(stdin)
	finder.Notify = notify
	if notify == nil {
		finder.Notify = func(string) {}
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
	fileReader
	corpus    *Corpus
	tokens    *tokenizer
	collector *collector // It is nil for a text.
	hashed    io.Writer  // It gets the bytes of all files.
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
	defer found.Close()
	hashed, sum := hashAside()
	defer hashed.Close()
	r := reader{fileReader: o.newFileReader(found.Files), hashed: hashed}
	c := &Corpus{Source: found.Source, Encoding: r.namedEncoding(), found: found}
	if found.Files[0].Name != Describe(c.Source) && len(found.Files) <= maxHashedFiles {
		c.Files = map[string]string{}
	}
	r.corpus, r.tokens = c, newTokenizer(r.Encoding == data.Bytes, r.limit)
	r.text = r.tokens
	if o.IsList() {
		r.collector = newCollector(r.tokens, o)
		r.items = r.collector
	} else if size := totalSize(found.Files); size > r.limit && r.isMixed {
		return nil, fmt.Errorf("%s has %s, and %w", Describe(c.Source), formatSize(size), outgrown(r.limit))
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

// withBytes opens a file for use, whose reading fails once the context has ended.
func withBytes(ctx context.Context, file source.File, use func(content io.Reader) error) error {
	opened, err := file.Open()
	if err != nil {
		return err
	}
	defer opened.Close()
	return use(contextReader{ctx, opened})
}

// readFile hashes a file's bytes, and adds its text or its items.
func (r *reader) readFile(ctx context.Context, file source.File) error {
	return withBytes(ctx, file, func(content io.Reader) error {
		fileHash := crc32.NewIEEE()
		hashed := io.TeeReader(content, io.MultiWriter(r.hashed, fileHash))
		raw := bufio.NewReaderSize(hashed, int(min(max(file.Size, source.HeadBytes), readBytes)))
		if _, err := raw.Peek(source.HeadBytes); err != nil && !errors.Is(err, io.EOF) { // They show what it is.
			return err
		}
		layout, encoding, err := r.read(ctx, file, raw)
		r.corpus.noteFile(layout, encoding)
		if r.corpus.Files != nil {
			// The path is from the source's folder, so that it stays the same when that moves.
			within := strings.TrimPrefix(file.Name, r.corpus.Source+string(filepath.Separator))
			r.corpus.Files[filepath.ToSlash(within)] = fmt.Sprintf("%08x", fileHash.Sum32())
		}
		return err
	})
}

// finish sorts the vocabulary, and identifies the corpus.
func (r *reader) finish() (err error) {
	c, name := r.corpus, Describe(r.corpus.Source)
	c.SHA256 = c.FileSHA256
	if c.isConverted || c.headerLines > 0 {
		c.SHA256 = digest(c.SHA256, " as text ", !c.isConverted, " after line ", c.headerLines, r.Sheet)
	}
	c.ids = r.tokens.ids
	c.Vocab, err = r.tokens.vocab()
	switch {
	case err != nil:
		return fmt.Errorf("cannot use %s: %w", name, err)
	case c.ids.len() > 0:
	case r.JQ != "":
		return fmt.Errorf("-jq gives no items for %s; try a simpler program, and mind the letter case of names", name)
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
	list, sum := r.collector.finish()
	c.List = list
	if !r.takesLines() {
		c.SHA256 = sum
	}
	return c.fitToItems()
}
