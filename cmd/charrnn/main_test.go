package main

import (
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/checkpoints/folder"
)

func TestMain(m *testing.M) {
	if os.Getenv("CHARRNN_CACHE") == "" { // tests leave the user's own alone
		_ = os.Setenv("CHARRNN_CACHE", "off")
	}
	testscript.Main(m, map[string]func(){"charrnn": main})
}

func loadLatest(dir string) (*checkpoints.Checkpoint, error) {
	path, err := checkpoints.Latest(dir)
	if err != nil {
		return nil, err
	}
	return checkpoints.Load(path)
}

// words returns seeded text of the given size.
func words(size int) []byte {
	choices := []string{"the ", "cat ", "sat ", "on ", "a ", "mat.\n"}
	random := rand.New(rand.NewPCG(1, 2))
	var text []byte
	for len(text) < size {
		text = append(text, choices[random.IntN(len(choices))]...)
	}
	return text[:size]
}

// TestScripts gives each script input.txt, with 19 training batches and 1 for validation under
// the flags of the tiny command, and the commands below.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			// The race detector would otherwise hold each command back for a second.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			// OpenCL finds no platform in an empty folder, whatever is installed.
			env.Setenv("OCL_ICD_VENDORS", t.TempDir())
			env.Setenv("CHARRNN_CACHE", t.TempDir())
			// With the default corpus in place, a script that lacks -data still downloads nothing.
			named := filepath.Join(env.WorkDir, "data", "tinyshakespeare")
			return errors.Join(
				os.MkdirAll(named, 0o750),
				os.WriteFile(filepath.Join(named, "input.txt"), words(5000), 0o600),
				os.WriteFile(filepath.Join(env.WorkDir, "input.txt"), words(20*4*10), 0o600))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// tiny FLAGS trains a tiny model, by default on input.txt.
			"tiny": func(ts *testscript.TestScript, _ bool, args []string) {
				base := strings.Fields("train -rnn_size 8 -batch_size 4 -seq_length 10 -max_epochs 1")
				if !slices.Contains(args, "-data") && !slices.Contains(args, "-data_dir") {
					base = append(base, "-data", "input.txt")
				}
				ts.Check(ts.Exec("charrnn", append(base, args...)...))
			},
			// exits CODE PROGRAM ARGS runs a program that must fail with that code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				err := ts.Exec(args[1], args[2:]...)
				exit, ok := errors.AsType[*exec.ExitError](err)
				if !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
					ts.Fatalf("got %v, want exit status %s", err, args[0])
				}
			},
			// cases NAME... copies files and folders from testdata/cases.
			"cases": func(ts *testscript.TestScript, _ bool, args []string) {
				for _, name := range args {
					source := filepath.Join("testdata", "cases", name)
					if text, err := os.ReadFile(source); err == nil {
						ts.Check(os.WriteFile(ts.MkAbs(name), text, 0o600))
					} else {
						ts.Check(os.CopyFS(ts.MkAbs(name), os.DirFS(source)))
					}
				}
			},
			// step FLAGS trains a tiny model for one step, into a folder of its own.
			"step": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.RemoveAll(ts.MkAbs(".step")))
				base := strings.Fields("train -rnn_size 8 -batch_size 2 -seq_length 10 -max_iters 1 -backend cpu")
				base = append(base, "-checkpoint_dir", ".step")
				ts.Check(ts.Exec("charrnn", append(base, args...)...))
			},
			// between LOW HIGH PATTERN checks the number of matches in the last command's output.
			"between": func(ts *testscript.TestScript, _ bool, args []string) {
				low, lowErr := strconv.Atoi(args[0])
				high, highErr := strconv.Atoi(args[1])
				ts.Check(errors.Join(lowErr, highErr))
				count := len(regexp.MustCompile("(?m)"+args[2]).FindAllString(ts.ReadFile("stdout"), -1))
				if count < low || count > high {
					ts.Fatalf("%s matches %d times, want %d to %d", args[2], count, low, high)
				}
			},
			// holds FOLDER N checks the number of checkpoints in a folder.
			"holds": func(ts *testscript.TestScript, _ bool, args []string) {
				entries, err := folder.Entries(ts.MkAbs(args[0]))
				ts.Check(err)
				if strconv.Itoa(len(entries)) != args[1] {
					ts.Fatalf("%s holds %d checkpoints, want %s", args[0], len(entries), args[1])
				}
			},
		},
	})
}

func TestAPanicIsOneLine(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	var stdout, stderr strings.Builder
	broken := command{name: "broken", run: func(*console, *flags) error { panic("out of\norder") }}
	code := run([]command{broken}, newConsole(nil, &stdout, &stderr), []string{"broken"})
	if got := stderr.String(); code != 1 || strings.Count(got, "\n") != 1 || !strings.Contains(got, "out of order") {
		t.Errorf("exit code %d after %q", code, got)
	}
	_, path, _ := strings.Cut(strings.TrimSpace(stderr.String()), "the stack in ")
	if stack, err := os.ReadFile(path); err != nil || !strings.Contains(string(stack), t.Name()) {
		t.Errorf("the stack is %q (%v)", stack, err)
	}
}

func TestUsageDocNamesEveryFlag(t *testing.T) {
	doc, err := os.ReadFile("../../docs/usage.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range commands {
		c := newConsole(nil, io.Discard, io.Discard)
		f := newFlags(cmd, c, []string{"-h"})
		if err := cmd.run(c, f); !errors.Is(err, errHelpShown) {
			t.Fatal(err)
		}
		f.VisitAll(func(defined *flag.Flag) {
			if !regexp.MustCompile("`-" + defined.Name + "[` ]").Match(doc) {
				t.Errorf("%s -%s is not documented", cmd.name, defined.Name)
			}
		})
	}
}
