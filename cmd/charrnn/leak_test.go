package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/charrnn/charrnn/cmd/charrnn/internal/export"
)

const secret = "zanzibar"

// plantSecret trains cv on a corpus that has the secret in every line, in its name and in its folder's name.
// The run starts from another one, which lies in that folder too. It returns all that was planted.
func plantSecret(t *testing.T, flags ...string) (folder string, planted []string) {
	t.Chdir(t.TempDir())
	folder, err := filepath.Abs(secret + "-folder")
	check(t, err)
	check(t, os.Mkdir(folder, 0o750))
	write := func(name string, from, to int) string {
		lines := []string{secret}
		for i := from; i < to; i++ {
			lines = append(lines, fmt.Sprint(secret, i*i))
		}
		text, path := strings.Join(lines[min(from, 1):], "\n")+"\n", filepath.Join(folder, secret+name)
		check(t, os.WriteFile(path, []byte(text), 0o600))
		planted = append(append(planted, lines...), text, path)
		return path
	}
	base := slices.Concat(tinyTraining, flags)
	earlier := filepath.Join(folder, "earlier")
	succeed(t, "", append(base, write("-1.txt", 0, 60), "-checkpoint_dir", earlier)...)
	succeed(t, "", append(base, write("-2.txt", 60, 120), "-val_data", write("-val.txt", 120, 130),
		"-init_from", earlier, "-checkpoint_dir", filepath.Join(folder, "cv"))...)
	check(t, os.Rename(filepath.Join(folder, "cv"), "cv"))
	check(t, os.Rename(earlier, "earlier"))
	return folder, planted
}

var (
	base64Field = regexp.MustCompile(`[A-Za-z0-9+/]{8,}={0,2}`)
	glyphField  = regexp.MustCompile(`\{"text":"(.)"`)
)

// leaksIn lists what a file gives away: the secret, or the start of the SHA-256 of a planted text. It also
// looks inside base64, and at the text that a report's glyphs spell.
func leaksIn(file []byte, planted []string) []string {
	views := [][]byte{file, nil}
	for _, glyph := range glyphField.FindAllSubmatch(file, -1) {
		views[1] = append(views[1], glyph[1]...)
	}
	for _, field := range base64Field.FindAll(file, -1) {
		decoded, _ := base64.StdEncoding.DecodeString(string(field)) // a mere word gives what it can
		views = append(views, decoded)
	}
	all := bytes.Join(views, []byte{0})
	found := map[string]bool{}
	if bytes.Contains(all, []byte(secret)) {
		found["the secret"] = true
	}
	for _, text := range planted {
		sum := sha256.Sum256([]byte(text))
		if bytes.Contains(all, sum[:4]) || bytes.Contains(all, []byte(hex.EncodeToString(sum[:6]))) {
			found["a hash"] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func TestNoDefaultOutputHoldsASecret(t *testing.T) {
	for name, flags := range map[string][]string{"a text": nil, "a list": {"-lines"}} {
		t.Run(name, func(t *testing.T) {
			folder, planted := plantSecret(t, flags...)
			write := func(line string) []byte {
				args := strings.Fields(line)
				succeed(t, "", args...)
				return readBytes(t, args[len(args)-1])
			}
			lines := []string{"report -o one.html", "report cv earlier -o two.html"}
			for ending := range export.Kinds {
				lines = append(lines, "export -o model"+ending)
			}
			for _, line := range lines {
				if leaks := leaksIn(write(line), planted); leaks != nil {
					t.Errorf("%s gives away %q", line, leaks)
				}
			}

			// What is asked for is found, which shows that the search works. A folder is never given away.
			asked := map[string]string{"report -split val -o val.html": "the secret"}
			asked["export -bare 0 -o full.safetensors"] = "a hash"
			if flags != nil {
				asked["export -bare 0 -o full.html"], asked["export -bare 0 -o full.mjs"] = "a hash", "a hash"
			}
			for line, want := range asked {
				file := write(line)
				// The names of files may be shown on request, so they must not count as the text's secret.
				leaks := leaksIn(bytes.ReplaceAll(file, []byte(secret+"-"), nil), planted)
				if !slices.Contains(leaks, want) {
					t.Errorf("%s gives %q, want %s", line, leaks, want)
				}
				if bytes.Contains(file, []byte(filepath.Base(folder))) {
					t.Errorf("%s gives away a folder", line)
				}
			}
		})
	}
}

func TestARecordNamesNoFolder(t *testing.T) {
	inWorkFolder(t)
	check(t, os.Rename("data/some_folder", secret))
	succeed(t, "", append(tinyTraining, secret, "-checkpoint_dir", filepath.Join(secret, "run"))...)
	for _, source := range []string{filepath.Join(secret, "run"), "cv/cuda_lstm.t7"} {
		succeed(t, "", "export", source, "-bare", "0", "-o", "full.safetensors")
		shown := succeed(t, "", "inspect", "full.safetensors", "-json")
		wantParts(t, shown, `"corpus":"…"`, `"data":"…"`)
		if strings.Contains(shown, secret) {
			t.Errorf("the export of %s names a folder: %s", source, shown)
		}
	}
}
