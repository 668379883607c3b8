package sample

import (
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/backends"
)

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var packed strings.Builder
	packer := gzip.NewWriter(&packed)
	_, err := io.WriteString(packer, text)
	if err := errors.Join(err, packer.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.String()
}

func TestAPromptCannotUnpackWithoutEnd(t *testing.T) {
	_, _, err := encodePrompt(randomModel(t, "ab", "utf-8"), gzipped(t, strings.Repeat("a", 2*maxUnpackedPrompt)))
	if err == nil || !strings.Contains(err.Error(), "unpacks to over") {
		t.Errorf("got %v", err)
	}
}

func TestPromptsAreReadAsTheCorpusWas(t *testing.T) {
	long := strings.Repeat("ab\n", 2000)
	for _, test := range []struct{ name, symbols, encoding, prompt, want string }{
		{"cleaned", "é\n", "utf-8", "\uFEFFe\u0301\r\né\r", "é\né\n"},
		{"longer than its bytes", "ab\n", "utf-8", gzipped(t, long), long},
		{"typed, for UTF-16", "aé", "utf-16le", "aé", "aé"},
		{"typed, for GBK", "中文", "gbk", "中文", "中文"},
		{"typed, like a PDF", "%-DFP", "utf-8", "%PDF-", "%PDF-"},
		{"typed, for GBK, after a mark", "中文", "gbk", "\uFEFF中文", "中文"},
		{"in GBK", "中文", "gbk", "\xd6\xd0\xce\xc4", "中文"},
		{"in Windows-1252", "a’", "utf-8", "a\x92", "a’"},
		{"bytes", "\r\n\u00ef\u00bb\u00bf", "bytes", "\uFEFF\r\n", "\uFEFF\r\n"},
		{"for a model that knows carriage returns", "a\r\n", "utf-8", "a\r\n", "a\r\n"},
	} {
		c := randomModel(t, test.symbols, test.encoding)
		ids, unseen, err := encodePrompt(c, test.prompt)
		var got []byte
		for _, id := range ids {
			got = c.Vocab.Append(got, id)
		}
		if string(got) != test.want || unseen.Count > 0 || err != nil {
			t.Errorf("%s: got %.30q (%v), having skipped %s", test.name, got, err, unseen)
		}
	}
}

func TestAForeignLineIsUnseenAndNotFatal(t *testing.T) {
	foreign := strings.Repeat("\xff\xfe", 6) + "\n"
	c := randomModel(t, "ab\n", "utf-8")
	lines := linesOf(t, c, strings.NewReader(strings.Repeat("ab\n", 1000)+foreign))
	if len(lines) != 1001 || lines[1000].Unseen != len(foreign)-1 {
		t.Errorf("a file gives %d lines, the last being %+v", len(lines), lines[len(lines)-1])
	}

	// From a slow pipe, the line arrives alone.
	slow, feed := io.Pipe()
	pieces := make(chan string, 1)
	defer close(pieces)
	pieces <- "ab\n"
	go func() {
		for piece := range pieces {
			_, _ = io.WriteString(feed, piece)
		}
		_ = feed.Close()
	}()
	enough := errors.New("enough")
	unseen, err := ScoreLines(t.Context(), slow, c, backends.Target{Threads: 1}, func(lines []Line) error {
		if lines[0].Text != "ab" {
			return enough
		}
		pieces <- foreign
		return nil
	})
	if !errors.Is(err, enough) || unseen.Count != len(foreign)-1 {
		t.Errorf("a pipe gives %d unseen symbols (%v)", unseen.Count, err)
	}
}
