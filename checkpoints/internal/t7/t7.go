// Package t7 reads the checkpoints of char-rnn and torch-rnn, which are in Torch7's binary format.
// A file need not be trusted: the Lua code in it is skipped, and memory grows only with its size.
package t7

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/charrnn/charrnn/model"
)

// What can be wrong with a file. Any other error means that it is damaged.
var (
	ErrTruncated   = errors.New("it ends too soon")
	ErrUnreadable  = errors.New("cannot be read")
	ErrLimit       = errors.New("is over a limit")
	ErrNoModel     = errors.New("it is a Torch file that holds no char-rnn or torch-rnn model")
	ErrUnsupported = errors.New("comes from a changed char-rnn or torch-rnn")
)

// Is reports whether a file begins as those that Torch saves do: with its first object.
func Is(file io.ReaderAt) bool {
	var start [8]byte
	_, err := file.ReadAt(start[:], 0)
	return err == nil && (start[0] == tagTable || start[0] == tagTorch) && bytes.Equal(start[1:], []byte{0, 0, 0, 1, 0, 0, 0})
}

// File is a checkpoint whose structure has been read, but not its weights.
type File struct {
	file   *io.SectionReader
	root   *table
	stored int64 // the bytes in all storages
}

// Open reads a checkpoint's structure.
func Open(file *io.SectionReader) (*File, error) {
	value, stored, err := decode(file)
	if err != nil {
		return nil, err
	}
	root, _ := value.(*table)
	f := &File{file: file, root: root, stored: stored}
	if f.charRNNGraph() == nil && f.torchRNNModules() == nil {
		return nil, ErrNoModel
	}
	return f, nil
}

// Tokens returns the vocabulary as the file spells it, sorted, without reading the weights.
// Model reports any fault in it.
func (f *File) Tokens() []string {
	tokens := f.torchRNNTokens()
	if f.charRNNGraph() != nil {
		tokens, _ = charRNNTokens(f.root.table("vocab"))
	}
	slices.Sort(tokens)
	return tokens
}

// Model is a checkpoint's network in our own terms.
type Model struct {
	Config  model.Config
	Symbols []rune // by id
	Bytes   bool   // whether they are raw bytes rather than characters
	Dropout float64
	Params  []float32 // laid out by Config.Layout
}

// Model reads and converts the weights.
func (f *File) Model() (*Model, error) {
	w := &weights{file: f.file, unread: f.stored}
	if f.charRNNGraph() != nil {
		return f.charRNN(w)
	}
	return f.torchRNN(w)
}
