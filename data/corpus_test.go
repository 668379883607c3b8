package data

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(text), 0o666))
}

// load returns a corpus and the notices given on the way.
func load(t *testing.T, source string, o LoadOptions) (*Corpus, string) {
	t.Helper()
	var notices []string
	o.Notify = func(notice string) { notices = append(notices, notice) }
	c, err := Load(t.Context(), source, o)
	must(t, err)
	return c, strings.Join(notices, "\n")
}

func corpusOf(t *testing.T, text string) *Corpus {
	t.Helper()
	c, _ := load(t, "-", LoadOptions{Stdin: strings.NewReader(text)})
	return c
}

func textOf(c *Corpus) string {
	var text []byte
	for i := range c.Len() {
		text = c.Vocab.Append(text, c.ids.at(i))
	}
	return string(text)
}

// distinct returns n different characters, in descending order.
func distinct(n int) []rune {
	symbols := make([]rune, n)
	for i := range symbols {
		symbols[i] = 0x90000 - rune(i)
	}
	return symbols
}

func TestVocab(t *testing.T) {
	v, err := NewVocab([]rune("zéa"), false)
	must(t, err)
	v.Symbols()[0] = '!'
	if id, ok := v.ID('é'); id != 1 || !ok {
		t.Errorf("ID(é) = %d, %t", id, ok)
	}
	extended, err := v.Extend(corpusOf(t, "cabz").Vocab)
	must(t, err)
	if got := string(extended.Symbols()); got != "zéabc" {
		t.Errorf("extended to %q", got)
	}
	if _, ok := v.ID('b'); ok || v.Size() != 3 {
		t.Error("Extend changed its receiver")
	}
	raw := corpusOf(t, strings.Repeat("\xfd", 20)).Vocab
	_, err = v.Extend(raw)
	wantError(t, err, "read as bytes")
	_, err = raw.Extend(v)
	wantError(t, err, "-encoding bytes")

	_, err = NewVocab([]rune("aba"), false)
	wantError(t, err, "'a' twice")
	for _, symbol := range []rune{-1, 256} {
		_, err = NewVocab([]rune{symbol}, true)
		wantError(t, err, "not a byte")
	}
	for _, symbol := range []rune{-1, 0xd800, 0x110000} {
		_, err = NewVocab([]rune{symbol}, false)
		wantError(t, err, "not a Unicode character")
	}
}

func TestIDsAreNarrowAndNeverWrap(t *testing.T) {
	for size, width := range map[int]int{1: 1, 256: 1, 257: 2, 65536: 2} {
		text := string(distinct(size))
		c := corpusOf(t, text)
		if c.Vocab.Size() != size || c.ids.bytes.length != int64(size*width) || textOf(c) != text {
			t.Errorf("%d symbols: got %d, in %d bytes; text intact: %t", size, c.Vocab.Size(), c.ids.bytes.length, textOf(c) == text)
		}
	}
}

func TestIDsWidenInTheMiddleOfALongText(t *testing.T) {
	if testing.Short() {
		t.Skip("reads megabytes of text")
	}
	text := strings.Repeat("ba\n", pageLength/3+1000) + string(distinct(300)) + "end"
	if c := corpusOf(t, text); c.ids.width != 2 || textOf(c) != text {
		t.Errorf("got %d ids of %d bytes; text intact: %t", c.Len(), c.ids.width, textOf(c) == text)
	}
}

func TestTheVocabularyLimit(t *testing.T) {
	for _, count := range []int{65537, 200_000} {
		_, err := Load(t.Context(), "-", LoadOptions{Stdin: strings.NewReader(string(distinct(count)))})
		wantError(t, err, fmt.Sprintf("has %d different characters", count), "limit is 65536", "-encoding bytes")
	}
	c := corpusOf(t, "a")
	v, err := corpusOf(t, string(distinct(maxVocab))).Vocab.Extend(c.Vocab)
	must(t, err)
	wantError(t, c.Remap(v), "65537 symbols", "limit is 65536")
}

func limitMemory(t testing.TB, limit int64) {
	before := memoryLimit
	t.Cleanup(func() { memoryLimit = before })
	memoryLimit = func() int64 { return limit }
}

