package term

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// Prompts returns a function that reads one line, until io.EOF. On a terminal it has line editing and history.
func (c *Console) Prompts() (read func() (string, error)) {
	keyboard, isFile := c.Stdin.(*os.File)
	if !isFile || !IsTerminal(keyboard) || !IsTerminal(c.Stderr.W) {
		return linesOf(c.Stdin)
	}
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{&keys{keyboard: keyboard}, c.Stderr.W}, "> ")
	return func() (string, error) {
		// Only meanwhile is the terminal raw, so that Ctrl-C is a signal again while the model writes.
		state, err := term.MakeRaw(int(keyboard.Fd()))
		if err != nil {
			return "", err
		}
		_ = editor.SetSize(cmp.Or(c.Stderr.Width(), defaultColumns), 1) // Its height is not used.
		line, err := editor.ReadLine()
		err = cmp.Or(term.Restore(int(keyboard.Fd()), state), err)
		if errors.Is(err, io.EOF) {
			c.Stderr.Printf("\n")
		}
		if err == nil && utf8.RuneCountInString(line) >= maxTyped {
			err = ErrLongLine
		}
		return line, err
	}
}

// maxTyped is where the editor stops taking keys.
const maxTyped = 4096

// ErrLongLine says that a typed line has been cut short.
var ErrLongLine = errors.New("a typed prompt must have under 4,096 characters; give a longer one with -primefile")

func linesOf(text io.Reader) func() (string, error) {
	const maxLine = 16 << 20
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLine)
	return func() (string, error) {
		if !lines.Scan() {
			return "", cmp.Or(lines.Err(), io.EOF)
		}
		return lines.Text(), nil
	}
}

// keys makes Ctrl-C clear the line, where the editor would take it for the end of input. It spells out a tab,
// which the editor would drop.
type keys struct {
	keyboard io.Reader
	pending  strings.Reader
}

func (k *keys) Read(p []byte) (int, error) {
	const ctrlC, toEndAndErase = "\x03", "\x05\x15"
	if k.pending.Len() == 0 {
		n, err := k.keyboard.Read(p)
		if n == 0 {
			return 0, err
		}
		k.pending.Reset(strings.NewReplacer(ctrlC, toEndAndErase, "\t", `\t`).Replace(string(p[:n])))
	}
	return k.pending.Read(p)
}
