package corpus

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/corpus/internal/format"
	"github.com/charrnn/charrnn/data/corpus/internal/source"
)

// Scan reads files as Load does, but in order and without holding them, as scoring needs.
// Options.Data holds paths or "-", and no names of corpora.
type Scan struct {
	Options
	Stdin io.Reader

	// Text gets the decoded text, unless Item is set.
	Text io.Writer
	// Item gets each item with its label, which may be "".
	Item func(text, label string) error
	// Splitter cuts items where the options do not say how.
	Splitter data.Splitter
	// Pause, if it is set, is called before each read of a file, since that may wait.
	Pause func() error
}

// Run reads all the files.
func (s Scan) Run(ctx context.Context) error {
	if err := s.Validate(); err != nil {
		return err
	}
	found, err := s.find(ctx)
	if err != nil {
		return err
	}
	defer found.Close()
	r := s.newFileReader(found.Files)
	r.text = textWriter{s.Text}
	if s.Item != nil {
		r.items = itemFunc(s.Item)
	}
	if !s.Lines && s.Items == "" && s.Separator == "" && !s.ChoosesValues() {
		r.splitter = s.Splitter
	}
	for _, file := range found.Files {
		var paused error // It is kept, since a reader above may drop or reword an error.
		err := withBytes(ctx, file, func(content io.Reader) error {
			_, _, err := r.read(ctx, file, bufio.NewReaderSize(readerFunc(func(p []byte) (int, error) {
				if s.Pause != nil {
					paused = cmp.Or(paused, s.Pause())
				}
				if paused != nil {
					return 0, paused
				}
				return content.Read(p)
			}), readBytes))
			return err
		})
		if paused != nil {
			return paused
		}
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", file.Name, err)
		}
	}
	return nil
}

func (s Scan) find(ctx context.Context) (source.Found, error) {
	finder := s.finder(s.Stdin)
	finder.OnlyPaths = true
	return finder.Find(ctx, s.Data)
}

// IsPlain reports whether the source is one plain text that is to be read whole, so that Run has nothing to add.
// It is true too of a source that cannot be found.
func (s Scan) IsPlain(ctx context.Context) bool {
	if s.IsList() || s.Header != "" && s.Header != "auto" || s.Sheet != "" {
		return false
	}
	if s.Data == source.Stdin {
		return format.Of(s.Data, s.table()).Name == format.Text
	}
	found, err := s.find(ctx)
	if err != nil {
		return len(found.Folders) == 0 && !source.IsInArchive(s.Data)
	}
	defer found.Close()
	file, r := found.Files[0], s.newFileReader(found.Files)
	if len(found.Files) > 1 || file.Name != found.Source || !file.IsStream && file.Path == "" {
		return false
	}
	isText := format.Of(file.Name, r.formatOptions(file.Name)).Name == format.Text
	return isText && (file.IsStream || withBytes(ctx, file, func(content io.Reader) error {
		_, err := r.encodingOf(bufio.NewReaderSize(content, source.HeadBytes))
		return err
	}) == nil)
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }

type itemFunc func(text, label string) error

func (use itemFunc) add(text, label []byte, _ float64) error {
	return use(string(text), string(bytes.TrimSpace(label)))
}

type textWriter struct{ io.Writer }

func (w textWriter) add(piece []byte) error {
	_, err := w.Write(piece)
	return err
}

func (w textWriter) addAll(text *bufio.Reader) error {
	_, err := text.WriteTo(w.Writer)
	return err
}
