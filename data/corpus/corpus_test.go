package corpus

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/data"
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

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // a Builder cannot fail
	_ = w.Close()
	return packed.String()
}

// distinct returns n different characters, in descending order.
func distinct(n int) []rune {
	symbols := make([]rune, n)
	for i := range symbols {
		symbols[i] = 0x90000 - rune(i)
	}
	return symbols
}

func limitMemory(t testing.TB, limit int64) {
	before := memoryLimit
	t.Cleanup(func() { memoryLimit = before })
	memoryLimit = func() int64 { return limit }
}

// load reads a corpus, which is the text itself unless the options name one.
func load(t *testing.T, text string, o Options) (*Corpus, error) {
	o.Data = cmp.Or(o.Data, "-")
	return Load(t.Context(), o, strings.NewReader(text), nil)
}

func mustLoad(t *testing.T, text string, o Options) *Corpus {
	t.Helper()
	c, err := load(t, text, o)
	must(t, err)
	return c
}

func corpusOf(t *testing.T, text string) *Corpus { return mustLoad(t, text, Options{}) }

func textOf(c *Corpus) string { return c.Text(0, c.Len()) }

func summaryOf(c *Corpus) string { return strings.Join(c.Summary(), "\n") }

func writeFiles(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for path, text := range files {
		writeFile(t, path, text)
	}
}

func TestIDsAreNarrowAndNeverWrap(t *testing.T) {
	for size, width := range map[int]int{1: 1, 256: 1, 257: 2, 65536: 2} {
		text := string(distinct(size))
		c := corpusOf(t, text)
		if c.Vocab.Size() != size || c.ids.bytes != int64(size*width) || textOf(c) != text {
			t.Errorf("%d symbols: got %d, in %d bytes, or another text", size, c.Vocab.Size(), c.ids.bytes)
		}
	}
}

func TestIDsWidenInTheMiddleOfALongText(t *testing.T) {
	if testing.Short() {
		t.Skip("reads megabytes of text")
	}
	text := strings.Repeat("ba\n", pageBytes/3+1000) + string(distinct(300)) + "end"
	if c := corpusOf(t, text); c.ids.width != 2 || textOf(c) != text {
		t.Errorf("got %d ids of %d bytes; text intact: %t", c.Len(), c.ids.width, textOf(c) == text)
	}
}

func TestTheVocabularyLimit(t *testing.T) {
	for _, count := range []int{65537, 200_000} {
		_, err := load(t, string(distinct(count)), Options{})
		wantError(t, err, fmt.Sprintf("has %d different characters", count), "limit is 65536", "-encoding bytes")
	}
	c := corpusOf(t, "a")
	v, err := corpusOf(t, string(distinct(maxVocab))).Vocab.Extend(c.Vocab)
	must(t, err)
	wantError(t, c.Remap(v), "65537 symbols", "limit is 65536")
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
		"large": "has 1.9 MiB, and it takes more than the 977 KiB",
		"bomb":  "it takes more than the 977 KiB",
		"wide":  "more than the 977 KiB",
		"-":     "standard input: it takes more than the 977 KiB",
	} {
		_, err := load(t, large, Options{Data: source})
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
	c := mustLoad(t, "", Options{Data: path})
	runtime.ReadMemStats(&after)
	if c.ids.bytes != 8*lines || c.ids.at(8*lines-2) != 7 {
		t.Errorf("the ids take %d bytes, and end with %d", c.ids.bytes, c.ids.at(c.Len()-2))
	}
	if heap := after.TotalAlloc - before.TotalAlloc; runtime.GOOS != "windows" && heap > 8*lines {
		t.Errorf("reading allocated %d bytes beside the ids", heap)
	}
}

