//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

// screen is a command on a terminal of 80 x 24.
type screen struct {
	textFolder
	command  *exec.Cmd
	terminal *os.File
	unread   string
}

func (f textFolder) onTerminal(line string) *screen {
	f.Helper()
	command := exec.CommandContext(f.Context(), "sh", "-c", "exec charrnn "+line)
	command.Dir = f.dir
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Cols: 80, Rows: 24})
	f.check(err)
	f.Cleanup(func() {
		_ = command.Process.Kill()
		_ = terminal.Close()
	})
	return &screen{textFolder: f, command: command, terminal: terminal}
}

// after presses some keys, and waits until a pattern has been printed.
func (s *screen) after(keys, pattern string) {
	s.Helper()
	_, err := s.terminal.WriteString(keys)
	for piece, wanted := make([]byte, 4096), regexp.MustCompile(pattern); err == nil; {
		if match := wanted.FindStringIndex(s.unread); match != nil {
			s.unread = s.unread[match[1]:]
			return
		}
		var n int
		n, err = s.terminal.Read(piece)
		s.unread += string(piece[:n])
	}
	s.Fatalf("%q never came, after %q (%v)", pattern, s.unread[max(len(s.unread)-300, 0):], err)
}

func TestThePromptLoopEditsRemembersAndOutlivesCtrlC(t *testing.T) {
	const left, up, ctrlC, ctrlD = "\x1b[D", "\x1b[A", "\x03", "\x04"
	f := newTextFolder(t, string(words(5000)))
	f.train("")
	s := f.onTerminal("sample -i -length 2000000000")
	s.after("", "> ")
	s.after("dropped"+ctrlC+"the ct"+left+"a\r", `\nthe cat(?s:.{100})`)
	s.after(ctrlC, "\n> ")
	s.after(up+"\r", `\nthe cat(?s:.{100})`)
	s.after(ctrlC, "\n> ")
	s.after("a\tcat\r", `never seen, 1 in the prime: '\\t'`)
	s.after(ctrlC, "\n> ")
	s.after(ctrlD, "\n")
	f.check(s.command.Wait())
}

func TestLongWorkShowsProgress(t *testing.T) {
	f := newTextFolder(t, string(words(5000)))
	f.train("")
	f.onTerminal("bench -backend cpu -iters 1000000").after("", "timing")
	f.onTerminal("train text.txt -backend cpu -budget 1000h -checkpoint_dir long").after("", "loss")

	// Sparse files take no room.
	f.check(os.Truncate(filepath.Join(f.dir, "text.txt"), 1<<34))
	f.onTerminal("eval cv text.txt -encoding utf-8").after("", `scored [\d.]+ .?B of 17 GB`)
	f.write("a.json", "{}")
	f.onTerminal(`eval cv a.json -jq 'repeat("a cat")' -by line >/dev/null`).after("", `scored [\d.]+ .B`)
}

func TestCtrlCStopsAnEndlessProgramAndLeavesNoCopy(t *testing.T) {
	f, temporary := newTextFolder(t, string(words(5000))), t.TempDir()
	f.train("")
	f.write("a.xlsx.gz", gzipOf(workbookOf(t, [][]any{{"name"}, {"a secret"}})))
	t.Setenv("TMPDIR", temporary)
	s := f.onTerminal(`eval cv a.xlsx.gz -sheet Data -jq 'repeat("a cat")' -by line`)
	s.after("", "a cat")
	copies, _ := filepath.Glob(filepath.Join(temporary, "*", "*"))
	_, err := s.terminal.WriteString("\x03")
	f.check(err)
	go func() { _, _ = s.terminal.WriteTo(new(strings.Builder)) }()
	_ = s.command.Wait()
	left, _ := os.ReadDir(temporary)
	code := s.command.ProcessState.ExitCode()
	if code != exitSignal+int(syscall.SIGINT) || len(copies) == 0 || len(left) > 0 {
		t.Errorf("it ended with %d, and of %q left %v", code, copies, left)
	}
}
