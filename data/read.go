package data

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// corpusReader makes a corpus in two passes, and holds only the ids. The first pass finds each
// file's encoding, and the second decodes.
type corpusReader struct {
	asked    string // the encoding
	expected string // as in LoadOptions
	lines    bool
	limit    int64 // on memory, in bytes
	notify   func(string)
}

func (r corpusReader) read(ctx context.Context, text rawText) (*Corpus, error) {
	name := describe(text.source)
	var size int64
	for _, file := range text.files {
		size += file.size
	}
	if size > r.limit {
		return nil, fmt.Errorf("%s is too large: it has %s, and %s of memory is available; %s", name, formatSize(size), formatSize(r.limit), useLess)
	}
	encodings, err := r.survey(ctx, text.files)
	if err != nil {
		return nil, err
	}
	// Primes and scored text can be recognised as Unicode, but not as a legacy encoding.
	encoding := encodings[max(slices.IndexFunc(encodings, isLegacy), 0)]

	hash, numbers := sha256.New(), newNumberer(encoding == encodingBytes, r.limit)
	for i, file := range text.files {
		err := file.read(true, func(raw io.Reader) error {
			c, err := openContent(io.TeeReader(raw, hash), encodings[i])
			if err != nil {
				return err
			}
			return eachBlock(ctx, decode(c, encodings[i]), numbers.add)
		})
		if err == nil && r.lines {
			err = numbers.add([]byte{'\n'}) // a file's last line may lack it
		}
		if err != nil {
			numbers.ids.bytes.free()
			return nil, err
		}
	}
	vocab, ids, err := numbers.finish()
	if err != nil {
		numbers.ids.bytes.free()
		return nil, fmt.Errorf("cannot use %s: %w", name, err)
	}
	if ids.len() == 0 {
		return nil, fmt.Errorf("%s is empty: read %d bytes and no text; a useful model needs about 100 kB", name, size)
	}
	if _, damaged := vocab.ID(utf8.RuneError); damaged && encoding != encodingUTF8 {
		r.notify(fmt.Sprintf("%s is not all valid %s, and has U+FFFD where it is not; if its encoding is another, name that with -encoding", name, encoding))
	}
	c := &Corpus{Source: text.source, SHA256: hex.EncodeToString(hash.Sum(nil)), Encoding: encoding, Vocab: vocab, ids: ids}
	if r.lines {
		repeats, err := c.findItems(ctx, r.limit)
		if err != nil {
			return nil, err
		}
		if repeats > 0 {
			r.notify(fmt.Sprintf("%s has lines that repeat another (%d); each item counts once", name, repeats))
		}
		if outlier := c.describeOutlier(); outlier != "" {
			r.notify(name + " " + outlier)
		}
	}
	return c, nil
}

// survey returns the encoding of each file. A vocabulary cannot mix characters and bytes, so if
// one file is read as bytes, all are.
func (r corpusReader) survey(ctx context.Context, files []rawFile) ([]string, error) {
	var encodings, remarks []string
	var total int64
	var packed, unknown string // the name of a gzipped file; the remark on one that is read as bytes
	for _, file := range files {
		var c content
		var counts census
		var refusal error
		err := file.read(false, func(raw io.Reader) (err error) {
			if c, err = openContent(raw, r.asked); err != nil || r.asked == encodingBytes {
				return err
			}
			if refusal = checkFormat(file.name, c.head); refusal != nil {
				return refusal
			}
			return eachBlock(ctx, c, func(block []byte) error {
				counts.add(block)
				if total += int64(len(block)); total > r.limit {
					return fmt.Errorf("unpacked, %w", outgrown(r.limit))
				}
				return nil
			})
		})
		if refusal != nil {
			return nil, fmt.Errorf("%w, or use -encoding bytes to train on it as it is", refusal)
		}
		if err != nil {
			return nil, err
		}
		encoding, remark := resolve(r.asked, c.head, counts)
		if r.expects(encoding, counts) {
			encoding, remark = r.expected, "is read as "+r.expected+", like the model's corpus; if its encoding is another, name that with -encoding"
		}
		encodings = append(encodings, encoding)
		if remark != "" {
			remarks = append(remarks, file.name+" "+remark)
		}
		if c.unpacked {
			packed = file.name
		}
		if encoding == encodingBytes && r.asked == encodingAuto {
			unknown = file.name + " " + remark
		}
	}

	if unknown != "" {
		if packed != "" {
			return nil, errors.New(unknown + "\nbytes are read as they are, and " + packed + " is gzipped: name the encoding, or unpack it")
		}
		if len(files) > 1 {
			unknown += ". Until then, all the folder's files are read as bytes"
		}
		encodings, remarks = slices.Repeat([]string{encodingBytes}, len(files)), []string{unknown}
	}
	const most = 5
	for _, remark := range remarks[:min(len(remarks), most)] {
		r.notify(remark)
	}
	if len(remarks) > most {
		r.notify(fmt.Sprintf("there are notices like these for more files (%d)", len(remarks)-most))
	}
	return encodings, nil
}

// expects reports whether r.expected replaces the encoding that was detected. Windows-1252 needs
// no such help, and would hide that a text is in something else.
func (r corpusReader) expects(detected string, counts census) bool {
	if known, err := parseEncoding(r.expected); err != nil || known != r.expected || r.asked != encodingAuto {
		return false
	}
	named := r.expected != encodingAuto && r.expected != encodingWestern && isLegacy(r.expected)
	return named && (!strings.HasPrefix(detected, "utf-") || detected == encodingUTF8 && counts.multibyte == 0 && counts.invalid == 0)
}
