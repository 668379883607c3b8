package sample

import (
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/data"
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
	packed := strings.NewReader(gzipped(t, strings.Repeat("a", maxHeldBytes+1)))
	_, err := open(t, randomModel(t, "ab", "utf-8")).ReadPrompt(packed)
	if err == nil || !strings.Contains(err.Error(), "over 16 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestFilesAreDecodedAsTheModelNeeds(t *testing.T) {
	for _, test := range []struct{ name, symbols, trainedIn, encoding, file, want string }{
		{"cleaned", "é\n", "utf-8", "auto", "\uFEFFe\u0301\r\né\r", "é\né\n"},
		{"gzipped", "ab\n", "utf-8", "auto", gzipped(t, "ab\n"), "ab\n"},
		{"with a mark", "aé", "utf-8", "auto", "\xff\xfea\x00\xe9\x00", "aé"},
		{"in UTF-8, for GBK", "中文", "gbk", "auto", "中文", "中文"},
		{"in GBK", "中文", "utf-8", "gbk", "\xd6\xd0\xce\xc4", "中文"},
		{"bytes", "\r\n\u00ef\u00bb\u00bf", "bytes", "auto", "\uFEFF\r\n", "\uFEFF\r\n"},
		{"for a model that knows carriage returns", "a\r\n", "utf-8", "auto", "a\r\n", "a\r\n"},
	} {
		m, err := open(t, randomModel(t, test.symbols, test.trainedIn)).WithEncoding(test.encoding)
		if err != nil {
			t.Fatal(err)
		}
		prompt, err := m.ReadPrompt(strings.NewReader(test.file))
		scored := ""
		unseen, scoreErr := m.ScoreSymbols(t.Context(), strings.NewReader(test.file), func(symbols []Surprise) error {
			for _, symbol := range symbols {
				scored += symbol.Text
			}
			return nil
		})
		err = errors.Join(err, scoreErr)
		if prompt != test.want || scored != test.want || unseen.Count > 0 || err != nil {
			t.Errorf("%s: got %q and %q (%v), having skipped %s", test.name, prompt, scored, err, unseen)
		}
	}
}

func TestATypedPromptIsCleanedOrRefused(t *testing.T) {
	c := randomModel(t, "é\n", "gbk")
	if got := generate(t, c, Options{Prime: "\uFEFFe\u0301\r\n"}); got != "é\n" {
		t.Errorf("got %q", got)
	}
	if _, err := collect(t, c, 1, Options{Prime: "\xe9"}); err == nil || !strings.Contains(err.Error(), "not UTF-8") {
		t.Errorf("got %v", err)
	}
}

func TestAForeignLineStopsTheScoring(t *testing.T) {
	text := strings.Repeat("ab\n", 5000) + "a\xe9\nab\n"
	for _, symbols := range []string{"ab\n", "ab\r\n"} {
		m, lines := open(t, randomModel(t, symbols, "windows-1252")), 0
		_, byLine := m.ScoreLines(t.Context(), strings.NewReader(text), func(scored []Line) error {
			lines += len(scored)
			return nil
		})
		_, whole := m.ScoreText(t.Context(), strings.NewReader(text))
		_, _, next := m.Next(t.Context(), strings.NewReader(text))
		for _, err := range []error{byLine, whole, next} {
			if found, ok := errors.AsType[*data.NotTextError](err); !ok || found.Line != 5001 || lines != 5000 {
				t.Errorf("with %q, got %v, and %d lines", symbols, err, lines)
			}
		}
	}
}
