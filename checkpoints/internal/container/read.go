// Package container reads and writes what lies around a checkpoint's content: a safetensors file with a format
// version and two checksums. It also words what can be wrong with a file, in either of the two formats.
package container

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/nlpodyssey/safetensors"
)

const (
	// Version is the latest format.
	Version = 3
	// MaxHeaderSize is twice what a vocabulary of all Unicode takes.
	MaxHeaderSize = 16 << 20
	// A file starts with the length of its JSON header, in so many bytes.
	lengthSize = 8
)

// These are the keys of the header's __metadata__, whose values safetensors requires to be strings.
const (
	KeyVersion  = keyPrefix + "version"
	KeyEncoding = keyPrefix + "encoding"
	KeyModel    = keyPrefix + "model"
	KeyVocab    = keyPrefix + "vocab"
	KeyItems    = keyPrefix + "items"
	KeyRun      = keyPrefix + "run"

	keyHeaderSum = keyPrefix + "header_sha256"
	keyDataSum   = keyPrefix + "data_sha256"
	keyPrefix    = "charrnn."
)

// Reader is a file whose header matches its checksum, and whose size is what the header implies.
type Reader struct {
	Metadata map[string]string
	Data     *io.SectionReader // This is all that follows the header.
	tensors  map[string]*safetensors.TensorInfo
}

// Open reads no more than a file's header.
func Open(file *io.SectionReader) (*Reader, error) {
	head, err := readHead(file)
	if err != nil {
		return nil, err
	}
	// The version comes first, since a later format may hold tensors that we cannot parse.
	var envelope struct {
		Metadata map[string]string `json:"__metadata__"`
	}
	if err := json.Unmarshal(head[lengthSize:], &envelope); err != nil {
		return nil, Damaged("its header does not parse (%v)", err)
	}
	if !hasOurKeys(head) {
		return nil, ErrOtherProgram
	}
	version, _ := strconv.Atoi(envelope.Metadata[KeyVersion])
	isIntact := headerSum(head) == envelope.Metadata[keyHeaderSum]
	switch {
	case version > Version && !isIntact:
		return nil, fmt.Errorf("was written by a newer charrnn, or %w; update charrnn, or %s", ErrDamaged, useAnother)
	case version > Version:
		return nil, fmt.Errorf("was written by a newer charrnn: its format version is %d, and this one reads up to %d;"+
			" update charrnn", version, Version)
	case !isIntact:
		return nil, Damaged("its header does not match its checksum")
	case version < 1:
		return nil, Damaged("it has no format version")
	}

	var index safetensors.Metadata
	if err := index.UnmarshalJSON(head[lengthSize:]); err != nil {
		return nil, Damaged("%.200v", err) // It may quote much of the header.
	}
	data := io.NewSectionReader(file, int64(len(head)), file.Size()-int64(len(head)))
	r := &Reader{Metadata: envelope.Metadata, Data: data, tensors: index.Tensors()}
	claimed, present := uint64(0), uint64(data.Size())
	for name, info := range r.tensors {
		if info.DataOffsets[1] < info.DataOffsets[0] {
			return nil, Damaged("the tensor %.40q ends before it starts", name)
		}
		claimed = max(claimed, info.DataOffsets[1])
	}
	if present < claimed {
		return nil, Truncated(file, fmt.Sprintf("%d too soon", claimed-present))
	}
	if present > claimed {
		return nil, Damaged("it has %d bytes too many", present-claimed)
	}
	return r, nil
}

// hasOurKeys tells our files from others, even after some damage.
func hasOurKeys(head []byte) bool { return bytes.Contains(head, []byte(`"`+keyPrefix)) }

// readHead returns a file's bytes up to the end of its header.
func readHead(file *io.SectionReader) ([]byte, error) {
	const enoughForAKey, padding = 64, 7
	if file.Size() <= lengthSize {
		return nil, Truncated(file, "before its header")
	}
	start, err := readStart(file, min(file.Size(), enoughForAKey))
	if err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint64(start)
	isSafetensors := start[lengthSize] == '{' && length <= MaxHeaderSize
	if !isSafetensors && !hasOurKeys(start) {
		return nil, errOtherFormat
	}
	if length <= uint64(min(MaxHeaderSize, file.Size()-lengthSize)) {
		return readStart(file, lengthSize+int64(length))
	}
	// Either the file was cut, or the length is wrong and the header ends far sooner.
	header := json.NewDecoder(io.NewSectionReader(file, lengthSize, MaxHeaderSize))
	err = header.Decode(&struct{}{})
	isCutInPadding := err == nil && length <= uint64(header.InputOffset()+padding)
	if length <= MaxHeaderSize && (errors.Is(err, io.ErrUnexpectedEOF) || isCutInPadding) {
		return nil, Truncated(file, "inside its header")
	}
	return nil, Damaged("it claims a header of %d bytes", length)
}

func readStart(file io.ReaderAt, n int64) ([]byte, error) {
	start := make([]byte, n)
	if _, err := file.ReadAt(start, 0); err != nil {
		return nil, Unreadable(err)
	}
	return start, nil
}

// Record decodes the JSON under a key, if the file has that key. It ignores fields that later releases have added.
func (r *Reader) Record(key string, into any) error {
	text, ok := r.Metadata[key]
	if !ok {
		return nil
	}
	if err := json.Unmarshal([]byte(text), into); err != nil {
		return Damaged("%s does not parse (%v)", key, err)
	}
	return nil
}

// Verify compares all tensors with their checksum.
func (r *Reader) Verify() error {
	sum := sha256.New()
	if _, err := io.Copy(sum, r.Data); err != nil {
		return Unreadable(err)
	}
	if fmt.Sprintf("%x", sum.Sum(nil)) != r.Metadata[keyDataSum] {
		return Damaged("its tensors do not match their checksum")
	}
	return nil
}
