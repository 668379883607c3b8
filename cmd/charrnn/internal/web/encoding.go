package web

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
	"github.com/charrnn/charrnn/sample"
)

// encodingFor returns the encoding in which JavaScript is to show a model's bytes, or "" for UTF-8 or characters.
// It refuses to take bytes for UTF-8 that are not.
func encodingFor(c *checkpoints.Checkpoint, given string) (string, error) {
	invalid := func(reason string) error { return &model.FieldError{Name: "encoding", Reason: reason} }
	encoding, err := data.ParseEncoding(given)
	switch {
	case err != nil || encoding == data.UTF8:
		return "", err
	case !c.Vocab.Bytes() && encoding != data.Auto:
		return "", invalid("is for a model of bytes, and this one writes characters; leave it out")
	case encoding == data.Bytes || strings.HasPrefix(encoding, "utf-32"):
		return "", invalid("must be one that browsers read, such as utf-8, windows-1252 or shift_jis")
	case encoding != data.Auto:
		return encoding, nil
	case c.Vocab.Bytes() && !writesUTF8(c):
		return "", invalid("is needed, since this model writes bytes that are not UTF-8; name that of its text, " +
			"such as windows-1252, gbk or shift_jis, or give utf-8 to show U+FFFD in their place")
	}
	return "", nil
}

// writesUTF8 reports whether a model's bytes can make UTF-8, and in a sample mostly do.
func writesUTF8(c *checkpoints.Checkpoint) bool {
	has := func(from, to rune) bool {
		return slices.ContainsFunc(c.Vocab.Symbols(), func(symbol rune) bool { return from <= symbol && symbol <= to })
	}
	leads, continues := has(0xc2, 0xf4), has(0x80, 0xbf)
	if has(0xc0, 0xc1) || has(0xf5, 0xff) || leads != continues {
		return false
	}
	if !leads {
		return true
	}
	var text strings.Builder
	options := sample.Options{Length: 1000, N: 8, Temperature: 0.8}
	_ = sample.Generate(context.Background(), &text, c, backends.Target{}, options) // A ruined model shows no fault.
	whole, broken := 0, 0
	for _, char := range text.String() {
		if char == utf8.RuneError {
			broken++
		} else if char >= utf8.RuneSelf {
			whole++
		}
	}
	return broken <= max(whole/2, 8)
}
