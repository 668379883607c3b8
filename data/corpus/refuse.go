package corpus

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/corpus/internal/source"
	"github.com/charrnn/charrnn/data/memory"
	"github.com/charrnn/charrnn/data/quote"
)

// This file has the reasons for which reading stops.

// memoryLimit is the most bytes that a corpus may take. Go cannot recover from running out of memory.
var memoryLimit = func() int64 {
	return int64(min(cmp.Or(memory.Available(), math.MaxInt), math.MaxInt) / 10 * 9)
}

func outgrown(limit int64) error {
	return fmt.Errorf("it takes more than the %s of memory available; use a part of it, or a machine with more memory",
		formatSize(limit))
}

func formatSize(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// namedEncoding is the encoding of a file that has no byte-order mark.
func (r *fileReader) namedEncoding() string {
	if r.Encoding == data.Auto {
		return data.UTF8
	}
	return r.Encoding
}

// encodingOf returns the encoding that a file is read in, and refuses a known binary format. It goes by the bytes
// that have arrived.
func (r *fileReader) encodingOf(file *bufio.Reader) (string, error) {
	_, err := file.Peek(1)
	head, _ := file.Peek(min(file.Buffered(), source.HeadBytes))
	switch kind := source.Kind(head); {
	case err != nil && !errors.Is(err, io.EOF):
		return "", err
	case r.Encoding == data.Bytes:
		return data.Bytes, nil
	case kind != "":
		return "", fmt.Errorf("it is %s, and not text; unpack it, save it as plain text or CSV, "+
			"name its -format, or use -encoding bytes to train on it as it is", kind)
	}
	return cmp.Or(data.MarkedEncoding(file), r.namedEncoding()), nil
}

// isUTF8 reports whether a file can be read with no encoding named. A stream cannot be tried.
func isUTF8(ctx context.Context, file source.File) bool {
	if file.IsStream {
		return true
	}
	opened, err := file.Open()
	if err == nil {
		defer opened.Close()
		_, err = io.Copy(io.Discard, data.DecodeRecords(contextReader{ctx, opened}, data.Auto))
	}
	return !isNotText(err)
}

func isNotText(err error) bool { return errors.As(err, new(*data.NotTextError)) }

// explain words the failure of the first of some files. If that is not UTF-8, it names the others that are not.
func (r *reader) explain(ctx context.Context, err error, files []source.File) error {
	if errors.Is(err, data.ErrLongItem) {
		err = outgrown(r.limit)
	}
	err = fmt.Errorf("cannot read %s: %w", files[0].Name, err)
	if !isNotText(err) || len(r.corpus.found.Files) == 1 {
		return err
	}
	var others []string
	for _, file := range files[1:] {
		if !isUTF8(ctx, file) {
			others = append(others, file.Name)
		}
	}
	if len(others) > 0 {
		err = fmt.Errorf("%w\nthe same goes for %s", err, quote.Some(others, 5, ", ", quote.Path))
	}
	return fmt.Errorf("%w\nif the files' encodings differ, convert them all to UTF-8", err)
}

// contextReader fails once its context has ended.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
