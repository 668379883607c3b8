package data

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// byteOrderMarks has UTF-32 first, since its little-endian mark starts with UTF-16's.
var byteOrderMarks = []struct{ mark, encoding string }{
	{"\xff\xfe\x00\x00", encodingUTF32LE},
	{"\x00\x00\xfe\xff", encodingUTF32BE},
	{"\xff\xfe", encodingUTF16LE},
	{"\xfe\xff", encodingUTF16BE},
	{"\xef\xbb\xbf", encodingUTF8},
}

// markedEncoding is the encoding that a text's byte-order mark declares, or "".
func markedEncoding(head []byte) string {
	for _, bom := range byteOrderMarks {
		if bytes.HasPrefix(head, []byte(bom.mark)) {
			return bom.encoding
		}
	}
	return ""
}

// wideEncoding is the UTF-16 or UTF-32 that a text's head is in, with a mark or without, or "".
func wideEncoding(head []byte) string {
	if marked := markedEncoding(head); marked != "" && marked != encodingUTF8 {
		return marked
	}
	if bytes.IndexByte(head, 0) < 0 {
		return ""
	}
	// Nearly any bytes are valid UTF-16, but only real UTF-16 has ASCII or white space in it.
	// Chinese has little of either; text that may be UTF-8 with some NULs must show more.
	charactersPerSpace := 500
	if utf8.Valid(head) {
		charactersPerSpace = 16
	}
	for _, encoding := range []string{encodingUTF16LE, encodingUTF16BE, encodingUTF32LE, encodingUTF32BE} {
		text, _ := charsetDecoder(encoding).Bytes(head)
		var all, ascii, spaces, odd int
		for _, symbol := range string(text) {
			all++
			switch {
			case strings.ContainsRune(" \t\r\n", symbol):
				spaces++
			case symbol == utf8.RuneError || unicode.In(symbol, unicode.Cc, unicode.Co):
				odd++
			case symbol < utf8.RuneSelf:
				ascii++
			}
		}
		if 50*odd <= all && (2*ascii > all || spaces*charactersPerSpace >= all) {
			return encoding
		}
	}
	return ""
}

// byteStats counts what tells UTF-8, Windows-1252 and other encodings apart.
type byteStats struct {
	size         int64
	nuls         int64
	multibyte    int64 // valid UTF-8 characters beyond ASCII
	invalid      int64 // bytes that are no part of a UTF-8 character
	clustered    int64 // those of them that follow two other bytes beyond ASCII
	firstInvalid int64 // as an offset
	lastInvalid  int64
	macLike      int64 // invalid bytes that make more sense as Mac Roman than as Windows-1252
	// The multibyte characters since the last invalid byte, and the most that there have been.
	run, longestRun int64
}

// add counts the next block of the text, which must not end inside a character.
func (c *byteStats) add(block []byte) {
	c.nuls += int64(bytes.Count(block, []byte{0}))
	for i := 0; i < len(block); {
		if i+8 <= len(block) && binary.LittleEndian.Uint64(block[i:])&0x8080808080808080 == 0 {
			i += 8
			continue
		}
		symbol, size := utf8.DecodeRune(block[i:])
		if size > 1 {
			c.multibyte++
			c.run++
			c.longestRun = max(c.longestRun, c.run)
		} else if symbol == utf8.RuneError {
			if c.invalid++; c.invalid == 1 {
				c.firstInvalid = c.size + int64(i)
			}
			c.run, c.lastInvalid = 0, c.size+int64(i)
			if i > 0 && isMacLike(block[i-1], block[i]) {
				c.macLike++
			}
			if i > 1 && min(block[i-2], block[i-1]) >= utf8.RuneSelf {
				c.clustered++
			}
		}
		i += size
	}
	c.size += int64(len(block))
}

