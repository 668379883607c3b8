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
	"github.com/charrnn/charrnn/train"
)

var reportCommand = command{
	name:     "report",
	operands: "[CHECKPOINT...]",
	summary:  "Write a web page about a model, or one that compares several runs",
	examples: []string{
		"charrnn report cv -o report.html",
		"charrnn report small large gru -o runs.html",
		"charrnn report cv -text chapter.txt -o chapter.html",
	},
	run: runReport,
}

func runReport(c *console, f *flags) error {
	r := report.Report{Notify: c.notice}
	out := destination{kind: reportFile}
	f.StringVar(&out.path, "o", "report.html", "the `FILE` to write, ending in .html")
	text := f.String("text", "", "the `FILE` to shade, or - for stdin (default a sample)")
	split := f.String("split", "", "`val` shades held-out text and names the corpus, for whoever gets the page to read")
	out.addForceFlag(f)
	f.Int64Var(&r.Seed, "seed", defaultSeed, "of the samples")
	device := addDeviceFlags(f)
	operands, err := parseCheckpoints(f, len(f.args))
	if err != nil {
		return err
	}
	if ending := strings.ToLower(filepath.Ext(out.path)); ending != ".html" && ending != ".htm" {
		return usagef("a report is a web page, so -o must end in .html; %q does not", out.path)
	}
	r.ShowCorpus = f.given("split")
	switch {
	case r.ShowCorpus && *split != "val":
		return usagef("-split must be val, not %q; -text FILE shades any other text", *split)
	case r.ShowCorpus && *text != "":
		return usagef("-split and -text each give the text to shade; give one of them")
	}
	if r.Target, err = device.target(); err != nil {
		return err
	}
	var paths []string
	var models []*checkpoints.Checkpoint
	for _, operand := range operands {
		run, path, err := loadRun(operand, len(operands) > 1)
		if err != nil {
			return err
		}
		if sameFile(out.path, path) || sameFile(out.path, *text) {
			return out.refusal("a file that the report is made from", "")
		}
		models = append(models, run.Checkpoint)
		r.Runs, paths = append(r.Runs, run), append(paths, path)
	}
	if err := out.check(models...); err != nil {
		return err
	}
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
	best, source, err := r.Write(context.Background(), &page)
	if err != nil {
		return err
	}
	if err := out.check(models...); err != nil { // a file may have come meanwhile
		return err
	}
	if err := writePage(out.path, &page); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	result := map[string]any{"source": paths[best], "path": out.path, "text": source, "runs": rankedRuns(r, paths)}
	if len(paths) > 1 {
		result["sources"] = paths
	}
	switch {
	case f.json:
		c.stdout.json(result)
	case len(paths) > 1:
		c.stdout.printf("wrote %s with %d runs, and a closer look at %s\n", out.path, len(paths), paths[best])
	default:
		c.stdout.printf("wrote %s with %s text, from %s\n", out.path, source, paths[best])
	}
	return nil
}

// rankedRun is a run in a report's JSON. A run without a validation loss has no group either.
type rankedRun struct {
	Source  string   `json:"source"`
	ValLoss *float64 `json:"val_loss"`
	Group   *int     `json:"group"`
	HeldOut bool     `json:"held_out"`
}

func rankedRuns(r report.Report, paths []string) (runs []rankedRun) {
	for i, group := range r.Groups() {
		c := r.Runs[i].Checkpoint
		run := rankedRun{Source: paths[i], HeldOut: train.IsHeldOut(c)}
		if loss, ok := c.ValLoss(); ok {
			run.ValLoss, run.Group = &loss, &group
		}
		runs = append(runs, run)
	}
	return runs
}

// loadRun takes a folder's best checkpoint, with the losses of the whole run. Among several, a run is named by its folder.
func loadRun(operand string, several bool) (run report.Run, path string, err error) {
	if run.Checkpoint, path, err = load(operand, checkpoints.Best); err != nil {
		return run, "", err
	}
	run.Name, run.History = filepath.Base(path), run.Checkpoint.Run
	if path == operand {
		return run, path, nil
	}
	if folder, err := filepath.Abs(operand); err == nil && several {
		run.Name = filepath.Base(folder)
	}
	if latest, _, err := load(operand, checkpoints.Latest); err == nil && latest.Run != nil && run.History != nil && latest.Run.ID == run.History.ID {
		run.History = latest.Run
		run.History.Moments = nil // which would only take memory
	}
	return run, path, nil
}

// writePage replaces the file at path, or the one that it links to, and never leaves part of a page.
func writePage(path string, page *bytes.Buffer) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() { // a pipe or a device has nothing to lose
		return os.WriteFile(path, page.Bytes(), 0o666)
	}
	return checkpoints.Replace(followLink(path), func(w io.Writer) error {
		_, err := page.WriteTo(w)
		return err
	})
}
