package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/report"
)

var reportCommand = command{
	name:     "report",
	operands: "CHECKPOINT",
	summary:  "Write a web page with a model's losses and samples, and a look at its units",
	examples: []string{
		"charrnn report cv -o report.html",
		"charrnn report cv -text chapter.txt -o chapter.html",
	},
	run: runReport,
}

func runReport(c *console, f *flags) error {
	r := report.Report{Notify: c.notice}
	out := f.String("o", "report.html", "the `FILE` to write, ending in .html")
	text := f.String("text", "", "the `FILE` to shade, or - for stdin (default held-out text if the corpus is at hand, else a sample)")
	f.Int64Var(&r.Seed, "seed", defaultSeed, "of the samples")
	device := addDeviceFlags(f)
	operands, err := f.parse(1, 1)
	if err != nil {
		return err
	}
	if ending := strings.ToLower(filepath.Ext(*out)); ending != ".html" && ending != ".htm" {
		return usagef("a report is a web page, so -o must end in .html; %q does not", *out)
	}
	if r.Target, err = device.target(); err != nil {
		return err
	}
	checkpoint, path, err := load(operands[0], checkpoints.Best)
	if err != nil {
		return err
	}
	if sameFile(*out, path) || sameFile(*out, *text) || readsFile(checkpoint, *out) {
		return usagef("-o %s would replace a file that the report is made from; choose another name", *out)
	}
	r.Checkpoint, r.Name = checkpoint, filepath.Base(path)
	if *text == "-" {
		r.Text = c.stdin
	} else if *text != "" {
		file, err := os.Open(*text)
		if err != nil {
			return fmt.Errorf("cannot read the text to shade: %w; -text takes a file, or - for stdin", err)
		}
		defer file.Close() //nolint:errcheck // It is only read.
		r.Text = file
	}

	var page bytes.Buffer
	source, err := r.Write(context.Background(), &page)
	if err != nil {
		return err
	}
	if err := writePage(*out, &page); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	if f.json {
		c.stdout.json(map[string]any{"source": path, "path": *out, "text": source})
	} else {
		c.stdout.printf("wrote %s with %s text, from %s\n", *out, source, path)
	}
	return nil
}

// writePage replaces the file at path, or the one that it links to, and never leaves part of a page.
func writePage(path string, page *bytes.Buffer) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() { // a pipe or a device has nothing to lose
		return os.WriteFile(path, page.Bytes(), 0o666)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return checkpoints.Replace(path, func(w io.Writer) error {
		_, err := page.WriteTo(w)
		return err
	})
}
