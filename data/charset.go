package data

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/charrnn/charrnn/model"
)

// These encodings have a meaning of their own in Decode. Any other is a name such as "gbk".
const (
	Auto  = "auto"
	Bytes = "bytes"
	UTF8  = "utf-8"
)

// encodingAliases are names that Windows and Python use, and the WHATWG Encoding Standard lacks.
var encodingAliases = map[string]string{
	"": Auto, "utf-8-sig": UTF8, "utf16": "utf-16le", "utf-16-le": "utf-16le", "utf-16-be": "utf-16be",
	"utf-32": "utf-32le", "latin-1": "windows-1252", "cp932": "shift_jis", "cp936": "gbk", "cp949": "euc-kr",
	"cp950": "big5", "macroman": "macintosh", "mac-roman": "macintosh", "mac_roman": "macintosh",
}

var utf32Encodings = map[string]encoding.Encoding{
	"utf-32le": utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM),
	"utf-32be": utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
}

// ParseEncoding returns the one spelling of an encoding's name, or a *model.FieldError.
func ParseEncoding(name string) (string, error) {
	lower := strings.ToLower(name)
	lower = cmp.Or(encodingAliases[lower], lower)
	if lower == Auto || lower == Bytes || utf32Encodings[lower] != nil {
		return lower, nil
	}
	// The replacement encoding stands for those that the standard names but does not decode.
	if found, err := htmlindex.Get(lower); err == nil && found != encoding.Replacement {
		return htmlindex.Name(found)
	}
	const choices = "auto, bytes, or a name such as utf-8, utf-16, windows-1252, gbk or shift_jis"
	return "", &model.FieldError{Name: "encoding", Reason: fmt.Sprintf("must be %s, not %q", choices, name)}
}

// decoderFor takes a name that ParseEncoding has returned, other than Auto and Bytes.
func decoderFor(name string) *encoding.Decoder {
	found, _ := htmlindex.Get(name)
	return cmp.Or(found, utf32Encodings[name]).NewDecoder()
}

// MarkedEncoding returns the encoding that a text's byte-order mark declares, or "". It consumes nothing.
func MarkedEncoding(text *bufio.Reader) string {
	// UTF-32 comes first, since its little-endian mark starts with UTF-16's.
	for _, known := range []struct{ mark, encoding string }{
		{"\xff\xfe\x00\x00", "utf-32le"}, {"\x00\x00\xfe\xff", "utf-32be"},
		{"\xff\xfe", "utf-16le"}, {"\xfe\xff", "utf-16be"}, {"\xef\xbb\xbf", UTF8},
	} {
		if startsWith(text, known.mark) {
			return known.encoding
		}
	}
	return ""
}

// legacyText is bytes that are said to be in an encoding from before Unicode. It fails at their end if they have
// proved to be UTF-8 beyond ASCII, which that encoding has garbled.
type legacyText struct {
	io.Reader
	encoding          string
	unchecked         []byte // It holds the start of a character.
	notUTF8, notASCII bool
}

func (t *legacyText) Read(p []byte) (int, error) {
	n, err := t.Reader.Read(p)
	if t.notUTF8 {
		return n, err
	}
	t.unchecked = append(t.unchecked, p[:n]...)
	for !t.notUTF8 && utf8.FullRune(t.unchecked) {
		symbol, size := utf8.DecodeRune(t.unchecked)
		t.notUTF8 = symbol == utf8.RuneError && size == 1
		t.notASCII = t.notASCII || size > 1
		t.unchecked = t.unchecked[size:]
	}
	if errors.Is(err, io.EOF) && t.notASCII && !t.notUTF8 && len(t.unchecked) == 0 {
		err = fmt.Errorf("it is UTF-8, and not %s; read it without -encoding or, "+
			"if the files' encodings differ, convert them all to UTF-8", t.encoding)
	}
	return n, err
}
