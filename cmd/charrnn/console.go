package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
)

// TEMPORARY: all of this file goes once its callers use package term and data/quote.

type console struct {
	*term.Console
	stdin          io.Reader
	stdout, stderr *output
	group          *backends.Group // the ranks that it speaks for, if any
}

func newConsole(stdin io.Reader, stdout, stderr io.Writer) *console {
	return &console{Console: term.New(stdin, stdout, stderr), stdin: stdin, stdout: &output{w: stdout, escapes: isTerminal(stdout)}, stderr: &output{w: stderr, escapes: true}}
}

func (c *console) notice(message string) { c.stderr.printf("charrnn: %s\n", message) }

// output remembers its first failure, so that printing needs no check at each line.
type output struct {
	w   io.Writer
	err error
	// escapes shows control characters as text, since file names, checkpoints and a model's writing may hold
	// them. Only Write passes them on.
	escapes bool
}

func (o *output) Write(p []byte) (n int, err error) {
	if o.err == nil {
		n, o.err = o.w.Write(p)
	}
	return n, o.err
}

func (o *output) printf(format string, args ...any) {
	_, _ = io.WriteString(o, o.escaped(fmt.Sprintf(format, args...)))
}

func (o *output) escaped(text string) string {
	if o.escapes {
		return printable(text)
	}
	return text
}

// json prints a value on one line.
func (o *output) json(value any) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		o.err = err
		return
	}
	text := line.Bytes()
	if o.escapes {
		text = controlsInJSON.ReplaceAllFunc(text, func(control []byte) []byte {
			return fmt.Appendf(nil, `\u%04x`, bytes.Runes(control)[0])
		})
	}
	_, _ = o.Write(text)
}

// controlsInJSON matches the control characters that JSON leaves as they are.
var controlsInJSON = regexp.MustCompile(`[\x7f-\x9f]`)

// textWriter prints a text that arrives in pieces: raw to a pipe, and escaped to a terminal.
type textWriter struct {
	out  *output
	held []byte // the start of a character or of a Windows line end, which the next piece may complete
}

func (w *textWriter) Write(p []byte) (int, error) {
	if !w.out.escapes {
		return w.out.Write(p)
	}
	w.held = append(w.held, p...)
	whole := 0
	for utf8.FullRune(w.held[whole:]) && string(w.held[whole:]) != "\r" {
		_, size := utf8.DecodeRune(w.held[whole:])
		whole += size
	}
	w.out.printf("%s", bytes.ReplaceAll(w.held[:whole], []byte("\r\n"), []byte("\n")))
	w.held = w.held[whole:]
	return len(p), w.out.err
}

// flush ends the text.
func (w *textWriter) flush() {
	if len(w.held) > 0 {
		w.out.printf("%s", w.held)
	}
}

// table prints rows whose cells are separated by tabs, in columns.
func (o *output) table(rows []string) {
	columns := tabwriter.NewWriter(o, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(columns, o.escaped(strings.Join(rows, "\n"))+"\n")
	_ = columns.Flush()
}

func isTerminal(stream any) bool {
	return term.IsTerminal(stream)
}

// isClosedPipe reports whether err means that whoever read our output has seen enough.
func isClosedPipe(err error) bool {
	const windowsBrokenPipe, windowsNoData, windowsNotConnected = syscall.Errno(109), syscall.Errno(232), syscall.Errno(233)
	return errors.Is(err, syscall.EPIPE) ||
		runtime.GOOS == "windows" && (errors.Is(err, windowsBrokenPipe) || errors.Is(err, windowsNoData) || errors.Is(err, windowsNotConnected))
}

var (
	plainWord              = regexp.MustCompile(`^[\pL\pN_./:+-]+$`)
	backslashesBeforeQuote = regexp.MustCompile(`(\\+)("|$)`)
)

// shellPath writes a path so that it can be pasted into a command line.
func shellPath(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return shellWord(path)
}

func shellWord(word string) string {
	if runtime.GOOS == "windows" {
		if plainWord.MatchString(strings.ReplaceAll(word, `\`, "/")) {
			return word
		}
		// Backslashes are escapes only before a quote, which may be the closing one.
		word = backslashesBeforeQuote.ReplaceAllString(word, "$1$0")
		return `"` + strings.ReplaceAll(word, `"`, `\"`) + `"`
	}
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// printable spells out what could upset a terminal, as Go would in a string.
func printable(text string) string {
	var shown strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 || unicode.IsControl(r) && r != '\n' && r != '\t' {
			shown.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		} else {
			shown.WriteString(text[:size])
		}
		text = text[size:]
	}
	return shown.String()
}
