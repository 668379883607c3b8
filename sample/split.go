package sample

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// readByItem makes e cut its text into items as the model's list was cut, or else into lines. Each
// ends with e.end, the last one too.
func (e *encoder) readByItem(m *Model) {
	e.text, e.end = &endedLines{source: e.text}, '\n'
	list, isBytes := m.c.List, m.c.Vocab.Bytes()
	isSpace := func(symbol rune) bool { return unicode.IsSpace(symbol) && (!isBytes || symbol < utf8.RuneSelf) }
	if m.multiline() {
		e.end = itemEnd
	}
	switch {
	case list == nil:
	case list.Items == "word":
		e.text = &words{source: e.text, isSpace: isSpace, end: e.end}
	case m.multiline() || list.Separator != "":
		separators := []string{separator, cmp.Or(strings.TrimSpace(list.Separator), separator)}
		if list.Items == "paragraph" {
			separators = append(separators, "")
		}
		e.text = &separatedItems{source: e.text, isSpace: isSpace, separators: separators, isBytes: isBytes, end: e.end, everyLine: list.Items == "line"}
	case !isBytes:
		e.text = &trimmedLines{source: e.text}
	}
}

// words reads a text that ends with a newline, and gives each of its words followed by end.
type words struct {
	source  io.RuneReader
	isSpace func(rune) bool
	end     rune
	open    bool // whether a word has begun
}

func (r *words) ReadRune() (symbol rune, size int, err error) {
	for {
		if symbol, size, err = r.source.ReadRune(); err != nil {
			return 0, 0, err
		}
		wasOpen := r.open
		if r.open = !r.isSpace(symbol); r.open {
			return symbol, size, nil
		}
		if wasOpen {
			return r.end, 0, nil
		}
	}
}

// separatedItems reads lines that all end with a newline. It gives the items between those that are
// separators, each followed by end. It holds one line at a time, or longLine symbols of it.
type separatedItems struct {
	source     io.RuneReader
	isSpace    func(rune) bool
	separators []string
	everyLine  bool // whether each line is an item
	isBytes    bool
	end        rune

	open    bool   // whether an item has begun
	midLine bool   // whether the last part that was read did not end its line
	space   []rune // which is returned only if more of the item follows
	ahead   []rune // read, and not yet returned
}

func (r *separatedItems) ReadRune() (symbol rune, size int, err error) {
	for len(r.ahead) == 0 {
		switch err := r.readLine(); {
		case err == nil || r.open && errors.Is(err, errPause): // a pause must not come inside an item
		case r.open && errors.Is(err, io.EOF):
			r.endItem()
		default:
			return 0, 0, err
		}
	}
	symbol, r.ahead = r.ahead[0], r.ahead[1:]
	return symbol, 0, nil
}

func (r *separatedItems) readLine() error {
	var line []rune
	var text []byte
	for len(line) == 0 || len(line) < longLine && line[len(line)-1] != '\n' {
		symbol, _, err := r.source.ReadRune()
		if err != nil {
			return err
		}
		line, text = append(line, symbol), appendSymbol(text, symbol, r.isBytes)
	}
	isWhole := !r.midLine
	r.midLine = line[len(line)-1] != '\n'
	if isWhole && !r.midLine && slices.Contains(r.separators, strings.TrimFunc(string(text), r.isSpace)) {
		r.endItem()
		return nil
	}
	for _, symbol := range line {
		switch {
		case !r.isSpace(symbol) || len(r.space) > longLine:
			r.ahead, r.space, r.open = append(append(r.ahead, r.space...), symbol), r.space[:0], true
		case r.open || r.isBytes && symbol != '\n':
			r.space = append(r.space, symbol)
		}
	}
	if r.everyLine && !r.midLine {
		r.endItem()
	}
	return nil
}

func (r *separatedItems) endItem() {
	if r.open && r.isBytes { // which are never trimmed, but for the last line's newline
		r.ahead = append(r.ahead, r.space[:max(len(r.space)-1, 0)]...)
	}
	if r.open {
		r.ahead = append(r.ahead, r.end)
	}
	r.open, r.space = false, r.space[:0]
}

type endedLines struct {
	source      io.RuneReader
	open, ended bool // whether a line has begun; whether source has ended
}

func (r *endedLines) ReadRune() (symbol rune, size int, err error) {
	if r.ended {
		return 0, 0, io.EOF // asking a terminal again would wait for a second end of input
	}
	if symbol, size, err = r.source.ReadRune(); err == nil {
		r.open = symbol != '\n'
	} else if r.ended = errors.Is(err, io.EOF); r.ended && r.open {
		return '\n', 0, nil
	}
	return symbol, size, err
}

// trimmedLines reads lines that all end with a newline. A run of over longLine spaces is kept.
type trimmedLines struct {
	source io.RuneReader
	open   bool   // whether the line has had more than space
	ahead  []rune // read, and not yet returned
}

func (r *trimmedLines) ReadRune() (symbol rune, size int, err error) {
	for waiting := len(r.ahead) == 0; waiting; {
		if symbol, _, err = r.source.ReadRune(); err != nil {
			return 0, 0, err
		}
		switch space := unicode.IsSpace(symbol); {
		case symbol == '\n' || !space && len(r.ahead) == 0:
			r.open, r.ahead = !space, r.ahead[:0]
			return symbol, 0, nil
		case r.open:
			r.ahead = append(r.ahead, symbol)
			waiting = space && len(r.ahead) <= longLine
		}
	}
	symbol, r.ahead = r.ahead[0], r.ahead[1:]
	return symbol, 0, nil
}
