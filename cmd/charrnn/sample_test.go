package main

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
)

func TestEachSampleHasANewSeedThatRepeatsIt(t *testing.T) {
	t.Chdir(t.TempDir())
	succeed(t, string(words(800)), append(tinyTraining, "-")...)
	var stdout, stderr strings.Builder
	run(commands, newConsole(nil, &stdout, &stderr), []string{"sample", "-json"})
	var first struct {
		Text string
		Seed int64
	}
	check(t, json.Unmarshal([]byte(stdout.String()), &first))
	wantParts(t, stderr.String(), fmt.Sprintf("using -seed %d\n", first.Seed))
	if succeed(t, "", "sample", "-seed", fmt.Sprint(first.Seed)) != first.Text+"\n" {
		t.Error("the seed does not repeat the text")
	}
	if succeed(t, "", "sample") == first.Text+"\n" {
		t.Error("a second call wrote the same text")
	}
}

func TestAModelCannotControlATerminal(t *testing.T) {
	dir := t.TempDir()
	succeed(t, "", append(tinyTraining, filepath.Join("testdata", "cases", "escapes.txt"), "-checkpoint_dir", dir)...)
	args := []string{"sample", dir, "-primetext", "\x1b]0;TITLE\a", "-seed", "1"}
	raw := succeed(t, "", args...)
	var shown strings.Builder
	terminal := newConsole(nil, &shown, io.Discard)
	terminal.Stdout.Escapes = true
	run(commands, terminal, args)
	want := strings.NewReplacer("\x1b", `\x1b`, "\a", `\a`).Replace(raw)
	if strings.Count(raw, "\x1b") < 2 || shown.String() != want {
		t.Errorf("a pipe gets %.80q, and a terminal %.80q", raw, &shown)
	}
}

func TestAModelOfBytesLeavesOutWholeCharacters(t *testing.T) {
	path := filepath.Join(folderIn(t, "CHARRNN_T7"), "lstm_utf8.t7")
	if got := succeed(t, "", "sample", path, "-primetext", "Привет мир", "-length", "0"); got != "Приет мир\n" {
		t.Errorf("got %q", got)
	}
}
