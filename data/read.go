package data

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// corpusReader makes a corpus in two passes, and holds only the ids. The first pass finds each
// file's encoding, and the second decodes.
type corpusReader struct {
	LoadOptions
	limit int64 // on memory, in bytes
}

// maxHashedFiles keeps Corpus.Files small enough for a checkpoint.
const maxHashedFiles = 1000

func (r corpusReader) read(ctx context.Context, text rawText) (c *Corpus, err error) {
	name := Describe(text.source)
	var size int64
	for _, file := range text.files {
		size += file.size
	}
	if size > r.limit && !r.IsList() {
		return nil, fmt.Errorf("%s is too large: it has %s, and %s of memory is available; %s", name, formatSize(size), formatSize(r.limit), useLess)
	}
	encodings, err := r.detectEncodings(ctx, text.files)
	if err != nil {
		return nil, err
	}
	// Prompts and scored text can be recognised as Unicode, but not as a legacy encoding.
	c = &Corpus{Source: text.source, Encoding: encodings[max(slices.IndexFunc(encodings, isLegacy), 0)]}

	tokens := newTokenizer(c.Encoding == encodingBytes, r.limit)
	defer func() {
		if err != nil {
			tokens.ids.bytes.free()
		}
	}()
	var items *listReader
	if r.IsList() {
		items = newListReader(r.LoadOptions, tokens, r.limit)
	}
	err = r.readFiles(c, text.files, encodings, func(name string, file io.Reader, encoding string) ([]string, error) {
		if items != nil {
			return items.read(ctx, name, file, encoding)
		}
		return nil, eachBlock(ctx, decode(file, encoding), tokens.add)
	})
	if err != nil {
		return nil, err
	}
	if c.Vocab, c.ids, err = tokens.finish(); err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", name, err)
	}
	if c.ids.len() == 0 && items == nil {
		return nil, fmt.Errorf("%s is empty: read %d bytes and no text; a useful model needs about 100 kB", name, size)
	}
	// detectEncodings has already reported damaged UTF-8, unless it saw only the start.
	_, damaged := c.Vocab.ID(utf8.RuneError)
	isPartial := slices.ContainsFunc(text.files, func(file rawFile) bool { return file.partial })
	if damaged && isPartial && r.Encoding == encodingAuto && r.Expected != c.Encoding {
		return nil, fmt.Errorf("%s starts as %s, but is not all valid; name its encoding with -encoding, "+
			"where %[2]s gives U+FFFD for what is damaged", name, c.Encoding)
	}
	if damaged && (c.Encoding != encodingUTF8 || isPartial) {
		r.Notify(fmt.Sprintf("%s is not all valid %s, and has U+FFFD where it is not; if its encoding is another, name that with -encoding", name, c.Encoding))
	}
	if items == nil {
		return c, nil
	}
	sum, err := items.finish(c)
	if !r.isPlain() {
		c.SHA256 = hex.EncodeToString(sum)
	}
	return c, err
}

// readFiles passes each file's unpacked bytes to use, which returns remarks on them, and notes in c what identifies the files.
func (r corpusReader) readFiles(c *Corpus, files []rawFile, encodings []string, use func(name string, file io.Reader, encoding string) ([]string, error)) error {
	const advisedFiles = 20
	if files[0].name != Describe(c.Source) && len(files) <= maxHashedFiles {
		c.Files = map[string]string{}
	}
	var remarks []string
	hash := sha256.New()
	for i, file := range files {
		fileHash := crc32.NewIEEE()
		marked := false
		err := file.read(true, func(raw io.Reader) error {
			unpacked, err := openContent(io.TeeReader(raw, io.MultiWriter(hash, fileHash)), encodings[i])
			if marked = markedEncoding(unpacked.head) != ""; err == nil && i < advisedFiles && c.formatAdvice == "" {
				unpacked, err = readHead(unpacked, sniffLength/4)
				head, _ := io.ReadAll(decodeLines(bytes.NewReader(unpacked.head), encodings[i]))
				c.formatAdvice = adviseOnFormat(file.name, c.Source, head, r.LoadOptions)
			}
			if err != nil {
				return err
			}
			found, err := use(file.name, unpacked, encodings[i])
			for _, remark := range found {
				remarks = append(remarks, file.name+" "+remark)
			}
			return err
		})
		if err != nil {
			return err
		}
		if isLegacy(r.Encoding) && r.Encoding != encodingAuto && encodings[i] == encodingUTF8 && !marked {
			hash.Write([]byte(encodingUTF8)) // release b876480 read the same bytes as another text
		}
		if c.fileNames = append(c.fileNames, file.name); c.Files != nil {
			c.Files[nameWithin(c.Source, file.name)] = hex.EncodeToString(fileHash.Sum(nil))
		}
	}
	r.notifySome(remarks)
	c.SHA256 = hex.EncodeToString(hash.Sum(nil))
	c.FileSHA256 = c.SHA256
	return nil
}

// nameWithin is a file's path from a source's folder, so that it stays the same when that moves.
func nameWithin(source, path string) string {
	return filepath.ToSlash(strings.TrimPrefix(path, source+string(filepath.Separator)))
}

func (r corpusReader) notifySome(remarks []string) {
	const shown = 5
	for _, remark := range remarks[:min(len(remarks), shown)] {
		r.Notify(remark)
	}
	if len(remarks) > shown {
		r.Notify(fmt.Sprintf("there are notices like these for more files (%d)", len(remarks)-shown))
	}
}
