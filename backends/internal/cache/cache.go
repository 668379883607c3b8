// Package cache keeps what is slow to find out about a device between runs: compiled kernels, and
// how its driver behaved. Nothing depends on it. An entry that is missing, damaged or cannot be
// written only costs the time to make it again, so no function here returns an error.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/charrnn/charrnn/data/atomicfile"
)

// Variable names the cache's folder, or is "off".
const Variable = "CHARRNN_CACHE"

// Dir is the cache's folder, or empty if there is no cache.
func Dir() string {
	switch dir := os.Getenv(Variable); dir {
	case "off":
		return ""
	case "":
		if dir, err := os.UserCacheDir(); err == nil {
			return filepath.Join(dir, "charrnn", "devices")
		}
		return ""
	default:
		return dir
	}
}

// Key is the name of an entry's file.
type Key string

// NewKey names an entry of some kind by everything that its value depends on.
func NewKey(kind string, parts ...any) Key {
	digest := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return Key(fmt.Sprintf("%s-%x", kind, digest[:16]))
}

// checksum starts each file. It covers the key too, so a file under another's name is refused.
func (k Key) checksum(value []byte) []byte {
	digest := sha256.New()
	digest.Write([]byte(k))
	digest.Write(value)
	return digest.Sum(nil)
}

// Get returns the value that was put under k, if that is there and whole.
func (k Key) Get() (value []byte, ok bool) {
	dir := Dir()
	if dir == "" {
		return nil, false
	}
	file, err := os.ReadFile(filepath.Join(dir, string(k)))
	if err != nil || len(file) < sha256.Size || !bytes.Equal(file[:sha256.Size], k.checksum(file[sha256.Size:])) {
		return nil, false
	}
	return file[sha256.Size:], true
}

// Put replaces k's value. Other processes see the old one or the new one, never a part.
func (k Key) Put(value []byte) {
	dir := Dir()
	if dir == "" || os.MkdirAll(dir, 0o700) != nil {
		return
	}
	// A cache that cannot be written only costs time.
	_ = atomicfile.Write(filepath.Join(dir, string(k)), func(w io.Writer) error {
		_, err := w.Write(append(k.checksum(value), value...))
		return err
	})
}

// Load is Get for a value that Store wrote.
func (k Key) Load(value any) bool {
	text, ok := k.Get()
	return ok && json.Unmarshal(text, value) == nil
}

// Store is Put for a value that can be written as JSON.
func (k Key) Store(value any) {
	if text, err := json.Marshal(value); err == nil {
		k.Put(text)
	}
}
