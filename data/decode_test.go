package data

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"
)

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

func saveAs(t testing.TB, encoding, text string) string {
	t.Helper()
	charset, err := htmlindex.Get(encoding)
	switch encoding {
	case "utf-32le":
		charset, err = utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), nil
	case "utf-32be":
		charset, err = utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), nil
	}
	must(t, err)
	saved, err := charset.NewEncoder().String(text)
	must(t, err)
	return saved
}

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // a Builder cannot fail
	_ = w.Close()
	return packed.String()
}

func loadText(t *testing.T, text, encoding string) (*Corpus, string) {
	t.Helper()
	return load(t, "-", LoadOptions{Encoding: encoding, Stdin: strings.NewReader(text)})
}

// stream returns what NewDecoder makes of r, for a model with the given encoding.
func stream(r io.Reader, encoding string) (string, error) {
	decoder, err := NewDecoder(r, encoding)
	var text []byte
	for err == nil {
		var symbol rune
		if symbol, _, err = decoder.ReadRune(); errors.Is(err, io.EOF) {
			return string(text), nil
		}
		if encoding == "bytes" {
			text = append(text, byte(symbol))
		} else {
			text = utf8.AppendRune(text, symbol)
		}
	}
	return "", err
}

func TestHowATextWasSavedDoesNotMatter(t *testing.T) {
	if testing.Short() {
		t.Skip("reads megabytes of text")
	}
	for _, line := range []string{english, french, russian, chinese, japanese, korean, emoji} {
		clean := strings.Repeat(line, 400) // longer than a head, and than a transformer's buffer
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		saved := map[string]string{
			"BOM": bom + clean, "joined BOMs": strings.Repeat(bom+line, 400),
			"CRLF": crlf, "CR": strings.ReplaceAll(clean, "\n", "\r"), "decomposed": norm.NFD.String(clean),
			"gzip": gzipped(clean), "two gzips": gzipped(clean[:101]) + gzipped(clean[101:]),
			"all at once": gzipped(saveAs(t, "utf-16be", norm.NFD.String(crlf))),
		}
		for _, wide := range []string{"utf-16le", "utf-16be", "utf-32le", "utf-32be"} {
			saved[wide], saved[wide+" with BOM"] = saveAs(t, wide, clean), saveAs(t, wide, bom+crlf)
		}
		for how, text := range saved {
			if c, notices := loadText(t, text, "auto"); textOf(c) != clean || notices != "" {
				t.Errorf("%s: %.10s became %.20q, with the notices %q", how, line, textOf(c), notices)
			}
			for _, model := range []string{"utf-8", "utf-16le", "gbk"} {
				if got, err := stream(strings.NewReader(text), model); got != clean {
					t.Errorf("%s: for a model of %s, %.10s became %.20q (%v)", how, model, line, got, err)
				}
			}
		}
	}
}

func TestEncodings(t *testing.T) {
	ascii := strings.Repeat(english, 5000) // longer than a block
	at := fmt.Sprintf("offset %d", len(ascii))
	for _, test := range []struct{ text, asked, resolved, want, notice string }{
		{ascii + "\x92s \x93\x85\x94", "", "windows-1252", ascii + "’s “…”", at + ", so it is read as Windows-1252"},
		{ascii + "\x92é", "", "utf-8", ascii + "\uFFFDé", at + "; it stays UTF-8"},
		{"é" + "😀"[:3] + "a", "", "utf-8", "é\uFFFDa", "offset 2"},
		{russian + "\xd0", "", "utf-8", russian + "\uFFFD", "stays UTF-8"},
		{bom + "a\x92", "", "utf-8", "a\uFFFD", "offset 4"},
		{"a\x92", "UTF8", "utf-8", "a\uFFFD", "offset 1"},
		{"a\uFFFD", "", "utf-8", "a\uFFFD", ""},
		{english + "\x00" + english, "", "utf-8", english + "\x00" + english, ""},
		{strings.Repeat("a/b.txt\x00cd.txt\x00", 99), "", "utf-8", strings.Repeat("a/b.txt\x00cd.txt\x00", 99), ""},
		{saveAs(t, "utf-16be", strings.Repeat("GATTACA", 9)), "", "utf-16be", strings.Repeat("GATTACA", 9), ""},
		{saveAs(t, "utf-16be", english), "utf-16", "utf-16be", english, "in spite of"},
		{saveAs(t, "utf-16le", english) + "x", "", "utf-16le", english + "\uFFFD", "not all valid utf-16le"},
		{bom + chinese, "gbk", "utf-8", chinese, "in spite of -encoding gbk"},
		{"é", "latin1", "windows-1252", "Ã©", "may be UTF-8"},
		{"a\xff", "cp936", "gbk", "a\uFFFD", "not all valid gbk"},
		{bom + "e\u0301\r\n", "bytes", "bytes", bom + "e\u0301\r\n", ""},
		{gzipped(english), "bytes", "bytes", gzipped(english), "unpack it first"},
	} {
		c, notices := loadText(t, test.text, test.asked)
		if c.Encoding != test.resolved || textOf(c) != test.want {
			t.Errorf("%.30q as %q: got %.30q as %s", test.text, test.asked, textOf(c), c.Encoding)
		}
		if !strings.Contains(notices, test.notice) || (notices == "") != (test.notice == "") {
			t.Errorf("%.30q as %q: got the notices %q, want %q", test.text, test.asked, notices, test.notice)
		}
	}
}

