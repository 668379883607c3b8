package data

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"flag"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"
)

// TestMain gives the property tests a fixed seed, which the command line may replace.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The package has declared it.
	m.Run()
}

const (
	english  = "It was a plain day, and the cat sat on the mat.\nNobody minded.\n"
	french   = "L’été où Zoé mangea des crêpes à Besançon fut très chaud.\n"
	finnish  = "Hääyöaie jäi tekemättä, sillä sää oli kylmä ja päivä lyhyt.\n"
	russian  = "Кошка сидела на окне и смотрела на улицу.\n"
	chinese  = "一只小猫坐在窗台上，看着街上来来往往的行人，一直到天黑。\n"
	japanese = "ネコはまどのそばにすわって、ゆっくりと通りを眺めていました。\n"
	korean   = "고양이가 창가에 앉아 거리를 내다보았다.\n"
	emoji    = "Καλημέρα 😀 κόσμε 👩‍👩‍👧\n"
	bom      = "\uFEFF"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // a Builder cannot fail
	_ = w.Close()
	return packed.String()
}

func saveAs(t testing.TB, encoding, text string) string {
	t.Helper()
	charset, _ := htmlindex.Get(encoding)
	saved, err := cmp.Or(charset, utf32Encodings[encoding]).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

func decoded(saved, encoding string) (string, error) {
	text, err := io.ReadAll(Decode(strings.NewReader(saved), encoding))
	return string(text), err
}

func TestHowATextWasSavedDoesNotMatter(t *testing.T) {
	for _, line := range []string{english, french, russian, chinese, japanese, korean, emoji} {
		clean := strings.Repeat(line, 200) // It is longer than a transformer's buffer.
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		saved := map[string]string{
			"BOM": bom + clean, "joined BOMs": strings.Repeat(bom+line, 200),
			"CRLF": crlf, "CR": strings.ReplaceAll(clean, "\n", "\r"), "decomposed": norm.NFD.String(clean),
			"gzip": gzipped(clean), "two gzips": gzipped(clean[:101]) + gzipped(clean[101:]),
			"all at once": gzipped(saveAs(t, "utf-16be", bom+norm.NFD.String(crlf))),
		}
		for _, wide := range []string{"utf-16le", "utf-16be", "utf-32le", "utf-32be"} {
			saved[wide] = saveAs(t, wide, bom+crlf)
		}
		for how, text := range saved {
			if got, err := decoded(text, Auto); got != clean || err != nil {
				t.Errorf("%s: %.10s became %.20q (%v)", how, line, got, err)
			}
		}
	}
}

func TestOtherEncodingsMustBeNamed(t *testing.T) {
	for _, test := range [][2]string{
		{"windows-1252", french}, {"windows-1252", finnish}, {"gbk", chinese}, {"shift_jis", japanese},
		{"euc-jp", japanese}, {"euc-kr", korean}, {"windows-1251", russian}, {"koi8-r", russian},
	} {
		encoding, text := test[0], strings.Repeat(english, 1000)+test[1]
		saved := saveAs(t, encoding, strings.ReplaceAll(text, "\n", "\r\n"))
		_, err := decoded(saved, Auto)
		wantError(t, err, "line 2001 is not UTF-8", "-encoding")
		if got, err := decoded(gzipped(saved), encoding); got != text || err != nil {
			t.Errorf("%s: got %.20q (%v)", encoding, got, err)
		}
	}
}

func TestEncodings(t *testing.T) {
	for _, test := range []struct{ saved, encoding, want, wantError string }{
		{saved: "a\n\x92é", wantError: "line 2 is not UTF-8"},
		{saved: "a\r\r\xd0", wantError: "line 3 is not UTF-8"},
		{saved: bom + "a\x92", wantError: "line 1 is not UTF-8"},
		{saved: "a\nb\x00", wantError: "line 2 holds NUL"},
		{saved: saveAs(t, "utf-16le", english), wantError: "-encoding utf-16le"},
		{saved: "a\uFFFD", want: "a\uFFFD"},
		{saved: "a\x92\x00", encoding: "UTF8", want: "a\uFFFD\x00"},
		{saved: bom + "é" + "😀"[:3] + "a", encoding: "utf-8", want: "é\uFFFDa"},
		{saved: saveAs(t, "utf-16be", english), encoding: "utf-16be", want: english},
		{saved: bom + chinese, encoding: "gbk", want: chinese},
		{saved: english + chinese, encoding: "gbk", wantError: "it is UTF-8, and not gbk"},
		{saved: "é\xc3", encoding: "latin1", want: "Ã©Ã"},
		{saved: "a\xff", encoding: "cp936", want: "a\uFFFD"},
		{saved: bom + "e\u0301\r\n", encoding: Bytes, want: bom + "e\u0301\r\n"},
		{saved: gzipped(english), encoding: Bytes, want: gzipped(english)},
		{saved: gzipped(english)[:5], wantError: "cut short"},
		{saved: gzipped(english)[:30], wantError: "cut short"},
		{saved: gzipped(english)[:len(gzipped(english))-1] + "\a", wantError: "damaged"},
		{saved: "a", encoding: "replacement", wantError: "such as"},
		{saved: "a", encoding: "iso-2022-kr", wantError: "such as"},
	} {
		got, err := decoded(test.saved, test.encoding)
		if test.wantError != "" {
			wantError(t, err, test.wantError)
		} else if got != test.want || err != nil {
			t.Errorf("%q as %q: got %q (%v)", test.saved, test.encoding, got, err)
		}
	}
}

func TestALineThatHasArrivedIsNotHeldBack(t *testing.T) {
	for _, test := range [][2]string{{"\n"}, {"a\n"}, {"é\r"}, {french}, {"ab\n", "e"}, {"ab\n", "\xc3"}} {
		line, more := test[0], strings.NewReader("more")
		text := Decode(io.MultiReader(strings.NewReader(line+test[1]), more), Auto)
		got := make([]byte, 100)
		n, err := text.Read(got)
		if string(got[:n]) != strings.ReplaceAll(line, "\r", "\n") || err != nil || more.Len() == 0 {
			t.Errorf("of %q, got %q (%v)", line, got[:n], err)
		}
	}
}

// checkDecode holds a stream, in one piece and a byte at a time, against the same steps taken on the whole text.
func checkDecode(t rapid.TB, saved, encoding string) {
	buffered := bufio.NewReader(strings.NewReader(saved))
	if startsWith(buffered, "\x1f\x8b\x08") {
		return
	}
	marked := MarkedEncoding(buffered)
	want, _ := decoderFor(cmp.Or(marked, strings.Replace(encoding, Auto, UTF8, 1))).String(saved)
	isDamaged := cmp.Or(marked, UTF8) == UTF8 && !utf8.ValidString(saved)
	isRefused := encoding == Auto && (isDamaged || strings.Contains(want, "\x00"))
	if marked == "" && encoding != Auto && !strings.HasPrefix(encoding, "utf-") {
		isRefused = !isDamaged && utf8.RuneCountInString(saved) < len(saved)
	}
	want = norm.NFC.String(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.ReplaceAll(want, bom, "")))
	for _, r := range []io.Reader{strings.NewReader(saved), iotest.OneByteReader(strings.NewReader(saved))} {
		got, err := io.ReadAll(Decode(r, encoding))
		if (err != nil) != isRefused || !isRefused && string(got) != want {
			t.Fatalf("got %+q (%v), want %+q", bytes.TrimLeft(got, " "), err, strings.TrimLeft(want, " "))
		}
	}
}

