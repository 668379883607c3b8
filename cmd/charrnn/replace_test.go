package main

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// tinyTraining trains a model that is too small to learn anything.
var tinyTraining = strings.Fields("train -rnn_size 2 -batch_size 2 -seq_length 10 -max_iters 2 -backend cpu")

// outputCommands has the command that writes each kind of file.
var outputCommands = map[string]string{
	"report.html": "report", "model.html": "export", "model.mjs": "export",
	"model.json": "export", "model.onnx": "export", "model.safetensors": "export",
}

func readBytes(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

func TestOnlyOurOwnFileOfTheSameKindIsReplaced(t *testing.T) {
	// The archive holds a file of each kind as an earlier release wrote it. It is never rewritten.
	released, err := zip.OpenReader("testdata/released_outputs.zip")
	check(t, err)
	defer released.Close()
	torch := readBytes(t, "../../checkpoints/testdata/torch/cuda_lstm.t7")
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("input.txt", words(800), 0o600))
	succeed(t, "", append(tinyTraining, "input.txt")...)

	type file struct {
		kind    string
		content []byte
	}
	files := []file{
		{"", []byte("<!DOCTYPE html>\n<title>Notes · charrnn</title>\n<script>\n</script>\n</body>\n</html>\n")},
		{"", []byte(`{"charrnn":1,"config":["mine"]}` + "\n")},
		{"", []byte("\x08\x07\x12\x07pytorch")},
		{"", []byte("\x02\x00\x00\x00\x00\x00\x00\x00{}")},
		{"", torch},
	}
	for name, command := range outputCommands {
		old, err := fs.ReadFile(released, name)
		check(t, err)
		succeed(t, "", command, "-o", name)
		files = append(files, file{name, old}, file{name, readBytes(t, name)})
		if name != "model.onnx" && name != "model.safetensors" {
			files = append(files, file{name, bytes.ReplaceAll(old, []byte("\n"), []byte("\r\n"))})
		}
		if name != "model.onnx" {
			files = append(files, file{"", append(readBytes(t, name), "\n// mine\n"...)})
		}
	}

	for name, command := range outputCommands {
		want, path := readBytes(t, name), filepath.Join(t.TempDir(), name)
		for _, old := range append(files, file{kind: name}) {
			check(t, os.WriteFile(path, old.content, 0o600))
			code := run(commands, newConsole(nil, io.Discard, io.Discard), []string{command, "-o", path})
			wantCode, wantContent := exitUsage, old.content
			if old.kind == name {
				wantCode, wantContent = 0, want
			}
			if code != wantCode || !bytes.Equal(readBytes(t, path), wantContent) {
				t.Errorf("writing %s over %.40q ended with %d, or left the wrong file", name, old.content, code)
			}
		}
		check(t, os.WriteFile(path, []byte("mine"), 0o600))
		succeed(t, "", command, "-o", path, "-force")
		if !bytes.Equal(readBytes(t, path), want) {
			t.Errorf("-force did not write %s", name)
		}
	}
}