func TestEncodingNames(t *testing.T) {
	for _, name := range []string{"", "Auto", "bytes", "GBK", "Shift-JIS", "sjis", "cp1252", "koi8-r", "utf-8-sig", "utf-32"} {
		must(t, CheckEncoding(name))
	}
	for _, name := range []string{"morse", "replacement", "iso-2022-kr"} {
		wantError(t, CheckEncoding(name), name, "such as")
	}
	for _, name := range []string{"", "auto", "morse"} {
		_, err := NewDecoder(nil, name)
		wantError(t, err, "the model's encoding")
	}
}

func TestLegacyEncodings(t *testing.T) {
	for _, test := range []struct{ line, encoding, guessed string }{
		{french, "windows-1252", "windows-1252"},
		{finnish, "windows-1252", "windows-1252"},
		{chinese, "gbk", "bytes"},
		{strings.Repeat(english, 20) + chinese, "gbk", "bytes"},
		{japanese, "shift_jis", "bytes"},
		{strings.Repeat(english, 20) + japanese, "shift_jis", "bytes"},
		{japanese, "euc-jp", "bytes"},
		{korean, "euc-kr", "bytes"},
		{russian, "windows-1251", "bytes"},
		{russian, "koi8-r", "bytes"},
	} {
		text := strings.Repeat(test.line, 50)
		saved := saveAs(t, test.encoding, strings.ReplaceAll(text, "\n", "\r\n"))
		want := map[string]string{"bytes": saved, "windows-1252": text}[test.guessed]
		if c, notices := loadText(t, saved, "auto"); c.Encoding != test.guessed || textOf(c) != want || !strings.Contains(notices, "-encoding") {
			t.Errorf("%s is taken for %s, with the notices %q", test.encoding, c.Encoding, notices)
		}
		if c, notices := loadText(t, gzipped(saved), test.encoding); c.Encoding != test.encoding || textOf(c) != text || notices != "" {
			t.Errorf("%s: got %.20q as %s, with the notices %q", test.encoding, textOf(c), c.Encoding, notices)
		}
		if got, err := stream(strings.NewReader(saved), test.encoding); got != text {
			t.Errorf("a model of %s reads its corpus as %.20q (%v)", test.encoding, got, err)
		}
		if test.guessed == "bytes" {
			_, err := stream(strings.NewReader(saved), "utf-8")
			wantError(t, err, "offset", "convert it to UTF-8")
			_, err = Load(t.Context(), "-", LoadOptions{Stdin: strings.NewReader(gzipped(saved))})
			wantError(t, err, "-encoding gbk", "unpack it")
		}
	}
}

func TestRandomBytesAreKept(t *testing.T) {
	text := make([]byte, 20_000)
	for seed := range byte(20) {
		_, _ = rand.NewChaCha8([32]byte{seed}).Read(text)
		if c, _ := loadText(t, string(text), "auto"); !c.Vocab.Bytes() || c.Vocab.Size() != 256 || textOf(c) != string(text) {
			t.Errorf("seed %d: read as %s, with %d symbols", seed, c.Encoding, c.Vocab.Size())
		}
	}
}

func TestOtherFormatsAreRefusedByName(t *testing.T) {
	for text, what := range map[string]string{
		"%PDF-1.7\n":                                       "PDF",
		"PK\x03\x04\x14\x00word/document.xml":              ".docx",
		"PK\x03\x04\x14\x00[Content_Types].xml":            ".docx",
		"PK\x03\x04\x14\x00a.txt":                          "zip",
		"BZh91AY&SY":                                       "bzip2",
		gzipped(gzipped(english)):                          "gzip",
		gzipped(strings.Repeat("\x00", 257) + "ustar\x00"): "tar",
	} {
		for _, encoding := range []string{"auto", "utf-8"} {
			_, err := Load(t.Context(), "-", LoadOptions{Encoding: encoding, Stdin: strings.NewReader(text)})
			wantError(t, err, what, "-encoding bytes")
		}
		_, err := stream(strings.NewReader(text), "utf-8")
		wantError(t, err, what)
		if c, _ := loadText(t, text, "bytes"); textOf(c) != text {
			t.Errorf("%s was altered", what)
		}
	}
}

func TestDamagedOrEmptyFiles(t *testing.T) {
	packed := gzipped(strings.Repeat(english, 1000))
	for text, want := range map[string]string{
		packed[:5]:                    "cut short",
		packed[:len(packed)-20]:       "cut short",
		packed[:len(packed)-1] + "\a": "checksum",
		bom:                           "read 3 bytes and no text",
	} {
		_, err := Load(t.Context(), "-", LoadOptions{Stdin: strings.NewReader(text)})
		wantError(t, err, "standard input", want)
	}
}