func TestRemap(t *testing.T) {
	const text = "abracadabra"
	c := corpusOf(t, text)
	for _, extra := range []int{0, 1, 300, 65531} {
		v, err := data.NewVocab(append(distinct(extra), []rune("rdcba")...), false, nil)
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

func TestWaitingForStdinCanBeInterrupted(t *testing.T) {
	stdin, writer := io.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Load(ctx, Options{Data: "-"}, stdin, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	must(t, writer.Close())
}

func TestLocalSize(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for _, variable := range []string{"CHARRNN_DATA", "XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, dir)
	}
	for _, path := range []string{"names/input.txt", "names/other.txt", "parts/a.txt", "parts/b.txt"} {
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("abc"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir("parts")
	const absent = -1
	for source, want := range map[string]int64{
		"a.txt": 3, ".": 6, "../names": 3, "names": 3,
		"tinyshakespeare": absent, "missing": absent, "-": absent, "": absent, os.DevNull: absent,
	} {
		if size, ok := LocalSize(t.Context(), source); ok != (want != absent) || ok && size != want {
			t.Errorf("%q: got %d and %v, want %d", source, size, ok, want)
		}
	}
}

func TestFilesAndFolders(t *testing.T) {
	writeFiles(t, map[string]string{
		"one/input.txt": "abc", "one/other.txt": "no",
		"many/b.md": "2", "many/a.txt": "1", "many/c.json": "3", "many/.hidden": "no", "many/sub/d.txt": "no",
		"many/e": "OTTO", "many/f.gz": gzipped("4"), "many/g": "\xff\xfe5\x00", "many/binary": "\x00\x01",
		"many/paper.pdf": "%PDF-1.4", "many/run.log": "charrnn: no",
		"none/binary": "\x00", "empty.txt": "", "names": "mine",
	})
	for source, want := range map[string]string{
		"one/input.txt": "abc", "one": "abc", "many": "123OTTO45", "names": "mine",
	} {
		c := mustLoad(t, "", Options{Data: source})
		if path, _ := filepath.Abs(source); textOf(c) != want || c.Source != path {
			t.Errorf("%s: got %q from %s", source, textOf(c), c.Source)
		}
	}
	const hashOfABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	if c := mustLoad(t, "", Options{Data: "one"}); c.SHA256 != hashOfABC {
		t.Errorf("the hash of abc is %s", c.SHA256)
	}
	for source, want := range map[string]string{
		"missing.txt": "does not exist", "empty.txt": "is empty", "none": "no text",
	} {
		_, err := load(t, "", Options{Data: source})
		wantError(t, err, source, want)
	}
	const want = `read as: 6 files of text, utf-8; text, utf-16le
left out: not text (2): "binary", "paper.pdf"
left out: charrnn's own output (1): "run.log"
left out: subfolders, which -recursive reads (1): "sub"
begins: "123OTTO45"`
	if got := summaryOf(mustLoad(t, "", Options{Data: "many"})); !strings.HasSuffix(got, want) {
		t.Errorf("the summary is:\n%s", got)
	}
	both := "none/binary" + SourceSeparator + "many/binary"
	if c := mustLoad(t, "", Options{Data: both, Encoding: "bytes"}); textOf(c) != "\x00\x00\x01" {
		t.Errorf("as bytes, got %q", textOf(c))
	}
}

func TestNoFileOfAnotherEncodingIsGarbledOrLost(t *testing.T) {
	writeFiles(t, map[string]string{
		"mixed/a": strings.Repeat("plain\n", 5000) + "café\n", "mixed/b": "\n\ncaf\xe9\n", "mixed/c": "th\xe9\n",
		"marked/a": "\uFEFFcafé ", "marked/b": "caf\xe9 ", "marked/c": "plain",
		"wide/a.txt": "plain", "wide/b.txt": "h\x00i\x00",
	})
	_, err := load(t, "", Options{Data: "mixed"})
	wantError(t, err, "b: line 3 is not UTF-8", "-encoding", filepath.Join("mixed", "c"), "convert them")
	_, err = load(t, "", Options{Data: "mixed", Encoding: "windows-1252"})
	wantError(t, err, "a: it is UTF-8", "convert them")
	_, err = load(t, "", Options{Data: "wide"})
	wantError(t, err, "b.txt: line 1 holds NUL", "utf-16le")
	if c := mustLoad(t, "", Options{Data: "marked", Encoding: "latin1"}); textOf(c) != "café café plain" {
		t.Errorf("got %q", textOf(c))
	}
}

func TestOtherFormatsAreRefusedByName(t *testing.T) {
	for text, what := range map[string]string{
		"%PDF-1.7\n": ".pdf", "PK\x03\x04\x14\x00a.txt": ".zip", "\x89PNG\r\n\x1a\n\x00": ".png",
	} {
		for _, encoding := range []string{"auto", "utf-8"} {
			_, err := load(t, text, Options{Encoding: encoding})
			wantError(t, err, what, "-encoding bytes")
		}
		if c := mustLoad(t, text, Options{Encoding: "bytes"}); textOf(c) != text {
			t.Errorf("%s was altered", what)
		}
	}
}

func TestAHeaderAndWhatIsAboveItAreSkipped(t *testing.T) {
	text := strings.Repeat("title ", blockBytes) + "\nname\nann\nbo\n"
	whole, skipped := corpusOf(t, text), mustLoad(t, text, Options{Header: "2"})
	if textOf(skipped) != "ann\nbo\n" || skipped.SHA256 == whole.SHA256 {
		t.Errorf("got %.20q, with the hash %s", textOf(skipped), skipped.SHA256)
	}
	if c := mustLoad(t, text, Options{Header: "2", Lines: true}); c.ItemCount() != 2 {
		t.Errorf("got %d items", c.ItemCount())
	}
}

func TestATableAndItsTextHaveDifferentHashes(t *testing.T) {
	const saved = "name\n\"ann\"\n"
	table := mustLoad(t, saved, Options{Format: "csv", Header: "1", Lines: true})
	if text := mustLoad(t, saved, Options{Format: "text", Header: "1", Lines: true}); text.SHA256 == table.SHA256 {
		t.Error("a run could be resumed on the other")
	}
}

func TestValidationOnAnotherText(t *testing.T) {
	writeFiles(t, map[string]string{"val": "zebra", "empty": "", "short": "a", "gbk": "\xc4\xe3\xba\xc3"})
	c := mustLoad(t, "some", Options{ValData: "val"})
	if textOf(c) != "some" || textOf(c.Val) != "zebra" || string(c.Vocab.Symbols()) != "abemorsz" {
		t.Errorf("got %q and %q, in %q", textOf(c), textOf(c.Val), c.Vocab.Symbols())
	}
	for name, want := range map[string]string{
		"empty": "is empty", "short": "one symbol", "gbk": "not UTF-8", "-": "both",
	} {
		_, err := load(t, "some", Options{ValData: name})
		wantError(t, err, "validation text", want)
	}
}

func TestPublishedCorpora(t *testing.T) {
	if os.Getenv("CHARRNN_DATA") == "" {
		t.Skip("set CHARRNN_DATA to a folder with tinyshakespeare/input.txt and names/input.txt")
	}
	for name, want := range map[string][2]int{"tinyshakespeare": {1_115_394, 65}, "names": {228_145, 27}} {
		if c := mustLoad(t, "", Options{Data: name}); [2]int{c.Len(), c.Vocab.Size()} != want {
			t.Errorf("%s has %d symbols of %d kinds", name, c.Len(), c.Vocab.Size())
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	const line = "It was a plain day, and the cat sat on the mat."
	for name, line := range map[string]string{"ASCII": line + "\n", "CRLF": line + "\r\n", "Chinese": "一只小猫坐在窗台上。\n"} {
		b.Run(name, func(b *testing.B) {
			path, text := filepath.Join(b.TempDir(), "text"), strings.Repeat(line, 50e6/len(line))
			must(b, os.WriteFile(path, []byte(text), 0o666))
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				c, err := Load(b.Context(), Options{Data: path}, nil, nil)
				must(b, err)
				c.ids.free()
			}
		})
	}
}
