package format

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// lineFilter drops a format's markup.
type lineFilter interface {
	// line writes what is to be kept so far. Its error is a sentence whose subject is the line.
	line(text string, kept *bytes.Buffer) error
	end(kept *bytes.Buffer) error
}

// filtered reads what a lineFilter keeps of a text. It holds one line at a time.
type filtered struct {
	lines  *bufio.Scanner
	filter lineFilter
	number int // So many lines have been read.
	kept   bytes.Buffer
	err    error
}

func newFiltered(text io.Reader, filter lineFilter, linesAbove int) *filtered {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxRecordBytes)
	return &filtered{lines: lines, filter: filter, number: linesAbove}
}

func (f *filtered) Read(p []byte) (int, error) {
	for f.kept.Len() == 0 && f.err == nil {
		f.err = f.next()
	}
	if f.kept.Len() == 0 {
		return 0, f.err
	}
	return f.kept.Read(p)
}

func (f *filtered) next() error {
	f.number++
	if f.lines.Scan() && f.lines.Err() == nil {
		if err := f.filter.line(f.lines.Text(), &f.kept); err != nil {
			return fmt.Errorf("line %d %w", f.number, err)
		}
		return nil
	}
	err := f.lines.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("line %d has over %d MiB, which is the limit; break it into lines",
			f.number, maxRecordBytes>>20)
	}
	if err == nil {
		err = f.filter.end(&f.kept)
	}
	if err == nil {
		err = io.EOF
	}
	return err
}