// isMacLike is true for Mac Roman's quotes and dashes where Windows-1252 would have a capital inside
// a word, and for its small accented letters where that would have a rare sign.
func isMacLike(before, b byte) bool {
	afterWord := before >= 'a' && before <= 'z' || strings.IndexByte(".,!?", before) >= 0
	return afterWord && (b >= 0xd0 && b <= 0xd5 || b >= 0x87 && b <= 0x90 || b == 0x9d || b == 0x9f)
}

// isMixed reports whether a part of the text is UTF-8 beyond chance, and another part is not.
func (c *byteStats) isMixed() bool { return c.longestRun >= 100 && c.invalid >= 100 }

// guess chooses among the encodings that extend ASCII.
func (c *byteStats) guess() string {
	const few = utf8.UTFMax // what one damaged character can leave
	switch {
	case c.invalid == 0:
		return encodingUTF8
	case c.multibyte > 0 && c.invalid <= c.multibyte+few:
		// In other encodings, chance makes at most one valid character for two invalid bytes.
		return encodingUTF8
	case c.invalid <= c.size/4+few && c.clustered <= c.invalid/4+few && c.nuls <= c.size/100:
		// Western accents and quotes stand alone or in pairs among ASCII; other scripts come in runs.
		return encodingWestern
	}
	return encodingBytes
}

// maxChanceUTF8 is the most bytes of another encoding that may well be valid UTF-8 by chance.
const maxChanceUTF8 = 8

// resolve decides how a corpus's file is read, given the encoding that the user asked for. The
// remark, if any, completes a sentence that starts with the file's name.
func resolve(asked string, head []byte, counts byteStats) (encoding, remark string) {
	if asked == encodingBytes {
		if bytes.HasPrefix(head, []byte(gzipMagic)) {
			remark = "is gzipped, and bytes are read as they are; to use the text in it, unpack it first"
		}
		return encodingBytes, remark
	}
	encoding = asked
	if marked := markedEncoding(head); marked != "" {
		encoding = marked
	} else if wide := wideEncoding(head); wide != "" && (asked == encodingAuto || strings.HasPrefix(asked, "utf-16")) {
		encoding = wide
	} else if asked == encodingAuto {
		encoding = counts.guess()
	} else if isLegacy(asked) && counts.invalid == 0 && counts.multibyte > 0 && counts.size > maxChanceUTF8 {
		encoding = encodingUTF8
	}

	fault := fmt.Sprintf("is not valid UTF-8 at offset %d", counts.firstInvalid)
	switch {
	case counts.isMixed() && wideEncoding(head) == "":
		remark = fmt.Sprintf("seems to join two encodings, and is read as %s: it is valid UTF-8 except from offset %d to %d; "+
			"move that part to a file of its own, and give both files with its encoding, such as -encoding gbk", encoding, counts.firstInvalid, counts.lastInvalid)
	case encoding == encodingUTF8 && counts.invalid > 0:
		remark = fmt.Sprintf("%s; it stays UTF-8, with U+FFFD for what is damaged (bytes: %d)", fault, counts.invalid)
	case asked == encodingAuto && encoding == encodingWestern && 3*counts.macLike > counts.invalid:
		remark = fault + ", so it is read as Windows-1252, but it looks like Mac Roman; if so, use -encoding macroman"
	case asked == encodingAuto && encoding == encodingWestern:
		remark = fault + ", so it is read as Windows-1252; if that is wrong, name its encoding with -encoding"
	case encoding == encodingBytes:
		remark = fault + ", so it is read as bytes; to read it by character, name its encoding, such as -encoding gbk, shift_jis or windows-1251"
	case asked != encodingAuto && encoding != asked:
		remark = fmt.Sprintf("shows that it is %s, and is read so in spite of -encoding %s", encoding, asked)
	case isLegacy(encoding) && counts.invalid == 0 && counts.multibyte > 0:
		remark = fmt.Sprintf("may be UTF-8, but is too short to tell, and is read as %s; if that is wrong, convert it to that", encoding)
	}
	return encoding, remark
}
