// Package t7 reads the checkpoints of char-rnn and torch-rnn, which are in Torch7's binary format.
// A file need not be trusted: the Lua code in it is skipped, and memory grows only with its size.
package t7

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/charrnn/charrnn/checkpoints/internal/container"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

// ErrNoModel reads on from a file's name, as every error of this package does.
var ErrNoModel = errors.New("is not a checkpoint: it is a Torch file that holds no char-rnn or torch-rnn model")

func unsupported(format string, args ...any) error {
	return fmt.Errorf("comes from a changed char-rnn or torch-rnn: %s;"+
		" only the original programs' networks can be read", fmt.Sprintf(format, args...))
}

// Is reports whether a file begins as those that Torch saves do: with a tag, and the index 1.
func Is(file io.ReaderAt) bool {
	var start [8]byte
	_, err := file.ReadAt(start[:], 0)
	return err == nil && (start == [8]byte{0: tagTable, 4: 1} || start == [8]byte{0: tagTorch, 4: 1})
}

// File is a checkpoint whose structure has been read, but not its weights.
type File struct {
	file   *io.SectionReader
	root   *table
	stored int64 // All storages together have so many bytes.
}

// Open reads a checkpoint's structure.
func Open(file *io.SectionReader) (*File, error) {
	if !Is(file) {
		return nil, container.Damaged("it does not begin as a Torch file does")
	}
	d := &decoder{file: file, buffered: bufio.NewReader(nil), objects: make(map[int32]any)}
	d.seek(0)
	root, _ := d.value(1).(*table)
	if d.err != nil {
		return nil, d.err
	}
	f := &File{file: file, root: root, stored: d.stored}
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
	Vocab   data.Vocab
	Dropout float64
	Params  []float32 // Config.Layout says where each tensor lies.
}

// Model reads and converts the weights.
func (f *File) Model() (*Model, error) {
	w := &weights{file: f.file, unread: f.stored}
	if f.charRNNGraph() != nil {
		return f.charRNN(w)
	}
	return f.torchRNN(w)
}

// vocabOf takes tokens that are each one byte, or else each one character.
func vocabOf(tokens []string, bytes bool) (data.Vocab, error) {
	symbols := make([]rune, len(tokens))
	for id, token := range tokens {
		switch {
		case bytes && len(token) == 1:
			symbols[id] = rune(token[0])
		case !bytes && utf8.ValidString(token) && utf8.RuneCountInString(token) == 1:
			symbols[id], _ = utf8.DecodeRuneInString(token)
		default:
			return data.Vocab{}, unsupported("its vocabulary holds %.20q, which is not one character", token)
		}
	}
	vocab, err := data.NewVocab(symbols, bytes, nil)
	if err != nil {
		return vocab, container.Damaged("%v", err)
	}
	return vocab, nil
}