func TestEachFileOfAFolderHasItsOwnEncoding(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a": bom + french, "b": saveAs(t, "utf-16be", french), "c.gz": gzipped(french), "d": saveAs(t, "windows-1252", french), "e.pdf": "%PDF-",
	} {
		writeFile(t, filepath.Join(dir, name), text)
	}
	c, notices := load(t, dir, LoadOptions{})
	if textOf(c) != strings.Repeat(french, 4) || !strings.Contains(notices, "such as e.pdf") || !strings.Contains(notices, "d is not valid UTF-8 at offset 1") {
		t.Errorf("got %q, with the notices %q", textOf(c), notices)
	}

	dir, gbk := t.TempDir(), saveAs(t, "gbk", chinese)
	writeFile(t, filepath.Join(dir, "a"), "é\r\n")
	writeFile(t, filepath.Join(dir, "b"), gbk)
	if c, notices := load(t, dir, LoadOptions{}); textOf(c) != "é\r\n"+gbk || !strings.Contains(notices, "all the folder's files") {
		t.Errorf("got %q, with the notices %q", textOf(c), notices)
	}
}

func TestCleaningIgnoresTheEdgesOfBuffers(t *testing.T) {
	pieces := []string{"e", "\r", "\n", bom, "\u0301", "\u0323", "\u1100", "\u1161", "\u11a8", "\u0344", "\uff9e", "가", "😀", "\xff", "\xef\xbb"}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Repeat("a", rapid.IntRange(4000, 4100).Draw(t, "padding"))
		for range rapid.IntRange(1, 20).Draw(t, "runs") {
			text += strings.Repeat(rapid.SampledFrom(pieces).Draw(t, "piece"), rapid.IntRange(1, 70).Draw(t, "times"))
		}
		want := cleanAtOnce(t, text, "utf-8")
		for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if got, err := io.ReadAll(decode(r, "utf-8")); string(got) != want {
				t.Fatalf("got %+q (%v), want %+q", got[4000:], err, want[4000:])
			}
		}
	})
}

// cleanAtOnce is what decode does, with no streaming.
func cleanAtOnce(t interface{ Fatal(...any) }, text, encoding string) string {
	text, err := charsetDecoder(encoding).String(text)
	if err != nil {
		t.Fatal(err)
	}
	return norm.NFC.String(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.ReplaceAll(text, bom, "")))
}

// FuzzDecode holds a corpus, and a stream that arrives a byte at a time, against the same steps
// taken on the whole text at once. Its padding moves the text across the edges of buffers.
func FuzzDecode(f *testing.F) {
	encodings := []string{"auto", "bytes", "utf-8", "utf-16", "utf-32be", "gbk", "gb18030", "shift_jis", "iso-2022-jp", "big5", "euc-kr", "windows-1258"}
	for i, seed := range []string{
		"plain\r\n\r", bom + emoji, "\xf0\x9f\x98", "a\x00\xff\xed\xa0\x80", string(distinct(300)), norm.NFD.String(french + korean),
		"e" + strings.Repeat("\u0301", 40), gzipped(english), saveAs(f, "utf-16le", russian), saveAs(f, "gbk", chinese), "%PDF-",
	} {
		f.Add([]byte(seed), uint8(0), uint16(0))
		f.Add([]byte(seed), uint8(i+1), uint16(4090))
	}
	limitMemory(f, 1e8)
	f.Fuzz(func(t *testing.T, text []byte, choice uint8, padding uint16) {
		text = append(bytes.Repeat([]byte{' '}, int(padding%5000)), text...)
		asked := encodings[int(choice)%len(encodings)]
		c, err := Load(t.Context(), "-", LoadOptions{Encoding: asked, Stdin: bytes.NewReader(text)})
		if err != nil {
			if asked == "bytes" && len(text) > 0 {
				t.Fatal(err)
			}
			_, _ = stream(bytes.NewReader(text), "utf-8") // must not panic
			return
		}
		defer c.ids.bytes.free()

		want := string(text)
		if c.Encoding != "bytes" {
			if unpacker, err := gzip.NewReader(strings.NewReader(want)); err == nil {
				plain, err := io.ReadAll(unpacker)
				must(t, err)
				want = string(plain)
			}
			want = cleanAtOnce(t, want, c.Encoding)
		}
		if textOf(c) != want {
			t.Fatalf("the corpus in %s is %+q, want %+q", c.Encoding, strings.TrimLeft(textOf(c), " "), strings.TrimLeft(want, " "))
		}
		got, err := stream(iotest.OneByteReader(bytes.NewReader(text)), c.Encoding)
		// A stream has no -encoding to overrule what it looks like.
		if (asked == "auto" || asked == "bytes") && (err != nil || got != want) {
			t.Fatalf("the stream in %s is %+q (%v), want %+q", c.Encoding, got, err, want)
		}
	})
}
