package data

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// Decode turns bytes into clean UTF-8, so that a text gives the same symbols whatever saved it. It unpacks gzip,
// drops byte-order marks, ends each line with LF, and composes accents (NFC). For Bytes it changes nothing.
//
// A byte-order mark outranks the encoding. With Auto, any other text must be UTF-8 without NUL, or reading ends
// in a *NotTextError. With a named encoding, what is damaged becomes U+FFFD, but UTF-8 under the name of a legacy
// one ends in an error.
//
// It streams, and never holds back a whole line that has arrived.
func Decode(r io.Reader, encoding string) io.Reader {
	return Compose(DecodeRecords(r, encoding), encoding)
}

// Compose does to the result of DecodeRecords what is left of Decode.
func Compose(decoded io.Reader, encoding string) io.Reader {
	if encoding == Bytes {
		return decoded
	}
	return transform.NewReader(decoded, composer{norm.NFC})
}

// DecodeRecords is like Decode, but leaves accents alone, since one could fuse with the syntax of a table or
// of JSON. Each value then goes through Clean.
func DecodeRecords(r io.Reader, encoding string) io.Reader {
	if encoding == Bytes {
		return r
	}
	return lazyReader(sync.OnceValues(func() (io.Reader, error) { return openText(r, encoding) }))
}

// Clean is Decode for a short text in UTF-8.
func Clean(text []byte) []byte {
	if !isClean(text) {
		text, _, _ = transform.Bytes(&cleaner{}, text) // Only a strict one fails.
	}
	return norm.NFC.Bytes(text)
}

// lazyReader opens its source at the first Read, since opening waits for input.
type lazyReader func() (io.Reader, error)

func (open lazyReader) Read(p []byte) (n int, err error) {
	r, err := open()
	if err == nil {
		n, err = r.Read(p)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) {
		err = errDamagedGzip
	}
	return n, err
}

var errDamagedGzip = errors.New("its gzip data is cut short or damaged; fetch it again, or unpack the rest with gunzip")

func openText(r io.Reader, encoding string) (io.Reader, error) {
	const bufferBytes = 64 << 10
	encoding, err := ParseEncoding(encoding)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReaderSize(r, bufferBytes)
	if _, err := buffered.Peek(1); err != nil {
		return nil, err
	}
	if startsWith(buffered, "\x1f\x8b\x08") {
		unpacked, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, errDamagedGzip
		}
		buffered = bufio.NewReaderSize(unpacked, bufferBytes)
	}
	isStrict := encoding == Auto
	if marked := MarkedEncoding(buffered); marked != "" {
		encoding = marked
	}
	r = buffered
	if encoding != Auto && !strings.HasPrefix(encoding, "utf-") {
		r = &legacyText{Reader: r, encoding: encoding}
	}
	if encoding != Auto && (encoding != UTF8 || !isStrict) {
		r = transform.NewReader(r, eager{decoderFor(encoding)})
	}
	return transform.NewReader(r, eager{&cleaner{isStrict: isStrict}}), nil
}

// startsWith waits for no more bytes than it takes to tell.
func startsWith(r *bufio.Reader, prefix string) bool {
	for n := 1; n <= len(prefix); n++ {
		if head, _ := r.Peek(n); string(head) != prefix[:n] {
			return false
		}
	}
	return true
}

// NotTextError is for bytes that are not plainly UTF-8 text, and whose encoding was not named.
type NotTextError struct {
	Line  int
	IsNUL bool
}

func (e *NotTextError) Error() string {
	if e.IsNUL {
		return fmt.Sprintf("line %d holds NUL, so it is not text; "+
			"if it is UTF-16, give -encoding utf-16le or utf-16be, and to take it as it is, -encoding bytes", e.Line)
	}
	return fmt.Sprintf("line %d is not UTF-8; if it is text, name its encoding with -encoding, such as windows-1252, "+
		"gbk or shift_jis (utf-8 replaces damaged bytes, and bytes takes all as they are)", e.Line)
}

// cleaner turns CRLF and CR into LF, and drops byte-order marks wherever joining files has left them.
type cleaner struct {
	isStrict bool // It then refuses NUL and what is not UTF-8.
	afterCR  bool
	lines    int
}

const byteOrderMark = '\uFEFF'

func isClean(text []byte) bool {
	return bytes.IndexByte(text, '\r') < 0 && bytes.IndexByte(text, 0) < 0 &&
		!bytes.Contains(text, []byte(string(byteOrderMark))) && utf8.Valid(text)
}

func (c *cleaner) Reset() { *c = cleaner{isStrict: c.isStrict} }

func (c *cleaner) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if len(src) <= len(dst) && !c.afterCR && isClean(src) {
		c.lines += bytes.Count(src, []byte{'\n'})
		return copy(dst, src), len(src), nil
	}
	for read < len(src) {
		symbol, size := utf8.DecodeRune(src[read:])
		isDamaged := symbol == utf8.RuneError && size == 1
		switch {
		case isDamaged && !atEOF && !utf8.FullRune(src[read:]):
			return written, read, transform.ErrShortSrc
		case c.isStrict && (isDamaged || symbol == 0):
			line, _, _ := bytes.Cut(src[read:], []byte{'\n'})
			return written, read, &NotTextError{Line: c.lines + 1, IsNUL: bytes.IndexByte(line, 0) >= 0}
		case symbol == byteOrderMark:
			read += size
			continue
		case written+utf8.UTFMax > len(dst):
			return written, read, transform.ErrShortDst
		case symbol == '\n' && c.afterCR:
		case symbol == '\n' || symbol == '\r':
			dst[written] = '\n'
			written++
			c.lines++
		default:
			written += utf8.EncodeRune(dst[written:], symbol)
		}
		c.afterCR = symbol == '\r'
		read += size
	}
	return written, read, nil
}

// composer is NFC, which would otherwise hold back the end of a line, in case an accent follows.
type composer struct{ norm.Form }

func (c composer) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	lines := src[:bytes.LastIndexByte(src, '\n')+1]
	if len(lines) == 0 || atEOF {
		return c.Form.Transform(dst, src, atEOF)
	}
	written, read, err = c.Form.Transform(dst, lines, true)
	if read < len(src) {
		err = transform.ErrShortDst
	}
	return written, read, err
}

// eager passes on what it has written before it asks for more, which a transform.Reader does only if dst is full.
type eager struct{ transform.Transformer }

func (e eager) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = e.Transformer.Transform(dst, src, atEOF)
	if written > 0 && errors.Is(err, transform.ErrShortSrc) {
		err = transform.ErrShortDst
	}
	return written, read, err
}
