package data_test

import (
	"errors"
	"io"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"

	"github.com/charrnn/charrnn/data"
)

var blankLinesAbove = regexp.MustCompile(`^([\s\x{a0}\x{3000}]*\n)?`)

// splitPlainly is the oracle: it holds all the lines of a text at once.
func splitPlainly(s data.Splitter, lines []string) (items []string) {
	isSpace := func(r rune) bool { return unicode.IsSpace(r) && (r < 128 || !s.Bytes) }
	groups := [][]string{nil}
	for _, line := range lines {
		trimmed := strings.TrimFunc(line, isSpace)
		switch {
		case slices.Contains(s.Separators, trimmed), s.Items == "paragraph" && trimmed == "":
			groups = append(groups, nil)
		case s.Items == "word":
			items = append(items, strings.FieldsFunc(line, isSpace)...)
		case s.Items == "line":
			groups = append(groups, []string{line})
		default:
			groups[len(groups)-1] = append(groups[len(groups)-1], line)
		}
	}
	for _, group := range groups {
		item := strings.Join(group, "\n")
		trimmed := strings.TrimFunc(item, isSpace)
		switch {
		case group == nil, trimmed == "" && !s.KeepBlank:
		case s.Bytes:
			items = append(items, item)
		case strings.Contains(trimmed, "\n"):
			items = append(items, strings.TrimRightFunc(blankLinesAbove.ReplaceAllString(item, ""), isSpace))
		default:
			items = append(items, trimmed)
		}
	}
	return items
}

func appendTo(items *[]string) func([]byte) error {
	return func(item []byte) error {
		*items = append(*items, string(item))
		return nil
	}
}

func TestSplitterAgreesWithThePlainWay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "bc", "é", "\xff", "%", "%", "\n", "\n", "\n", " ", "\t", "\r", "\u00a0", "\u3000"}
	splitters := []data.Splitter{
		{Items: "line"}, {Items: "line", KeepBlank: true}, {Items: "word"}, {Items: "paragraph"}, {Items: "file"},
		{Separators: []string{"%"}}, {Items: "paragraph", Separators: []string{"%", "%%"}},
		{Items: "line", Separators: []string{"%"}},
	}
	readers := []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader, iotest.HalfReader}
	for range 5000 {
		s := splitters[random.IntN(len(splitters))]
		s.Bytes = random.IntN(2) == 0
		text := ""
		for range random.IntN(24) {
			text += pieces[random.IntN(len(pieces))]
		}
		var lines, ofFile, ofValue []string
		for line := range strings.Lines(text) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
		err := s.Split(readers[random.IntN(len(readers))](strings.NewReader(text)), appendTo(&ofFile))
		if want := splitPlainly(s, lines); err != nil || !slices.Equal(ofFile, want) {
			t.Fatalf("%+v cut the file %q into %q (%v), want %q", s, text, ofFile, err, want)
		}
		err = s.SplitValue([]byte(text), appendTo(&ofValue))
		if want := splitPlainly(s, strings.Split(text, "\n")); err != nil || !slices.Equal(ofValue, want) {
			t.Fatalf("%+v cut the value %q into %q (%v), want %q", s, text, ofValue, err, want)
		}
	}
}

func TestSplitterTakesLinesOfAFileAndAllOfACell(t *testing.T) {
	const grid = "\n \n  ##\n # #\n\n"
	var items []string
	err := errors.Join(
		data.Splitter{}.Split(strings.NewReader(grid), appendTo(&items)),
		data.Splitter{}.SplitValue([]byte(grid), appendTo(&items)),
	)
	if want := []string{"##", "# #", "  ##\n # #"}; err != nil || !slices.Equal(items, want) {
		t.Errorf("got %q (%v), want %q", items, err, want)
	}
}

func TestSplitterDropsAnItemThatAnErrorCutShort(t *testing.T) {
	var items []string
	text := io.MultiReader(strings.NewReader("whole\nhal"), iotest.ErrReader(io.ErrUnexpectedEOF))
	err := data.Splitter{}.Split(iotest.DataErrReader(text), appendTo(&items))
	if !errors.Is(err, io.ErrUnexpectedEOF) || !slices.Equal(items, []string{"whole"}) {
		t.Errorf("got %q and %v", items, err)
	}
}

// endless repeats a text for ever.
type endless string

func (e endless) Read(p []byte) (n int, err error) {
	for len(p)-n >= len(e) {
		n += copy(p[n:], e)
	}
	return n, nil
}

func TestSplitterRefusesALongItem(t *testing.T) {
	ignore := func([]byte) error { return nil }
	for _, items := range []string{"line", "word", "paragraph", "file"} {
		s := data.Splitter{Items: items, Limit: 4}
		if err := s.Split(strings.NewReader("abcd\n"), ignore); err != nil {
			t.Errorf("a %s at the limit: %v", items, err)
		}
		for _, text := range []io.Reader{strings.NewReader("abcde\n"), endless("abc")} {
			if err := s.Split(text, ignore); !errors.Is(err, data.ErrLongItem) {
				t.Errorf("a %s over the limit: %v", items, err)
			}
		}
	}
}

func TestSplitterTakesNoMemory(t *testing.T) {
	ignore := func([]byte) error { return nil }
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := data.Splitter{Items: "word"}.Split(io.LimitReader(endless("several "), 8<<20), ignore)
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; err != nil || taken > 1<<20 {
		t.Errorf("a long line of words took %d bytes (%v)", taken, err)
	}
	s, value := data.Splitter{Separators: []string{"%"}}, []byte("a\nb\n%\nc")
	if count := testing.AllocsPerRun(10, func() { _ = s.SplitValue(value, ignore) }); count > 0 {
		t.Errorf("a value took %v allocations", count)
	}
}
