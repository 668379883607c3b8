// Package term is the program's standard streams. File names, checkpoints and a model's writing may hold control
// characters, so it shows them as text wherever they could reach a terminal.
package term

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Console is the three streams. Results go to Stdout, and all else to Stderr.
type Console struct {
	Stdin          io.Reader
	Stdout, Stderr *Output
}

// New returns a Console that passes results to a pipe unchanged.
func New(stdin io.Reader, stdout, stderr io.Writer) *Console {
	return &Console{stdin, &Output{W: stdout, Escapes: IsTerminal(stdout)}, &Output{W: stderr, Escapes: true}}
}

// Notice prints a message on Stderr, after the program's name.
func (c *Console) Notice(message string) { c.Stderr.Printf("charrnn: %s\n", message) }

// Output is a stream to print on.
type Output struct {
	W io.Writer
	// Err is the first failure, which is kept so that printing needs no check at each line.
	Err error
	// Escapes shows control characters as text. Only Write still passes them on.
	Escapes bool
}

// Write writes p as it is.
func (o *Output) Write(p []byte) (n int, err error) {
	if o.Err == nil {
		n, o.Err = o.W.Write(p)
	}
	return n, o.Err
}

// Printf is like fmt.Printf.
func (o *Output) Printf(format string, args ...any) {
	_, _ = io.WriteString(o, o.escaped(fmt.Sprintf(format, args...)))
}

// Table prints rows whose cells are separated by tabs, in columns.
func (o *Output) Table(rows []string) {
	columns := tabwriter.NewWriter(o, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(columns, o.escaped(strings.Join(rows, "\n"))+"\n")
	_ = columns.Flush()
}

func (o *Output) escaped(text string) string {
	if o.Escapes {
		return Printable(text)
	}
	return text
}

// controlsInJSON matches the control characters that JSON leaves as they are.
var controlsInJSON = regexp.MustCompile(`[\x7f-\x9f]`)

// JSON prints a value on one line.
func (o *Output) JSON(value any) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		o.Err = err
		return
	}
	text := line.Bytes()
	if o.Escapes {
		text = controlsInJSON.ReplaceAllFunc(text, func(control []byte) []byte {
			return fmt.Appendf(nil, `\u%04x`, bytes.Runes(control)[0])
		})
	}
	_, _ = o.Write(text)
}

// Width is the terminal's number of columns, or 0 if that is unknown.
func (o *Output) Width() (columns int) {
	if file, ok := o.W.(*os.File); ok {
		columns, _, _ = term.GetSize(int(file.Fd()))
	}
	return max(columns, 0)
}

// Wrap breaks a text between words, into lines that fit the terminal, or else 80 columns, after an indent.
func (o *Output) Wrap(text string, indent int) (lines []string) {
	const usual, narrowest, widest = 80, 24, 120
	width := max(min(cmp.Or(o.Width(), usual), widest)-indent-1, narrowest)
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// TextWriter prints a text that arrives in pieces, which may cut through a character.
type TextWriter struct {
	Out  *Output
	held []byte // The next piece may complete this character or Windows line end.
}

// Write prints a piece.
func (w *TextWriter) Write(p []byte) (int, error) {
	if !w.Out.Escapes {
		return w.Out.Write(p)
	}
	w.held = append(w.held, p...)
	whole := 0
	for utf8.FullRune(w.held[whole:]) && string(w.held[whole:]) != "\r" {
		_, size := utf8.DecodeRune(w.held[whole:])
		whole += size
	}
	w.Out.Printf("%s", bytes.ReplaceAll(w.held[:whole], []byte("\r\n"), []byte("\n")))
	w.held = w.held[whole:]
	return len(p), w.Out.Err
}

// Flush ends the text.
func (w *TextWriter) Flush() {
	if len(w.held) > 0 {
		w.Out.Printf("%s", w.held)
	}
}

// Printable spells out, as Go would in a string, the bytes that could upset a terminal and that a browser would drop.
func Printable(text string) string {
	var shown strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		isInvalid := r == utf8.RuneError && size == 1
		isControl := unicode.IsControl(r) && r != '\n' && r != '\t'
		if isInvalid || isControl {
			shown.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		} else {
			shown.WriteString(text[:size])
		}
		text = text[size:]
	}
	return shown.String()
}

// IsTerminal reports whether a reader or a writer is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// IsClosedPipe reports whether err means that whoever read our output has seen enough.
func IsClosedPipe(err error) bool {
	const brokenPipe, noData, notConnected = 109, 232, 233 // These numbers are Windows's.
	code, _ := errors.AsType[syscall.Errno](err)
	isWindowsCode := code == brokenPipe || code == noData || code == notConnected
	return code == syscall.EPIPE || runtime.GOOS == "windows" && isWindowsCode
}
