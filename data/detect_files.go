package data

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// detectEncodings returns the encoding of each file. A vocabulary cannot mix characters and bytes, so if
// one file is read as bytes, all are.
func (r corpusReader) detectEncodings(ctx context.Context, files []rawFile) ([]string, error) {
	var encodings, remarks []string
	var total int64
	var packed, unknown string // the name of a gzipped file; the remark on one that is read as bytes
	for _, file := range files {
		var c content
		var counts byteStats
		var refusal error
		err := file.read(false, func(raw io.Reader) (err error) {
			if c, err = openContent(raw, r.Encoding); err != nil || r.Encoding == encodingBytes {
				return err
			}
			if refusal = checkFormat(file.name, c.head); refusal != nil {
				return refusal
			}
			err = eachBlock(ctx, c, func(block []byte) error {
				if file.partial {
					block = wholeCharacters(block)
				}
				counts.add(block)
				if total += int64(len(block)); total > r.limit && !r.IsList() {
					return fmt.Errorf("unpacked, %w", outgrown(r.limit))
				}
				return nil
			})
			if file.partial && errors.Is(err, errDamagedGzip) {
				return nil // it is only cut off
			}
			return err
		})
		if refusal != nil {
			return nil, fmt.Errorf("%w, or use -encoding bytes to train on it as it is", refusal)
		}
		if err != nil {
			return nil, err
		}
		encoding, remark := resolve(r.Encoding, c.head, counts)
		if r.expects(encoding, counts) {
			encoding, remark = r.Expected, "is read as "+r.Expected+", like the model's corpus; if its encoding is another, name that with -encoding"
		}
		encodings = append(encodings, encoding)
		if remark != "" {
			remarks = append(remarks, file.name+" "+remark)
		}
		if c.unpacked {
			packed = file.name
		}
		if encoding == encodingBytes && r.Encoding == encodingAuto {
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
	r.notifySome(remarks)
	return encodings, nil
}

// expects reports whether r.Expected replaces the encoding that was detected. Windows-1252 needs
// no such help, and would hide that a text is in something else.
func (r corpusReader) expects(detected string, counts byteStats) bool {
	if known, err := parseEncoding(r.Expected); err != nil || known != r.Expected || r.Encoding != encodingAuto {
		return false
	}
	named := r.Expected != encodingAuto && r.Expected != encodingWestern && isLegacy(r.Expected)
	return named && (!strings.HasPrefix(detected, "utf-") || detected == encodingUTF8 && counts.multibyte == 0 && counts.invalid == 0)
}
