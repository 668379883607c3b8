//go:build unix

package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/charrnn/charrnn/checkpoints/folder"
)

// disturb starts charrnn in dir, waits for its first output, and calls act.
// It returns the exit code and stderr.
func disturb(t *testing.T, dir string, args []string, act func(*os.Process, io.Closer) error) (int, string) {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "charrnn", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_, err = bufio.NewReader(stdout).ReadByte()
	}
	if err == nil {
		err = act(cmd.Process, stdout)
	}
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, stdout)
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode(), stderr.String()
}

func TestARunSavesOnRequestAndGoesOn(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "input.txt"), words(800), 0o600); err != nil {
		t.Fatal(err)
	}
	awaitSaves := func(n int) {
		for saved := []folder.Entry(nil); len(saved) < n; time.Sleep(10 * time.Millisecond) {
			saved, _ = folder.Entries(filepath.Join(dir, "cv"))
		}
	}
	args := strings.Fields("train input.txt -backend cpu -json -print_every 100 " +
		"-rnn_size 8 -batch_size 4 -seq_length 10 -max_epochs 1e6 -eval_val_every 1000000000")
	code, stderr := disturb(t, dir, args, func(p *os.Process, stdout io.Closer) error {
		go io.Copy(io.Discard, stdout.(io.Reader)) //nolint:errcheck // It only keeps the pipe from filling.
		err := p.Signal(syscall.SIGUSR1)
		awaitSaves(1)
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, "cv", "save-now"), nil, 0o600))
		awaitSaves(2)
		return errors.Join(err, p.Signal(syscall.SIGTERM))
	})
	if code != 143 {
		t.Errorf("it ended with %d, and said %q", code, stderr)
	}
}

func TestStoppingSaves(t *testing.T) {
	send := func(signal os.Signal) func(*os.Process, io.Closer) error {
		return func(p *os.Process, _ io.Closer) error { return p.Signal(signal) }
	}
	closePipe := func(_ *os.Process, stdout io.Closer) error { return stdout.Close() }
	endless := append(strings.Fields("train -backend cpu -json -data input.txt "+
		"-rnn_size 8 -batch_size 4 -seq_length 10 -max_epochs 1e6 -eval_val_every 1000000000"),
		"-checkpoint_dir", "it's here")

	for want, act := range map[int]func(*os.Process, io.Closer) error{
		130: send(os.Interrupt), 143: send(syscall.SIGTERM), 129: send(syscall.SIGHUP), 141: closePipe,
	} {
		if want == 129 && signal.Ignored(syscall.SIGHUP) {
			continue // the run would inherit that, and rightly go on
		}
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "input.txt"), words(800), 0o600); err != nil {
			t.Fatal(err)
		}
		code, stderr := disturb(t, dir, endless, act)
		saved, err := folder.Entries(filepath.Join(dir, "it's here"))
		if code != want || err != nil || len(saved) != 1 {
			t.Fatalf("exit code %d, want %d; saved %v (%v); said %q", code, want, saved, err, stderr)
		}
		if want == 141 {
			if strings.Contains(stderr, "charrnn") { // The summary is all that it may say.
				t.Errorf("a closed pipe made train say %q", stderr)
			}
			code, stderr = disturb(t, dir, []string{"sample", saved[0].Path, "-verbose=0", "-length", "2000000000"},
				closePipe)
			if code != 0 || stderr != "" {
				t.Errorf("a closed pipe made sample exit with %d and say %q", code, stderr)
			}
			continue
		}
		// The last line is a command that a shell can run.
		lines := strings.Split(strings.TrimSpace(stderr), "\n")
		resume := exec.CommandContext(t.Context(), "sh", "-c", lines[len(lines)-1]+" -max_iters 1")
		resume.Dir = dir
		if out, err := resume.CombinedOutput(); err != nil || !strings.Contains(string(out), "already reached") {
			t.Errorf("%s: %v\n%s", resume, err, out)
		}
	}
}
