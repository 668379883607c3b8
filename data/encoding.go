package data

import (
	"cmp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode/utf32"
)

const (
	encodingAuto    = "auto"
	encodingBytes   = "bytes"
	encodingUTF8    = "utf-8"
	encodingUTF16LE = "utf-16le"
	encodingUTF16BE = "utf-16be"
	encodingUTF32LE = "utf-32le"
	encodingUTF32BE = "utf-32be"
	encodingWestern = "windows-1252"
	encodingMac     = "macintosh"
)

// aliases are names that Windows and Python use, and the WHATWG Encoding Standard lacks.
var aliases = map[string]string{
	"": encodingAuto, "utf-8-sig": encodingUTF8, "utf16": encodingUTF16LE, "utf-16-le": encodingUTF16LE,
	"utf-16-be": encodingUTF16BE, "utf-32": encodingUTF32LE, "latin-1": encodingWestern,
	"cp932": "shift_jis", "cp936": "gbk", "cp949": "euc-kr", "cp950": "big5",
	"macroman": encodingMac, "mac-roman": encodingMac, "mac_roman": encodingMac,
}

// CheckEncoding returns an error if name is no value for LoadOptions.Encoding.
func CheckEncoding(name string) error {
	_, err := parseEncoding(name)
	return err
}

// parseEncoding returns the one spelling of an encoding's name.
func parseEncoding(name string) (string, error) {
	lower := strings.ToLower(name)
	lower = cmp.Or(aliases[lower], lower)
	switch lower {
	case encodingAuto, encodingBytes, encodingUTF32LE, encodingUTF32BE:
		return lower, nil
	}
	// The replacement encoding stands for those that the standard names but does not decode.
	if found, err := htmlindex.Get(lower); err == nil && found != encoding.Replacement {
		return htmlindex.Name(found)
	}
	return "", invalid("encoding", "must be auto, bytes, or a name such as utf-8, utf-16, windows-1252, gbk or shift_jis, not %q", name)
}

// charsetDecoder converts to UTF-8 from an encoding that parseEncoding returned, other than auto
// and bytes. What is not valid becomes U+FFFD, and a byte-order mark stays.
func charsetDecoder(name string) *encoding.Decoder {
	switch name {
	case encodingUTF32LE:
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM).NewDecoder()
	case encodingUTF32BE:
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM).NewDecoder()
	}
	found, _ := htmlindex.Get(name)
	return found.NewDecoder()
}

// isLegacy reports whether a resolved encoding is one of those from before Unicode.
func isLegacy(name string) bool {
	return name != encodingBytes && !strings.HasPrefix(name, "utf-")
}