func TestWhatMemoryCannotHoldIsRefused(t *testing.T) {
	if memoryLimit() < 1e7 {
		t.Fatalf("this machine is said to have %d bytes", memoryLimit())
	}
	limitMemory(t, 1e6)
	t.Chdir(t.TempDir())
	large := strings.Repeat("a", 2e6)
	writeFile(t, "large", large)
	writeFile(t, "bomb", gzipped(large))
	writeFile(t, "wide", large[:6e5]+string(distinct(300)))
	for source, want := range map[string]string{
		"large": "it has 1.9 MiB, and 976.6 KiB of memory is available",
		"bomb":  "unpacked, it takes more than the 976.6 KiB",
		"wide":  "more than the 976.6 KiB",
		"-":     "standard input: it takes more than the 976.6 KiB",
	} {
		_, err := Load(t.Context(), source, LoadOptions{Stdin: strings.NewReader(large)})
		wantError(t, err, want, "use a part of it")
	}
}

func TestALargeFileIsHeldOnceAsIDs(t *testing.T) {
	if testing.Short() {
		t.Skip("reads megabytes of text")
	}
	const lines = 1 << 21
	path := filepath.Join(t.TempDir(), "large")
	writeFile(t, path, strings.Repeat("abcdefg\r\n", lines))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c, _ := load(t, path, LoadOptions{})
	runtime.ReadMemStats(&after)
	if c.ids.bytes.length != 8*lines || c.ids.at(8*lines-2) != 7 {
		t.Errorf("the ids take %d bytes, and end with %d", c.ids.bytes.length, c.ids.at(c.Len()-2))
	}
	if heap := after.TotalAlloc - before.TotalAlloc; runtime.GOOS != "windows" && heap > 8*lines {
		t.Errorf("reading allocated %d bytes beside the ids", heap)
	}
}

func TestRemap(t *testing.T) {
	const text = "abracadabra"
	c := corpusOf(t, text)
	for _, extra := range []int{0, 1, 300, 65531} {
		v, err := NewVocab(append(distinct(extra), []rune("rdcba")...), false)
		must(t, err)
		must(t, c.Remap(v))
		if textOf(c) != text || c.ids.at(0) != int32(extra+4) {
			t.Errorf("with %d more symbols: got %q, starting with id %d", extra, textOf(c), c.ids.at(0))
		}
	}
	c = corpusOf(t, text)
	wantError(t, c.Remap(corpusOf(t, "abc").Vocab), "standard input", "'d' 'r'")
	if textOf(c) != text {
		t.Errorf("a failed Remap left %q", textOf(c))
	}
	wantError(t, corpusOf(t, string(distinct(100))).Remap(c.Vocab), "and 88 more")
}

func TestFilesAndFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"one/input.txt": "abc", "one/other.txt": "no",
		"many/b.md": "2", "many/a.txt": "1", "many/c": "3", "many/.hidden": "no", "many/sub/d.txt": "no",
		"many/e": "OTTO", "many/binary": "\x00\x01", "many/paper.pdf": "%PDF-1.4",
		"none/binary": "\x00", "empty.txt": "", "names": "mine",
	} {
		writeFile(t, path, text)
	}
	for source, want := range map[string]string{"one/input.txt": "abc", "one": "abc", "many": "123OTTO", "names": "mine"} {
		c, _ := load(t, source, LoadOptions{})
		if path, _ := filepath.Abs(source); textOf(c) != want || c.Source != path {
			t.Errorf("%s: got %q from %s", source, textOf(c), c.Source)
		}
	}
	if c, _ := load(t, "one", LoadOptions{}); c.SHA256 != "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" {
		t.Errorf("the hash of abc is %s", c.SHA256)
	}
	for source, want := range map[string]string{
		"missing.txt": "does not exist", "empty.txt": "is empty: read 0 bytes", "none": "nor any other text file",
	} {
		_, err := Load(t.Context(), source, LoadOptions{})
		wantError(t, err, source, want)
	}
}

func TestWaitingForStdinCanBeInterrupted(t *testing.T) {
	stdin, writer := io.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Load(ctx, "-", LoadOptions{Stdin: stdin}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	must(t, writer.Close())
}

func BenchmarkLoad(b *testing.B) {
	for name, line := range map[string]string{"ASCII": english, "CRLF": strings.ReplaceAll(english, "\n", "\r\n"), "Chinese": chinese} {
		b.Run(name, func(b *testing.B) {
			path, text := filepath.Join(b.TempDir(), "text"), strings.Repeat(line, 50e6/len(line))
			must(b, os.WriteFile(path, []byte(text), 0o666))
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				c, err := Load(b.Context(), path, LoadOptions{})
				must(b, err)
				c.ids.bytes.free()
			}
		})
	}
}
