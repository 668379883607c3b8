package main

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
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
	},
	run: runSample,
}

const defaultItems = 20

var defaultSeed = sample.Defaults().Seed

// A new seed is below this, so that it is easy to type and exact in any reader of JSON.
const newSeedLimit = 1_000_000_000

// stopEscapes lets any shell give -stop a newline.
var stopEscapes = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\\`, `\`)

func runSample(c *console, f *flags) error {
	options := sample.Defaults()
	f.StringVar(&options.Prime, "primetext", "", "the prompt: the `TEXT` to continue, or for a list, the start of each item")
	primeFile := f.String("primefile", "", "read the prompt from a `FILE`, or - for stdin")
	f.IntVar(&options.Length, "length", options.Length, "symbols to generate; for a list, the most in an item, which by default allows twice its longest")
	f.IntVar(&options.N, "n", 0, fmt.Sprintf("how many texts (default 1), or items of a list (default %d)", defaultItems))
	f.Float64Var(&options.Temperature, "temperature", options.Temperature, "lower is more cautious, higher more varied")
	f.IntVar(&options.TopK, "top_k", 0, "draw only from this many of the likeliest symbols")
	f.Float64Var(&options.TopP, "top_p", options.TopP, "draw only from the likeliest symbols that make up this share")
	f.IntVar(&options.NoRepeat, "no_repeat", 0, "never write the same `N` symbols twice in one text")
	f.StringVar(&options.Stop, "stop", "", "end a text once it has made this `TEXT`, in which \\n is a newline")
	f.BoolVar(&options.Novel, "novel", false, "give only distinct items that are not in the list")
	f.StringVar(&options.Match, "match", "", "give only items that match this `REGEXP`")
	label := f.String("label", "", "give only items with the label of this `NAME`")
	f.Int64Var(&options.Seed, "seed", 0, "of the random choices (default a new one each time)")
	random := f.Bool("sample", true, "0 always takes the likeliest symbol")
	verbose := f.Bool("verbose", true, "0 does not say which checkpoint and seed were chosen")
	device := addDeviceFlags(f)
	operands, err := parseCheckpoints(f, 1)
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
		if options.Prime, err = readPrompt(c, *primeFile); err != nil {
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
	if !f.given("seed") {
		options.Seed = rand.Int64N(newSeedLimit)
	}
	if *verbose && !f.given("seed") && options.Temperature > 0 { // Greedy sampling draws nothing.
		c.notice(fmt.Sprint("using -seed ", options.Seed))
	}
	options.Unseen = func(unseen sample.Unseen) { c.noticeUnseen(unseen, "the prime") }
	if f.given("primetext") && strings.Contains(options.Prime, `\n`) {
		c.notice(`-primetext takes \n as a backslash and an n; for a newline, use -primefile, or in bash and zsh, $'a\nb'`)
	}

	var written tail
	if f.json {
		err = model.GenerateEach(context.Background(), options, func(text sample.Text) error {
			c.stdout.json(jsonSample{newJSONText(text.Text), text.LogProb, text.Stopped, text.Label, options.Seed})
			_, _ = written.Write([]byte(text.Text))
			return c.stdout.err
		})
	} else {
		text := &textWriter{out: c.stdout}
		err = model.Generate(context.Background(), io.MultiWriter(text, &written), options)
		text.flush()
		if err == nil && checkpoint.List == nil && options.N <= 1 {
			c.stdout.printf("\n")
		}
	}
	if err == nil && checkpoint.List == nil && options.NoRepeat == 0 && options.Length >= minLoopedLength && written.loops() {
		c.notice("the text repeats itself; -no_repeat 20 prevents that, and a higher -temperature makes it less likely")
	}
	return err
}

type jsonSample struct {
	jsonText
	LogProb float64 `json:"log_prob"`
	Stopped string  `json:"stopped"`
	Label   string  `json:"label,omitempty"`
	Seed    int64   `json:"seed"`
}

// tail keeps the end of what is written to it.
type tail []byte

const tailLength, minLoopedLength = 2000, 200

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(len(*t)-tailLength, 0):]
	return len(p), nil
}

// loops reports whether much of the text is runs that it has already had.
func (t tail) loops() bool {
	const run = 20
	seen := map[string]bool{}
	for i := run; i <= len(t); i++ {
		seen[string(t[i-run:i])] = true
	}
	return len(t) >= minLoopedLength && 3*len(seen) < 2*(len(t)-run)
}

// openModel keeps to a label, if -label was given.
func openModel(c *checkpoints.Checkpoint, target backends.Target, f *flags, label string) (*sample.Model, error) {
	model := sample.NewModel(c, target)
	if !f.given("label") {
		return model, nil
	}
	return model.WithLabel(label)
}

// checkSampleFlags adds to Validate what only flags can get wrong: in Options, a 0 stands for the default.
func checkSampleFlags(f *flags, o sample.Options) error {
	switch err := o.Validate(); {
	case err != nil:
		return usageError(err.Error())
	case o.N == 0 && f.given("n"):
		return usagef("-n must be 1 or more, not 0")
	case o.TopP == 0:
		return usagef("-top_p must be over 0 and at most 1, not 0")
	case f.given("primetext") && f.given("primefile"):
		return usagef("there is one prime; give -primetext or -primefile, not both")
	}
	return nil
}

// maxPrimeBytes takes the default model over a minute to read.
const maxPrimeBytes = 16 << 20

func readPrompt(c *console, name string) (string, error) {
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
		c.notice(fmt.Sprintf("skipping what the model has never seen, %d in %s: %s; the first is symbol %d", unseen.Count, where, unseen, unseen.Position))
	}
}
