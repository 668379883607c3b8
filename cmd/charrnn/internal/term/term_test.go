package term

import (
	"io"
	"strings"
	"testing"
)

func TestControlCharactersAreShownAsText(t *testing.T) {
	var shown strings.Builder
	out := &Output{W: &shown, Escapes: true}
	out.Printf("%s\n", "a\x1b[2J\u009b\xff")
	out.Table([]string{"\a"})
	out.JSON("語\u009b\x1b\x7f")
	want := `a\x1b[2J\u009b\xff` + "\n" + `\a` + "\n" + `"語\u009b\u001b\u007f"` + "\n"
	if shown.String() != want {
		t.Errorf("got %q, want %q", &shown, want)
	}
}

func TestOnlyResultsReachAPipeUnchanged(t *testing.T) {
	var stdout, stderr strings.Builder
	c := New(nil, &stdout, &stderr)
	c.Stdout.Printf("\x1b")
	c.Notice("\x1b")
	if stdout.String() != "\x1b" || stderr.String() != `charrnn: \x1b`+"\n" {
		t.Errorf("stdout has %q, and stderr %q", &stdout, &stderr)
	}
}

func TestATerminalGetsWholeCharactersFromAnyPieces(t *testing.T) {
	const text, want = "é語\r\n\rx\u009b\x1b\xff\xe8\xaa", "é語\n" + `\rx\u009b\x1b\xff\xe8\xaa`
	for cut := range len(text) {
		var shown strings.Builder
		w := &TextWriter{Out: &Output{W: &shown, Escapes: true}}
		_, _ = io.WriteString(w, text[:cut])
		_, _ = io.WriteString(w, text[cut:])
		w.Flush()
		if shown.String() != want {
			t.Errorf("cut at %d, it shows %q, want %q", cut, &shown, want)
		}
	}
}
