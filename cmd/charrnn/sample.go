package main

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/sample"
)

var sampleCommand = command{
	name:     "sample",
	operands: "CHECKPOINT",
	summary:  "Generate text from a checkpoint, or from the best one in a folder",
	examples: []string{
		"charrnn sample cv",
		`charrnn sample cv -primetext "ROMEO:" -length 500 -temperature 0.7`,
		`charrnn sample cv -n 5 -top_p 0.9 -stop '\n\n'`,
		"charrnn sample cv -n 100 -novel -match '^z.*ia$'",
		"charrnn sample cv -label news",
	},
	run: runSample,
}

const (
	defaultSeed  = 123
	defaultItems = 20
)

// stopEscapes lets any shell give -stop a newline.
var stopEscapes = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\\`, `\`)

func runSample(c *console, f *flags) error {
	var options sample.Options
	f.StringVar(&options.Prime, "primetext", "", "the `TEXT` to continue; for a list, the start of each item")
	primeFile := f.String("primefile", "", "read that text from a `FILE`, or - for stdin")
	f.IntVar(&options.Length, "length", 2000, "symbols to generate; for a list, the most in an item, which by default allows twice its longest")
	f.IntVar(&options.N, "n", 0, fmt.Sprintf("how many texts (default 1), or items of a list (default %d)", defaultItems))
	f.Float64Var(&options.Temperature, "temperature", 1, "lower is more cautious, higher more varied")
	f.IntVar(&options.TopK, "top_k", 0, "draw only from this many of the likeliest symbols")
	f.Float64Var(&options.TopP, "top_p", 1, "draw only from the likeliest symbols that make up this share")
	f.StringVar(&options.Stop, "stop", "", "end a text once it has made this `TEXT`, in which \\n is a newline")
	f.BoolVar(&options.Novel, "novel", false, "give only distinct items that are not in the list")
	f.StringVar(&options.Match, "match", "", "give only items that match this `REGEXP`")
	label := f.String("label", "", "give only items with the label of this `NAME`")
	f.Int64Var(&options.Seed, "seed", defaultSeed, "of the random choices")
	random := f.Bool("sample", true, "0 always takes the likeliest symbol")
	verbose := f.Bool("verbose", true, "0 does not say which checkpoint a folder stands for")
	device := addDeviceFlags(f)
	operands, err := f.parse(1, 1)
	if err != nil {
		return err
	}
	if err := checkSampleFlags(f, options); err != nil {
		return err
	}
	if !*random {
		options.Temperature = 0
	}
	options.Stop = stopEscapes.Replace(options.Stop)
	target, err := device.target()
	if err != nil {
		return err
	}
	checkpoint, path, err := load(operands[0], checkpoints.Best)
	if err != nil {
		return err
	}
	if *verbose && path != operands[0] {
		c.notice("using " + path)
	}
	if f.given("primefile") {
		if options.Prime, err = readPrime(c, *primeFile); err != nil {
			return err
		}
	}
	if checkpoint.List != nil && options.N == 0 {
		options.N = defaultItems
	}
	if checkpoint.List != nil && !f.given("length") {
		options.Length = max(options.Length, 2*checkpoint.List.Longest)
	}
	model, err := openModel(checkpoint, target, f, *label)
	if err != nil {
		return err
	}
	defer model.Close()
	options.Unseen = func(unseen sample.Unseen) { c.noticeUnseen(unseen, "the prime") }

	if f.json {
		return model.GenerateEach(context.Background(), options, func(text sample.Text) error {
			c.stdout.json(jsonSample{newJSONText(text.Text), text.Label})
			return c.stdout.err
		})
	}
	if err := model.Generate(context.Background(), c.stdout, options); err != nil {
		return err
	}
	if checkpoint.List == nil && options.N <= 1 {
		c.stdout.printf("\n")
	}
	return nil
}

type jsonSample struct {
	jsonText
	Label string `json:"label,omitempty"`
}

// openModel keeps to a label, if -label was given.
func openModel(c *checkpoints.Checkpoint, target backends.Target, f *flags, label string) (*sample.Model, error) {
	model := sample.NewModel(c, target)
	if !f.given("label") {
		return model, nil
	}
	return model.WithLabel(label)
}

func checkSampleFlags(f *flags, o sample.Options) error {
	switch {
	case o.Length < 0:
		return usagef("-length must be 0 or more, not %d", o.Length)
	case o.N < 1 && f.given("n"):
		return usagef("-n must be 1 or more, not %d", o.N)
	case o.Temperature < 0 || math.IsNaN(o.Temperature) || math.IsInf(o.Temperature, 0):
		return usagef("-temperature must be a finite number, 0 or more, not %v", o.Temperature)
	case o.TopK < 0:
		return usagef("-top_k must be 1 or more, or 0 for no limit, not %d", o.TopK)
	case o.TopP <= 0 || o.TopP > 1 || math.IsNaN(o.TopP):
		return usagef("-top_p must be over 0 and at most 1, not %v", o.TopP)
	case f.given("primetext") && f.given("primefile"):
		return usagef("there is one prime; give -primetext or -primefile, not both")
	}
	if _, err := regexp.Compile(o.Match); err != nil {
		return usagef("-match takes a regular expression in Go's syntax; %v", err)
	}
	return nil
}

// maxPrimeBytes takes the default model over a minute to read.
const maxPrimeBytes = 16 << 20

func readPrime(c *console, name string) (string, error) {
	source, err := c.open(name, "the prime")
	if err != nil {
		return "", err
	}
	defer source.Close()
	prime, err := io.ReadAll(io.LimitReader(source, maxPrimeBytes+1))
	if err != nil {
		return "", fmt.Errorf("cannot read the prime: %w", err)
	}
	if len(prime) > maxPrimeBytes {
		return "", fmt.Errorf("the prime is over %d MiB; a model remembers far less, so give only its end", maxPrimeBytes>>20)
	}
	return string(prime), nil
}

// open opens the file that holds some text, or for "-", stdin.
func (c *console) open(name, what string) (io.ReadCloser, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", what, err)
		}
		return file, nil
	}
	if isTerminal(c.stdin) {
		c.notice("reading " + what + " from the keyboard, until the end of input")
	}
	if file, ok := c.stdin.(*os.File); ok {
		return file, nil // so that a redirected file is still seen to be one
	}
	return io.NopCloser(c.stdin), nil
}

// jsonText is a text in JSON, whose strings cannot hold every byte.
type jsonText struct {
	Text string `json:"text"`
	Hex  string `json:"text_hex,omitempty"`
}

func newJSONText(text string) jsonText {
	if utf8.ValidString(text) {
		return jsonText{Text: text}
	}
	return jsonText{text, hex.EncodeToString([]byte(text))}
}

func (c *console) noticeUnseen(unseen sample.Unseen, where string) {
	if unseen.Count > 0 {
		c.notice(fmt.Sprintf("skipping what the model has never seen, %d in %s: %s", unseen.Count, where, unseen))
	}
}
