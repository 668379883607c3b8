package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/sample"
	"github.com/charrnn/charrnn/train"
)

var evalCommand = command{
	name:     "eval",
	operands: "CHECKPOINT [FILE]",
	summary:  "Measure a model's loss on a file, on stdin, or on a split of a corpus",
	examples: []string{
		"charrnn eval cv chapter.txt",
		`echo "To be, or not to be" | charrnn eval cv -json`,
		"charrnn eval cv -data input.txt -split val",
		"charrnn eval cv names.txt -by line",
		`printf "To be, or n" | charrnn eval cv -next`,
	},
	run: runEval,
}

func runEval(c *console, f *flags) error {
	progress := &progress{console: c, shownAt: time.Now()}
	job := train.Job{Stdin: c.stdin, Report: progress.report}
	// The defaults come from the checkpoint.
	addCorpusFlags(f, &job.Options, "the run's corpus")
	f.Lookup("label").Usage = "score items under the label of this `NAME`; with -split, the column that has the labels"
	split := f.String("split", "val", "score the val or test split, cut as in the run unless flags say otherwise")
	by := f.String("by", "", "give a row for each `line|char`")
	unseenCost := f.String("unseen", "cost", "whether an unseen symbol is charged more than a blind guess: `cost|skip`")
	next := f.Bool("next", false, "give the probability of each symbol after the text")
	device := addDeviceFlags(f)
	operands, err := f.parse(1, 2)
	if err != nil {
		return err
	}
	ofSplit := f.given("data", "data_dir", "val_data", "split")
	score, known := map[string]func(scoring) (sample.Unseen, error){"": scoring.whole, "line": scoring.byLine, "char": scoring.byChar}[*by]
	if *next {
		score = scoring.next
	}
	switch {
	case !known:
		return usagef("-by must be line or char, not %q", *by)
	case *unseenCost != "cost" && *unseenCost != "skip":
		return usagef("-unseen must be cost or skip, not %q", *unseenCost)
	case f.given("unseen") && *unseenCost == "cost" && *next:
		return usagef("-next scores nothing, so it leaves out unseen symbols as a prompt does; leave out -unseen")
	case *next && *by != "":
		return usagef("-next and -by print different things; give one of them")
	case ofSplit && (*next || *by != ""):
		return usagef("-by and -next take a FILE or stdin, not a split of a corpus; leave out -data and -split")
	case ofSplit && len(operands) == 2:
		return usagef("eval scores either FILE or a split of a corpus; leave out %s, or -data and -split", operands[1])
	}
	splitFlags := strings.Fields(`encoding recursive lines items separator column unique min_count
		batch_size seq_length train_frac val_frac holdout holdout_batch`)
	for _, name := range splitFlags {
		if !ofSplit && f.given(name) {
			return usagef("-%s is one of the flags that describe a split; give -split too, and any other corpus with -data", name)
		}
	}
	if job.Target, err = device.target(); err != nil {
		return err
	}
	checkpoint, _, err := load(operands[0], checkpoints.Best)
	if err != nil {
		return err
	}

	if ofSplit {
		score, err := scoreSplit(f, &job, checkpoint, *split)
		if err == nil {
			printScore(c.stdout, score, f.json)
		}
		return err
	}
	model, err := openModel(checkpoint, job.Target, f, job.Options.Label)
	if err != nil {
		return err
	}
	defer model.Close()
	text, err := c.open(append(operands, "-")[1], "the text to score")
	if err != nil {
		return err
	}
	defer text.Close()
	if *unseenCost == "skip" || *next {
		model = model.SkippingUnseen()
	}
	unseen, err := score(scoring{text: text, model: model, out: c.stdout, json: f.json})
	if unseen.Count > 0 && model.UnseenLoss() > 0 {
		c.notice(fmt.Sprintf("charging %.2f nats for each symbol that the model has never seen, %d in the text: %s; "+
			"-unseen skip leaves them out", model.UnseenLoss(), unseen.Count, unseen))
	} else {
		c.noticeUnseen(unseen, "the text")
	}
	return err
}

func scoreSplit(f *flags, job *train.Job, c *checkpoints.Checkpoint, split string) (score sample.Score, err error) {
	if _, err := c.Vocab.LabelID(job.Options.Label); err == nil {
		return score, usagef("a split is scored with each item under its own label; to score items under -label %s, give them in a FILE", job.Options.Label)
	}
	if err := applyFlagsOver(f, &job.Options, c); err != nil {
		return score, err
	}
	if job.Options.Data == "" {
		return score, usagef("the checkpoint does not name its corpus; give one with -data")
	}
	score.Loss, score.Symbols, err = job.ScoreSplit(context.Background(), c, split)
	return score, err
}

