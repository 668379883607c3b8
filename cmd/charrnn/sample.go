package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/rows"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/term"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/sample"
)

var sampleCommand = command{
	name:     "sample",
	operands: "[CHECKPOINT]",
	summary:  "Generate text from a checkpoint, or from the best one in a folder",
	examples: []string{
		"charrnn sample cv",
		`charrnn sample cv -primetext "ROMEO:" -length 500 -temperature 0.7`,
		`charrnn sample cv -n 5 -top_p 0.9 -stop '\n\n'`,
		"charrnn sample cv -n 100 -novel -match '^z.*ia$'",
		"charrnn sample cv -label news",
		"charrnn sample cv -i",
	},
	run: runSample,
}

var defaultSeed = sample.Defaults().Seed

// Any shell, and any line of a prompt, can give these.
var escapes = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\\`, `\`)

func runSample(c *console, f *flags) error {
	const defaultItems, loopLength = 20, 400
	o := sample.Defaults()
	f.StringVar(&o.Prime, "primetext", "", "the prompt: the `TEXT` to continue, or for a list, the start of each item")
	primeFile := f.String("primefile", "", "read the prompt from a `FILE`, or - for stdin")
	encoding := f.String("encoding", data.Auto, "the `NAME` of -primefile's encoding, if that is not UTF-8")
	f.IntVar(&o.Length, "length", o.Length,
		"symbols to generate; for a list, the most in an item, which by default allows twice its longest")
	f.IntVar(&o.N, "n", 0, fmt.Sprintf("how many texts (default 1), or items of a list (default %d)", defaultItems))
	f.Float64Var(&o.Temperature, "temperature", o.Temperature, "lower is more cautious, higher more varied")
	f.IntVar(&o.TopK, "top_k", 0, "draw only from this many of the likeliest symbols")
	f.Float64Var(&o.TopP, "top_p", o.TopP, "draw only from the likeliest symbols that make up this share")
	f.IntVar(&o.NoRepeat, "no_repeat", 0, "never write the same `N` symbols twice in one text")
	f.StringVar(&o.Stop, "stop", "", "end a text once it has made this `TEXT`, in which \\n is a newline")
	f.BoolVar(&o.Novel, "novel", false, "give only distinct items that are not in the list")
	f.StringVar(&o.Match, "match", "", "give only items that match this `REGEXP`")
	label := f.String("label", "", "give only items with the label of this `NAME`")
	f.Int64Var(&o.Seed, "seed", 0, "of the random choices (default a new one each time)")
	random := f.Bool("sample", true, "0 always takes the likeliest symbol")
	verbose := f.Bool("verbose", true, "0 does not say which checkpoint and seed were chosen")
	loops := f.Bool("i", false, "read a prompt, print its continuation, and repeat")
	var target backends.Target
	addDeviceFlags(f, &target)
	operands, err := parseCheckpoints(f, 1)
	if err != nil {
		return err
	}
	if err := checkSampleFlags(f, o); err != nil {
		return err
	}
	checkpoint, path, err := load(operands[0])
	if err != nil {
		return err
	}
	model, err := openModel(f, checkpoint, target, *label, *encoding)
	if err != nil {
		return err
	}
	defer model.Close()
	if f.given("primefile") {
		err := c.withText(*primeFile, "the prime", func(text io.Reader) (err error) {
			o.Prime, err = model.ReadPrompt(text)
			return err
		})
		if err != nil {
			return err
		}
	}

	isList := checkpoint.List != nil
	if isList {
		o.N = cmp.Or(o.N, defaultItems)
	}
	if isList && !f.given("length") {
		o.Length = max(o.Length, 2*checkpoint.List.Longest)
	}
	if *loops && !isList && !f.given("length") {
		o.Length = loopLength
	}
	if !*random {
		o.Temperature = 0
	}
	if !f.given("seed") {
		o.Seed = rand.Int64N(1e9) // Such a seed is easy to type, and exact in any reader of JSON.
	}
	if *verbose && path != operands[0] {
		c.Notice("using " + path)
	}
	if *verbose && !f.given("seed") && o.Temperature > 0 { // Greedy sampling draws nothing.
		c.Notice(fmt.Sprint("using -seed ", o.Seed))
	}
	o.Stop = escapes.Replace(o.Stop)
	o.Unseen = func(unseen sample.Unseen) { c.noticeUnseen(unseen, "the prime", 0) }

	w := textPrinter{c, model, checkpoint.List, f.json}
	if *loops {
		return w.loop(o)
	}
	return w.print(context.Background(), o)
}

// textPrinter prints what a model writes.
type textPrinter struct {
	*console
	model  *sample.Model
	list   *checkpoints.List
	asJSON bool
}

func (w textPrinter) print(ctx context.Context, o sample.Options) error {
	if w.asJSON {
		return w.model.GenerateEach(ctx, o, func(text sample.Text) error {
			added := rows.NewText(text.New)
			row := jsonSample{
				Text: rows.NewText(text.Text), New: added.UTF8, NewHex: added.Hex,
				LogProb: text.LogProb, Stopped: text.Stopped, Label: text.Label, Seed: o.Seed,
			}
			if w.list.Len() > 0 {
				row.Known = &text.Known
			}
			w.Stdout.JSON(row)
			return w.Stdout.Err
		})
	}
	text := &term.TextWriter{Out: w.Stdout}
	err := w.model.Generate(ctx, text, o)
	text.Flush()
	if err == nil && w.list == nil && o.N <= 1 {
		w.Stdout.Printf("\n")
	}
	return err
}

// loop continues each line of stdin, each with the next seed. Ctrl-C stops only the continuation that is under way,
// and at a keyboard, so does a prompt that cannot be used.
func (w textPrinter) loop(o sample.Options) error {
	read, isTyped := w.Prompts(), term.IsTerminal(w.Stdin)
	if isTyped {
		w.Stderr.Printf("Type a prompt, with \\n for a new line. Ctrl-C stops a text, and Ctrl-D ends.\n")
		signal.Notify(make(chan os.Signal, 1), os.Interrupt) // It may come just after a text has ended.
	}
	for ; w.Stdout.Err == nil; o.Seed++ {
		prompt, err := read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if errors.Is(err, term.ErrLongLine) {
			w.Notice(err.Error())
			continue
		}
		if err != nil {
			return fmt.Errorf("cannot read a prompt: %w", err)
		}
		o.Prime = escapes.Replace(prompt)
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		err = w.print(ctx, o)
		isStopped := ctx.Err() != nil
		stop()
		switch {
		case err == nil:
		case isStopped && !w.asJSON:
			w.Stdout.Printf("\n")
		case isStopped:
		case isTyped:
			w.Notice(err.Error())
		default:
			return err
		}
	}
	return w.Stdout.Err
}

// checkSampleFlags adds to Validate what only flags can get wrong: in Options, a 0 stands for the default.
func checkSampleFlags(f *flags, o sample.Options) error {
	switch err := o.Validate(); {
	case err != nil:
		return usagef("%v", err)
	case o.N == 0 && f.given("n"):
		return usagef("-n must be 1 or more, not 0")
	case o.TopP == 0:
		return usagef("-top_p must be over 0 and at most 1, not 0")
	case f.given("primetext") && f.given("primefile"):
		return usagef("there is one prime; give -primetext or -primefile, not both")
	case f.Lookup("i").Value.String() == "true" && f.given("primetext", "primefile"):
		return usagef("-i reads its prompts from standard input; leave out -primetext and -primefile")
	case f.given("encoding") && !f.given("primefile"):
		return usagef("-encoding is that of -primefile; give a file, or leave it out")
	}
	return nil
}

func openModel(f *flags, c *checkpoints.Checkpoint, on backends.Target, label, encoding string) (*sample.Model, error) {
	model, err := sample.NewModel(c, on).WithEncoding(encoding)
	if err != nil || !f.given("label") {
		return model, err
	}
	return model.WithLabel(label)
}

// withText passes use a file, or for "-", stdin. An error names it.
func (c *console) withText(name, what string, use func(text io.Reader) error) error {
	text := c.Stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", what, err)
		}
		defer file.Close()
		text = file
	} else {
		name = "standard input"
	}
	if term.IsTerminal(text) {
		c.Notice("reading " + what + " from the keyboard, until the end of input")
	}
	if err := use(text); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// noticeUnseen names the symbols that were left out or, if loss is not 0, charged for.
func (c *console) noticeUnseen(unseen sample.Unseen, where string, loss float64) {
	action, remedy := "skipping what", ""
	if loss > 0 {
		action, remedy = fmt.Sprintf("charging %.2f nats for each symbol that", loss), "; -unseen skip leaves them out"
	}
	if unseen.Count > 0 {
		c.Notice(fmt.Sprintf("%s the model has never seen, %d in %s: %s; the first is symbol %d%s",
			action, unseen.Count, where, unseen, unseen.Position, remedy))
	}
}

type jsonSample struct {
	rows.Text
	New     string  `json:"new"`
	NewHex  string  `json:"new_hex,omitempty"`
	Known   *bool   `json:"known,omitempty"`
	LogProb float64 `json:"log_prob"`
	Stopped string  `json:"stopped"`
	Label   string  `json:"label,omitempty"`
	Seed    int64   `json:"seed"`
}
