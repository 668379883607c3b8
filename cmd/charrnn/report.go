package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/charrnn/charrnn/cmd/charrnn/internal/export"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/report"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/data"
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
	r := report.Report{Notify: c.Notice}
	out := export.Destination{Kind: export.Report}
	f.StringVar(&out.Path, "o", "report.html", "the `FILE` to write, ending in .html")
	text := f.String("text", "", "the `FILE` to shade, or - for stdin (default a sample)")
	f.StringVar(&r.Encoding, "encoding", data.Auto, "the `NAME` of -text's encoding, if that is not UTF-8")
	split := f.String("split", "", "`val` shades held-out text and names the corpus, for whoever gets the page")
	f.BoolVar(&out.Force, "force", false, forceUsage)
	f.Int64Var(&r.Seed, "seed", defaultSeed, "of the samples")
	addDeviceFlags(f, &r.Target)
	operands, err := parseCheckpoints(f, len(f.args))
	if err != nil {
		return err
	}
	if ending := strings.ToLower(filepath.Ext(out.Path)); ending != ".html" && ending != ".htm" {
		return usagef("a report is a web page, so -o must end in .html; %q does not", out.Path)
	}
	r.ShowCorpus = f.given("split")
	switch {
	case r.ShowCorpus && *split != "val":
		return usagef("-split must be val, not %q; -text FILE shades any other text", *split)
	case r.ShowCorpus && *text != "":
		return usagef("-split and -text each give the text to shade; give one of them")
	}
	var sources []string
	for _, operand := range operands {
		run, err := report.Open(operand)
		if err != nil {
			return err
		}
		r.Runs, sources = append(r.Runs, run), append(sources, run.Source)
		out.Models = append(out.Models, run.Checkpoint)
	}
	out.Inputs = append([]string{*text}, sources...)
	if err := out.Check(); err != nil { // A refusal should not wait for the page.
		return err
	}
	if *text == "-" {
		r.Text = c.Stdin
	} else if *text != "" {
		file, err := os.Open(*text)
		if err != nil {
			return fmt.Errorf("cannot read the text to shade: %w; -text takes a file, or - for stdin", err)
		}
		defer file.Close()
		r.Text = file
	}

	var page bytes.Buffer
	summary, err := r.Write(context.Background(), &page)
	if err != nil {
		return err
	}
	err = out.Write(func(w io.Writer) error {
		_, err := page.WriteTo(w)
		return err
	})
	if err != nil {
		return err
	}
	source, verdict := sources[summary.Best], summary.Verdict
	result := map[string]any{
		"source": source, "path": out.Path, "text": summary.Shaded, "runs": r.Runs,
		"ngram_loss": summary.NgramLoss, "verdict": verdict,
	}
	content := summary.Shaded + " text, from"
	if len(sources) > 1 {
		result["sources"], content = sources, fmt.Sprintf("%d runs, and a closer look at", len(sources))
	}
	if len(sources) > 1 && !f.json {
		printRanking(c.Stdout, summary.Ranking)
	}
	f.print(result, "wrote %s with %s %s\n%s\n  %s", out.Path, content, source,
		strings.Join(c.Stdout.Wrap(verdict.Text, 0), "\n"), verdict.Command)
	return nil
}

func printRanking(out *term.Output, ranking []report.Standing) {
	const indent = "        " // It is as wide as a loss.
	for _, run := range ranking {
		out.Printf("%s\n", run.Heading)
		for _, line := range out.Wrap(run.Differs, len(indent)) {
			out.Printf("%s%s\n", indent, line)
		}
	}
	out.Printf("\n")
}