func TestCleaningIgnoresTheEdgesOfBuffers(t *testing.T) {
	pieces := []string{
		"e", "\r", "\n", bom, "\u0301", "\u0323", "\u1100", "\u1161", "\u11a8", "\u0344", "가", "😀", "\xff", "\xef\xbb",
	}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Repeat(" ", rapid.IntRange(4000, 4100).Draw(t, "padding"))
		for range rapid.IntRange(1, 20).Draw(t, "runs") {
			text += strings.Repeat(rapid.SampledFrom(pieces).Draw(t, "piece"), rapid.IntRange(1, 70).Draw(t, "times"))
		}
		checkDecode(t, text, UTF8)
		checkDecode(t, text, Auto)
		checkDecode(t, text, "windows-1252")
	})
}

func FuzzDecode(f *testing.F) {
	encodings := []string{Auto, UTF8, "utf-16le", "utf-32be", "gbk", "shift_jis", "big5", "windows-1258"}
	seeds := []string{"plain\r\n\r", bom + "😀", "\xf0\x9f\x98", "a\x00\xff", "e\u0301\u0323", "\xff\xfea\x00"}
	for i, seed := range seeds {
		f.Add(seed, uint8(0))
		f.Add(seed, uint8(i+1))
	}
	f.Fuzz(func(t *testing.T, saved string, choice uint8) {
		checkDecode(t, saved, encodings[int(choice)%len(encodings)])
	})
}
