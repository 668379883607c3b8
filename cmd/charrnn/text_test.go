package main

import (
	"archive/zip"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/unicode/norm"
)

// textFolder is a user's folder, with a text in it called text.txt.
type textFolder struct {
	*testing.T
	dir string
}

func newTextFolder(t *testing.T, text string) textFolder {
	t.Helper()
	f := textFolder{t, t.TempDir()}
	f.check(os.WriteFile(filepath.Join(f.dir, "text.txt"), []byte(text), 0o600))
	return f
}

func (f textFolder) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// run runs a command line that must end with the given status, and whose stderr must match notice.
func (f textFolder) run(status int, notice, line string) string {
	f.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(f.Context(), "charrnn", strings.Fields(line)...)
	command.Dir, command.Stderr, command.Env = f.dir, &stderr, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	stdout, err := command.Output()
	if command.ProcessState.ExitCode() != status || !regexp.MustCompile(notice).MatchString(stderr.String()) {
		f.Fatalf("%s: %v, after %q; want status %d and %q", line, err, stderr.String(), status, notice)
	}
	return string(stdout)
}

const trainOnText = "train -data text.txt -backend cpu -rnn_size 8 -batch_size 4 -seq_length 10 " +
	"-max_iters 5 -print_every 1 -json "

// train returns the vocabulary's size and every loss.
func (f textFolder) train(flags string) string {
	f.Helper()
	events := f.run(0, "", trainOnText+flags)
	results := regexp.MustCompile(`"(vocab_size|train_loss|val_loss)":[\d.]+`).FindAllString(events, -1)
	if len(results) != 1+5+1 {
		f.Fatalf("training gave %q", results)
	}
	return strings.Join(results, " ")
}

func (f textFolder) same(got, want string) {
	f.Helper()
	if got != want {
		f.Errorf("got %s\nwant %s", got, want)
	}
}

func savedAs(t *testing.T, encoding, text string) string {
	t.Helper()
	charset, err := htmlindex.Get(encoding)
	if err == nil {
		text, err = charset.NewEncoder().String(text)
	}
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestHowATextWasSavedChangesNoResult(t *testing.T) {
	clean := strings.ReplaceAll(string(words(100_000)), "cat", "café’s")
	var packed strings.Builder
	packer := gzip.NewWriter(&packed)
	_, err := io.WriteString(packer, clean)
	reference := newTextFolder(t, clean)
	reference.check(errors.Join(err, packer.Close()))

	results := func(f textFolder, flags string) string {
		return f.train(flags) + f.run(0, "", "eval cv -split val -json") +
			f.run(0, "", "sample cv -seed 1 -length 40 -primetext café’s")
	}
	want := results(reference, "")
	for how, text := range map[string]string{
		"BOM": "\uFEFF" + clean, "gzip": packed.String(), "decomposed": norm.NFD.String(clean),
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE": savedAs(t, "utf-16le", "\uFEFF"+clean), "UTF-16BE": savedAs(t, "utf-16be", "\uFEFF"+clean),
	} {
		t.Run(how, func(t *testing.T) {
			f := newTextFolder(t, text)
			f.same(results(f, ""), want)
		})
	}
	for _, encoding := range []string{"utf-16le", "utf-16be", "windows-1252"} {
		t.Run(encoding+" without a mark", func(t *testing.T) {
			f := newTextFolder(t, savedAs(t, encoding, clean))
			f.run(1, `text.txt: line \d+ .*-encoding.* `+encoding, trainOnText)
			f.same(results(f, "-encoding "+encoding), want)
		})
	}
}

func TestADamagedByteIsReplacedOnlyOnRequest(t *testing.T) {
	text := "γ" + string(words(2000))
	want := newTextFolder(t, text+"\uFFFD"+text).train("")
	f := newTextFolder(t, text+"\xff"+text)
	f.run(1, fmt.Sprintf("line %d is not UTF-8", 1+strings.Count(text, "\n")), trainOnText)
	f.same(f.train("-encoding utf-8"), want)
}

func TestLegacyEncodingsNeedTheirName(t *testing.T) {
	lines := map[string]string{"gbk": "小猫坐在窗台上，看着行人。\n", "shift_jis": "ネコはまどのそばで眠っています。\n"}
	for encoding, line := range lines {
		text, prime := "", string([]rune(line)[:3])
		for i := range 100 { // The numbers keep the validation text from being a repeat.
			text += fmt.Sprint(i, line)
		}
		results := func(f textFolder, flags string) string {
			trained := f.train(flags)
			f.run(0, "", "train -resume cv -max_iters 8")
			f.run(0, "", "train -data text.txt -init_from cv -max_iters 1 -checkpoint_dir tuned")
			f.run(0, "", "train -resume tuned -max_iters 2")
			return trained + f.run(0, "", "eval tuned -split val -json") +
				f.run(0, "", "eval cv text.txt -json "+flags) + f.run(0, "", "eval cv -split val -json") +
				f.run(0, "", "sample cv -seed 1 -length 40 -primetext "+prime)
		}
		f := newTextFolder(t, savedAs(t, encoding, text))
		f.run(1, "line 1 is not UTF-8.*-encoding", trainOnText)
		f.same(results(f, "-encoding "+encoding), results(newTextFolder(t, text), ""))
	}
}

func TestRandomBytesTrainAndSampleAsBytes(t *testing.T) {
	text := make([]byte, 10_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text)
	f := newTextFolder(t, string(text))
	trained, sampled := f.train("-encoding bytes"), f.run(0, "", "sample cv -seed 1 -length 500")
	if !strings.HasPrefix(trained, `"vocab_size":256 `) || len(sampled) != 500+1 || utf8.ValidString(sampled) {
		t.Errorf("got %s, and the sample %q", trained, sampled)
	}
}

func TestLargeVocabularies(t *testing.T) {
	symbols := make([]rune, 70_000)
	for i := range symbols {
		symbols[i] = 0x30000 + rune(i)
	}
	f, last := newTextFolder(t, string(symbols[:20_000])), string(symbols[19_999])
	if trained := f.train(""); !strings.HasPrefix(trained, `"vocab_size":20000 `) {
		t.Errorf("got %s", trained)
	}
	f.same(f.run(0, "", "sample cv -length 0 -primetext "+last), last+"\n")
	newTextFolder(t, string(symbols)).run(1, "70000 different characters, and the limit is 65536", trainOnText)
}

func TestArchivesAreRefusedByName(t *testing.T) {
	for member, what := range map[string]string{"word/document.xml": `a \.docx file`, "book.txt": `a \.zip file`} {
		var archive strings.Builder
		w := zip.NewWriter(&archive)
		file, err := w.Create(member)
		if err == nil {
			_, err = file.Write(words(5000))
		}
		if err := errors.Join(err, w.Close()); err != nil {
			t.Fatal(err)
		}
		f := newTextFolder(t, archive.String())
		f.run(1, what+".*-encoding bytes", trainOnText)
		f.train("-encoding bytes")
	}
}

func TestSizesAroundAMultipleOfTheBatch(t *testing.T) {
	for size, batches := range map[int]int{799: 18, 800: 19, 801: 19} {
		got := newTextFolder(t, string(words(size))).run(0, "", trainOnText+"-max_iters 20")
		want := fmt.Sprintf(`"train_batches":%d,`, batches)
		if !strings.Contains(got, want) || !strings.Contains(got, `"step":20,"val_loss"`) {
			t.Errorf("%d bytes: got %s", size, got)
		}
	}
}
