package data

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// decode is the one decoder. It gives clean UTF-8: no byte-order marks, LF at the end of each
// line, and composed accents (NFC). For the encoding "bytes" it changes nothing.
func decode(r io.Reader, encoding string) io.Reader {
	if encoding == encodingBytes {
		return r
	}
	return transform.NewReader(decodeLines(r, encoding), norm.NFC)
}

// decodeLines is decode, but leaves accents as they are.
func decodeLines(r io.Reader, encoding string) io.Reader {
	if encoding == encodingBytes {
		return r
	}
	r = bufio.NewReaderSize(r, blockLength)
	if encoding == encodingUTF8 {
		r = transform.NewReader(r, utf8Decoder{charsetDecoder(encoding)})
	} else {
		r = transform.NewReader(r, charsetDecoder(encoding))
	}
	return transform.NewReader(r, &lineCleaner{})
}

// utf8Decoder passes valid text on as it is, which is many times faster than decoding it.
type utf8Decoder struct{ transform.Transformer }

func (d utf8Decoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if len(src) <= len(dst) && utf8.Valid(src) {
		return copy(dst, src), len(src), nil
	}
	return d.Transformer.Transform(dst, src, atEOF)
}

// cleanValue is decode for a short text in UTF-8.
func cleanValue(text []byte) []byte {
	if bytes.IndexByte(text, '\r') >= 0 || bytes.Contains(text, []byte("\uFEFF")) {
		text, _, _ = transform.Bytes(&lineCleaner{}, text) // it refuses nothing
	}
	return norm.NFC.Bytes(text)
}

func cleanString(text string) string { return string(cleanValue([]byte(text))) }

// lineCleaner turns CRLF and CR into LF. It also drops byte-order marks, wherever joining files
// has left them. Its input is valid UTF-8.
type lineCleaner struct{ afterCR bool }

func (c *lineCleaner) Reset() { c.afterCR = false }

func (c *lineCleaner) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	const bom = "\uFEFF"
	if len(src) <= len(dst) && !c.afterCR && bytes.IndexByte(src, '\r') < 0 && bytes.IndexByte(src, bom[0]) < 0 {
		return copy(dst, src), len(src), nil
	}
	for ; read < len(src); read++ {
		b := src[read]
		if b == bom[0] {
			if !atEOF && !utf8.FullRune(src[read:]) {
				return written, read, transform.ErrShortSrc
			}
			if bytes.HasPrefix(src[read:], []byte(bom)) {
				read += len(bom) - 1
				continue
			}
		}
		if b == '\n' && c.afterCR {
			c.afterCR = false
			continue
		}
		if written == len(dst) {
			return written, read, transform.ErrShortDst
		}
		if c.afterCR = b == '\r'; c.afterCR {
			b = '\n'
		}
		dst[written] = b
		written++
	}
	return written, read, nil
}

const blockLength = 32 << 10

// eachBlock passes all of r to use, in blocks that do not end inside a UTF-8 character.
func eachBlock(ctx context.Context, r io.Reader, use func(block []byte) error) error {
	blocks := bufio.NewScanner(r)
	blocks.Buffer(make([]byte, blockLength), blockLength)
	blocks.Split(func(text []byte, atEOF bool) (int, []byte, error) {
		if !atEOF {
			text = wholeCharacters(text)
		}
		if len(text) == 0 {
			return 0, nil, nil
		}
		return len(text), text, nil
	})
	for blocks.Scan() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := use(blocks.Bytes()); err != nil {
			return err
		}
	}
	return blocks.Err()
}

// wholeCharacters cuts off an unfinished UTF-8 character at the end of text.
func wholeCharacters(text []byte) []byte {
	for i := max(len(text)-utf8.UTFMax+1, 0); i < len(text); i++ {
		if !utf8.FullRune(text[i:]) {
			return text[:i]
		}
	}
	return text
}

// detectLength is how much of a stream decides its encoding.
const detectLength = 8 << 20

// NewDecoder streams the symbols of a prompt, or of a text to score, for a model whose corpus had
// the given Corpus.Encoding. For "bytes" they are r's bytes. Otherwise r is unpacked and cleaned
// as a corpus is. It may be in the corpus's encoding, or in any that Load recognises unaided:
// a terminal sends UTF-8 whatever the corpus was saved in.
func NewDecoder(r io.Reader, encoding string) (io.RuneReader, error) {
	return newDecoder(r, encoding, false)
}

// NewPlainDecoder is NewDecoder for what is known to be text in an encoding that extends ASCII, such
// as a later part of a stream. It refuses no text: what cannot be decoded becomes U+FFFD.
func NewPlainDecoder(r io.Reader, encoding string) (io.RuneReader, error) {
	return newDecoder(r, encoding, true)
}

func newDecoder(r io.Reader, encoding string, plain bool) (io.RuneReader, error) {
	if encoding == encodingBytes {
		return byteDecoder{bufio.NewReader(r)}, nil
	}
	if known, err := parseEncoding(encoding); err != nil || known != encoding || known == encodingAuto {
		return nil, fmt.Errorf("this version of charrnn cannot read text in the model's encoding, %q", encoding)
	}
	whole := content{Reader: r} // without a head, it shows no format or mark
	if !plain {
		var err error
		if whole, err = openContent(r, encoding); err != nil {
			return nil, fmt.Errorf("cannot read the text: %w", err)
		}
	}
	if err := checkFormat("the text", whole.head); err != nil {
		return nil, err
	}
	text, err := readHead(whole, detectLength)
	if err != nil {
		return nil, fmt.Errorf("cannot read the text: %w", err)
	}
	var counts byteStats
	if len(text.head) == detectLength {
		text.head = wholeCharacters(text.head)
	}
	counts.add(text.head)

	found, _ := resolve(encodingAuto, whole.head, counts)
	unicode := markedEncoding(whole.head) != "" || wideEncoding(whole.head) != "" || counts.multibyte > 10*counts.invalid
	switch {
	case isLegacy(encoding) && !unicode:
		found = encoding
	case found == encodingBytes && (plain || counts.invalid <= counts.size/100):
		found = encodingUTF8 // a few foreign lines must not stop the rest from being scored
	case found == encodingBytes:
		return nil, fmt.Errorf("the text is not valid UTF-8 at offset %d, and the model reads characters; convert it to UTF-8", counts.firstInvalid)
	}
	return bufio.NewReader(decode(text, found)), nil
}

type byteDecoder struct{ source io.ByteReader }

func (d byteDecoder) ReadRune() (symbol rune, size int, err error) {
	b, err := d.source.ReadByte()
	if err != nil {
		return 0, 0, err
	}
	return rune(b), 1, nil
}
