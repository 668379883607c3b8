// Package quote puts a user's text into messages and suggested commands. It is not a stable API.
package quote

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"unicode/utf8"
)

// Start quotes a text for a one-line message, and shortens a long one.
func Start(text string) string {
	const shown = 48
	if utf8.RuneCountInString(text) > shown {
		return fmt.Sprintf("%.*q...", shown, text)
	}
	return fmt.Sprintf("%q", text)
}

// Names lists labels, columns or files in a message.
func Names(names []string) string { return Some(names, 40, ", ", Start) }

// Some formats and joins the first few values, and counts the rest.
func Some[T any](values []T, limit int, separator string, format func(T) string) string {
	var parts []string
	for _, value := range values[:min(len(values), limit)] {
		parts = append(parts, format(value))
	}
	if len(values) > limit {
		parts = append(parts, fmt.Sprintf("and %d more", len(values)-limit))
	}
	return strings.Join(parts, separator)
}

// Or lists choices, as in "a, b or c".
func Or(words []string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

var (
	plainWord              = regexp.MustCompile(`^[\pL\pN_./:+-]+$`)
	backslashesBeforeQuote = regexp.MustCompile(`(\\+)("|$)`)
)

// Shell writes a word so that it can be pasted into this system's command line.
func Shell(word string) string {
	if runtime.GOOS == "windows" {
		return forWindows(word)
	}
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func forWindows(word string) string {
	if plainWord.MatchString(strings.ReplaceAll(word, `\`, "/")) {
		return word
	}
	// Backslashes are escapes only before a quote, which may be the closing one.
	word = backslashesBeforeQuote.ReplaceAllString(word, "$1$0")
	return `"` + strings.ReplaceAll(word, `"`, `\"`) + `"`
}

// Path is like Shell, but also keeps a path from passing for a flag.
func Path(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return Shell(path)
}
