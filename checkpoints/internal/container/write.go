package container

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/nlpodyssey/safetensors"
)

// blankSum stands in for a checksum while that is computed.
var blankSum = strings.Repeat("0", 2*sha256.Size)

// Write serializes a file twice: with blank checksums to compute them, and then to w. It adds them to metadata.
// The header's checksum covers the data's, and so all of the file.
func Write(w io.Writer, metadata map[string]string, tensors Tensors) error {
	metadata[keyHeaderSum], metadata[keyDataSum] = blankSum, blankSum
	firstPass := digest{data: sha256.New()}
	if err := safetensors.SerializeToWriter(tensors, metadata, &firstPass); err != nil {
		return err
	}
	if size := len(firstPass.head) - lengthSize; size > MaxHeaderSize {
		return fmt.Errorf("its header of %d bytes is over the limit of %d", size, MaxHeaderSize)
	}
	metadata[keyDataSum] = fmt.Sprintf("%x", firstPass.data.Sum(nil))
	copy(sumField(firstPass.head, keyDataSum), metadata[keyDataSum])
	metadata[keyHeaderSum] = headerSum(firstPass.head)
	return safetensors.SerializeToWriter(tensors, metadata, w)
}

// digest keeps a file that is written to it up to the end of its header, and hashes the rest.
type digest struct {
	head []byte
	data hash.Hash
}

func (d *digest) Write(p []byte) (int, error) {
	rest := p
	for len(rest) > 0 && len(d.head) < d.headSize() {
		n := min(len(rest), d.headSize()-len(d.head))
		d.head, rest = append(d.head, rest[:n]...), rest[n:]
	}
	_, err := d.data.Write(rest)
	return len(p), err
}

// headSize is the offset of the tensors' data, as far as that is known yet.
func (d *digest) headSize() int {
	if len(d.head) < lengthSize {
		return lengthSize
	}
	return lengthSize + int(binary.LittleEndian.Uint64(d.head))
}

// sumField returns the bytes in head, a file up to the end of its header, that hold the checksum
// with the given key, or nil. No user's text can pass for the key, since JSON escapes its quotes.
func sumField(head []byte, key string) []byte {
	_, rest, _ := bytes.Cut(head, []byte(`"`+key+`":"`))
	if len(rest) < len(blankSum) {
		return nil
	}
	return rest[:len(blankSum)]
}

// headerSum is the checksum of head with that checksum's own field blank.
func headerSum(head []byte) string {
	head = bytes.Clone(head)
	copy(sumField(head, keyHeaderSum), blankSum)
	return fmt.Sprintf("%x", sha256.Sum256(head))
}
