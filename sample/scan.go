package sample

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
)

// fullWindow is enough symbols to fill the rows of a batch evenly, even with lines of longLine.
const fullWindow = 256 << 10

// scan scores a list by its items, as scanItems does. Any other text is one sequence, which it scores in constant
// memory, and passes to use in pieces as it arrives.
func (e *encoder) scan(ctx context.Context, text io.Reader, window int, use func(parts [][]token) error) error {
	if e.isList() {
		return e.scanItems(ctx, text, e.splitter(false), window, use)
	}
	s, err := e.openScorer(1)
	if err != nil {
		return err
	}
	defer e.streams.put(s.stream)
	pieces := bufio.NewScanner(e.decode(text))
	pieces.Split(func(arrived []byte, _ bool) (size int, piece []byte, err error) {
		for size < len(arrived) && (e.c.Vocab.Bytes() || utf8.FullRune(arrived[size:])) {
			_, width := utf8.DecodeRune(arrived[size:])
			size += width
			piece = arrived[:size]
		}
		return size, piece, nil
	})
	var tokens []token
	for pieces.Scan() {
		tokens = e.appendText(tokens[:0], pieces.Bytes())
		s.rows[0].rest = tokens
		if err := s.run(ctx, nil); err != nil {
			return err
		}
		if err := use([][]token{tokens}); err != nil {
			return err
		}
	}
	return pieces.Err()
}

// Splitter returns what ScoreText cuts the items of a list with. It is not a stable API.
func (m *Model) Splitter() data.Splitter { return m.splitter(false) }

// splitter cuts a text as the model's list was cut, or else into lines that are left as they are. It keeps blank
// lines only if asked to, and if each line is an item.
func (m *Model) splitter(keepBlank bool) data.Splitter {
	s := data.Splitter{Items: "line", Bytes: m.c.Vocab.Bytes() || !m.isList(), Limit: maxHeldBytes}
	list := cmp.Or(m.c.List, new(checkpoints.List))
	if m.isMultiline() || list.Items == "word" {
		s.Items = list.Items
	}
	if list.Items != "word" && (m.isMultiline() || list.Separator != "") {
		s.Separators = []string{separator, string(data.Clean([]byte(cmp.Or(list.Separator, separator))))}
	}
	s.KeepBlank = keepBlank && s.Items == "line" && s.Separators == nil
	return s
}

// scanItems scores the items of a text, each with its end. It passes them to use whenever they hold window
// symbols, and before any Read of text, since that may wait.
func (e *encoder) scanItems(
	ctx context.Context, text io.Reader, splitter data.Splitter, window int, use func(items [][]token) error,
) error {
	var tokens []token
	var items [][]token
	var failure error // It is kept, since a reader above flushingReader may drop or reword an error.
	flush := func() error {
		starts := make([]cursor, len(items))
		for i, item := range items {
			starts[i] = cursor{e.start, item}
		}
		failure = cmp.Or(failure, e.scoreItems(ctx, starts, min(window, longLine)))
		if failure == nil && len(items) > 0 {
			failure = use(items)
		}
		tokens, items = tokens[:0], items[:0]
		return failure
	}
	source := bufio.NewReaderSize(flushingReader{text, flush}, fullWindow)
	err := splitter.Split(e.decode(source), func(item []byte) error {
		start := len(tokens)
		tokens = e.appendEnd(e.appendText(slices.Grow(tokens, len(item)+1), item))
		items = append(items, tokens[start:])
		if len(tokens) < window {
			return nil
		}
		return flush()
	})
	if errors.Is(err, data.ErrLongItem) {
		err = fmt.Errorf("it has a line or an item of over %d MiB; cut that into shorter ones", maxHeldBytes>>20)
	}
	return cmp.Or(flush(), err)
}

type flushingReader struct {
	source io.Reader
	flush  func() error
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.flush(); err != nil {
		return 0, err
	}
	return r.source.Read(p)
}