// jsonScore is the fields of every score. The numbers are null where no symbol was predicted.
type jsonScore struct {
	Loss        *float64 `json:"loss"`
	BitsPerChar *float64 `json:"bits_per_char"`
	Perplexity  *float64 `json:"perplexity"`
	Symbols     int      `json:"symbols"`
	Unseen      int      `json:"unseen,omitempty"`
}

func newJSONScore(loss float64, symbols, unseen int) jsonScore {
	if symbols == 0 {
		return jsonScore{Unseen: unseen}
	}
	return jsonScore{&loss, new(loss / math.Ln2), new(min(math.Exp(loss), math.MaxFloat64)), symbols, unseen}
}

func printScore(out *output, score sample.Score, asJSON bool) {
	result := newJSONScore(score.Loss, score.Symbols, score.Unseen.Count)
	if asJSON {
		out.json(result)
		return
	}
	out.printf("loss %.4f, %.4f bits a character, perplexity %.5g, over %d symbols\n",
		*result.Loss, *result.BitsPerChar, *result.Perplexity, result.Symbols)
}

// scoring is a text to score, and where the results go.
type scoring struct {
	text  io.Reader
	model *sample.Model
	out   *output
	json  bool
}

func (s scoring) whole() (sample.Unseen, error) {
	score, err := s.model.ScoreText(context.Background(), s.text)
	if err == nil {
		printScore(s.out, score, s.json)
	}
	return score.Unseen, err
}

func (s scoring) byLine() (sample.Unseen, error) {
	rows, number := s.newRows(), 0
	return s.model.ScoreLines(context.Background(), s.text, func(lines []sample.Line) error {
		for _, line := range lines {
			switch number++; {
			case s.json:
				rows.json(struct {
					Line int `json:"line"`
					jsonText
					Cut bool `json:"cut,omitempty"`
					jsonScore
					LogProb float64 `json:"log_prob"`
				}{number, newJSONText(line.Text), line.Cut, newJSONScore(line.Loss, line.Symbols, line.Unseen), -line.Loss * float64(line.Symbols)})
			case line.Cut:
				line.Text += "..."
				fallthrough
			default:
				rows.printf("%s\t%d\t%d\t%s\n", formatLoss(line.Loss, line.Symbols), line.Symbols, line.Unseen, strings.ReplaceAll(line.Text, "\n", `\n`))
			}
		}
		return rows.flush()
	})
}

func (s scoring) byChar() (sample.Unseen, error) {
	rows := s.newRows()
	return s.model.ScoreSymbols(context.Background(), s.text, func(surprises []sample.Surprise) error {
		for _, symbol := range surprises {
			if !s.json {
				rows.printf("%s\t%q\n", formatLoss(symbol.Loss, oneIf(symbol.Scored)), symbol.Text)
				continue
			}
			rows.json(struct {
				jsonText
				jsonScore
			}{newJSONText(symbol.Text), newJSONScore(symbol.Loss, oneIf(symbol.Scored), oneIf(symbol.Unseen))})
		}
		return rows.flush()
	})
}

func (s scoring) next() (sample.Unseen, error) {
	predictions, unseen, err := s.model.Next(context.Background(), s.text)
	for _, p := range predictions {
		if !s.json {
			s.out.printf("%.6f\t%q\n", math.Exp(p.LogProb), p.Text)
			continue
		}
		s.out.json(struct {
			jsonText
			Prob    float64 `json:"prob"`
			LogProb float64 `json:"log_prob"`
		}{newJSONText(p.Text), math.Exp(p.LogProb), p.LogProb})
	}
	return unseen, err
}

// bufferedRows saves a write for each row of results.
type bufferedRows struct {
	*output
	flush func() error
}

func (s scoring) newRows() bufferedRows {
	buffer := bufio.NewWriterSize(s.out, 64<<10)
	return bufferedRows{&output{w: buffer, escapes: s.out.escapes}, buffer.Flush}
}

func formatLoss(loss float64, symbols int) string {
	if symbols == 0 {
		return "-"
	}
	return strconv.FormatFloat(loss, 'f', 4, 64)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
